#include "rdkafka/consumer/fetcher.h"

#include "rdkafka/consumer/fetched.h"
#include "rdkafka/consumer/start_offset.h"

namespace inlog::internal::rdkafka {
namespace {

// Reading is quick, so a longer queue would only push the records out of the processor's cache.
constexpr int64_t kQueueRecordsMax = 16384;
constexpr size_t kPollRecordsMax = 2048;

Code FetchCode(const absl::Status& failure) {
  switch (ReasonOf(failure)) {
    case Reason::kNoCommittedOffset:
      return RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET;
    case Reason::kUnknownPartition:
      return RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
    default:
      return CodeOf(failure);
  }
}

}  // namespace

ConsumerOptions ReaderOptionsOf(const Client& client) {
  const SettingValues& settings = client.settings();
  return {.group = settings.String("group.id"),
          .isolation = settings.String("isolation.level") == "read_committed"
                           ? Isolation::kReadCommitted
                           : Isolation::kReadUncommitted,
          .max_poll_records = kPollRecordsMax,
          .max_poll_bytes = static_cast<size_t>(settings.Integer("max.partition.fetch.bytes")),
          .return_on_progress = true};
}

Fetcher::Fetcher(Client& client, Assignment& assignment, Committer& committer)
    : client_(client),
      assignment_(assignment),
      committer_(committer),
      reports_ends_(client.settings().Boolean("enable.partition.eof")),
      queue_records_max_(static_cast<size_t>(
          std::min(kQueueRecordsMax, client.settings().Integer("queued.min.messages")))),
      queue_bytes_max_(
          static_cast<size_t>(1000 * client.settings().Integer("queued.max.messages.kbytes"))),
      error_backoff_(client.settings().Milliseconds("fetch.error.backoff.ms")),
      propagation_max_(client.settings().Milliseconds("topic.metadata.propagation.max.ms")),
      consumer_(client.scheduler()),
      on_drained_(std::make_shared<std::function<void()>>([this] {
        must_throttle_ = true;
        consumer_.Wake();
      })) {}

void Fetcher::Wake() {
  task_.Start(client_, "rdk:fetch", [this] { Run(); });
  consumer_.Wake();
}

void Fetcher::Stop() {
  stopping_ = true;
  consumer_.Wake();
  task_.Join();
}

void Fetcher::Run() {
  while (true) {
    const Signal::Ticket ticket = consumer_.ticket();
    if (stopping_ || client_.has_fatal()) break;
    const absl::StatusOr<Instant> idle_until = Step();
    if (idle_until.ok()) {
      if (*idle_until != Instant()) consumer_.Sleep(ticket, *idle_until);
      continue;
    }
    // The next consumer starts behind the last messages that were handed over.
    consumer_.Clear();
    followed_changes_.reset();
    unchecked_.clear();
    for (const auto& [name, reading] : std::exchange(readings_, {}))
      assignment_.Refetch(*reading.wanted.partition, reading.wanted.version, std::nullopt);
    if (!IsTransient(idle_until.status())) client_.ReportError(Failure(idle_until.status()));
    const Signal::Ticket failed = consumer_.ticket();
    if (!stopping_) consumer_.Sleep(failed, client_.scheduler().Now() + kRetryDelay);
  }
  consumer_.Clear();
}

absl::StatusOr<Instant> Fetcher::Step() {
  if (consumer_.is_empty()) {
    if (assignment_.ToFetch().empty()) return Instant::Never();
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Cluster> cluster, client_.connection().Get());
    INLOG_RETURN_IF_ERROR(consumer_.Fill(cluster, ReaderOptionsOf(client_)));
    // A Wake may have come while there was no consumer to wake.
    return Instant();
  }
  const Instant now = client_.scheduler().Now();
  if (followed_changes_ != assignment_.changes() || now >= next_retry_) {
    INLOG_RETURN_IF_ERROR(FollowAssignment(now));
    must_throttle_ = true;
  }
  if (must_throttle_.exchange(false)) {
    INLOG_ASSIGN_OR_RETURN(can_read_, Throttle(now));
  }
  if (now >= next_sweep_) {
    next_sweep_ = Instant::Never();
    for (const auto& [name, reading] : readings_) unchecked_.insert(name);
    INLOG_RETURN_IF_ERROR(CheckEnds());
  }
  const Instant due = std::min(next_retry_, next_sweep_);
  if (!can_read_) return due;

