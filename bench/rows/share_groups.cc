// A topic as a job queue, beside a SQLite table and, under `tools/conformance inlog_bench_suite`,
// beside Kafka's share groups from bench/SharePeer.java. Jobs have 100 bytes, in one partition.
#include <sqlite3.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "absl/strings/str_format.h"
#include "fixtures.h"
#include "floors.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr const char* kJobs = "k jobs/s";
constexpr const char* kMedian = "median, us";
constexpr const char* kHeap = "heap, KiB";
constexpr int kWorkers = 16;

void Fill(Bed& bed, size_t jobs, size_t keys = 0) {
  Payloads payloads;
  for (size_t i = 0; i < jobs; ++i) {
    const std::string key = keys > 0 ? std::to_string(i * 7919 % keys) : "";
    Must(bed.producer().Send(
        {kTopic, 0, keys > 0 ? NullableBytes(key) : std::nullopt, payloads.Next(100)}));
  }
  Must(bed.producer().Flush());
}

std::unique_ptr<ShareConsumer> Join(Engine& engine) {
  auto member = Must(engine.NewShareConsumer({.group = "workers"}));
  Must(member->Subscribe({kTopic}));
  return member;
}

void RequireDrained(Engine& engine) {
  Require(Must(engine.admin().DescribeShareGroup("workers")).partitions.at(0).lag == 0,
          "every job to be finished");
}

// Calls `take_one` with each worker's number until the jobs are used up. Sets kJobs.
void Drain(benchmark::State& state, int workers, int64_t jobs,
           const std::function<void(int)>& take_one) {
  std::atomic<int64_t> left = jobs;
  for (auto _ : state) {
    state.counters[kJobs] = 1e3 * static_cast<double>(jobs) / TimeMicroseconds([&] {
                              std::vector<std::jthread> threads;
                              for (int worker = 0; worker < workers; ++worker) {
                                threads.emplace_back([&, worker] {
                                  while (left-- > 0) take_one(worker);
                                });
                              }
                            });
  }
}

Contender ShareWorkers(int workers, int64_t jobs) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kPowerLoss);
    Fill(bed, static_cast<size_t>(jobs));
    std::vector<std::unique_ptr<ShareConsumer>> members;
    for (int worker = 0; worker < workers; ++worker) members.push_back(Join(bed.engine()));
    Drain(state, workers, jobs, [&](int worker) {
      ShareConsumer& member = *members[static_cast<size_t>(worker)];
      const ShareRecords job = Must(member.Poll(absl::Seconds(10)));
      Require(job.size() == 1 && job.front().value->size() == 100, "a job");
      Must(member.Accept(job.front()));
      Must(member.Commit());
    });
    RequireDrained(bed.engine());
  };
  return {"inlog", 1, run};
}

