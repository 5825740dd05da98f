// Joining, rebalancing and fetching. Committing is in consumer_commits.cc.
#include "kafka/consumer_coordinator.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/contract.h"

namespace inlog::internal::kafka {
namespace {

Settings SettingsFor(const ConsumerOptions& options) {
  // Keep within the limits that librdkafka accepts.
  const absl::Duration poll_interval = std::min(options.max_poll_interval, absl::Hours(24));
  const absl::Duration session = std::clamp(options.session_timeout, absl::Milliseconds(1),
                                            std::min(poll_interval, absl::Hours(1)));
  Settings settings{
      // librdkafka needs a group id in order to read. The placeholder group is never joined.
      {"group.id", options.group.empty() ? "inlog-no-group" : options.group},
      {"enable.auto.commit", "false"},
      {"enable.auto.offset.store", "false"},
      {"enable.partition.eof", "true"},
      {"auto.offset.reset", "earliest"},
      {"check.crcs", "true"},
      {"isolation.level",
       options.isolation == Isolation::kReadCommitted ? "read_committed" : "read_uncommitted"},
      {"partition.assignment.strategy",
       options.assignor.name == StickyAssignor().name  ? "cooperative-sticky"
       : options.assignor.name == RangeAssignor().name ? "range"
                                                       : "roundrobin"},
      {"max.poll.interval.ms", absl::StrCat(Milliseconds(poll_interval))},
      {"session.timeout.ms", absl::StrCat(Milliseconds(session))},
      {"heartbeat.interval.ms",
       absl::StrCat(Milliseconds(std::min(session / 3, absl::Seconds(1))))},
      // A seek waits for the fetch that is under way, and a full queue stops fetching for a second.
      {"fetch.wait.max.ms", "100"},
      {"fetch.error.backoff.ms", "100"},
      {"queued.min.messages", "1000000"},
      {"queued.max.messages.kbytes", "131072"},
      {"topic.metadata.refresh.interval.ms", "10000"}};
  if (!options.client_id.empty()) settings["client.id"] = options.client_id;
  if (!options.instance_id.empty()) settings["group.instance.id"] = options.instance_id;
  return settings;
}

}  // namespace

ConsumerCoordinator::ConsumerCoordinator(Connection& connection, const ConsumerOptions& options,
                                         CallbackQueue* callbacks, std::function<void()> on_work)
    : connection_(connection),
      options_(options),
      callback_queue_(callbacks),
      on_work_(std::move(on_work)) {
  link_->membership = this;
  link_->group = options.group;
}

ConsumerCoordinator::~ConsumerCoordinator() {
  link_->membership = nullptr;
  fetch_states_.clear();
  Disconnect();
}

absl::Status ConsumerCoordinator::Connect() {
  if (client_ != nullptr) return absl::OkStatus();
  const auto set_callbacks = [](rd_kafka_conf_t* conf) {
    // Ignore errors: librdkafka reconnects by itself.
    rd_kafka_conf_set_error_cb(conf, [](rd_kafka_t*, int, const char*, void*) {});
    rd_kafka_conf_set_log_cb(
        conf, [](const rd_kafka_t* client, int /*level*/, const char* facility, const char* line) {
          if (client != nullptr) ContextOf<ClientContext>(client).watch.Read(facility, line);
        });
    rd_kafka_conf_set_rebalance_cb(conf, [](rd_kafka_t* client, rd_kafka_resp_err_t change,
                                            rd_kafka_topic_partition_list_t* partitions, void*) {
      ContextOf<ClientContext>(client).coordinator->Rebalance(change, *partitions);
      rd_kafka_yield(client);  // Otherwise the poll would keep waiting.
    });
  };
  const auto context = std::make_shared<ClientContext>();
  context->coordinator = this;
  INLOG_ASSIGN_OR_RETURN(
      client_, connection_.NewClient(
                   RD_KAFKA_CONSUMER,
                   {.defaults = SettingsFor(options_),
                    // RebalanceWatch needs this log.
                    .fixed = {{"debug", "cgrp"}, {"log_level", "7"}, {"log.queue", "false"}},
                    .adjust = set_callbacks,
                    .context = context}));
  rd_kafka_poll_set_consumer(client());
  const ScopedLock lock(queue_mutex_);
  queue_.reset(rd_kafka_queue_get_consumer(client()));
  if (on_work_)
    rd_kafka_queue_cb_event_enable(
        queue_.get(),
        [](rd_kafka_t*, void* self) { static_cast<ConsumerCoordinator*>(self)->on_work_(); }, this);
  return absl::OkStatus();
}

void ConsumerCoordinator::Disconnect() {
  follower_.reset();
  AwaitCommits();
  subscribed_ = false;
  callbacks_ = {};
  untaken_.clear();
  ends_at_subscribing_.clear();
  if (client_ == nullptr) return;
  {
    const ScopedLock lock(queue_mutex_);
    rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr);
    queue_.reset();
  }
  RdQueue closing(rd_kafka_queue_new(client()));
  const Instant deadline = connection_.scheduler().Now() + connection_.timeout();
  const RdError refused(rd_kafka_consumer_close_queue(client(), closing.get()));
  while (refused == nullptr && rd_kafka_consumer_closed(client()) == 0 &&
         connection_.scheduler().Now() < deadline) {
    const RdEvent event(rd_kafka_queue_poll(closing.get(), 10));
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_REBALANCE)
      Rebalance(rd_kafka_event_error(event.get()),
                *rd_kafka_event_topic_partition_list(event.get()));
  }
  closing.reset();
  client_.reset();
}

