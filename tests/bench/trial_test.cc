#include "bench/trial.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <future>
#include <set>
#include <thread>

#include "inlog/engine.h"
#include "inlog/status.h"
#include "support/must.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

using ::testing::IsEmpty;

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

class BenchTrial : public ::testing::Test, public Cluster, public load::Watcher {
 protected:
  absl::StatusOr<load::Result> RunWith(Meddler meddle, absl::Duration patience = absl::Minutes(1)) {
    meddle_ = std::move(meddle);
    return load::RunTrial(*this, workload_, *this,
                          {.patience = patience, .grace = absl::ZeroDuration()});
  }

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return std::make_unique<MeddlingProducer>(Must(engine_->NewProducer(options)), meddle_);
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return engine_->NewConsumer(options);
  }
  absl::StatusOr<std::unique_ptr<ShareConsumer>> NewShareConsumer(
      const ShareConsumerOptions& options) override {
    return engine_->NewShareConsumer(options);
  }
  // Always gives the record of another key.
  Result<Records> ReadKey(const KeyQuery& query) override {
    return engine_->ReadLatest(query.topic, "primer");
  }
  Admin& admin() override { return engine_->admin(); }
  Runtime& runtime() override { return engine_->runtime(); }

  bool Interrupted() override { return interrupted_; }
  void Progress(std::string_view activity, int64_t done, int64_t total) override {
    if (on_progress_) on_progress_(activity, done, total);
  }

  TempDirectory temp_;
  std::unique_ptr<Engine> engine_ = Must(Engine::Open({.directory = temp_ / "data"}));
  load::Workload workload_{.limit = {.records = 100}, .append_records = 2};
  Meddler meddle_;
  std::atomic<bool> interrupted_ = false;
  std::function<void(std::string_view, int64_t, int64_t)> on_progress_;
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

TEST_F(BenchTrial, TheWarmUpIsWrittenButNotCounted) {
  workload_.warmup = {.records = 40};
  workload_.rate = 1'000'000;  // So that every call is timed.
  int calls = 0;
  const load::Result result = Must(RunWith([&](int, auto&) { ++calls; }));
  EXPECT_EQ(calls, 70);
  EXPECT_EQ(result.Find("produced_records"), 100);
  EXPECT_EQ(result.Find("consumed_records"), 100);
  EXPECT_EQ(result.Find("ack_samples"), 50);
  EXPECT_EQ(result.Find("end_to_end_samples"), 50);
  EXPECT_EQ(result.timeline.back().produced, 100);
}

TEST_F(BenchTrial, FindsAWrongRecordInTheWarmUpTheBacklogOrAShareGroup) {
  const auto swap = [](int call, auto& records) {
    if (call == 0) records[1].value = records[0].value;
  };
  const load::Workload plain = workload_;
  workload_.warmup = {.records = 2};
  EXPECT_TRUE(absl::IsDataLoss(RunWith(swap).status()));
  workload_ = plain;
  workload_.backlog = 2;
  EXPECT_TRUE(absl::IsDataLoss(RunWith(swap).status()));
  workload_ = plain;
  workload_.share_groups = true;
  EXPECT_TRUE(absl::IsDataLoss(RunWith(swap).status()));
}

TEST_F(BenchTrial, AShareGroupAcceptsEveryRecordAndIsDeleted) {
  workload_.share_groups = true;
  workload_.commits = load::Commits::kEachPoll;
  workload_.max_lag = 0;  // So each call comes after the commit of the one before.
  std::vector<Offset> starts;
  Must(RunWith([&](int call, auto&) {
    if (call != 49) return;
    for (const std::string& group : Must(admin().ListShareGroups())) {
      starts.push_back(Must(admin().DescribeShareGroup(group)).partitions.at(0).start_offset);
    }
  }));
  EXPECT_THAT(starts, ::testing::ElementsAre(::testing::Gt(1)));
  EXPECT_THAT(Must(admin().ListShareGroups()), IsEmpty());
}

TEST_F(BenchTrial, AConditionalAppendNamesItsKeysLastOffset) {
  workload_.topic.settings = {{"key.index", "true"}};
  workload_.keys = 1;
  workload_.conditional = true;
  Must(RunWith([](int, auto&) {}));
  const auto add_one = [](int call, auto& records) {
    if (call == 7) records.push_back(records.back());
  };
  EXPECT_EQ(ReasonOf(RunWith(add_one).status()), Reason::kUnexpectedKeyOffset);
}

TEST_F(BenchTrial, FindsAWrongAnswerOfTheKeyIndex) {
  workload_.topic.settings = {{"key.index", "true"}};
  workload_.keys = 1;
  workload_.key_readers = 1;
  EXPECT_EQ(RunWith([](int, auto&) {}).status(),
            absl::DataLossError("a read of key 0 gave a wrong record"));
}

// The writer waits halfway until the watcher has been told so.
TEST_F(BenchTrial, ProgressIsTheShareOfTheRecordsThatAreWritten) {
  workload_.rate = 1'000'000;
  std::promise<void> seen;
  std::set<int64_t> totals;
  on_progress_ = [&, first = true](std::string_view activity, int64_t done, int64_t total) mutable {
    if (activity != "writing, records") return;
    totals.insert(total);
    if (done >= 50 && std::exchange(first, false)) seen.set_value();
  };
  Must(RunWith([&](int call, auto&) {
    if (call == 25) seen.get_future().wait();
  }));
  EXPECT_THAT(totals, ::testing::ElementsAre(100));
}

TEST_F(BenchTrial, AnInterruptEndsAnEndlessRunWithItsFigures) {
  workload_.limit = {.duration = absl::Hours(1)};
  workload_.rate = 1000;
  on_progress_ = [&](std::string_view activity, int64_t done, int64_t total) {
    if (activity != "writing, ms") return;
    EXPECT_EQ(total, 3'600'000);
    EXPECT_LT(done, total);
  };
  int calls = 0;
  const load::Result result = Must(RunWith([&](int, auto&) { interrupted_ = ++calls >= 3; }));
  EXPECT_TRUE(result.interrupted);
  EXPECT_EQ(result.Find("produced_records"), 2 * calls);
  EXPECT_THAT(Must(admin().ListTopics()), IsEmpty());
}

TEST_F(BenchTrial, AnInterruptDoesNotTurnUnreadRecordsIntoLostOnes) {
  const load::Result result = Must(RunWith([&](int call, auto& records) {
    if (call == 7) records.resize(1);
    interrupted_ = call == 49;
  }));
  EXPECT_THAT(result.notes, ::testing::Contains(::testing::HasSubstr("nothing was checked")));
}

}  // namespace
}  // namespace inlog::test