// A worker claims a row, and then deletes it. Only the deletion is synced, which is the fastest way
// to get the same promise. A mutex is the fastest way for the workers to take turns.
class SqliteQueue {
 public:
  explicit SqliteQueue(int64_t jobs) {
    Require(sqlite3_open((scratch_.path() + "/queue.db").c_str(), &db_) == SQLITE_OK, "a database");
    Run(absl::StrFormat(
        "PRAGMA journal_mode=WAL; CREATE TABLE jobs(id INTEGER PRIMARY KEY, claimed, body);"
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) "
        "INSERT INTO jobs SELECT i, 0, randomblob(100) FROM n",
        jobs));
    sqlite3_prepare_v2(
        db_,
        "UPDATE jobs SET claimed = 1 WHERE id = (SELECT id FROM jobs WHERE claimed = 0 "
        "ORDER BY id LIMIT 1) RETURNING id, body",
        -1, &claim_, nullptr);
    sqlite3_prepare_v2(db_, "DELETE FROM jobs WHERE id = ?", -1, &delete_, nullptr);
  }
  SqliteQueue(const SqliteQueue&) = delete;
  SqliteQueue& operator=(const SqliteQueue&) = delete;
  ~SqliteQueue() {
    sqlite3_finalize(claim_);
    sqlite3_finalize(delete_);
    sqlite3_close(db_);
  }

  void TakeOne() {
    std::unique_lock lock(mutex_);
    Run("PRAGMA synchronous=NORMAL");
    Require(sqlite3_step(claim_) == SQLITE_ROW && sqlite3_column_bytes(claim_, 1) == 100, "a job");
    const sqlite3_int64 id = sqlite3_column_int64(claim_, 0);
    Require(sqlite3_step(claim_) == SQLITE_DONE && sqlite3_reset(claim_) == SQLITE_OK, "a claim");
    lock.unlock();
    lock.lock();
    Run("PRAGMA synchronous=FULL");
    sqlite3_bind_int64(delete_, 1, id);
    Require(sqlite3_step(delete_) == SQLITE_DONE && sqlite3_reset(delete_) == SQLITE_OK,
            "a deletion");
  }

 private:
  void Run(const std::string& sql) {
    Require(sqlite3_exec(db_, sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK, "SQL to run");
  }

  Scratch scratch_;
  std::mutex mutex_;
  sqlite3* db_ = nullptr;
  sqlite3_stmt* claim_ = nullptr;
  sqlite3_stmt* delete_ = nullptr;
};

Contender SqliteWorkers(int workers) {
  const auto run = [=](benchmark::State& state) {
    constexpr int64_t kWarmUp = 1000;
    constexpr int64_t kTimed = 2000;
    SqliteQueue queue(kWarmUp + kTimed);
    // Until its log has reached its full size, SQLite's syncs are slower.
    for (int64_t i = 0; i < kWarmUp; ++i) queue.TakeOne();
    Drain(state, workers, kTimed, [&](int /*worker*/) { queue.TakeOne(); });
  };
  return {"sqlite", 1, run};
}

const Registration one_worker({
    .name = "share/one-worker",
    .title = "One worker, with a durable acknowledgement for each job",
    .contenders = {ShareWorkers(1, 4000), SqliteWorkers(1)},
    .comparisons = {{kJobs, "inlog", "sqlite", AtLeast(1.3)}},
});
const Registration many_workers({
    .name = "share/workers",
    .title = "16 workers on one partition, with a durable acknowledgement for each job",
    .contenders = {ShareWorkers(kWorkers, 30'000), SqliteWorkers(kWorkers)},
    .comparisons = {{kJobs, "inlog", "sqlite", AtLeast(7), AtLeast(12)}},
});

// The time runs from Start to the end of Stop, so it includes the last sync.
Contender SharingListener(const char* name, Sharing sharing, size_t jobs, size_t keys) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kPowerLoss);
    Fill(bed, jobs, keys);
    const auto handle = [](const RecordView& job) {
      return job.value->size() == 100 ? absl::OkStatus() : absl::DataLossError("a short job");
    };
    for (auto _ : state) {
      const auto listener = Must(Listener::Start(bed.engine(), {.group = "workers",
                                                                .topics = {kTopic},
                                                                .concurrency = 4,
                                                                .sharing = sharing,
                                                                .on_record = handle}));
      while (listener->Metrics().records_handled < jobs)
        Must(bed.engine().runtime().Sleep(absl::Milliseconds(1)));
      Must(listener->Stop(absl::Minutes(1)));
    }
    RequireDrained(bed.engine());
    SetRate(state, jobs);
  };
  return {name, 1, run};
}