ConsumerCoordinator::Names ConsumerCoordinator::names() const {
  Names held;
  for (const auto& [name, fetch_state] : fetch_states_) held.push_back(name);
  return held;
}

absl::Status ConsumerCoordinator::Subscribe(const Subscription& subscription,
                                            RebalanceCallbacks callbacks) {
  INLOG_RETURN_IF_ERROR(CheckHasGroup(options_));
  if (!subscribed_ && !fetch_states_.empty()) return Misuse(kSubscribeAfterAssign);
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> topics,
                         subscription.is_pattern()
                             ? PatternFollower::Matching(connection_, subscription)
                             : subscription.topics());
  for (const std::string& topic : topics) {
    const absl::StatusOr<Names> partitions = connection_.PartitionNames(topic);
    if (subscription.is_pattern() && ReasonOf(partitions.status()) == Reason::kUnknownTopic)
      continue;
    INLOG_RETURN_IF_ERROR(partitions.status());
    if (options_.start_from != StartFrom::kLatest) continue;
    INLOG_ASSIGN_OR_RETURN(
        const std::vector<Offset> ends,
        connection_.Locate(*partitions, RD_KAFKA_OFFSET_END, options_.isolation));
    for (size_t i = 0; i < ends.size(); ++i)
      ends_at_subscribing_.emplace((*partitions)[i], ends[i]);
  }
  INLOG_RETURN_IF_ERROR(Connect());
  follower_.reset();
  INLOG_RETURN_IF_ERROR(SubscribeClient(topics));
  subscribed_ = true;
  callbacks_ = std::move(callbacks);
  if (!subscription.is_pattern()) return absl::OkStatus();
  return follower_
      .emplace(connection_, subscription, topics,
               [this](const std::vector<std::string>& more) { return SubscribeClient(more); })
      .Start();
}

absl::Status ConsumerCoordinator::SubscribeClient(const std::vector<std::string>& topics) const {
  Names names;
  for (const std::string& topic : topics) names.push_back({topic, RD_KAFKA_PARTITION_UA});
  // librdkafka refuses an empty list. This is a pattern that matches no topic.
  if (names.empty()) names.push_back({"^ $", RD_KAFKA_PARTITION_UA});
  const RdList list = ToList(names, RD_KAFKA_OFFSET_INVALID);
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  watch().Change([&] { error = rd_kafka_subscribe(client(), list.get()); });
  return ToStatus(error, "subscribe");
}

