// What allow_attaching costs an engine that has no guest. The rows of attached engines are beside
// those of the same calls on an engine that holds its directory.
#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr size_t kRecords = 1'000'000;
constexpr const char* kAppended = "Append, M/s";
constexpr const char* kSent = "Send, M/s";
constexpr const char* kPolled = "Poll, M/s";

Contender Working(const char* name, Access access) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kProcessCrash, 1, 1, access);
    Producer& producer = bed.producer();
    const std::unique_ptr<Consumer> consumer = NewReader(bed.engine());
    RecordSource source({});
    WarmMemory(2 * kRecords * Workload().StoredBytes());
    for (auto _ : state) {
      state.counters[kAppended] = kRecords / TimeMicroseconds([&] {
                                    for (size_t i = 0; i < kRecords; ++i)
                                      Must(producer.AppendBatch(source.Next()));
                                  });
      state.counters[kSent] = kRecords / TimeMicroseconds([&] {
                                for (size_t i = 0; i < kRecords; ++i)
                                  Must(producer.Send(source.Next().front()));
                                Must(producer.Flush());
                              });
      state.counters[kPolled] =
          2 * kRecords / TimeMicroseconds([&] { PollRecords(*consumer, 2 * kRecords); });
    }
  };
  return {name, 1, run};
}

Comparison NoSlower(const char* figure) {
  return {figure, "allowed", "not allowed", AtLeast(0.95), AtLeast(0.98)};
}

const Registration unused({
    .name = "attached/nobody",
    .title = "With and without allow_attaching, and no guest, 100 B, kProcessCrash",
    .contenders = {Working("allowed", Access::kOwnAndOpenToGuests),
                   Working("not allowed", Access::kOwn)},
    .comparisons = {NoSlower(kAppended), NoSlower(kSent), NoSlower(kPolled)},
});

}  // namespace
}  // namespace inlog::bench
