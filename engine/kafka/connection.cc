#include "kafka/connection.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/contract.h"
#include "controller/topic.h"
#include "env/env.h"
#include "env/posix/bounded_call.h"
#include "kafka/settings.h"

namespace inlog::internal::kafka {

void DestroyClient(rd_kafka_t* client) {
  // librdkafka sometimes waits forever for one of its own threads (its issues 2898 and 4519).
  // Leaking that client is better than hanging the application.
  constexpr absl::Duration kPatience = absl::Seconds(10);
  const auto destroy = [](void* doomed) -> void* {
    auto* const handle = static_cast<rd_kafka_t*>(doomed);
    const std::unique_ptr<std::shared_ptr<void>> context(
        static_cast<std::shared_ptr<void>*>(rd_kafka_opaque(handle)));
    rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    return nullptr;
  };
  CallOrAbandon(destroy, client, kPatience);
}

Connection::Callbacks::Callbacks(const std::shared_ptr<OutOfMemoryStop>& stop,
                                 std::function<void(const Event&)> on_event)
    : threads(NewPosixScheduler(), stop),
      reporter(threads.scheduler(), threads, std::move(on_event), nullptr) {}

// A callback can hold the last reference to a Connection, and threads cannot be joined by one of
// themselves. In that case a new thread destroys them.
void Connection::DestroyCallbacks(Callbacks* callbacks) {
  if (!callbacks->threads.IsCurrentThread()) return delete callbacks;
  const auto task = std::make_shared<std::pair<std::mutex, std::shared_ptr<Task>>>();
  const ScopedLock lock(task->first);
  task->second = callbacks->threads.scheduler()
                     .Spawn("inlog-callbacks",
                            [callbacks, task] {
                              delete callbacks;
                              const ScopedLock held(task->first);
                              task->second.reset();
                            })
                     .value_or(nullptr);
}

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(
    const Settings& settings, const inlog::kafka::ConnectOptions& options) {
  INLOG_RETURN_IF_ERROR(CheckSettings(settings));
  if (options.timeout <= absl::ZeroDuration())
    return Error(Reason::kInvalidArgument, "the timeout must be positive");
  auto connection = std::make_shared<Connection>(settings, options);
  INLOG_RETURN_IF_ERROR(connection->callbacks_->threads.Start());
  INLOG_RETURN_IF_ERROR(connection->timers_.Start("inlog-timers"));
  const auto new_client = [&](const char* isolation) {
    return connection->NewClient(
        RD_KAFKA_CONSUMER,
        {.fixed = {{"isolation.level", isolation}}, .adjust = [](rd_kafka_conf_t* conf) {
           rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_ERROR);
         }});
  };
  INLOG_ASSIGN_OR_RETURN(connection->uncommitted_, new_client("read_uncommitted"));
  INLOG_ASSIGN_OR_RETURN(connection->committed_, new_client("read_committed"));
  return connection;
}

Connection::Connection(Settings settings, const inlog::kafka::ConnectOptions& options)
    : settings_(std::move(settings)),
      timeout_(options.timeout),
      scheduler_(NewPosixScheduler(out_of_memory_)),
      callbacks_(new Callbacks(out_of_memory_, options.on_event), DestroyCallbacks) {
  out_of_memory_->Prepare([weak = std::weak_ptr(callbacks_)](const absl::Status& why) {
    if (const std::shared_ptr<Callbacks> callbacks = weak.lock()) callbacks->threads.FailAll(why);
  });
}

std::shared_ptr<CallbackQueue> Connection::NewCallbackQueue() const {
  return callbacks_->threads.NewQueue(
      [&reporter = reporter()](std::string_view what, absl::FunctionRef<void()> callback) {
        reporter.RunCallback(what, callback);
      });
}

absl::StatusOr<RdClient> Connection::NewClient(rd_kafka_type_t type, ClientSetup setup) const {
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char*) {});
  setup.defaults.insert({{"socket.nagle.disable", "true"},
                         {"reconnect.backoff.max.ms", "2000"},
                         {"allow.auto.create.topics", "false"},
                         {"client.id", "inlog"}});
  std::array<char, 512> problem{};
  for (const Settings* settings :
       {&std::as_const(setup.defaults), &settings_, &std::as_const(setup.fixed)}) {
    for (const auto& [name, value] : *settings) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), problem.data(),
                            problem.size()) != RD_KAFKA_CONF_OK)
        return Error(Reason::kInvalidSetting, "librdkafka refuses the setting %s: %s", Quoted(name),
                     IsSecret(name) ? "its name or value is not valid" : Redacted(problem.data()));
    }
  }
  auto context = std::make_unique<std::shared_ptr<void>>(std::move(setup.context));
  rd_kafka_conf_set_opaque(conf.get(), context.get());
  if (setup.adjust) setup.adjust(conf.get());
  RdClient client(rd_kafka_new(type, conf.get(), problem.data(), problem.size()));
  if (client == nullptr)
    return Error(Reason::kInvalidSetting, "librdkafka refuses the settings: %s",
                 Redacted(problem.data()));
  std::ignore = conf.release();
  std::ignore = context.release();
  return client;
}