Row ListenerRow() {
  Row row{.name = "share/listener",
          .title = "A listener with 4 members, unordered and ordered by 10,000 keys",
          .contenders = {SharingListener("inlog", Sharing::kUnordered, 5'000'000, 0),
                         SharingListener("ordered", Sharing::kOrderedByKey, 1'000'000, 10'000)},
          .comparisons = {{kRate, "inlog", "", AtLeast(1), AtLeast(5)},
                          {kRate, "ordered", "", AtLeast(1), AtLeast(5)}}};
  if (std::getenv("INLOG_KAFKA") == nullptr) return row;
  const auto kafka = [](benchmark::State& state) {
    for (auto _ : state) state.counters[kRate] = RunJava("bench/SharePeer.java 1500000 4") / 1e6;
  };
  row.contenders.push_back({"kafka", 1, kafka});
  row.comparisons.push_back({kRate, "inlog", "kafka", AtLeast(5)});
  return row;
}
const Registration listener(ListenerRow());

constexpr int kSamples = 400;
// So that the worker has finished with the previous job, and sleeps.
constexpr auto kGap = std::chrono::microseconds(1500);

void EnqueueToWorker(benchmark::State& state) {
  Bed bed(Durability::kPowerLoss);
  const auto member = Join(bed.engine());
  std::vector<Clock::time_point> sent(kSamples);
  std::vector<double> micros;
  RecordSource source({});
  for (auto _ : state) {
    const std::jthread worker([&] {
      for (const Clock::time_point& start : sent) {
        const ShareRecords job = Must(member->Poll(absl::Seconds(10)));
        micros.push_back(Microseconds(Clock::now() - start));
        Must(member->Accept(job.front()));
        Must(member->Commit());
      }
    });
    for (Clock::time_point& start : sent) {
      std::this_thread::sleep_for(kGap);
      start = Clock::now();
      Must(bed.producer().AppendBatch(source.Next()));
    }
  }
  state.counters[kMedian] = Median(micros);
}

void BareSync(benchmark::State& state) {
  const std::string bytes(Workload().StoredBytes(), 'x');
  BareLog log(kSamples * bytes.size());
  log.Prewrite();
  std::vector<double> micros;
  for (auto _ : state) {
    for (int i = 0; i < kSamples; ++i) {
      std::this_thread::sleep_for(kGap);
      micros.push_back(TimeMicroseconds([&] {
        log.Write(bytes);
        log.Sync();
      }));
    }
  }
  state.counters[kMedian] = Median(micros);
}

const Registration latency({
    .name = "share/latency",
    .title = "From the start of Append until a sleeping worker holds the job",
    .contenders = {{"inlog", 1, EnqueueToWorker}, {"floor", 1, BareSync}},
    .comparisons = {{kMedian, "inlog", "floor", AtMost(1.5)}},
});

// The times are spread over a year in no order, and a job that is due comes after them all.
void MillionDelayed(benchmark::State& state) {
  constexpr int64_t kDelayed = 1'000'000;
  Bed bed(Durability::kPowerLoss);
  const absl::Time tomorrow = bed.engine().runtime().WallTime() + absl::Hours(24);
  Payloads payloads;
  for (int64_t i = 0; i < kDelayed; ++i) {
    const NotBefore due(tomorrow + absl::Seconds(31 * (i * 7919 % kDelayed)));
    Must(bed.producer().Send({.topic = kTopic, .value = payloads.Next(100), .headers = {due}}));
  }
  Fill(bed, 1);
  const double before = HeapKib();
  const auto member = Join(bed.engine());
  for (auto _ : state) Require(Must(member->Poll(absl::ZeroDuration())).size() == 1, "the due job");
  Must(member->Commit());
  state.counters[kHeap] = HeapKib() - before;
  SetRate(state, kDelayed);
  Require(
      Must(bed.engine().admin().DescribeShareGroup("workers")).partitions.at(0).delayed == kDelayed,
      "the other jobs to wait");
}

const Registration delayed({
    .name = "share/delayed",
    .title = "Passing a million jobs that are due over a year, and the heap that they keep",
    .contenders = {{"inlog", 1, MillionDelayed}},
    .comparisons = {{kHeap, "inlog", "", AtMost(4096)}},
});

}  // namespace
}  // namespace inlog::bench
