#include "manual/fixture.h"

#include <cstdlib>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "inlog/testing/read_topic.h"

namespace manual {

void Until(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (!condition()) {
    inlog::test::Require(absl::Now() < deadline, "a condition never came true");
    std::this_thread::yield();
  }
}

Manual::Manual() {
  std::filesystem::current_path(directory_.path());
  // No command reaches a network.
  setenv("LD_LIBRARY_PATH", INLOG_DROP_IN, /*replace=*/1);
}

Manual::~Manual() {
  Close();
  unsetenv("INLOG_RUN_DIRECTORY");
  std::filesystem::current_path(previous_);
}

void Manual::Open(const Strings& topics, int32_t brokers) {
  opened_ =
      Must(inlog::Engine::Open({.directory = "data", .brokers = brokers, .allow_attaching = true}));
  Prepare(*opened_, topics);
}

void Manual::Simulate(const Strings& topics) { Prepare(sim.emplace().engine(), topics); }

void Manual::Prepare(inlog::Engine& opened, const Strings& topics) {
  engine = &opened;
  producer = Must(engine->NewProducer());
  for (const std::string& topic : topics) Must(engine->admin().CreateTopic({.name = topic}));
}

void Manual::Close() {
  producer.reset();
  engine = nullptr;
  opened_.reset();
  sim.reset();
}

void Manual::Append(const std::string& topic, const Strings& values, int32_t partition) {
  for (const std::string& value : values)
    Must(producer->Append({.topic = topic, .partition = partition, .value = value}));
}

void Manual::Put(const std::string& topic, const std::string& key, const std::string& value,
                 std::optional<int64_t> timestamp_ms) {
  Must(
      producer->Append({.topic = topic, .key = key, .value = value, .timestamp_ms = timestamp_ms}));
}

Strings Manual::Read(const std::string& topic) {
  Strings read;
  for (const inlog::RecordView& record : Must(inlog::testing::ReadTopic(*engine, topic))) {
    read.push_back((record.key ? std::string(*record.key) + "=" : "") +
                   std::string(record.value.value_or("null")));
  }
  return read;
}

void Manual::Consume(const std::string& group, const std::string& topic) {
  const auto consumer = Must(engine->NewConsumer({.group = group}));
  Must(consumer->Subscribe({topic}));
  for (size_t left = Read(topic).size(); left > 0;)
    left -= Must(consumer->Poll(absl::Minutes(1))).size();
  Must(consumer->Commit());
}

inlog::Offset Manual::Committed(const std::string& group) {
  const auto described = engine->admin().DescribeGroup(group);
  if (!described.ok() || described->partitions.empty()) return -1;
  return described->partitions.front().committed.value_or(-1);
}

void Manual::Damage(inlog::BrokerId broker) {
  constexpr int kBatchBytes = 69;
  std::fstream log(absl::StrCat("data/broker-", broker, "/orders-0/00000000000000000000.log"));
  log.seekp(2 * kBatchBytes - 2) << '?' << std::flush;
  inlog::test::Require(log.good(), "broker %d has no such log", broker);
}

std::unique_ptr<inlog::Listener> Manual::StartBilling() {
  const auto charge = [](const inlog::RecordView& order) {
    if (order.value != "poison") return absl::OkStatus();
    return inlog::Permanent(absl::NotFoundError("no such customer"));
  };
  return Must(inlog::Listener::Start(
      *engine, {.group = "billing", .topics = {"orders"}, .on_record = charge}));
}

void Manual::AwaitPause(const inlog::Listener& billing, uint64_t failures) {
  Until([&] {
    return billing.Metrics().paused_or_parked == failures &&
           !Must(engine->admin().DescribeGroup("billing")).members.at(0).stuck.empty();
  });
}

void Manual::MakeDeadLetter(const std::string& error) {
  Must(engine->admin().CreateTopicIfAbsent({.name = "orders-dead"}));
  const auto listener = Must(inlog::Listener::Start(
      *engine,
      {.group = "failing",
       .topics = {"orders"},
       .on_record = [&](const auto&) { return inlog::Permanent(absl::UnknownError(error)); },
       .dead_letter_topic = "orders-dead",
       .start_from = inlog::StartFrom::kLatest}));
  Append("orders", {error});
  Until([&] { return listener->Metrics().dead_letters == 1; });
}

}  // namespace manual
