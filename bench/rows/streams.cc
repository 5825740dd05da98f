// Topologies on an engine. Under `tools/conformance inlog_bench_suite`, Kafka Streams runs the same
// ones on a broker, from bench/StreamsPeer.java. Both have one thread and one partition, exactly
// once, a commit every 100 ms, and their other defaults.
#include "inlog/streams.h"

#include <malloc.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "absl/strings/str_format.h"
#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

using Text = TypedTopic<std::string, std::string>;

constexpr int64_t kRecords = 3'000'000;
constexpr int64_t kKeys = 10'000;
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

void RunToEnd(Engine& engine, const streams::Topology& topology) {
  const auto application = Must(streams::Application::Start(engine, topology, {.id = "bench"}));
  Must(application->WaitUntilCaughtUp(absl::Minutes(10)));
}

void Ours(benchmark::State& state, const std::string& workload) {
  Bed bed(Durability::kPowerLoss);
  Admin& admin = bed.engine().admin();
  for (const char* topic : {"table", "out"}) Must(admin.CreateTopic({.name = topic}));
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
  for (auto _ : state) RunToEnd(bed.engine(), topology);
  Require(Must(admin.DescribeTopic("out")).partitions[0].offsets.end > kRecords, "every output");
  SetRate(state, kRecords);
}

void Theirs(benchmark::State& state, const std::string& workload) {
  const Scratch scratch;
  setenv("INLOG_PEER_STATE", scratch.path().c_str(), /*replace=*/1);
  const std::string command = absl::StrFormat(
      "java -Dorg.slf4j.simpleLogger.defaultLogLevel=error bench/StreamsPeer.java %s %d %d",
      workload, kRecords, kKeys);
  for (auto _ : state) {
    FILE* const peer = popen(command.c_str(), "r");
    Require(peer != nullptr, "Java to start");
    std::array<char, 64> line{};
    const bool answered = std::fgets(line.data(), line.size(), peer) != nullptr;
    Require(pclose(peer) == 0 && answered, "Kafka Streams to finish");
    state.counters[kRate] = std::stod(line.data()) / 1e6;
  }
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

Row Race(const std::string& workload, const std::string& title, double must) {
  Row row{.name = "streams/" + workload,
          .title = title + ", exactly once: 100 B, 10,000 keys",
          .contenders = {{"inlog", 1, [=](benchmark::State& state) { Ours(state, workload); }}},
          .comparisons = {}};
  if (std::getenv("INLOG_KAFKA") == nullptr) return row;
  row.contenders.push_back(
      {"Kafka Streams", 1, [=](benchmark::State& state) { Theirs(state, workload); }});
  row.comparisons = {{kRate, "inlog", "Kafka Streams", AtLeast(must), AtLeast(10)}};
  return row;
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
          .comparisons = {{kMemory, "10M keys", "1M keys", AtMost(1.5)}}};
}

const Registration map(Race("map", "A stateless map", 5));
const Registration count(Race("count", "A count by key", 3));
const Registration join(Race("join", "A stream-table join", 3));
const Registration keys(Growth("keys", "A count in which every key is new", false));
const Registration windows(Growth("windows", "The same in windows that expire", true));

}  // namespace
}  // namespace inlog::bench
