#include "bench/trial.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <thread>

#include "bench/histogram.h"
#include "bench/record_source.h"
#include "inlog/engine.h"
#include "support/must.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::Ge;
using ::testing::IsEmpty;
using ::testing::Le;

// Changes what an AppendBatch stores. `call` counts from 0.
using Meddler = std::function<void(int call, std::vector<Record>& records)>;

class MeddlingProducer final : public Producer {
 public:
  MeddlingProducer(std::unique_ptr<Producer> real, Meddler meddle)
      : real_(std::move(real)), meddle_(std::move(meddle)) {}

  absl::StatusOr<Receipt> AppendBatch(std::span<const Record> records,
                                      const AppendOptions& options) override {
    std::vector<Record> stored(records.begin(), records.end());
    meddle_(calls_++, stored);
    return real_->AppendBatch(stored, options);
  }
  absl::Status Send(const Record& record, SendCallback done) override {
    return real_->Send(record, std::move(done));
  }
  absl::Status Flush(absl::Duration timeout) override { return real_->Flush(timeout); }
  absl::Status FlushAsync(DoneCallback done) override { return real_->FlushAsync(std::move(done)); }
  absl::Status BeginTransaction() override { return real_->BeginTransaction(); }
  absl::Status BeginTransaction(Consumer& tied) override { return real_->BeginTransaction(tied); }
  absl::Status AddOffsets(Consumer& tied, std::optional<std::vector<CommittedOffset>> at) override {
    return real_->AddOffsets(tied, std::move(at));
  }
  absl::Status CommitTransaction() override { return real_->CommitTransaction(); }
  absl::Status CommitTransactionAsync(DoneCallback done) override {
    return real_->CommitTransactionAsync(std::move(done));
  }
  absl::Status Close() override { return real_->Close(); }
  absl::Status AbortTransaction() override { return real_->AbortTransaction(); }

 private:
  std::unique_ptr<Producer> real_;
  Meddler meddle_;
  int calls_ = 0;
};

class BenchTrial : public ::testing::Test, public Cluster {
 protected:
  absl::StatusOr<load::Result> RunWith(Meddler meddle, absl::Duration patience = absl::Minutes(1)) {
    meddle_ = std::move(meddle);
    return load::RunTrial(*this, workload_, {.patience = patience});
  }

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return std::make_unique<MeddlingProducer>(Must(engine_->NewProducer(options)), meddle_);
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return engine_->NewConsumer(options);
  }
  Admin& admin() override { return engine_->admin(); }
  Runtime& runtime() override { return engine_->runtime(); }

  TempDirectory temp_;
  std::unique_ptr<Engine> engine_ = Must(Engine::Open({.directory = temp_ / "data"}));
  load::Workload workload_{.records = 100, .append_records = 2};
  Meddler meddle_;
};

TEST_F(BenchTrial, LeavesOnlyWhatWasThere) {
  Must(admin().CreateTopic({.name = "theirs"}));
  EXPECT_EQ(Must(RunWith([](int, auto&) {})).Find("consumed_records"), 100);
  EXPECT_THAT(Must(admin().ListTopics()), ::testing::ElementsAre("theirs"));
  EXPECT_THAT(Must(admin().ListGroups()), IsEmpty());
}

TEST_F(BenchTrial, FindsALostRecord) {
  const auto lose = [](int call, auto& records) { records.resize(call == 7 ? 1 : 2); };
  EXPECT_EQ(RunWith(lose, absl::ZeroDuration()).status(),
            absl::DataLossError("100 records were produced, but group 1 consumed 99"));
  EXPECT_THAT(Must(admin().ListTopics()), IsEmpty());
}

TEST_F(BenchTrial, FindsARecordTooMany) {
  const auto repeat = [](int call, auto& records) {
    if (call == 49) records.push_back(records.back());
  };
  EXPECT_EQ(RunWith(repeat).status(),
            absl::DataLossError("100 records were produced, but group 1 consumed 101"));
}

TEST_F(BenchTrial, FindsARecordInPlaceOfAnother) {
  const auto swap = [](int call, auto& records) {
    if (call == 7) records[1].value = records[0].value;
  };
  EXPECT_EQ(RunWith(swap).status(),
            absl::DataLossError("100 records were produced, but group 1 consumed different ones"));
}

// Every record is due within 10 ms, and none can be written for 100.
TEST_F(BenchTrial, AStallCountsAgainstEveryRecordThatItHoldsUp) {
  workload_.rate = 10'000;
  const load::Result result = Must(RunWith([](int call, auto&) {
    if (call == 0) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }));
  EXPECT_EQ(result.Find("ack_samples"), 50);
  EXPECT_GE(result.ack_curve.at(0), 90'000'000);
  EXPECT_GE(result.end_to_end_curve.at(0), 90'000'000);
  EXPECT_THAT(result.notes, ::testing::ElementsAre(::testing::HasSubstr("not kept up")));
}

TEST(BenchHistogram, QuantilesAreWithinOnePercent) {
  load::Histogram odd;
  load::Histogram all;
  for (int64_t i = 1; i <= 100'000; ++i) (i % 2 == 1 ? odd : all).Add(i * i, 1);
  all.Merge(odd);
  for (const int64_t rank : {1, 15, 16, 17, 50'000, 99'000, 99'990}) {
    EXPECT_THAT(all.Quantile((rank - 0.5) / 100'000),
                AllOf(Ge(rank * rank), Le(rank * rank * 101 / 100)));
  }
  EXPECT_EQ(all.Quantile(1), 10'000'000'000);
}

TEST(BenchHistogram, ASampleCountsByItsWeight) {
  load::Histogram histogram;
  histogram.Add(10, 99);
  histogram.Add(200, 1);
  EXPECT_EQ(histogram.Quantile(0.98), 10);
  EXPECT_EQ(histogram.Quantile(0.995), 200);
}

TEST(BenchRecords, SkewFavoursTheFirstKeys) {
  const auto count_keys = [](double skew) {
    const load::Workload workload{.keys = 10, .skew = skew};
    const std::string noise = load::MakeNoise(workload);
    load::RecordSource source(workload, noise, 1);
    std::map<std::string, int> counts;
    for (int i = 0; i < 10'000; ++i) ++counts[std::string(*source.Next(1, nullptr)[0].key)];
    EXPECT_EQ(counts.size(), 10);
    return counts["0"];
  };
  EXPECT_NEAR(count_keys(0), 1000, 150);
  EXPECT_NEAR(count_keys(1), 2890, 150);  // ln 2 / ln 11
  EXPECT_NEAR(count_keys(2), 5500, 150);  // (1 - 1/2) / (1 - 1/11)
}

}  // namespace
}  // namespace inlog::test