  const absl::Duration timeout = !unchecked_.empty()       ? absl::ZeroDuration()
                                 : due == Instant::Never() ? absl::InfiniteDuration()
                                                           : due - now;
  Result<Records> polled = consumer_->Poll(timeout);
  if (!polled.ok()) {
    INLOG_RETURN_IF_ERROR(HandlePollFailure(polled.status(), now));
    return Instant();
  }
  // A sweep takes time for each partition, so many partitions are swept less often.
  const Instant after = client_.scheduler().Now();
  if (next_sweep_ == Instant::Never() && (!polled->empty() || after < due))
    next_sweep_ = after + std::max(absl::Milliseconds(20), absl::Milliseconds(readings_.size()));
  if (polled->empty()) {
    INLOG_RETURN_IF_ERROR(CheckEnds());
  } else {
    Enqueue(*std::move(polled));
  }
  return Instant();
}

absl::Status Fetcher::FollowAssignment(Instant now) {
  followed_changes_ = assignment_.changes();
  std::map<TopicPartition, Reading> before = std::exchange(readings_, {});
  for (const Assignment::Wanted& wanted : assignment_.ToFetch()) {
    Reading& reading = readings_[wanted.partition->name];
    if (const auto known = before.extract(wanted.partition->name)) reading = known.mapped();
    if (reading.wanted.partition != nullptr && reading.wanted.version == wanted.version) continue;
    reading = {.wanted = wanted,
               .is_held = reading.is_held,
               .is_paused = reading.is_paused,
               .missing_due = reading.wanted.partition != nullptr ? reading.missing_due
                                                                  : now + propagation_max_};
  }
  if (!before.empty()) holds_others_ = true;
  INLOG_RETURN_IF_ERROR(Hold(now));
  next_retry_ = Instant::Never();
  for (auto& [name, reading] : readings_) {
    if (reading.is_held && !reading.is_positioned && now >= reading.retry_at)
      INLOG_RETURN_IF_ERROR(Postpone(reading, Seek(reading), now));
    if (reading.retry_at > now) next_retry_ = std::min(next_retry_, reading.retry_at);
  }
  return absl::OkStatus();
}

absl::Status Fetcher::Hold(Instant now) {
  std::map<const Topic*, absl::Status> described;
  std::vector<TopicPartition> names;
  std::vector<Reading*> added;
  for (auto& [name, reading] : readings_) {
    if (!reading.is_held && now >= reading.retry_at) {
      Topic& topic = reading.wanted.partition->topic;
      const auto [found, is_new] = described.try_emplace(&topic);
      if (is_new) found->second = topic.Describe(consumer_.cluster(), CreatorFor(client_)).status();
      absl::Status exists = found->second;
      if (exists.ok() && name.partition >= topic.partitions())
        exists = MakeError(Reason::kUnknownPartition, name.ToString() + " does not exist");
      INLOG_RETURN_IF_ERROR(Postpone(reading, exists, now));
      reading.is_held = exists.ok();
      if (exists.ok()) added.push_back(&reading);
    }
    if (reading.is_held) names.push_back(name);
  }
  if (added.empty() && !std::exchange(holds_others_, false)) return absl::OkStatus();
  // If a topic was deleted just now, the task starts afresh.
  if (const absl::Status assigned = consumer_->Assign(names); !assigned.ok())
    return MakeError(Reason::kDisconnected, std::string(assigned.message()));
  for (Reading* reading : added) reading->is_paused = false;
  return absl::OkStatus();
}

absl::Status Fetcher::Seek(Reading& reading) {
  const Assignment::Wanted& wanted = reading.wanted;
  // The offset that was committed when the partition was last given up may not be stored yet.
  if (wanted.next < 0) committer_.AwaitEarlier();
  INLOG_ASSIGN_OR_RETURN(reading.queued_end, SeekToStart(*consumer_, assignment_, wanted));
  assignment_.NoteStart(*wanted.partition, wanted.version, reading.queued_end);
  reading.is_positioned = true;
  unchecked_.insert(wanted.partition->name);
  return absl::OkStatus();
}

absl::Status Fetcher::Postpone(Reading& reading, const absl::Status& failure, Instant now) {
  if (failure.ok() || IsEngineGone(failure)) return failure;
  const Reason reason = ReasonOf(failure);
  if (reason == Reason::kUnknownTopic && std::exchange(reading.is_held, false)) {
    // A new topic of that name has new records, from the beginning.
    holds_others_ = true;
    reading.missing_due = now;
    reading.is_positioned = false;
    assignment_.Refetch(*reading.wanted.partition, reading.wanted.version,
                        RD_KAFKA_OFFSET_BEGINNING);
    return absl::OkStatus();
  }
  const bool is_damaged = reason == Reason::kCorruption;
  reading.retry_at = reason == Reason::kNoCommittedOffset
                         ? Instant::Never()
                         : now + (is_damaged ? std::max(error_backoff_, kRetryDelay) : kRetryDelay);
  next_retry_ = std::min(next_retry_, reading.retry_at);
  must_throttle_ = true;
  if (reason == Reason::kUnknownTopic && now < reading.missing_due) return absl::OkStatus();
  // Damage is reported again and again, because it stops the partition until somebody acts.
  if (IsTransient(failure) || (std::exchange(reading.has_reported_failure, true) && !is_damaged))
    return absl::OkStatus();
  ConsumedPartition& partition = *reading.wanted.partition;
  partition.queue->Push(
      FetchedNotice(partition, reading.wanted.version,
                    reading.is_positioned ? reading.queued_end : reading.wanted.next,
                    {FetchCode(failure), std::string(failure.message())}));
  return absl::OkStatus();
}

