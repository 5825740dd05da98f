// The parts of the load generator that need no engine.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "bench/console_watcher.h"
#include "bench/histogram.h"
#include "bench/monitor.h"
#include "bench/plan.h"
#include "bench/rate_search.h"
#include "bench/record_source.h"
#include "bench/repeats.h"
#include "support/must.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::Le;
using ::testing::Pair;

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
    load::RecordSource source(workload, noise, 0);
    std::map<std::string, int> counts;
    for (int i = 0; i < 10'000; ++i) ++counts[std::string(*source.Next(1, nullptr)[0].key)];
    EXPECT_EQ(counts.size(), 10);
    return counts["0"];
  };
  EXPECT_NEAR(count_keys(0), 1000, 150);
  EXPECT_NEAR(count_keys(1), 2890, 150);  // ln 2 / ln 11
  EXPECT_NEAR(count_keys(2), 5500, 150);  // (1 - 1/2) / (1 - 1/11)
}

TEST(BenchRecords, SizesComeByWeightAndTopicsInTurn) {
  load::Workload workload = Must(load::WorkloadFlags{.record_sizes = "10:7,1k:2,0"}.Resolve());
  workload.topic_names = {"a", "b"};
  const std::string noise = load::MakeNoise(workload);
  load::RecordSource source(workload, noise, 0);
  std::map<size_t, int> sizes;
  std::map<std::string_view, int> topics;
  for (int i = 0; i < 10'000; ++i) {
    const Record& record = source.Next(1, nullptr)[0];
    ++sizes[record.value->size()];
    ++topics[record.topic];
  }
  EXPECT_NEAR(sizes[10], 7000, 150);
  EXPECT_NEAR(sizes[1024], 2000, 150);
  EXPECT_NEAR(sizes[0], 1000, 150);
  EXPECT_THAT(topics, ElementsAre(Pair("a", 5000), Pair("b", 5000)));
}

TEST(BenchRecords, OwnersShareOutTheKeys) {
  const load::Workload workload{.keys = 7, .producers = 3};
  const auto keys_of = [&](int32_t owner) {
    load::KeySource source(workload, 1, owner);
    std::set<int32_t> numbers;
    for (int i = 0; i < 200; ++i) numbers.insert(source.Next().number);
    return numbers;
  };
  EXPECT_THAT(keys_of(0), ElementsAre(0, 3, 6));
  EXPECT_THAT(keys_of(2), ElementsAre(2, 5));
}

TEST(BenchPlan, FlagsReachTheProducerAndTheBound) {
  load::Plan plan{.workload = {.acks = "1", .buffer_bytes = 99},
                  .method = {.latency_bound = absl::Milliseconds(2)}};
  EXPECT_EQ(Must(plan.Resolve()).producer.acks, Acks::kLeader);
  EXPECT_EQ(Must(plan.Resolve()).producer.buffer_bytes, 99);
  EXPECT_EQ(plan.Bound()->figure, "end_to_end_p99_ns");
  EXPECT_EQ(plan.Bound()->most_ns, 2'000'000);
  plan.workload = {.acks = "-1", .groups = 0};
  plan.method.percentile = "99.9";
  EXPECT_EQ(Must(plan.Resolve()).producer.acks, Acks::kAll);
  EXPECT_EQ(plan.Bound()->figure, "ack_p99_9_ns");
}

TEST(BenchPlan, LatencyWithinTheBoundDoesNotCountAgainstTheRate) {
  const load::Workload workload = Must(
      load::Plan{.workload = {.rate = "1000", .groups = 0},
                 .method = {.duration = absl::Seconds(1), .latency_bound = absl::Milliseconds(500)}}
          .Resolve());
  const auto kept_up = [&](int64_t records, int64_t writing_ms) {
    return Must(load::Summarize(workload, {.produced = {.records = records},
                                           .writing_ns = writing_ms * 1'000'000}))
        .kept_up;
  };
  EXPECT_TRUE(kept_up(1000, 1500));
  EXPECT_FALSE(kept_up(1000, 1600));
  EXPECT_FALSE(kept_up(900, 1000));
}