absl::Status ConsumerCoordinator::Assign(Names partitions) {
  if (subscribed_) return Misuse(kAssignAfterSubscribe);
  std::ranges::sort(partitions);
  partitions.erase(std::unique(partitions.begin(), partitions.end()), partitions.end());
  for (size_t i = 0; i < partitions.size(); ++i) {
    // It is enough to check the last partition of each topic, and any that is negative.
    if (i + 1 == partitions.size() || partitions[i + 1].topic != partitions[i].topic ||
        partitions[i].partition < 0)
      INLOG_RETURN_IF_ERROR(connection_.CheckPartition(partitions[i]));
  }
  INLOG_RETURN_IF_ERROR(Connect());
  Names dropped = names();
  std::erase_if(dropped, [&](const TopicPartition& name) {
    return std::ranges::binary_search(partitions, name);
  });
  std::erase_if(partitions,
                [&](const TopicPartition& name) { return fetch_states_.contains(name); });
  const absl::Status committed = Revoke(dropped, /*lost=*/false);
  if (!dropped.empty())
    INLOG_RETURN_IF_ERROR(
        ToStatus(RdError(rd_kafka_incremental_unassign(
                             client(), ToList(dropped, RD_KAFKA_OFFSET_INVALID).get()))
                     .get(),
                 "give up partitions"));
  INLOG_RETURN_IF_ERROR(Take(partitions));
  // Request the metadata now. Otherwise librdkafka can take a second to look for the leaders.
  std::vector<RdTopic> topics;
  for (size_t i = 0; i < partitions.size(); ++i) {
    if (i > 0 && partitions[i - 1].topic == partitions[i].topic) continue;
    topics.emplace_back(rd_kafka_topic_new(client(), partitions[i].topic.c_str(), nullptr));
    const rd_kafka_metadata_t* metadata = nullptr;
    if (rd_kafka_metadata(client(), 0, topics.back().get(), &metadata, connection_.timeout_ms()) ==
        0)
      rd_kafka_metadata_destroy(metadata);
  }
  INLOG_RETURN_IF_ERROR(Start(partitions));
  return committed;
}

absl::Status ConsumerCoordinator::Quit() {
  const absl::Status committed =
      Revoke(names(), client_ != nullptr && rd_kafka_assignment_lost(client()) != 0);
  Disconnect();
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  return committed;
}

bool ConsumerCoordinator::IsEager() const {
  const char* const protocol = rd_kafka_rebalance_protocol(client());
  return protocol != nullptr && std::string_view(protocol) == "EAGER";
}

void ConsumerCoordinator::Rebalance(rd_kafka_resp_err_t change,
                                    const rd_kafka_topic_partition_list_t& partitions) {
  Names changed;
  for (const rd_kafka_topic_partition_t& item : ItemsOf(partitions))
    changed.push_back(NameOf(item));
  std::ranges::sort(changed);
  rebalanced_ = true;
  if (change == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
    if (const absl::Status taken = subscribed_ ? Take(changed) : absl::OkStatus(); !taken.ok()) {
      rebalance_failure_.Update(taken);
      untaken_.insert(untaken_.end(), changed.begin(), changed.end());
    }
    watch().Change([&] { rebalance_failure_.Update(Start(changed)); });
    return;
  }
  std::erase_if(untaken_, [&](const TopicPartition& name) {
    return std::ranges::binary_search(changed, name);
  });
  // If an automatic commit fails here, the next owner only reads some records again.
  Revoke(changed, rd_kafka_assignment_lost(client()) != 0).IgnoreError();
  watch().Change([&] {
    IsEager() ? void(rd_kafka_assign(client(), nullptr))
              : void(RdError(rd_kafka_incremental_unassign(client(), &partitions)));
  });
}

