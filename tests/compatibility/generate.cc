// Writes one of the directories that compatibility_test.cc opens. It uses only the public API, so
// that it can be built against a release. README.md says how.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "inlog/inlog.h"
#include "inlog/streams.h"

namespace {

using std::string;

constexpr int64_t kFirstTimestampMs = 1'700'000'000'000;
constexpr int32_t kWidePartitions = 4;

void Must(const absl::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::abort();
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

void CreateTopics(inlog::Admin& admin, int32_t brokers) {
  const auto create = [&](const string& name, int32_t partitions, const inlog::Settings& settings) {
    Must(admin.CreateTopic({.name = name,
                            .partitions = partitions,
                            .replication_factor = brokers,
                            .settings = settings}));
  };
  create("orders", 1, {{"segment.bytes", "400"}, {"index.interval.bytes", "100"}});
  create("prices", 1, {{"cleanup.policy", "compact"}, {"delete.retention.ms", "9000000000000"}});
  create("events", 1,
         {{"durability", "process-crash"}, {"segment.bytes", "64"}, {"retention.bytes", "200"}});
  create("trimmed", 1, {});
  create("ledger", 1, {});
  create("wide", kWidePartitions, {});
  create("visits", 1, {});
  create("view-counts", 1, {});
  create("deleted", 1, {});
  Must(admin.DeleteTopic("deleted"));
  Must(admin.AlterTopic("orders", {{"max.message.bytes", "5000"}}));
}

// One batch of two records with each codec.
void WriteOrders(inlog::Engine& engine) {
  using enum inlog::Compression;
  int number = 0;
  for (const inlog::Compression codec : {kNone, kGzip, kSnappy, kLz4, kZstd}) {
    const auto producer =
        Must(engine.NewProducer({.linger = absl::Hours(1), .compression = codec}));
    for (const int end = number + 2; number < end; ++number) {
      const string key = "order-" + std::to_string(number);
      const string value(100, static_cast<char>('a' + number));
      const std::vector<inlog::Header> headers = {{"source", key}};
      Must(producer->Send({.topic = "orders",
                           .key = key,
                           .value = value,
                           .headers = headers,
                           .timestamp_ms = kFirstTimestampMs + number}));
    }
    Must(producer->Flush());
  }
}

void WriteCleanedTopics(inlog::Engine& engine) {
  const auto producer = Must(engine.NewProducer());
  for (const auto& [key, value] : std::vector<std::pair<string, std::optional<string>>>{
           {"tea", "1"}, {"milk", "2"}, {"tea", "3"}, {"salt", "4"}, {"milk", std::nullopt}}) {
    Must(producer->Append({.topic = "prices", .key = key, .value = value}));
  }
  for (int i = 0; i < 8; ++i)
    Must(producer->Append({.topic = "events", .value = std::to_string(i)}));
  const std::vector<inlog::Record> batch = {{.topic = "trimmed", .value = "deleted"},
                                            {.topic = "trimmed", .value = "kept"}};
  Must(producer->AppendBatch(batch));
  Must(engine.admin().DeleteRecords({"trimmed", 0}, 1));
  Must(engine.AwaitInSync(absl::Minutes(1)));
  Must(engine.Clean(""));
}

// Commits the offset `audited` of the group "audit" with the first transaction.
void WriteTransactions(inlog::Engine& engine, const string& suffix, inlog::Offset audited) {
  const auto producer = Must(engine.NewProducer({.transactional_id = "teller"}));
  const auto consumer = Must(engine.NewConsumer({.group = "audit"}));
  Must(consumer->Assign({{"orders", 0}}));
  Must(consumer->Seek({"orders", 0}, audited));
  Must(producer->BeginTransaction(*consumer));
  Must(producer->Append({.topic = "ledger", .value = "committed-" + suffix}));
  Must(producer->CommitTransaction());
  Must(producer->BeginTransaction());
  Must(producer->Append({.topic = "ledger", .value = "aborted-" + suffix}));
  Must(producer->AbortTransaction());
}

std::unique_ptr<inlog::streams::Application> CountVisits(inlog::Engine& engine) {
  const auto producer = Must(engine.NewProducer());
  for (const char* page : {"home", "cart", "home"})
    Must(producer->Append({.topic = "visits", .key = page, .value = ""}));
  inlog::streams::Topology topology;
  topology.ReadStream(inlog::TypedTopic<string, string>("visits"))
      .GroupByKey()
      .Count({"views"})
      .To(inlog::TypedTopic<string, int64_t>("view-counts"));
  auto application = Must(inlog::streams::Application::Start(engine, topology, {.id = "stats"}));
  Must(application->WaitUntilCaughtUp(absl::Minutes(1)));
  return application;
}

// Small writes to several logs at once go through the journal, unless a log is empty.
void SendToEachPartition(inlog::Engine& engine, const string& value) {
  const auto producer = Must(engine.NewProducer({.linger = absl::Hours(1)}));
  for (int32_t partition = 0; partition < kWidePartitions; ++partition)
    Must(producer->Send({.topic = "wide", .partition = partition, .value = value}));
  Must(producer->Flush());
}

// What this writes is in RocksDB's tables and below the logs' checkpoints after the next open.
void RunFirstProcess(const inlog::EngineOptions& options) {
  const auto engine = Must(inlog::Engine::Open(options));
  CreateTopics(engine->admin(), options.brokers);
  WriteOrders(*engine);
  WriteCleanedTopics(*engine);
  WriteTransactions(*engine, "1", 2);
  SendToEachPartition(*engine, "first");
  Must(CountVisits(*engine)->Stop(absl::Minutes(1)));
  Must(Must(engine->runtime().OpenStore("settings"))
           ->Write({{{"kept", "1"}, {"changed", "old"}, {"erased", "3"}}}));
  Must(engine->Close());
}

void RunSecondProcess(const inlog::EngineOptions& options, bool killed) {
  const auto engine = Must(inlog::Engine::Open(options));
  Must(engine->AwaitInSync(absl::Minutes(1)));
  Must(engine->admin().AlterTopic("orders", {{"max.message.bytes", "6000"}}));
  WriteTransactions(*engine, "2", 4);
  const auto application = CountVisits(*engine);
  const auto store = Must(engine->runtime().OpenStore("settings"));
  Must(store->Write({{{"changed", "new"}, {"erased", std::nullopt}}}));

  const auto member = Must(engine->NewConsumer(
      {.group = "billing", .instance_id = "billing-1", .session_timeout = absl::Hours(1)}));
  Must(member->Subscribe({"orders"}));
  Must(member->Poll(absl::Minutes(1)));
  Must(member->Commit({{.partition = {"orders", 0}, .offset = 7, .metadata = "note"}}));

  const auto teller = Must(engine->NewProducer({.transactional_id = "teller"}));
  Must(teller->BeginTransaction());
  Must(teller->Append({.topic = "ledger", .value = "open"}));
  Must(Must(engine->NewProducer())->Append({.topic = "ledger", .value = "plain"}));
  SendToEachPartition(*engine, "journaled");
  if (killed) std::raise(SIGKILL);
  Must(application->Stop(absl::Minutes(1)));
  Must(member->Close());
  Must(engine->Close());
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 3) {
    std::fputs("usage: generate DIRECTORY BROKERS closed|killed\n", stderr);
    return 2;
  }
  // No checkpoint comes by itself, so the kill leaves a journal.
  const inlog::EngineOptions options{.directory = arguments[0],
                                     .sync_interval = absl::Hours(1),
                                     .brokers = std::stoi(arguments[1])};
  RunFirstProcess(options);
  RunSecondProcess(options, arguments[2] == "killed");
}
