// Topologies on an engine. Under `tools/conformance inlog_bench_suite`, Kafka Streams runs the same
// ones on a broker, from bench/StreamsPeer.java. Both have one thread and one partition, exactly
// once, a commit every 100 ms, and their other defaults.
#include "inlog/streams.h"

#include <malloc.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "absl/strings/str_format.h"
#include "fixtures.h"
#include "nexmark.h"
#include "row.h"

namespace inlog::bench {
namespace {

using Run = std::function<void(benchmark::State&)>;
using Text = TypedTopic<std::string, std::string>;

constexpr int64_t kRecords = 3'000'000;
constexpr int64_t kKeys = 10'000;
constexpr const char* kBytesRate = "GB/s";
constexpr const char* kMemory = "peak heap, MiB";
constexpr const char* kDisk = "store at the end, MiB";

// Record i has the timestamp i + 1 plus `first_ms`, and keys come round in a scattered order.
void Fill(Engine& engine, const char* topic, int64_t records, int64_t keys, size_t value_bytes,
          int64_t first_ms) {
  const std::unique_ptr<Producer> producer = Must(engine.NewProducer());
  Payloads payloads;
  for (int64_t i = 0; i < records; ++i) {
    const std::string key = std::to_string(i * 7919 % keys);
    Must(producer->Send({topic, {}, key, payloads.Next(value_bytes), {}, first_ms + i + 1}));
  }
  Must(producer->Flush());
}

void RunToEnd(Engine& engine, const streams::Topology& topology, int threads = 1) {
  const auto application = Must(streams::Application::Start(
      engine, topology, {.id = "bench", .threads = threads, .max_idle = absl::Milliseconds(50)}));
  Must(application->WaitUntilCaughtUp(absl::Minutes(10)));
}

int64_t OffsetsUsed(Admin& admin, const char* topic) {
  int64_t offsets = 0;
  for (const auto& partition : Must(admin.DescribeTopic(topic)).partitions)
    offsets += partition.offsets.end;
  return offsets;
}

void Ours(benchmark::State& state, const std::string& workload, int32_t partitions = 1,
          int threads = 1) {
  Bed bed(Durability::kPowerLoss, partitions);
  Admin& admin = bed.engine().admin();
  for (const char* topic : {"table", "out"})
    Must(admin.CreateTopic({.name = topic, .partitions = partitions}));
  Fill(bed.engine(), "table", kKeys, kKeys, 100, 0);
  Fill(bed.engine(), kTopic, kRecords, kKeys, 100, kKeys);
  streams::Topology topology;
  const auto in = topology.ReadStream(Text(kTopic));
  if (workload == "map") {
    in.MapValues([](const std::string& value) {
        return std::string(value.rbegin(), value.rend());
      }).To(Text("out"));
  } else if (workload == "count") {
    in.GroupByKey().Count().To(TypedTopic<std::string, int64_t>("out"));
  } else {
    in.Join(topology.ReadTable(Text("table")), [](const std::string& a, const std::string& b) {
        return a.substr(0, 50).append(b, 0, 50);
      }).To(Text("out"));
  }
  WarmMemory(size_t{400} << 20);
  for (auto _ : state) RunToEnd(bed.engine(), topology, threads);
  Require(OffsetsUsed(admin, "out") > kRecords, "every output");
  SetRate(state, kRecords);
}

// `scratch` holds the peer's state, and the files that it reads and writes.
void RunPeer(benchmark::State& state, const Scratch& scratch, const std::string& arguments) {
  setenv("INLOG_PEER_STATE", scratch.path().c_str(), /*replace=*/1);
  for (auto _ : state) state.counters[kRate] = RunJava("bench/StreamsPeer.java " + arguments) / 1e6;
}

void Theirs(benchmark::State& state, const std::string& workload) {
  RunPeer(state, Scratch(), absl::StrFormat("%s %d %d", workload, kRecords, kKeys));
}

nexmark::Input NexmarkInput(int query) {
  // Queries 3 and 8 read only persons and auctions, which are 8% of the events.
  if (query == 3 || query == 8) return nexmark::Generate(query, {.events = 5'000'000});
  return nexmark::Generate(query, {.events = query < 3 ? 3'000'000 : 1'000'000});
}

size_t Digest(const nexmark::Events& events) {
  size_t digest = 0;
  for (const nexmark::Event& event : events)
    digest = (31 * digest) + std::hash<std::string>()(nexmark::Encode(event));
  return digest;
}

void CheckResults(int query, const nexmark::Input& input, const nexmark::Events& results) {
  static std::map<int, size_t> expected;
  if (!expected.contains(query)) expected[query] = Digest(nexmark::Expected(query, input));
  Require(!results.empty() && Digest(results) == expected[query], "the results that SQLite gives");
}

void OurQuery(benchmark::State& state, int query) {
  Bed bed(Durability::kPowerLoss);
  const nexmark::Input input = NexmarkInput(query);
  nexmark::Load(bed.engine(), input);
  const streams::Topology topology = nexmark::TopologyOf(query);
  WarmMemory(size_t{800} << 20);
  for (auto _ : state) RunToEnd(bed.engine(), topology);
  CheckResults(query, input, nexmark::Written(bed.engine()));
  SetRate(state, input[0].size() + input[1].size() + input[2].size());
}

// Events pass to and from the peer in a file for each topic. Each has its size before it.
void TheirQuery(benchmark::State& state, int query) {
  const Scratch scratch;
  const nexmark::Input input = NexmarkInput(query);
  for (size_t i = 0; i < input.size(); ++i) {
    std::ofstream file(scratch.path() + "/" + nexmark::kTopics.at(i));
    for (const nexmark::Event& event : input.at(i)) {
      const std::string bytes = nexmark::Encode(event);
      file.put(static_cast<char>(bytes.size() >> 8)).put(static_cast<char>(bytes.size())) << bytes;
    }
  }
  RunPeer(state, scratch, absl::StrFormat("nexmark %d", query));
  nexmark::Events results;
  std::ifstream file(scratch.path() + "/" + nexmark::kResults);
  for (int high = file.get(); file.good(); high = file.get()) {
    std::string bytes(static_cast<size_t>((high << 8) + file.get()), '\0');
    file.read(bytes.data(), std::ssize(bytes));
    results.push_back(nexmark::Decode(bytes));
  }
  CheckResults(query, input, nexmark::Comparable(std::move(results)));
}

void CopyLarge(benchmark::State& state, bool by_topology) {
  constexpr int64_t kCount = 200;
  const std::string value(size_t{4} << 20, 'v');
  Bed bed(Durability::kPowerLoss);
  Must(bed.engine().admin().CreateTopic({.name = "out"}));
  for (int64_t i = 0; i < kCount; ++i) Must(bed.producer().Send({kTopic, {}, "key", value}));
  Must(bed.producer().Flush());
  streams::Topology topology;
  topology.ReadStream(Text(kTopic)).To(Text("out"));
  const auto loop = [&] {
    const std::unique_ptr<Consumer> consumer = NewReader(bed.engine());
    for (int64_t left = kCount; left > 0;) {
      for (const RecordView& record : Must(consumer->Poll(absl::Seconds(1)))) {
        Must(bed.producer().Send({"out", {}, record.key, record.value}));
        --left;
      }
    }
    Must(bed.producer().Flush());
  };
  WarmMemory(kCount * value.size());
  for (auto _ : state) by_topology ? RunToEnd(bed.engine(), topology) : loop();
  Require(OffsetsUsed(bed.engine().admin(), "out") >= kCount, "every output");
  state.counters[kBytesRate] = {static_cast<double>(kCount * value.size()) / 1e9,
                                benchmark::Counter::kIsIterationInvariantRate};
}

double HeapMebibytes() { return AnonymousBytes() / (1 << 20); }

// Every record has a key of its own. With windows, each of those has 100,000 of them.
void ManyKeys(benchmark::State& state, int64_t keys, bool windowed) {
  // The changelog's compaction has a budget of its own, which would hide the topology's use.
  const Scratch scratch;
  const std::unique_ptr<Engine> engine = Must(
      Engine::Open({.directory = scratch.path(), .compaction_memory_bytes = size_t{16} << 20}));
  Must(engine->admin().CreateTopic({.name = kTopic, .durability = Durability::kProcessCrash}));
  Fill(*engine, kTopic, keys, keys, 1, 0);
  streams::Topology topology;
  const auto grouped = topology.ReadStream(Text(kTopic)).GroupByKey();
  windowed ? void(grouped.WindowedBy(streams::TimeWindows{absl::Seconds(100)}).Count())
           : void(grouped.Count());
  malloc_trim(0);
  const double before = HeapMebibytes();
  std::atomic<double> peak = before;
  const std::jthread sampler([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5)))
      peak = std::max(peak.load(), HeapMebibytes());
  });
  for (auto _ : state) RunToEnd(*engine, topology);
  state.counters[kMemory] = peak - before;
  uintmax_t bytes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(scratch.path()))
    bytes += file.is_regular_file() && file.path().string().find("/stores/") != std::string::npos
                 ? file.file_size()
                 : 0;
  state.counters[kDisk] = static_cast<double>(bytes) / (1 << 20);
  SetRate(state, static_cast<size_t>(keys));
}

