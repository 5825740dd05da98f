// Looking after a directory whose log is in the page cache, against reading or copying its files.
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSpeed = "MB/s";
constexpr const char* kPartitionRate = "partitions/s";
constexpr const char* kPeak = "peak heap, KiB";
constexpr const char* kShare = "of the rate unread";
// Enough that opening the engine, which takes as long as reading 150 MB, is a small part.
constexpr size_t kLogBytes = size_t{1536} << 20;
constexpr Workload kSingly{};
constexpr Workload kBatched{.records = kRecordsPerBatch};

// A closed directory with about that much in kTopic.
class Filled {
 public:
  Filled(const Workload& workload, size_t bytes) : bytes_(bytes) {
    RecordSource source(workload);
    for (size_t done = 0; done < bytes; done += workload.StoredBytes())
      Must(bed_.producer().AppendBatch(source.Next()));
    Must(bed_.engine().Close());
  }

  std::unique_ptr<Engine> OpenReadOnly() const {
    return Must(Engine::Open({.directory = bed_.directory(), .read_only = true}));
  }
  void Append(const Workload& workload, size_t bytes) const {
    const auto engine = Must(Engine::Open({.directory = bed_.directory()}));
    const auto producer = Must(engine->NewProducer());
    RecordSource source(workload);
    for (size_t done = 0; done < bytes; done += workload.StoredBytes())
      Must(producer->AppendBatch(source.Next()));
  }
  size_t bytes() const { return bytes_; }
  std::string log() const { return bed_.directory() + "/broker-1/" + kTopic + "-0"; }

 private:
  const size_t bytes_;
  Bed bed_{Durability::kProcessCrash};
};

// Gets the directory and a place for its output.
using Job = void (*)(const Filled&, const std::string&, const ProgressCallback&);

Contender Timed(const char* name, const Workload& workload, Job work) {
  return {name, 1, [=](benchmark::State& state) {
            const Filled filled(workload, kLogBytes);
            const Scratch output;
            WarmMemory(kLogBytes);
            for (auto _ : state) work(filled, output.path(), nullptr);
            state.counters[kSpeed] = {static_cast<double>(kLogBytes) / 1e6,
                                      benchmark::Counter::kIsIterationInvariantRate};
          }};
}

void ReadFiles(const Filled& filled, const std::string& /*output*/,
               const ProgressCallback& /*on_progress*/) {
  std::vector<char> buffer(size_t{128} << 10);
  for (const fs::directory_entry& entry : fs::directory_iterator(filled.log())) {
    const int file = open(entry.path().c_str(), O_RDONLY);
    Require(file >= 0, "a file to open");
    while (read(file, buffer.data(), buffer.size()) > 0) benchmark::ClobberMemory();
    close(file);
  }
}

// As durable as a backup is.
void CopyAndSyncEach(const std::string& from, const std::string& to) {
  fs::copy(from, to, fs::copy_options::recursive);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(to)) {
    const int file = open(entry.path().c_str(), O_RDONLY);
    Require(fdatasync(file) == 0, "a file to sync");
    close(file);
  }
}

void CopyFiles(const Filled& filled, const std::string& output,
               const ProgressCallback& /*on_progress*/) {
  CopyAndSyncEach(filled.log(), output);
}

void Verify(const Filled& filled, const std::string& /*output*/,
            const ProgressCallback& on_progress) {
  const VerifyReport report = Must(filled.OpenReadOnly()->Verify({.on_progress = on_progress}));
  Require(report.findings.empty() && report.bytes >= filled.bytes(), "a sound log");
}

void Backup(const Filled& filled, const std::string& output, const ProgressCallback& on_progress) {
  Must(filled.OpenReadOnly()->Backup(output, on_progress));
}

