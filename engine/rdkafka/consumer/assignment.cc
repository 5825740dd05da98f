#include "rdkafka/consumer/assignment.h"

#include "rdkafka/consumer/parts.h"

namespace inlog::internal::rdkafka {
namespace {

void AddIfUncommitted(const ConsumedPartition& partition, std::vector<CommittedOffset>& offsets) {
  const PartitionProgress& progress = partition.progress;
  if (progress.stored >= 0 && progress.stored > progress.committed)
    offsets.push_back({partition.name, progress.stored, progress.stored_metadata});
}

bool IsOutdated(const Message& message) { return message.source->version != message.version; }

bool WasOvertaken(const Message& message) {
  const auto found = message.source->reached.find(message.version);
  return found != message.source->reached.end() && message.fields.err == kNoError &&
         message.next_offset < found->second;
}

// Forgets how far the application had got.
void MoveTo(ConsumedPartition& partition, Offset offset, bool is_active) {
  PartitionProgress& progress = partition.progress;
  progress = {.is_active = is_active,
              .next = offset,
              .offsets = progress.offsets,
              .received = progress.received};
  ++partition.version;
}

}  // namespace

Assignment::Assignment(Client& client, std::function<void()> on_change)
    : client_(client),
      on_change_(std::move(on_change)),
      stores_offsets_(client.settings().Boolean("enable.auto.offset.store")) {}

void Assignment::ReportError(Topic* topic, const Failure& failure) {
  queue_->Push(std::make_unique<MessageEvent>(
      client_, Message::MakeError(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_OFFSET_INVALID, failure)));
}

void Assignment::ClearQueues() {
  queue_->Clear(client_);
  const ScopedLock lock(mutex_);
  for (auto& [name, partition] : partitions_) partition.queue->Clear(client_);
}

void Assignment::Change(const std::function<void()>& change) {
  {
    const ScopedLock lock(mutex_);
    change();
    ++changes_;
  }
  on_change_();
}

ConsumedPartition& Assignment::Get(const TopicPartition& name) {
  Topic& topic = client_.topics().Get(name.topic);
  const ScopedLock lock(mutex_);
  return partitions_.try_emplace(name, topic, name.partition).first->second;
}

ConsumedPartition* Assignment::Find(const TopicPartition& name) {
  const ScopedLock lock(mutex_);
  const auto found = partitions_.find(name);
  return found != partitions_.end() ? &found->second : nullptr;
}

ConsumedPartition* Assignment::FindActiveLocked(const TopicPartition& name) {
  const auto found = partitions_.find(name);
  return found != partitions_.end() && found->second.progress.is_active ? &found->second : nullptr;
}

ConsumedPartition* Assignment::FindActive(const TopicPartition& name) {
  const ScopedLock lock(mutex_);
  return FindActiveLocked(name);
}

std::vector<TopicPartition> Assignment::Assigned() {
  const ScopedLock lock(mutex_);
  std::vector<TopicPartition> names;
  for (const auto& [name, partition] : partitions_) {
    if (partition.progress.is_active && !partition.is_legacy) names.push_back(name);
  }
  return names;
}

std::vector<TopicPartition> Assignment::Revoking() {
  const ScopedLock lock(mutex_);
  std::vector<TopicPartition> names;
  for (const auto& [name, partition] : partitions_) {
    if (partition.progress.is_active && partition.is_revoking) names.push_back(name);
  }
  return names;
}

Failure Assignment::Start(std::span<const ListEntry> entries, Kind kind) {
  std::map<ConsumedPartition*, Offset> starts;
  for (const ListEntry& entry : entries) {
    const TopicPartition name = NameOf(entry);
    if (entry.partition < 0)
      return {RD_KAFKA_RESP_ERR__INVALID_ARG, name.ToString() + " is not a partition"};
    if (FindActive(name) != nullptr)
      return {RD_KAFKA_RESP_ERR__CONFLICT, name.ToString() + " is being consumed already"};
    if (!starts.emplace(&Get(name), entry.offset).second)
      return {RD_KAFKA_RESP_ERR__INVALID_ARG, name.ToString() + " is in the list twice"};
  }
  if (kind == Kind::kAssigned) {
    for (const ListEntry& entry : entries) Get(NameOf(entry)).queue->ForwardByDefault(queue_);
  }
  Change([&] {
    for (const auto& [partition, offset] : starts) {
      MoveTo(*partition, offset, /*is_active=*/true);
      partition->is_legacy = kind == Kind::kLegacy;
      partition->is_revoking = false;
    }
  });
  return {};
}

std::vector<CommittedOffset> Assignment::Stop(const std::vector<TopicPartition>& names) {
  std::vector<CommittedOffset> uncommitted;
  if (names.empty()) return uncommitted;
  Change([&] {
    AssumeHeld(mutex_);
    for (const TopicPartition& name : names) {
      ConsumedPartition* const partition = FindActiveLocked(name);
      if (partition == nullptr) continue;
      AddIfUncommitted(*partition, uncommitted);
      MoveTo(*partition, RD_KAFKA_OFFSET_INVALID, /*is_active=*/false);
    }
  });
  return uncommitted;
}

Code Assignment::Seek(const TopicPartition& name, Offset offset) {
  Code code = kNoError;
  Change([&] {
    AssumeHeld(mutex_);
    if (ConsumedPartition* const partition = FindActiveLocked(name)) {
      // What was stored stays, so that a program can seek back to retry a message.
      partition->progress.next = offset;
      partition->progress.position = RD_KAFKA_OFFSET_INVALID;
      partition->progress.leader_epoch = kNoEpoch;
      return void(++partition->version);
    }
    code = partitions_.contains(name) ? RD_KAFKA_RESP_ERR__STATE
                                      : RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
  });
  return code;
}

void Assignment::SetPaused(const TopicPartition& name, bool is_paused) {
  ConsumedPartition& partition = Get(name);
  Change([&] {
    if (std::exchange(partition.is_paused, is_paused) != is_paused) ++partition.version;
  });
}

void Assignment::SetRevoking(const std::vector<TopicPartition>& names) {
  Change([&] {
    AssumeHeld(mutex_);
    for (const TopicPartition& name : names) {
      ConsumedPartition* const partition = FindActiveLocked(name);
      if (partition != nullptr && !std::exchange(partition->is_revoking, true))
        ++partition->version;
    }
  });
}

bool Assignment::MustDrop(const Message& message) {
  const ScopedLock lock(mutex_);
  return IsOutdated(message) && !WasOvertaken(message);
}

bool Assignment::Advance(const Message& message) {
  constexpr size_t kVersionsKept = 1024;
  const ScopedLock lock(mutex_);
  if (IsOutdated(message)) return WasOvertaken(message);
  PartitionProgress& progress = message.source->progress;
  if (message.fields.err == kNoError && !message.is_hidden)
    progress.received.Add({1, static_cast<int64_t>(message.fields.len + message.fields.key_len)});
  // Two threads can hand over a partition's messages out of order.
  if (message.next_offset < 0 || message.next_offset <= progress.next) return true;
  progress.position = progress.next = message.next_offset;
  progress.leader_epoch = message.leader_epoch;
  std::map<uint64_t, Offset>& reached = message.source->reached;
  reached.insert_or_assign(reached.end(), message.version, message.next_offset);
  if (reached.size() > kVersionsKept) reached.erase(reached.begin());
  if (stores_offsets_) progress.stored = message.next_offset;
  return true;
}

Code Assignment::Store(const CommittedOffset& offset) {
  const ScopedLock lock(mutex_);
  ConsumedPartition* const partition = FindActiveLocked(offset.partition);
  if (partition == nullptr)
    return partitions_.contains(offset.partition) ? RD_KAFKA_RESP_ERR__STATE
                                                  : RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
  partition->progress.stored = offset.offset;
  partition->progress.stored_metadata = offset.metadata;
  return kNoError;
}

std::vector<CommittedOffset> Assignment::Uncommitted(
    const std::function<bool(const ConsumedPartition&)>& include) {
  const ScopedLock lock(mutex_);
  std::vector<CommittedOffset> offsets;
  for (const auto& [name, partition] : partitions_) {
    if (partition.progress.is_active && include(partition)) AddIfUncommitted(partition, offsets);
  }
  return offsets;
}

void Assignment::NoteCommitted(const std::vector<CommittedOffset>& offsets) {
  const ScopedLock lock(mutex_);
  for (const CommittedOffset& offset : offsets) {
    if (ConsumedPartition* const partition = FindActiveLocked(offset.partition))
      partition->progress.committed = offset.offset;
  }
}

std::optional<PartitionProgress> Assignment::ProgressOf(const TopicPartition& name) {
  const ScopedLock lock(mutex_);
  const auto found = partitions_.find(name);
  return found != partitions_.end() ? std::optional(found->second.progress) : std::nullopt;
}

std::map<int32_t, PartitionProgress> Assignment::ProgressIn(const Topic& topic) {
  const ScopedLock lock(mutex_);
  std::map<int32_t, PartitionProgress> all;
  for (auto next = partitions_.lower_bound({topic.name(), 0});
       next != partitions_.end() && &next->second.topic == &topic; ++next)
    all[next->first.partition] = next->second.progress;
  return all;
}

void Assignment::NoteSubscribed(const TopicDescription& topic) {
  const ScopedLock lock(mutex_);
  const auto [ends, is_new] = subscribed_ends_.try_emplace(topic.name);
  if (!is_new) return;
  for (const PartitionDescription& partition : topic.partitions)
    ends->second.push_back(partition.stable_offset);
}

void Assignment::NoteLoss() {
  const ScopedLock lock(mutex_);
  has_had_loss_ = true;
}

void Assignment::ForgetSubscription() {
  const ScopedLock lock(mutex_);
  subscribed_ends_.clear();
  has_had_loss_ = false;
}

std::optional<Offset> Assignment::LatestAfterLoss(const TopicPartition& name) {
  const ScopedLock lock(mutex_);
  const auto ends = subscribed_ends_.find(name.topic);
  if (!has_had_loss_ || ends == subscribed_ends_.end()) return std::nullopt;
  const auto index = static_cast<size_t>(name.partition);
  return index < ends->second.size() ? ends->second[index] : 0;
}

std::vector<Assignment::Wanted> Assignment::ToFetch() {
  const ScopedLock lock(mutex_);
  std::vector<Wanted> wanted;
  for (auto& [name, partition] : partitions_) {
    const PartitionProgress& progress = partition.progress;
    if (progress.is_active)
      wanted.push_back({&partition, partition.version, progress.next, progress.leader_epoch,
                        partition.is_paused || partition.is_revoking});
  }
  return wanted;
}

void Assignment::NoteStart(ConsumedPartition& partition, uint64_t version, Offset offset) {
  const ScopedLock lock(mutex_);
  PartitionProgress& progress = partition.progress;
  if (partition.version != version || progress.next == offset) return;
  // The log no longer has the place that the application had reached, so commits may go back.
  if (progress.next > offset) progress.committed = RD_KAFKA_OFFSET_INVALID;
  progress.next = offset;
  progress.leader_epoch = kNoEpoch;
}

void Assignment::NoteOffsets(ConsumedPartition& partition, OffsetRange offsets) {
  const ScopedLock lock(mutex_);
  partition.progress.offsets = offsets;
}

void Assignment::NoteEndAtLeast(ConsumedPartition& partition, Offset end) {
  const ScopedLock lock(mutex_);
  partition.progress.offsets.end = std::max(partition.progress.offsets.end, end);
}

void Assignment::Refetch(ConsumedPartition& partition, uint64_t version,
                         std::optional<Offset> offset) {
  Change([&] {
    if (partition.version != version) return;
    offset ? MoveTo(partition, *offset, /*is_active=*/true) : void(++partition.version);
  });
}

bool MustDrop(const Message& message) {
  return message.source != nullptr && IsOutdated(message) &&
         message.source->topic.client.consumer().assignment.MustDrop(message);
}

bool HandOver(Message& message) {
  if (message.source == nullptr) return true;
  Client& client = message.source->topic.client;
  if (client.has_fatal() || !client.consumer().assignment.Advance(message) || message.is_hidden)
    return false;
  if (message.fields.err == kNoError)
    client.interceptors.on_consume.Call(client.handle(), &message.fields);
  return true;
}

}  // namespace inlog::internal::rdkafka