std::string Connection::Redacted(std::string text) const {
  for (const auto& [name, value] : settings_) {
    if (IsSecret(name) && !value.empty()) absl::StrReplaceAll({{value, "[hidden]"}}, &text);
    // This value is itself a list, and librdkafka may quote only a part of it.
    if (name == "sasl.oauthbearer.config" && absl::StrContains(text, name))
      return name + " is not valid";
  }
  return text;
}

absl::Status Connection::Explain(const absl::Status& status) const {
  absl::Status cause;
  for (rd_kafka_t* asked : {uncommitted_.get(), committed_.get()}) {
    const RdQueue queue(rd_kafka_queue_get_main(asked));
    while (const RdEvent event{rd_kafka_queue_poll(queue.get(), 0)}) {
      if (rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) continue;
      cause = ToStatus(rd_kafka_event_error(event.get()), "connect",
                       Redacted(rd_kafka_event_error_string(event.get())).c_str());
    }
  }
  if (ReasonOf(status) != Reason::kTimedOut) return status;
  // An older librdkafka repeats its nonce, and Kafka then calls the right password invalid.
  constexpr int kVersionWithSoundScram = 0x02060100;
  if (rd_kafka_version() < kVersionWithSoundScram && ReasonOf(cause) == Reason::kNotAuthorized &&
      absl::StrContains(cause.message(), "SCRAM"))
    cause = WithContext(cause, "SCRAM on Kafka 4 needs librdkafka 2.6.1 or later");
  return Error(
      ReasonOf(cause) == Reason::kNotAuthorized ? Reason::kNotAuthorized : Reason::kTimedOut,
      "Kafka at %s did not answer within %s: %s", settings_.at("bootstrap.servers"),
      absl::FormatDuration(timeout_), (cause.ok() ? status : cause).message());
}

absl::StatusOr<Connection::RdMetadata> Connection::Metadata(rd_kafka_topic_t* topic) const {
  const rd_kafka_metadata_t* metadata = nullptr;
  INLOG_RETURN_IF_ERROR(Explain(ToStatus(
      rd_kafka_metadata(client(), topic == nullptr ? 1 : 0, topic, &metadata, timeout_ms()),
      "get metadata")));
  return RdMetadata(metadata);
}