void Import(const Filled& filled, const std::string& output, const ProgressCallback& on_progress) {
  const TopicPartition partition{kTopic, 0};
  const TransferReport report = Must(ImportPartition({.directory = output,
                                                      .partition = partition,
                                                      .source = filled.log(),
                                                      .on_progress = on_progress}));
  Require(report.bytes >= filled.bytes(), "the whole log");
}

Row Against(const std::string& name, const std::string& title, const Workload& workload, Job work,
            Job floor) {
  return {
      .name = "operations/" + name,
      .title = title + (workload.records == 1 ? ", 100 B written singly" : ", batches of 16 KB"),
      .contenders = {Timed("inlog", workload, work), Timed("floor", workload, floor)},
      .comparisons = {{.figure = kSpeed, .to = "floor", .must = AtLeast(0.5)}}};
}

const Registration verify_batched(Against("verify/batch", "Verify", kBatched, Verify, ReadFiles));
const Registration verify_singly(Against("verify/single", "Verify", kSingly, Verify, ReadFiles));
const Registration backup_batched(Against("backup/batch", "Back up", kBatched, Backup, CopyFiles));
const Registration backup_singly(Against("backup/single", "Back up", kSingly, Backup, CopyFiles));
const Registration import_batched(Against("import/batch", "Import", kBatched, Import, CopyFiles));
const Registration import_singly(Against("import/single", "Import", kSingly, Import, CopyFiles));

// The speed counts the whole log, as that of the first backup does.
void BackUpAgain(benchmark::State& state) {
  const Filled filled(kBatched, kLogBytes);
  const Scratch output;
  Backup(filled, output.path(), nullptr);
  filled.Append(kBatched, kLogBytes / 100);
  for (auto _ : state) Backup(filled, output.path(), nullptr);
  state.counters[kSpeed] = {static_cast<double>(kLogBytes) / 1e6,
                            benchmark::Counter::kIsIterationInvariantRate};
}

const Registration backup_again({
    .name = "operations/backup/again",
    .title = "Back up to the same place after the log has grown by 1%, batches of 16 KB",
    .contenders = {{"inlog", 1, BackUpAgain}, Timed("first", kBatched, Backup)},
    .comparisons = {{.figure = kSpeed, .to = "first", .must = AtLeast(2)}},
});

// Here the work is making and syncing files.
Contender ManyPartitions(const char* name, void (*copy)(const std::string&, const std::string&)) {
  return {name, 1, [=](benchmark::State& state) {
            constexpr int32_t kPartitions = 10'000;
            Bed bed(Durability::kProcessCrash, kPartitions);
            for (int32_t partition = 0; partition < kPartitions; ++partition)
              Must(bed.producer().Append({.topic = kTopic, .partition = partition, .value = "v"}));
            Must(bed.engine().Close());
            const Scratch output;
            for (auto _ : state) copy(bed.directory(), output.path());
            state.counters[kPartitionRate] = {kPartitions,
                                              benchmark::Counter::kIsIterationInvariantRate};
          }};
}

void BackUpDirectory(const std::string& from, const std::string& to) {
  Must(Must(Engine::Open({.directory = from, .read_only = true}))->Backup(to));
}

// Which would also wait for all that a service has yet to sync.
void CopyAndSyncAll(const std::string& from, const std::string& to) {
  fs::copy(from, to, fs::copy_options::recursive);
  sync();
}

const Registration backup_partitions({
    .name = "operations/backup/partitions",
    .title = "Back up 10,000 partitions of one record",
    .big = true,
    .contenders = {ManyPartitions("inlog", BackUpDirectory),
                   ManyPartitions("floor", CopyAndSyncEach),
                   ManyPartitions("one sync", CopyAndSyncAll)},
    .comparisons = {{.figure = kPartitionRate, .to = "floor", .must = AtLeast(0.5)},
                    {.figure = kPartitionRate, .to = "one sync"}},
});