absl::StatusOr<bool> Fetcher::Throttle(Instant now) {
  std::vector<std::pair<Reading*, bool>> changes;
  bool can_read = false;
  for (auto& [name, reading] : readings_) {
    if (!reading.is_held) continue;
    const bool pauses =
        !reading.is_positioned || reading.wanted.is_paused || now < reading.retry_at ||
        reading.wanted.partition->queue->IsFull(queue_records_max_, queue_bytes_max_, on_drained_);
    can_read |= !pauses;
    if (pauses != reading.is_paused) changes.emplace_back(&reading, pauses);
  }
  // With nothing to read there is no poll, so a full queue that all partitions share costs no
  // calls.
  if (!can_read) return false;
  for (const auto& [reading, pauses] : changes) {
    const TopicPartition& name = reading->wanted.partition->name;
    INLOG_RETURN_IF_ERROR(pauses ? consumer_->Pause(name) : consumer_->Resume(name));
    reading->is_paused = pauses;
  }
  return true;
}

void Fetcher::Enqueue(Records records) {
  const auto shared = std::make_shared<const Records>(std::move(records));
  for (std::span<const RecordView> rest(shared->begin(), shared->end()); !rest.empty();) {
    const RecordView& first = rest.front();
    const auto end = std::ranges::find_if(rest, [&](const RecordView& view) {
      return view.partition != first.partition ||
             (view.topic.data() != first.topic.data() && view.topic != first.topic);
    });
    const std::span<const RecordView> run(rest.begin(), end);
    rest = {end, rest.end()};
    Reading& reading = readings_.at(first.topic_partition());
    ConsumedPartition& partition = *reading.wanted.partition;
    reading.queued_end = run.back().offset + 1;
    assignment_.NoteEndAtLeast(partition, reading.queued_end);
    unchecked_.insert(partition.name);
    partition.queue->Push(FetchedRecords(partition, reading.wanted.version, shared, run));
    if (partition.queue->IsFull(queue_records_max_, queue_bytes_max_, on_drained_))
      must_throttle_ = true;
  }
}

absl::Status Fetcher::CheckEnds() {
  for (const TopicPartition& name : std::exchange(unchecked_, {})) {
    const auto found = readings_.find(name);
    if (found == readings_.end() || !found->second.is_positioned) continue;
    Reading& reading = found->second;
    ConsumedPartition& partition = *reading.wanted.partition;
    const absl::StatusOr<OffsetRange> offsets = consumer_->Offsets(name);
    const absl::StatusOr<Position> position =
        offsets.ok() ? consumer_->GetPosition(name) : offsets.status();
    if (IsEngineGone(position.status())) return position.status();
    if (!position.ok()) continue;
    assignment_.NoteOffsets(partition, *offsets);
    const Offset end = position->offset;
    if (end < offsets->end || end == reading.reported_end || reading.wanted.is_paused) continue;
    reading.reported_end = end;
    if (!reports_ends_ && end == reading.queued_end) continue;
    reading.queued_end = end;
    const Failure notice =
        !reports_ends_
            ? Failure()
            : Failure(RD_KAFKA_RESP_ERR__PARTITION_EOF,
                      Formatted("%s has no more messages at offset %d", name.ToString(), end));
    partition.queue->Push(FetchedNotice(partition, reading.wanted.version, end, notice));
  }
  return absl::OkStatus();
}

absl::Status Fetcher::HandlePollFailure(const absl::Status& failure, Instant now) {
  const std::optional<TopicPartition> name = PartitionOf(failure);
  if (!name || !readings_.contains(*name) || IsEngineGone(failure)) return failure;
  Reading& reading = readings_.at(*name);
  const Reason reason = ReasonOf(failure);
  if (reason != Reason::kOffsetOutOfRange && reason != Reason::kStalePosition)
    return Postpone(reading, failure, now);
  // The log has lost records. Seeking to the application's position again finds out which.
  assignment_.Refetch(*reading.wanted.partition, reading.wanted.version, std::nullopt);
  return absl::OkStatus();
}

}  // namespace inlog::internal::rdkafka