absl::StatusOr<std::vector<std::string>> Connection::ListTopics() const {
  INLOG_ASSIGN_OR_RETURN(const RdMetadata metadata, Metadata(nullptr));
  std::vector<std::string> names;
  for (const rd_kafka_metadata_topic_t& topic :
       std::span(metadata->topics, static_cast<size_t>(metadata->topic_cnt))) {
    const std::string_view name = topic.topic;
    if (name != "__consumer_offsets" && name != "__transaction_state" &&
        name != "__share_group_state")
      names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<std::vector<BrokerId>> Connection::Brokers() const {
  INLOG_ASSIGN_OR_RETURN(const RdMetadata metadata, Metadata(nullptr));
  std::vector<BrokerId> ids;
  for (const rd_kafka_metadata_broker_t& broker :
       std::span(metadata->brokers, static_cast<size_t>(metadata->broker_cnt)))
    ids.push_back(broker.id);
  return ids;
}

void Connection::NoteTopicChange(const std::string& topic, size_t partitions) {
  constexpr absl::Duration kSpreading = absl::Seconds(5);
  const Instant now = scheduler_->Now();
  const ScopedLock lock(mutex_);
  std::erase_if(recent_changes_,
                [&](const auto& change) { return change.second.known_everywhere <= now; });
  recent_changes_[topic] = {partitions, now + kSpreading};
  ++topic_changes;
}

bool Connection::IsOutdated(const std::string& topic, size_t partitions) const {
  const ScopedLock lock(mutex_);
  const auto found = recent_changes_.find(topic);
  if (found == recent_changes_.end() || found->second.known_everywhere <= scheduler_->Now())
    return false;
  return found->second.partitions == 0 ? partitions > 0 : partitions < found->second.partitions;
}

absl::StatusOr<std::vector<PartitionDescription>> Connection::Partitions(
    const std::string& topic) const {
  absl::StatusOr<std::vector<PartitionDescription>> found;
  INLOG_RETURN_IF_ERROR(Until("look up topic " + topic, [&]() -> absl::StatusOr<bool> {
    found = AskForPartitions(topic);
    if (ReasonOf(found.status()) != Reason::kUnknownTopic) INLOG_RETURN_IF_ERROR(found.status());
    return !IsOutdated(topic, found.ok() ? found->size() : 0);
  }));
  return found;
}

absl::StatusOr<std::vector<PartitionDescription>> Connection::AskForPartitions(
    const std::string& topic) const {
  INLOG_RETURN_IF_ERROR(CheckTopicName(topic));
  const RdTopic handle(rd_kafka_topic_new(client(), topic.c_str(), nullptr));
  INLOG_ASSIGN_OR_RETURN(const RdMetadata metadata, Metadata(handle.get()));
  if (metadata->topic_cnt == 0 || metadata->topics->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
    return NoSuchTopic(topic);
  const rd_kafka_metadata_topic_t& found = *metadata->topics;
  INLOG_RETURN_IF_ERROR(ToStatus(found.err, "look up topic " + topic));
  std::vector<PartitionDescription> partitions;
  for (const rd_kafka_metadata_partition_t& partition :
       std::span(found.partitions, static_cast<size_t>(found.partition_cnt))) {
    partitions.push_back(
        {.partition = partition.id,
         .leader = partition.leader < 0 ? std::nullopt : std::optional(partition.leader),
         .leader_epoch = kNoEpoch,
         .replicas = {partition.replicas, partition.replicas + partition.replica_cnt},
         .in_sync = {partition.isrs, partition.isrs + partition.isr_cnt}});
  }
  std::ranges::sort(partitions, {}, &PartitionDescription::partition);
  return partitions;
}

absl::StatusOr<std::vector<TopicPartition>> Connection::PartitionNames(
    const std::string& topic) const {
  INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionDescription> partitions, Partitions(topic));
  std::vector<TopicPartition> names;
  for (const PartitionDescription& partition : partitions)
    names.push_back({topic, partition.partition});
  return names;
}

absl::Status Connection::CheckPartition(const TopicPartition& partition) const {
  INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionDescription> partitions,
                         Partitions(partition.topic));
  if (partition.partition >= 0 && partition.partition < std::ssize(partitions))
    return absl::OkStatus();
  return NoSuchPartition(partition.topic, partition.partition, std::ssize(partitions));
}

absl::StatusOr<std::vector<Offset>> Connection::Locate(std::span<const TopicPartition> partitions,
                                                       int64_t timestamp_ms,
                                                       Isolation isolation) const {
  std::vector<Offset> offsets;
  if (partitions.empty()) return offsets;
  INLOG_RETURN_IF_ERROR(Until("look up offsets", [&]() -> absl::StatusOr<bool> {
    const RdList list = ToList(partitions, timestamp_ms);
    absl::Status status = ToStatus(
        rd_kafka_offsets_for_times(client(isolation), list.get(), timeout_ms()), "look up offsets");
    status.Update(FirstError(*list, "look up offsets"));
    offsets.clear();
    for (const rd_kafka_topic_partition_t& item : ItemsOf(*list)) offsets.push_back(item.offset);
    const Reason reason = ReasonOf(status);
    if (reason != Reason::kPartitionOffline && reason != Reason::kUnknownTopic &&
        reason != Reason::kUnknownPartition)
      return status.ok() ? absl::StatusOr<bool>(true) : Explain(status);
    // The client's metadata may be out of date, so refresh it.
    for (const TopicPartition& partition : partitions) {
      INLOG_RETURN_IF_ERROR(CheckPartition(partition));
      const RdTopic topic(rd_kafka_topic_new(client(isolation), partition.topic.c_str(), nullptr));
      const rd_kafka_metadata_t* metadata = nullptr;
      rd_kafka_metadata(client(isolation), 0, topic.get(), &metadata, timeout_ms());
      const RdMetadata owned(metadata);
    }
    return false;
  }));
  return offsets;
}

absl::StatusOr<OffsetRange> Connection::Offsets(const TopicPartition& partition,
                                                Isolation isolation) const {
  INLOG_RETURN_IF_ERROR(CheckPartition(partition));
  INLOG_ASSIGN_OR_RETURN(const std::vector<Offset> start,
                         Locate({&partition, 1}, RD_KAFKA_OFFSET_BEGINNING, isolation));
  INLOG_ASSIGN_OR_RETURN(const std::vector<Offset> end,
                         Locate({&partition, 1}, RD_KAFKA_OFFSET_END, isolation));
  return OffsetRange{start.front(), std::max(start.front(), end.front())};
}

absl::Status Connection::CheckOffset(const TopicPartition& partition, Offset offset) const {
  INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets,
                         Offsets(partition, Isolation::kReadUncommitted));
  return CheckInRange(partition, offsets, offset);
}

absl::Status Connection::Until(std::string_view what,
                               absl::FunctionRef<absl::StatusOr<bool>()> done) const {
  const Instant deadline = scheduler_->Now() + timeout_;
  for (absl::Duration pause = absl::Milliseconds(2);;
       pause = std::min(2 * pause, absl::Milliseconds(200))) {
    INLOG_ASSIGN_OR_RETURN(const bool finished, done());
    if (finished) return absl::OkStatus();
    if (scheduler_->Now() + pause >= deadline)
      return Error(Reason::kTimedOut, "cannot %s: Kafka was not ready within %s", what,
                   absl::FormatDuration(timeout_));
    INLOG_RETURN_IF_ERROR(scheduler_->Sleep(pause));
  }
}

}  // namespace inlog::internal::kafka