// The heap is looked at whenever progress is told, which is every megabyte.
Contender Weighed(const char* name, size_t bytes, Job work) {
  return {name, 1, [=](benchmark::State& state) {
            const Filled filled(kSingly, bytes);
            const Scratch output;
            const double before = HeapKib();
            double peak = before;
            for (auto _ : state) {
              work(filled, output.path(), [&](uint64_t /*done*/, uint64_t /*total*/) {
                peak = std::max(peak, HeapKib());
                return true;
              });
            }
            state.counters[kPeak] = peak - before;
          }};
}

Row Memory(const std::string& name, const std::string& title, Job work) {
  return {
      .name = "operations/" + name + "/memory",
      .title = title + " 5 GB, 100 B written singly",
      .big = true,
      .contenders = {Weighed("inlog", 5'000'000'000, work), Weighed("1 GB", 1'000'000'000, work)},
      .comparisons = {{.figure = kPeak, .to = "1 GB", .must = AtMost(1.2)}}};
}

const Registration verify_memory(Memory("verify", "Verify", Verify));
const Registration backup_memory(Memory("backup", "Back up", Backup));
const Registration import_memory(Memory("import", "Import", Import));

Contender Describe(const char* name, size_t bytes) {
  return {name, 1, [=](benchmark::State& state) {
            const Filled filled(kBatched, bytes);
            std::vector<double> times;
            for (auto _ : state) {
              while (times.size() < 31) {
                times.push_back(TimeMicroseconds(
                    [&] { Must(filled.OpenReadOnly()->admin().DescribeTopic(kTopic)); }));
              }
            }
            state.counters["ms"] = Median(times) / 1000;
          }};
}

Row Describing(const char* name, const char* title, size_t bytes, bool big) {
  return {.name = name,
          .title = title,
          .big = big,
          .contenders = {Describe("inlog", bytes), Describe("10 MB", 10'000'000)},
          .comparisons = {{.figure = "ms", .to = "10 MB", .must = AtMost(1.2)}}};
}

const Registration describe(Describing("operations/describe", "Open read-only and describe 1 GB",
                                       1'000'000'000, false));
const Registration describe_big(Describing("operations/describe-big",
                                           "Open read-only and describe 10 GB", 10'000'000'000,
                                           true));

// The counters cannot be turned off, so this is the cost of reading them. Runs differ by far more
// than that, so one run has short spells with and without, and each is compared with the next.
void AppendScraped(benchmark::State& state) {
  constexpr size_t kPairs = 100;
  constexpr size_t kSpellRecords = 100'000;
  Bed bed(kSingly.durability);
  RecordSource source(kSingly);
  WarmMemory(kSingly.StoredBytes() * kSpellRecords * 2 * kPairs);
  Runtime& runtime = bed.engine().runtime();
  Signal due("a scrape");
  const std::shared_ptr<Task> scraper = Must(runtime.Spawn("scraper", [&] {
    while (runtime.Wait(due, due.ticket(), Instant::Never()).ok())
      benchmark::DoNotOptimize(bed.engine().Metrics().ToPrometheus());
  }));
  const auto spell = [&](bool scraped) {
    return TimeMicroseconds([&] {
      if (scraped) due.Notify();
      for (size_t i = 0; i < kSpellRecords; ++i) Must(bed.producer().AppendBatch(source.Next()));
    });
  };
  std::vector<double> shares(kPairs);
  for (auto _ : state) {
    for (size_t pair = 0; pair < kPairs; ++pair) {
      const bool scraped_first = pair % 2 == 0;
      const double first = spell(scraped_first);
      const double second = spell(!scraped_first);
      shares[pair] = scraped_first ? second / first : first / second;
    }
  }
  state.counters[kShare] = Median(shares);
  Must(bed.engine().Close());
}

const Registration metrics({
    .name = "operations/metrics",
    .title = "Append, 100 B, with the metrics read for every 100,000 records",
    .contenders = {{"inlog", 1, AppendScraped}},
    .comparisons = {{.figure = kShare, .must = AtLeast(0.98)}},
});

}  // namespace
}  // namespace inlog::bench