TEST(BenchMonitor, EachReportCoversOnlyItsInterval) {
  struct : load::Watcher {
    bool WantsReport(absl::Duration /*length*/) override { return true; }
    void Report(const load::Interval& interval) override { reports.push_back(interval); }
    std::vector<load::Interval> reports;
  } watcher;
  load::RunState state(2);
  load::LatencyFeed& feed = state.ack_feeds.emplace_back();
  load::Monitor monitor(state, watcher, "", 0, absl::Hours(720));
  const auto write = [&](int count, int64_t latency_ns, int64_t consumed) {
    for (int i = 0; i < count; ++i) feed.Add(latency_ns, 1);
    state.produced += count;
    state.groups[0].consumed += count;
    state.groups[1].consumed += consumed;
    monitor.Tick();
  };
  write(500, 200, 100);
  write(1, 90, 0);
  write(20, 30, 400);
  ASSERT_EQ(watcher.reports.size(), 3);
  EXPECT_EQ(watcher.reports[0].ack.p99_ns, 200);
  load::Interval last = watcher.reports[2];
  last.end_ns = 10'000'000'000;
  last.length_ns = 2'000'000'000;
  EXPECT_EQ(load::DescribeInterval(last),
            "10.0 s: 10 records/s, 0 B/s; consumed 200/s, lag 21; ack p50 30 ns, max 30 ns");

  load::Measurement measurement;
  monitor.Finish(measurement);
  EXPECT_EQ(measurement.latencies.ack.samples(), 521);
  ASSERT_EQ(measurement.timeline.size(), 1);
  EXPECT_EQ(measurement.timeline[0].lag, 21);
  EXPECT_EQ(measurement.timeline[0].ack.p50_ns, 200);
}

TEST(BenchRepeats, GiveTheMedianOfWhatEveryWholeRunHas) {
  const auto run = [](int64_t rate, load::Figures more) {
    more.emplace_back("records_per_second", rate);
    return load::Result{
        .figures = more, .ack_curve = {rate % 100}, .timeline = {{.produced = rate}}};
  };
  load::Result cut = run(1, {});
  cut.interrupted = true;
  const load::Result three =
      load::CombineRuns({run(130, {{"ack_p99_ns", 5}}), run(90, {}), run(100, {}), cut});
  EXPECT_THAT(three.figures, ElementsAre(Pair("records_per_second", 100)));
  EXPECT_THAT(three.ack_curve, ElementsAre(30));
  EXPECT_EQ(three.timeline.at(0).produced, 100);
  EXPECT_EQ(load::FormatWithSpread(three, "records_per_second"), "100 ±30%");
  EXPECT_FALSE(three.interrupted);
  EXPECT_EQ(load::CombineRuns({run(10, {}), run(20, {})}).Find("records_per_second"), 15);
  EXPECT_TRUE(load::CombineRuns({cut}).interrupted);
}

// A log whose latency in nanoseconds is its rate.
class BenchSearch : public ::testing::Test {
 protected:
  absl::StatusOr<load::Result> Search(int64_t bound_ns, std::optional<int64_t> ceiling = {}) {
    return load::SearchRate({"latency_ns", bound_ns}, ceiling,
                            [&](std::optional<int64_t> asked) -> absl::StatusOr<load::Result> {
                              if (runs_left_-- == 0) return absl::CancelledError("interrupted");
                              const int64_t rate = asked.value_or(full_speed_);
                              load::Result result{.figures = {{"records_per_second", rate}},
                                                  .kept_up = rate <= capacity_};
                              if (rate >= least_with_samples_)
                                result.figures.emplace_back("latency_ns", rate);
                              return result;
                            });
  }
  int64_t Highest(int64_t bound_ns, std::optional<int64_t> ceiling = {}) {
    return Must(Search(bound_ns, ceiling)).Find(load::kHighestRate).value();
  }

  int64_t full_speed_ = 1'000'000;
  int64_t capacity_ = 1'000'000;
  int64_t least_with_samples_ = 0;
  int runs_left_ = 1000;
};

TEST_F(BenchSearch, EndsWithinFivePercentOfTheHighestRate) {
  for (const int64_t bound : {1, 2, 19, 777, 31'250, 999'999}) {
    const load::Result result = Must(Search(bound));
    EXPECT_THAT(result.Find(load::kHighestRate).value(), AllOf(Le(bound), Ge(bound * 95 / 100)));
    EXPECT_EQ(result.Find("records_per_second"), result.Find(load::kHighestRate));
    EXPECT_LE(result.search.size(), 24);
  }
}

TEST_F(BenchSearch, ARateThatIsNotKeptUpDoesNotPass) {
  full_speed_ = 100'000;  // A first run that happened to be slow.
  EXPECT_THAT(Highest(INT64_MAX), AllOf(Le(capacity_), Ge(capacity_ * 95 / 100)));
  EXPECT_EQ(Highest(INT64_MAX, 1234), 1234);
}

TEST_F(BenchSearch, StopsWhereTheSamplesAreTooFew) {
  least_with_samples_ = 1000;
  const load::Result result = Must(Search(500, 4000));
  EXPECT_EQ(result.Find(load::kHighestRate), 0);
  EXPECT_EQ(result.search.size(), 4);
  EXPECT_THAT(result.notes, ElementsAre(::testing::HasSubstr("too few samples")));
}

TEST_F(BenchSearch, AnInterruptKeepsTheBestRateSoFar) {
  runs_left_ = 2;
  const load::Result result = Must(Search(700, 1000));
  EXPECT_EQ(result.Find(load::kHighestRate), 500);
  EXPECT_TRUE(result.interrupted);
}

}  // namespace
}  // namespace inlog::test
