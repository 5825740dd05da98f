#include "rdkafka/consumer/committer.h"

namespace inlog::internal::rdkafka {
namespace {

PartitionList ListOfOffsets(const std::vector<CommittedOffset>& offsets) {
  PartitionList list = ListOf({});
  for (const CommittedOffset& offset : offsets)
    SetOffset(AddEntry(list, offset.partition), offset.offset, offset.metadata);
  return list;
}

Code CommitCode(const absl::Status& status) {
  switch (ReasonOf(status)) {
    case Reason::kGroupNotEmpty:
      return RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
    case Reason::kInvalidTopicName:
      return RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    default:
      return CodeOf(status);
  }
}

// The engine stores all offsets or none, but Kafka judges each partition alone. So if one is at
// fault, they are stored one by one.
absl::Status Store(Admin& admin, const GroupMetadata& member,
                   const std::vector<ListEntry*>& entries) {
  std::map<TopicPartition, CommittedOffset> latest;
  for (const ListEntry* entry : entries) latest[NameOf(*entry)] = OffsetOf(*entry);
  std::vector<CommittedOffset> offsets;
  for (const auto& [name, offset] : latest) offsets.push_back(offset);
  const absl::Status together = admin.CommitOffsets(member, offsets);
  if (IsTransient(together)) return together;
  std::map<TopicPartition, Code> codes;
  for (const CommittedOffset& offset : together.ok() ? std::vector<CommittedOffset>() : offsets) {
    const absl::Status alone =
        offsets.size() == 1 ? together : admin.CommitOffsets(member, {offset});
    if (IsTransient(alone)) return alone;
    constexpr size_t kMetadataBytesMax = 4096;
    codes[offset.partition] = offset.metadata.size() > kMetadataBytesMax
                                  ? RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE
                                  : CommitCode(alone);
  }
  for (ListEntry* entry : entries) entry->err = together.ok() ? kNoError : codes[NameOf(*entry)];
  return absl::OkStatus();
}

}  // namespace

Committer::Committer(Client& client, Assignment& assignment, const std::string& group)
    : client_(client),
      assignment_(assignment),
      is_automatic_(!group.empty() && client.settings().Boolean("enable.auto.commit")),
      ordering_(client.scheduler(), "another commit to be queued"),
      member_{.group = group} {}

bool Committer::CommitsAutomatically(const ConsumedPartition& partition) const {
  return is_automatic_ && (!partition.is_legacy ||
                           partition.topic.options().conf.values.Boolean("auto.commit.enable"));
}

void Committer::StartTimer() {
  const absl::Duration interval = client_.settings().Milliseconds("auto.commit.interval.ms");
  if (!is_automatic_ || interval == absl::ZeroDuration()) return;
  client_.requests().Repeat(interval, [this] {
    CommitAutomatically([this] {
      return assignment_.Uncommitted(
          [](const ConsumedPartition& partition) { return !partition.is_legacy; });
    });
  });
}

void Committer::StartLegacyTimer(const Topic& topic) {
  const ScopedLock lock(mutex_);
  if (!is_automatic_ || !legacy_timers_.insert(&topic).second) return;
  const auto includes = [this, &topic](const ConsumedPartition& partition) {
    return &partition.topic == &topic && CommitsAutomatically(partition);
  };
  client_.requests().Repeat(
      topic.options().conf.values.Milliseconds("auto.commit.interval.ms"),
      [this, includes] { CommitAutomatically([&] { return assignment_.Uncommitted(includes); }); });
}

void Committer::CommitAutomatically(
    const std::function<std::vector<CommittedOffset>()>& take_offsets) {
  const absl::StatusOr<Mutex::Guard> turn = ordering_.Lock();
  const std::vector<CommittedOffset> offsets = take_offsets();
  if (offsets.empty() || is_lost_ || client_.has_fatal()) return;
  Enqueue({member(), ListOfOffsets(offsets), /*tells_application=*/true, nullptr});
}

void Committer::Release(const std::vector<TopicPartition>& names) {
  CommitAutomatically([&] {
    std::vector<CommittedOffset> offsets = assignment_.Stop(names);
    std::erase_if(offsets, [this](const CommittedOffset& offset) {
      return !CommitsAutomatically(assignment_.Get(offset.partition));
    });
    return offsets;
  });
}

void Committer::Commit(const rd_kafka_topic_partition_list_t* offsets, bool tells_application,
                       Done done) {
  const auto all = [](const ConsumedPartition& /*partition*/) { return true; };
  absl::StatusOr<Mutex::Guard> turn = ordering_.Lock();
  Pending commit{member(),
                 offsets != nullptr ? CopyOf(offsets) : ListOfOffsets(assignment_.Uncommitted(all)),
                 tells_application, std::move(done)};
  Code refusal = RD_KAFKA_RESP_ERR__NO_OFFSET;
  for (const ListEntry& entry : Entries(commit.offsets.get())) {
    if (entry.offset >= 0) refusal = kNoError;
  }
  if (is_lost_) refusal = RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST;
  if (client_.has_fatal()) refusal = RD_KAFKA_RESP_ERR__FATAL;
  if (refusal == kNoError) return Enqueue(std::move(commit));
  // Finish runs the application's interceptors.
  turn = nullptr;
  Finish(std::move(commit), refusal);
}

void Committer::Enqueue(Pending commit) {
  ScopedLock lock(mutex_);
  pending_.push_back(std::move(commit));
  ++enqueued_count_;
  const bool is_posted = std::exchange(is_posted_, true);
  lock.unlock();
  if (!is_posted) PostWrite();
}

void Committer::PostWrite() {
  const Instant deadline =
      client_.scheduler().Now() + client_.settings().Milliseconds("session.timeout.ms");
  const auto write = [this](Cluster& cluster) { return Write(cluster); };
  client_.requests().Post(deadline, write, [this](const Failure& failure) {
    ScopedLock lock(mutex_);
    const size_t count = pending_.size();
    lock.unlock();
    if (failure.failed())
      FinishFirst(count, failure.code == RD_KAFKA_RESP_ERR__TIMED_OUT
                             ? RD_KAFKA_RESP_ERR__WAIT_COORD
                             : failure.code);
    lock.lock();
    const bool has_more = is_posted_ = !pending_.empty();
    lock.unlock();
    if (has_more) PostWrite();
  });
}

absl::Status Committer::Write(Cluster& cluster) {
  ScopedLock lock(mutex_);
  const GroupMetadata member = pending_.front().member;
  // Other threads only append to `pending_`, so these entries stay in place.
  std::vector<ListEntry*> entries;
  size_t count = 0;
  for (; count < pending_.size() && pending_[count].member == member; ++count) {
    for (ListEntry& entry : Entries(pending_[count].offsets.get())) {
      entry.err = kNoError;
      if (entry.offset >= 0) entries.push_back(&entry);
    }
  }
  lock.unlock();
  INLOG_RETURN_IF_ERROR(Store(cluster.admin(), member, entries));
  std::vector<CommittedOffset> stored;
  for (const ListEntry* entry : entries) {
    if (entry->err == kNoError) stored.push_back(OffsetOf(*entry));
  }
  assignment_.NoteCommitted(stored);
  FinishFirst(count, kNoError);
  return absl::OkStatus();
}

void Committer::FinishFirst(size_t count, Code code) {
  for (; count != 0; --count) {
    ScopedLock lock(mutex_);
    Pending commit = std::move(pending_.front());
    pending_.pop_front();
    lock.unlock();
    Finish(std::move(commit), code);
    lock.lock();
    ++finished_count_;
  }
  finished_.Notify();
}

void Committer::Finish(Pending commit, Code code) {
  const Code of_all = code;
  for (ListEntry& entry : Entries(commit.offsets.get())) {
    if (of_all != kNoError) entry.err = of_all;
    if (entry.err != kNoError) code = entry.err;
  }
  const Callbacks& callbacks = client_.conf().callbacks;
  const bool has_listener =
      callbacks.commit != nullptr || client_.conf().WantsEvents(RD_KAFKA_EVENT_OFFSET_COMMIT);
  if (code != RD_KAFKA_RESP_ERR__NO_OFFSET)
    client_.interceptors.on_commit.Call(client_.handle(), commit.offsets.get(), code);
  if (commit.tells_application && has_listener) {
    client_.main_queue()->Push(std::make_unique<CommitEvent>(
        client_, code, CopyOf(commit.offsets.get()), callbacks.commit, callbacks.opaque));
  } else if (commit.done == nullptr && code != kNoError && code != RD_KAFKA_RESP_ERR__NO_OFFSET) {
    client_.log().Write(LOG_WARNING, "COMMITFAIL",
                        Formatted("a commit failed: %s", rd_kafka_err2str(code)));
  }
  if (commit.done != nullptr) commit.done(code, std::move(commit.offsets));
}

void Committer::AwaitEarlier() {
  ScopedLock lock(mutex_);
  const uint64_t awaited = enqueued_count_;
  lock.unlock();
  client_.scheduler()
      .Await(finished_, Instant::Never(),
             [&] {
               const ScopedLock checking(mutex_);
               return finished_count_ >= awaited || is_abandoned_;
             })
      .IgnoreError();
}

void Committer::Abandon() {
  const ScopedLock lock(mutex_);
  is_abandoned_ = true;
  finished_.Notify();
}

GroupMetadata Committer::member() {
  const ScopedLock lock(mutex_);
  return member_;
}

void Committer::SetMember(GroupMetadata member) {
  const ScopedLock lock(mutex_);
  member_ = std::move(member);
}

}  // namespace inlog::internal::rdkafka