absl::Status ConsumerCoordinator::Take(const Names& partitions) {
  std::map<TopicPartition, std::optional<Offset>> starts;
  INLOG_ASSIGN_OR_RETURN(const std::vector<CommittedOffset> committed, Committed(partitions));
  for (const CommittedOffset& offset : committed) starts[offset.partition] = offset.offset;
  Names unknown;
  for (const TopicPartition& name : partitions) {
    if (starts.contains(name) || options_.start_from == StartFrom::kNowhere) continue;
    const auto noted = ends_at_subscribing_.find(name);
    noted != ends_at_subscribing_.end() ? void(starts[name] = noted->second)
                                        : unknown.push_back(name);
  }
  // A subscriber reads a partition that is newer than the subscription from its beginning, because
  // all its records were written after subscribing.
  const bool latest = options_.start_from == StartFrom::kLatest && !subscribed_;
  INLOG_ASSIGN_OR_RETURN(
      const std::vector<Offset> found,
      connection_.Locate(unknown, latest ? RD_KAFKA_OFFSET_END : RD_KAFKA_OFFSET_BEGINNING,
                         options_.isolation));
  for (size_t i = 0; i < found.size(); ++i) starts[unknown[i]] = found[i];
  // An earlier commit of a partition that is not held any more must not move its new position.
  unconfirmed_.Forget(
      [&](const CommittedOffset& old) { return !fetch_states_.contains(old.partition); });
  for (const TopicPartition& name : partitions) fetch_states_.try_emplace(name, name, starts[name]);
  Call(callbacks_.on_assigned, partitions);
  if (!thrown_) return absl::OkStatus();
  // No record may be returned from a partition whose callback, with its Seek, did not finish.
  for (const TopicPartition& name : partitions) fetch_states_.erase(name);
  return Error(Reason::kOther, "on_assigned threw");
}

absl::Status ConsumerCoordinator::Start(const Names& partitions) {
  std::vector<CommittedOffset> starts;
  Names paused;
  for (const TopicPartition& name : partitions) {
    const auto fetch_state = fetch_states_.find(name);
    const bool placed = fetch_state != fetch_states_.end() && fetch_state->second.position();
    // Always give a real offset. The answer to a look-up could arrive after a seek, and undo it.
    starts.push_back({name, placed ? fetch_state->second.next() : 0});
    if (fetch_state != fetch_states_.end()) fetch_state->second.started = true;
    if (!placed || fetch_state->second.paused) paused.push_back(name);
  }
  const RdList list = ToList(starts);
  // librdkafka remembers a pause from when it last had the partition.
  rd_kafka_resume_partitions(client(), ToList(partitions, 0).get());
  rd_kafka_pause_partitions(client(), ToList(paused, 0).get());
  INLOG_RETURN_IF_ERROR(
      IsEager() ? ToStatus(rd_kafka_assign(client(), list.get()), "take partitions")
                : ToStatus(RdError(rd_kafka_incremental_assign(client(), list.get())).get(),
                           "take partitions"));
  return ToStatus(rd_kafka_pause_partitions(client(), ToList(paused, 0).get()), "pause");
}

absl::Status ConsumerCoordinator::Revoke(Names partitions, bool lost) {
  std::erase_if(partitions,
                [&](const TopicPartition& name) { return !fetch_states_.contains(name); });
  const uint64_t commits_before = link_->commits;
  const auto drop = [&] {
    ApplyStoredCommits();
    for (const TopicPartition& name : partitions) {
      // If the application has just committed, it knows which records it leaves to the next owner.
      if (fetch_states_.extract(name).mapped().HasUncommitted() && link_->commits == commits_before)
        dropped_midway_ = name;
    }
  };
  if (lost) drop();
  Call(lost ? callbacks_.on_lost : callbacks_.on_revoked, partitions);
  if (lost) return absl::OkStatus();
  const bool commits = options_.auto_commit && !partitions.empty() && !thrown_;
  absl::Status committed = commits ? Commit(std::nullopt, std::nullopt) : absl::OkStatus();
  // Kafka would accept a late commit, which would overwrite the next owner's.
  AwaitCommits();
  committed.Update(RewindIfDue());
  drop();
  return committed;
}

void ConsumerCoordinator::Call(const RebalanceCallbacks::Callback& callback,
                               const Names& partitions) {
  if (!callback || partitions.empty()) return;
  in_callback_ = true;
  try {
    callback(partitions);
  } catch (...) {
    // An exception must not pass through librdkafka. Fetch rethrows it.
    thrown_ = std::current_exception();
  }
  in_callback_ = false;
}

