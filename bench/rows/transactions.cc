// Committing, and reading past what was aborted.
#include <future>

#include "fixtures.h"
#include "floors.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr const char* kEach = "each, us";

std::unique_ptr<Producer> Transacting(Bed& bed, const std::string& id = "bench") {
  return Must(bed.engine().NewProducer({.transactional_id = id}));
}

void CommitSmall(Producer& producer, size_t commits) {
  RecordSource source({});
  for (size_t i = 0; i < commits; ++i) {
    Must(producer.BeginTransaction());
    Must(producer.AppendBatch(source.Next()));
    Must(producer.CommitTransaction());
  }
}

Contender Committing(std::string name, size_t threads, size_t commits_each) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kPowerLoss);
    for (auto _ : state) {
      state.counters[kEach] = TimeMicroseconds([&] {
                                std::vector<std::future<void>> running(threads);
                                for (size_t i = 0; i < threads; ++i) {
                                  running[i] = std::async(std::launch::async, [&, i] {
                                    CommitSmall(*Transacting(bed, std::to_string(i)), commits_each);
                                  });
                                }
                                for (std::future<void>& thread : running) thread.get();
                              }) /
                              static_cast<double>(threads * commits_each);
    }
    Must(bed.engine().Clean(kTopic));  // Waits for the last marker.
    bed.RequireRecords(static_cast<int64_t>(2 * threads * commits_each));
  };
  return {std::move(name), 1, run};
}

void BareSyncs(benchmark::State& state) {
  constexpr size_t kSyncs = 2000;
  const size_t size = Workload().StoredBytes();
  BareLog log(size * kSyncs);
  Payloads payloads;
  for (auto _ : state) {
    state.counters[kEach] = TimeMicroseconds([&] {
                              for (size_t i = 0; i < kSyncs; ++i) {
                                log.Write(payloads.Next(size));
                                log.Sync();
                              }
                            }) /
                            kSyncs;
  }
}

const Registration commits({
    .name = "transactions/commit",
    .title = "A transaction of one 100 B record, kPowerLoss",
    .contenders = {Committing("inlog", 1, 1000),
                   Committing("32 threads", 32, 200),
                   {"sync", 1, BareSyncs}},
    .comparisons = {{kEach, "inlog", "sync", AtMost(2.3), AtMost(1.3)},
                    {kEach, "32 threads", "sync", AtMost(1)}},
});

Contender Spreading(const char* name, int32_t partitions) {
  const auto run = [=](benchmark::State& state) {
    constexpr int kCommits = 500;
    Bed bed(Durability::kPowerLoss, partitions);
    const std::unique_ptr<Producer> producer = Transacting(bed);
    RecordSource source({});
    const auto commit = [&] {
      Must(producer->BeginTransaction());
      for (int32_t i = 0; i < 100; ++i) {
        Record record = source.Next().front();
        record.partition = i % partitions;
        Must(producer->Send(record));
      }
      Must(producer->CommitTransaction());
    };
    commit();  // A log's first write creates its files.
    for (auto _ : state) {
      state.counters[kEach] = TimeMicroseconds([&] {
                                for (int i = 0; i < kCommits; ++i) commit();
                              }) /
                              kCommits;
    }
  };
  return {name, 1, run};
}

const Registration spreading({
    .name = "transactions/wide",
    .title = "A transaction of 100 records over 64 partitions, 100 B, kPowerLoss",
    .contenders = {Spreading("inlog", 64), Spreading("one partition", 1)},
    .comparisons = {{kEach, "inlog", "one partition", AtMost(2.5), AtMost(1.5)}},
});

void Sending(benchmark::State& state, bool transactional) {
  constexpr size_t kRecords = 5'000'000;
  Bed bed(Durability::kPowerLoss);
  const std::unique_ptr<Producer> producer = Transacting(bed, transactional ? "bench" : "");
  RecordSource source({});
  WarmMemory(kRecords * 110);
  for (auto _ : state) {
    for (size_t sent = 0; sent < kRecords;) {
      if (transactional) Must(producer->BeginTransaction());
      for (const auto due = Clock::now() + std::chrono::milliseconds(100);
           sent < kRecords && Clock::now() < due; sent += 1000) {
        for (int i = 0; i < 1000; ++i) Must(producer->Send(source.Next().front()));
      }
      if (transactional) Must(producer->CommitTransaction());
    }
    Must(producer->Flush());
  }
  SetRate(state, kRecords);
}

const Registration sending({
    .name = "transactions/send",
    .title = "Send with a commit every 100 ms, 100 B, kPowerLoss",
    .contenders = {{"inlog", 1, [](benchmark::State& state) { Sending(state, true); }},
                   {"plain", 1, [](benchmark::State& state) { Sending(state, false); }}},
    .comparisons = {{kRate, "inlog", "plain", AtLeast(0.9)}},
});

// Both levels pass over the same log, so the rate is in its offsets.
Row Reading(const std::string& name, const std::string& title, size_t aborts) {
  const auto read = [=](benchmark::State& state, Isolation isolation) {
    constexpr size_t kCommits = 200;
    Bed bed(Durability::kProcessCrash);
    const std::unique_ptr<Producer> producer = Transacting(bed);
    RecordSource small({});
    RecordSource large({.records = kRecordsPerBatch});
    for (size_t commit = 0; commit < kCommits; ++commit) {
      for (size_t i = 0; i < aborts / kCommits; ++i) {
        Must(producer->BeginTransaction());
        Must(producer->AppendBatch(small.Next()));
        Must(producer->AbortTransaction());
      }
      Must(producer->BeginTransaction());
      for (int i = 0; i < (aborts == 0 ? 50 : 1); ++i) Must(producer->AppendBatch(large.Next()));
      Must(producer->CommitTransaction());
    }
    const std::unique_ptr<Consumer> consumer =
        Must(bed.engine().NewConsumer({.isolation = isolation}));
    Must(consumer->Assign({{kTopic, 0}}));
    const Offset end = Must(consumer->Offsets({kTopic, 0})).end;
    for (auto _ : state) {
      Must(consumer->Seek({kTopic, 0}, 0));
      while (!Must(consumer->Poll(absl::ZeroDuration())).empty()) {
      }
    }
    Require(Must(consumer->Lag({kTopic, 0})) == 0, "the whole log to be read");
    SetRate(state, static_cast<size_t>(end));
  };
  return {
      .name = name,
      .title = title,
      .contenders = {{"committed", 10,
                      [=](benchmark::State& state) { read(state, Isolation::kReadCommitted); }},
                     {"uncommitted", 10,
                      [=](benchmark::State& state) { read(state, Isolation::kReadUncommitted); }}},
      .comparisons = {{kRate, "committed", "uncommitted", AtLeast(0.9)}}};
}

const Registration clean(Reading("transactions/read", "Poll of committed transactions", 0));
const Registration littered(Reading("transactions/read-aborted",
                                    "The same among 100,000 aborted ones", 100'000));

}  // namespace
}  // namespace inlog::bench
