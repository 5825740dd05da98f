// Conditional appends and loads by key, on a million aggregates.
#include <array>
#include <random>

#include "event_stores.h"
#include "keyed.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr size_t kAggregates = 1'000'000;
constexpr const char* kLoadTime = "load, us";
constexpr const char* kHeap = "heap, MiB";
constexpr const char* kPlain = "no condition";
constexpr const char* kBatched = "inlog, batched";

// A store that all rounds and rows share, because filling it takes seconds. Loads use the first
// half of its aggregates, which keep their five events, and appends use the second half.
class SharedStore {
 public:
  explicit SharedStore(std::function<std::unique_ptr<AggregateStore>()> make,
                       size_t aggregates = kAggregates)
      : make_(std::move(make)), half_(aggregates / 2) {}

  void TimeAppends(benchmark::State& state, Durability durability, size_t threads) {
    Make().SetDurability(durability);
    for (size_t i = versions_.size(); i < half_; ++i)
      versions_.push_back(store_->FirstVersion(half_ + i));
    const auto calls = static_cast<size_t>(state.max_iterations);
    Require(calls <= half_, "each append of a round to have its own aggregate");
    WarmMemory(calls * 400);
    // A step that is prime to their number visits every aggregate, in a scattered order.
    const auto index_of = [&](size_t call) { return (appended_ + call) * 104'729 % half_; };
    while (state.KeepRunningBatch(state.max_iterations)) {
      RunOnThreads(threads, [&](size_t number) {
        Payloads payloads;
        for (size_t call = number; call < calls; call += threads) {
          const size_t i = index_of(call);
          Require(store_->Append(half_ + i, versions_[i], payloads.Next(kEventBytes)),
                  "an append at the right version to win");
        }
      });
    }
    int64_t outdated = store_->FirstVersion(half_ + index_of(0));
    Require(!store_->Append(half_ + index_of(0), outdated, "x"), "an outdated append to lose");
    appended_ += calls;
    SetRate(state, 1);
  }

  void TimeLoads(benchmark::State& state) {
    Make();
    std::vector<double> times;
    for (auto _ : state) {
      const size_t aggregate = random_() % half_;
      size_t bytes = 0;
      times.push_back(TimeMicroseconds([&] { bytes = store_->Load(aggregate); }));
      Require(bytes == kEventsPerAggregate * kEventBytes, "five events to be loaded");
    }
    state.counters[kLoadTime] = Median(times);
    state.counters["p99, us"] = Quantile(times, 0.99);
  }

  // What the store held after its filling and the first loads.
  double heap_mib() const { return heap_mib_; }

 private:
  AggregateStore& Make() {
    if (store_ != nullptr) return *store_;
    const double before_kib = HeapKib();
    store_ = make_();
    // These bring the store's caches and mappings to their steady state.
    for (size_t i = 0; i < 200'000; ++i) store_->Load(random_() % half_);
    heap_mib_ = (HeapKib() - before_kib) / 1024;
    return *store_;
  }

  const std::function<std::unique_ptr<AggregateStore>()> make_;
  const size_t half_;
  std::unique_ptr<AggregateStore> store_;
  std::mt19937_64 random_;
  std::vector<int64_t> versions_;
  size_t appended_ = 0;
  double heap_mib_ = 0;
};

// Only the rows own these, so that the stores are closed before the program's globals are
// destroyed.
using StorePointer = std::shared_ptr<SharedStore>;

StorePointer OnInlog(size_t aggregates, size_t batch_records) {
  return std::make_shared<SharedStore>(
      [=] { return NewInlogAggregates(aggregates, batch_records); }, aggregates);
}
StorePointer OnSqlite(bool clustered) {
  return std::make_shared<SharedStore>([=] { return NewSqliteAggregates(kAggregates, clustered); });
}

Contender Appending(const char* name, const StorePointer& store, Durability durability,
                    size_t threads, int64_t calls) {
  return {name, calls,
          [=](benchmark::State& state) { store->TimeAppends(state, durability, threads); }};
}

// The same appends to a topic without an index.
void AppendWithoutCondition(benchmark::State& state) {
  Bed bed(Durability::kPowerLoss);
  WriteToEachPartition(bed, 1);
  TimeKeyedCalls(state, {.durability = Durability::kPowerLoss}, 16,
                 [&](std::span<const Record> records) { Must(bed.producer().Append(records[0])); });
}

Contender Loading(const char* name, const StorePointer& store, bool with_heap = false) {
  return {name, 50'000, [=](benchmark::State& state) {
            store->TimeLoads(state);
            if (with_heap) state.counters[kHeap] = store->heap_mib();
          }};
}

std::array<Registration, 4> RegisterRows() {
  constexpr Durability kSynced = Durability::kPowerLoss;
  constexpr Durability kUnsynced = Durability::kProcessCrash;
  const StorePointer inlog = OnInlog(kAggregates, /*batch_records=*/1);
  // A topic of its own, because a topic does not usually change its durability.
  const StorePointer synced = OnInlog(kAggregates, /*batch_records=*/1);
  const StorePointer batched = OnInlog(kAggregates, /*batch_records=*/1000);
  const StorePointer large = OnInlog(10 * kAggregates, /*batch_records=*/1000);
  const auto rocksdb =
      std::make_shared<SharedStore>([] { return NewRocksDbAggregates(kAggregates); });
  const StorePointer sqlite = OnSqlite(/*clustered=*/false);
  return {
      Registration({
          .name = "events/append-durable",
          .title = "Conditional Append on a million keys, 100 B, kPowerLoss, 16 threads",
          .big = true,
          .contenders = {Appending("inlog", synced, kSynced, 16, 32'000),
                         {kPlain, 32'000, AppendWithoutCondition},
                         Appending("RocksDB", rocksdb, kSynced, 16, 16'000),
                         Appending("SQLite", sqlite, kSynced, 16, 2400)},
          .comparisons = {{kRate, "inlog", "RocksDB", AtLeast(1.5), AtLeast(2.5)},
                          {kRate, "inlog", kPlain, AtLeast(0.8)},
                          {kRate, "inlog", "SQLite"}},
      }),
      Registration({
          .name = "events/append-unsynced",
          .title = "Conditional Append on a million keys, 100 B, kProcessCrash, one thread",
          .big = true,
          .contenders = {Appending("inlog", inlog, kUnsynced, 1, 500'000),
                         Appending("RocksDB", rocksdb, kUnsynced, 1, 50'000),
                         Appending("SQLite", sqlite, kUnsynced, 1, 10'000)},
          .comparisons = {{kRate, "inlog", "RocksDB", AtLeast(4), AtLeast(10)},
                          {kRate, "inlog", "SQLite"}},
      }),
      Registration({
          .name = "events/load",
          .title = "Loading the five events of one key in a million",
          .big = true,
          .contenders = {Loading("inlog", inlog), Loading(kBatched, batched),
                         Loading("RocksDB", rocksdb),
                         Loading("SQLite", OnSqlite(/*clustered=*/true))},
          .comparisons = {{kLoadTime, "inlog", "RocksDB", AtMost(1)},
                          {kLoadTime, kBatched, "RocksDB", AtMost(1)},
                          {kLoadTime, "inlog", "SQLite", std::nullopt, AtMost(0.5)}},
      }),
      Registration({
          .name = "events/size",
          .title = "Loading five events among a million keys, then among ten million",
          .big = true,
          .contenders = {Loading("1 M", batched, /*with_heap=*/true),
                         Loading("10 M", large, /*with_heap=*/true)},
          .comparisons = {{kLoadTime, "10 M", "1 M", AtMost(2)}, {kHeap, "10 M", "", AtMost(2)}},
      }),
  };
}

const std::array<Registration, 4> rows = RegisterRows();

}  // namespace
}  // namespace inlog::bench