absl::StatusOr<bool> ConsumerCoordinator::Fetch(absl::Duration timeout) {
  absl::Status failure;
  if (!untaken_.empty()) failure = Take(untaken_);
  if (failure.ok()) {
    for (const TopicPartition& name : std::exchange(untaken_, {})) {
      PartitionFetchState& fetch_state = fetch_states_.at(name);
      fetch_state.started = true;
      failure.Update(SetPaused(fetch_state, fetch_state.paused));
    }
  }
  PartitionFetchState* fetch_state = nullptr;
  const rd_kafka_topic_t* topic = nullptr;
  size_t count = 0;
  rebalanced_ = false;
  for (size_t bytes = 0; count < options_.max_poll_records && bytes < options_.max_poll_bytes &&
                         failure.ok() && !rebalanced_;
       ++count) {
    const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(
        rd_kafka_consumer_poll(client(), count == 0 ? Milliseconds(timeout) : 0));
    if (message == nullptr) break;
    const rd_kafka_resp_err_t error = message->err;
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR && error != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        [[unlikely]] {
      // These two errors are not reported: the member notices them by losing its partitions.
      if (error == RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED ||
          (subscribed_ && ReasonOf(ToStatus(error, "")) == Reason::kUnknownTopic))
        continue;
      const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client(), nullptr, 0);
      failure =
          ToStatus(fatal != 0 ? fatal : error, "poll", rd_kafka_message_errstr(message.get()));
      if (message->rkt != nullptr && message->partition >= 0)
        failure = WithPartition(failure, {rd_kafka_topic_name(message->rkt), message->partition});
      break;
    }
    if (fetch_state == nullptr || rebalanced_ || message->rkt != topic ||
        message->partition != fetch_state->name().partition) {
      const auto found =
          fetch_states_.find({rd_kafka_topic_name(topic = message->rkt), message->partition});
      fetch_state = found == fetch_states_.end() ? nullptr : &found->second;
    }
    if (fetch_state != nullptr) bytes += fetch_state->Receive(*message, client());
  }
  failure.Update(std::exchange(rebalance_failure_, {}));
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  INLOG_RETURN_IF_ERROR(failure);
  return count > 0 || rebalanced_;
}

void ConsumerCoordinator::Interrupt() {
  const ScopedLock lock(queue_mutex_);
  if (queue_ != nullptr) rd_kafka_queue_yield(queue_.get());
}

absl::Status ConsumerCoordinator::Seek(PartitionFetchState& fetch_state, Offset offset) {
  const bool client_is_there = fetch_state.position() && fetch_state.next() == offset;
  fetch_state.MoveTo(offset);
  return fetch_state.paused || client_is_there ? absl::OkStatus() : SetPaused(fetch_state, false);
}

absl::Status ConsumerCoordinator::SetPaused(PartitionFetchState& fetch_state, bool paused) {
  fetch_state.paused = paused;
  if (!fetch_state.started || !fetch_state.position()) return absl::OkStatus();
  const RdList list = ToList({&fetch_state.name(), 1}, fetch_state.next());
  if (paused) return ToStatus(rd_kafka_pause_partitions(client(), list.get()), "pause");
  INLOG_RETURN_IF_ERROR(ToStatus(rd_kafka_resume_partitions(client(), list.get()), "resume"));
  // librdkafka refuses a seek until it has begun to fetch.
  return connection_.Until("seek", [&]() -> absl::StatusOr<bool> {
    INLOG_RETURN_IF_ERROR(ToStatus(
        RdError(rd_kafka_seek_partitions(client(), list.get(), connection_.timeout_ms())).get(),
        "seek"));
    if (list->elems->err == RD_KAFKA_RESP_ERR__STATE) return false;
    INLOG_RETURN_IF_ERROR(FirstError(*list, "seek"));
    return true;
  });
}

}  // namespace inlog::internal::kafka
