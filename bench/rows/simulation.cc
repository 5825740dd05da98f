// What a unit test pays for a cluster of its own.
#include "inlog/testing/simulation.h"

#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr const char* kFirstRecord = "first record, ms";
constexpr const char* kRuns = "with teardown, runs/s";

template <int32_t kBrokers>
void FirstRecord(benchmark::State& state) {
  RecordSource source({});
  std::vector<double> times;
  for (auto _ : state) {
    const Clock::time_point start = Clock::now();
    testing::Simulation simulation({.seed = times.size(), .brokers = kBrokers});
    Engine& engine = simulation.engine();
    Must(engine.admin().CreateTopic({.name = kTopic, .replication_factor = kBrokers}));
    Must(Must(engine.NewProducer())->AppendBatch(source.Next()));
    const std::unique_ptr<Consumer> consumer = Must(engine.NewConsumer({.group = "group"}));
    Must(consumer->Subscribe({kTopic}));
    Require(Must(consumer->Poll(absl::Seconds(1))).size() == 1, "the record");
    times.push_back(Microseconds(Clock::now() - start) / 1000);
  }
  state.counters[kFirstRecord] = Median(times);
  state.counters[kRuns] = {1, benchmark::Counter::kIsIterationInvariantRate};
}

const Registration first_record({
    .name = "simulation/first-record",
    .title = "From nothing to a group's first record, in a Simulation",
    .contenders = {{"1 broker", 100, FirstRecord<1>}, {"3 brokers", 100, FirstRecord<3>}},
    .comparisons =
        {{.figure = kFirstRecord, .of = "1 broker", .must = AtMost(2), .goal = AtMost(0.5)},
         {.figure = kFirstRecord, .of = "3 brokers", .must = AtMost(2), .goal = AtMost(0.5)},
         // The time of three brokers, as a multiple of the time of one.
         {kRuns, "1 broker", "3 brokers", AtMost(2.5), AtMost(1.5)}},
});

}  // namespace
}  // namespace inlog::bench
