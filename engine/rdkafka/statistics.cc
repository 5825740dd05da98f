// The JSON has every field that clients require. Those that describe the network are zero.
#include "rdkafka/statistics.h"

#include "nlohmann/json.hpp"
#include "rdkafka/consumer/parts.h"
#include "rdkafka/producer/parts.h"

namespace inlog::internal::rdkafka {
namespace {

using Json = nlohmann::ordered_json;

void AddZeros(Json& object, std::initializer_list<const char*> names) {
  for (const char* name : names) object[name] = 0;
}

Json EmptyWindow() {
  Json window;
  AddZeros(window, {"min", "max", "avg", "sum", "stddev", "p50", "p75", "p90", "p95", "p99",
                    "p99_99", "outofrange", "hdrsize", "cnt"});
  return window;
}

Json PartitionJson(int32_t partition, const PartitionProgress& read, const Topic::Traffic& sent) {
  const auto lag = [&](Offset offset) {
    return offset >= 0 && read.offsets.end >= offset ? read.offsets.end - offset : -1;
  };
  Json json{{"partition", partition},
            {"broker", -1},
            {"leader", -1},
            {"desired", read.is_active},
            {"unknown", false},
            {"fetch_state", !read.is_active  ? "none"
                            : read.next >= 0 ? "active"
                                             : "offset-query"},
            {"query_offset", RD_KAFKA_OFFSET_INVALID},
            {"next_offset", read.next},
            {"app_offset", read.position},
            {"stored_offset", read.stored},
            {"commited_offset", read.committed},
            {"committed_offset", read.committed},
            {"eof_offset", RD_KAFKA_OFFSET_INVALID},
            {"lo_offset", read.offsets.start},
            {"hi_offset", read.offsets.end},
            {"ls_offset", read.offsets.end},
            {"consumer_lag", lag(read.committed)},
            {"consumer_lag_stored", lag(read.stored)},
            {"txmsgs", sent.messages},
            {"txbytes", sent.bytes},
            {"rxmsgs", read.received.messages},
            {"rxbytes", read.received.bytes},
            {"msgs", sent.messages + read.received.messages}};
  AddZeros(json, {"msgq_cnt", "msgq_bytes", "xmit_msgq_cnt", "xmit_msgq_bytes", "fetchq_cnt",
                  "fetchq_size", "rx_ver_drops", "msgs_inflight", "next_ack_seq", "next_err_seq",
                  "acked_msgid"});
  return json;
}

// Adds to the two totals.
Json TopicJson(Topic& topic, Topic::Traffic& sent_total, Topic::Traffic& received_total) {
  const Instant now = topic.client.scheduler().Now();
  std::map<int32_t, PartitionProgress> read = topic.client.consumer().assignment.ProgressIn(topic);
  std::map<int32_t, Topic::Traffic> sent = topic.traffic();
  for (int32_t partition = 0; partition < topic.partitions(); ++partition)
    read.try_emplace(partition);
  // An ordered_json searches its keys one by one, so the members are gathered first.
  std::vector<std::pair<const std::string, Json>> partitions;
  for (const auto& [partition, progress] : read) {
    partitions.emplace_back(std::to_string(partition),
                            PartitionJson(partition, progress, sent[partition]));
    sent_total.Add(sent[partition]);
    received_total.Add(progress.received);
  }
  return {{"topic", topic.name()},
          {"age", absl::ToInt64Milliseconds(now - topic.client.started_at())},
          {"metadata_age",
           topic.partitions() != 0 ? absl::ToInt64Milliseconds(now - topic.described_at()) : 0},
          {"batchsize", EmptyWindow()},
          {"batchcnt", EmptyWindow()},
          {"partitions", Json::object_t(partitions.begin(), partitions.end())}};
}

std::string StatisticsOf(Client& client) {
  const Instant now = client.scheduler().Now();
  const Outbox& outbox = client.producer().outbox;
  Json json{{"name", client.name()},
            {"client_id", client.settings().String("client.id")},
            {"type", client.type() == RD_KAFKA_PRODUCER ? "producer" : "consumer"},
            {"ts", now.nanos / 1000},
            {"time", client.scheduler().WallTimeMs() / 1000},
            {"age", absl::ToInt64Microseconds(now - client.started_at())},
            {"replyq", client.main_queue()->event_count()},
            {"msg_cnt", outbox.usage()->messages.load()},
            {"msg_size", outbox.usage()->bytes.load()},
            {"msg_max", client.settings().Integer("queue.buffering.max.messages")},
            {"msg_size_max", 1024 * client.settings().Integer("queue.buffering.max.kbytes")},
            {"brokers", Json::object()},
            {"topics", Json::object()}};
  Topic::Traffic sent;
  Topic::Traffic received;
  for (Topic* topic : client.topics().All())
    json["topics"][topic->name()] = TopicJson(*topic, sent, received);
  if (client.consumer().has_group()) {
    const GroupMember::Summary member = client.consumer().member.summary();
    json["cgrp"] = {{"state", member.is_member ? "up" : "init"},
                    {"join_state", member.is_member ? "steady" : "init"},
                    {"rebalance_cnt", member.rebalances},
                    {"rebalance_reason", ""},
                    {"assignment_size", client.consumer().assignment.Assigned().size()}};
    AddZeros(json["cgrp"], {"stateage", "rebalance_age"});
  }
  AddZeros(json, {"simple_cnt", "metadata_cache_cnt", "tx", "tx_bytes", "rx", "rx_bytes"});
  json.update({{"txmsgs", sent.messages},
               {"txmsg_bytes", sent.bytes},
               {"rxmsgs", received.messages},
               {"rxmsg_bytes", received.bytes}});
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// The text is made when the event is taken, so it is never out of date.
class StatisticsEvent final : public Event {
 public:
  StatisticsEvent(Client& owner, std::shared_ptr<void> token)
      : Event(owner, RD_KAFKA_EVENT_STATS, "Stats"), waiting_(std::move(token)) {}

  bool Prepare() override {
    waiting_.reset();
    text = StatisticsOf(client);
    return true;
  }
  bool Serve() override {
    const Callbacks& callbacks = client.conf().callbacks;
    if (callbacks.statistics == nullptr) return true;
    char* const copy = MallocCopy(text);
    const bool is_kept =
        callbacks.statistics(client.handle(), copy, text.size(), callbacks.opaque) == 1;
    if (!is_kept) std::free(copy);
    return true;
  }

 private:
  std::shared_ptr<void> waiting_;
};

}  // namespace

void StartStatistics(Client& client) {
  const absl::Duration interval = client.settings().Milliseconds("statistics.interval.ms");
  const Conf& conf = client.conf();
  if (interval == absl::ZeroDuration() ||
      (conf.callbacks.statistics == nullptr && !conf.WantsEvents(RD_KAFKA_EVENT_STATS)))
    return;
  // At most one event waits, so an application that does not poll uses no more memory.
  client.requests().Repeat(interval, [&client, waiting = std::weak_ptr<void>()]() mutable {
    if (!waiting.expired()) return;
    const auto token = std::make_shared<bool>();
    waiting = token;
    client.main_queue()->Push(std::make_unique<StatisticsEvent>(client, token));
  });
}

extern "C" {

void rd_kafka_dump(FILE* fp, rd_kafka_t* rk) {
  absl::FPrintF(fp, "%s\n", StatisticsOf(Client::Of(rk)));
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