// The peer takes part only if there is a broker.
Row Race(const std::string& name, const std::string& title, const Run& ours, const Run& theirs,
         double must, double goal) {
  Row row{.name = "streams/" + name,
          .title = title,
          .contenders = {{"inlog", 1, ours}},
          .comparisons = {}};
  if (std::getenv("INLOG_KAFKA") == nullptr) return row;
  row.contenders.push_back({"Kafka Streams", 1, theirs});
  row.comparisons = {{kRate, "inlog", "Kafka Streams", AtLeast(must), AtLeast(goal)}};
  return row;
}

Row Simple(const std::string& workload, const std::string& title) {
  return Race(
      workload, title + ", exactly once: 100 B, 10,000 keys",
      [=](benchmark::State& state) { Ours(state, workload); },
      [=](benchmark::State& state) { Theirs(state, workload); }, 8, 15);
}

Row Nexmark(int query, const char* title) {
  return Race(
      absl::StrFormat("nexmark-%02d", query), absl::StrFormat("Nexmark query %d: %s", query, title),
      [=](benchmark::State& state) { OurQuery(state, query); },
      [=](benchmark::State& state) { TheirQuery(state, query); }, 5, 10);
}

Row Growth(const std::string& name, const std::string& title, bool windowed) {
  const auto with = [=](int64_t keys) {
    return [=](benchmark::State& state) { ManyKeys(state, keys, windowed); };
  };
  return {.name = "streams/" + name,
          .title = title,
          .big = true,
          .contenders = {{"10M keys", 1, with(10'000'000)},
                         {"4M keys", 1, with(4'000'000)},
                         {"1M keys", 1, with(1'000'000)}},
          .comparisons = {{kMemory, "10M keys", "1M keys", AtMost(1.5)},
                          {kRate, "10M keys", "", AtLeast(1)}}};
}

const Registration map(Simple("map", "A stateless map"));
const Registration count(Simple("count", "A count by key"));
const Registration join(Simple("join", "A stream-table join"));
const Registration query_1(Nexmark(1, "currency conversion"));
const Registration query_2(Nexmark(2, "selection"));
const Registration query_3(Nexmark(3, "local item suggestion"));
const Registration query_5(Nexmark(5, "hot items"));
const Registration query_7(Nexmark(7, "highest bid"));
const Registration query_8(Nexmark(8, "monitor new users"));
const Registration query_11(Nexmark(11, "user sessions"));
const Registration threads(
    {.name = "streams/threads",
     .title = "A count by key over two partitions",
     .contenders = {{"two threads", 1, [](benchmark::State& state) { Ours(state, "count", 2, 2); }},
                    {"one thread", 1, [](benchmark::State& state) { Ours(state, "count", 2, 1); }}},
     .comparisons = {{kRate, "two threads", "one thread", AtLeast(1)}}});
const Registration large(
    {.name = "streams/large",
     .title = "Copying records of 4 MiB",
     .contenders = {{"inlog", 1, [](benchmark::State& state) { CopyLarge(state, true); }},
                    {"poll and send", 1, [](benchmark::State& state) { CopyLarge(state, false); }}},
     .comparisons = {{kBytesRate, "inlog", "poll and send", AtLeast(0.5)}}});
const Registration keys(Growth("keys", "A count in which every key is new", false));
const Registration windows(Growth("windows", "The same in windows that expire", true));

}  // namespace
}  // namespace inlog::bench
