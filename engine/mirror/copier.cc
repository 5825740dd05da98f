#include "mirror/copier.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/check.h"
#include "base/formatted.h"
#include "inlog/status.h"
#include "inlog/status_macros.h"
#include "mirror/target_topic.h"

namespace inlog::internal {
namespace {

// A batch is smaller if the target's max.message.bytes is, since Kafka applies that to a batch.
constexpr size_t kBatchBytes = size_t{900} << 10;
constexpr size_t kBacklogRecords = 1024;
constexpr absl::Duration kPollTimeout = absl::Milliseconds(200);
constexpr absl::Duration kStoreInterval = absl::Milliseconds(500);
constexpr absl::Duration kReviewInterval = absl::Seconds(5);
// Kafka forgets a group that has committed nothing for a week.
constexpr absl::Duration kRefreshInterval = absl::Hours(1);

// An upper bound on the record's size in a batch.
size_t SizeOf(const RecordView& record) {
  return 32 + (10 * record.headers.size()) + PayloadSize(record);
}

}  // namespace

absl::Status Copier::Start() {
  INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                         job_.source.admin().DescribeTopic(options_.topic));
  topic_id_ = topic.id;
  for (size_t i = job_.goals.size(); i < topic.partitions.size(); ++i)
    job_.goals.push_back(topic.partitions[i].stable_offset);
  INLOG_ASSIGN_OR_RETURN(reader_, job_.source.NewConsumer({.group = options_.name,
                                                           .max_poll_records = 16'384,
                                                           .max_poll_bytes = size_t{8} << 20}));
  // The name includes the topic's id, because many sources can feed one target, and a topic that
  // was created again must be copied from its start.
  progress_group_ =
      options_.name + "-" + (topic.id == TopicId() ? options_.topic : topic.id.ToString());
  // Open the producer before reading the progress: opening it completes or aborts the transaction
  // that the previous mirror was committing.
  INLOG_ASSIGN_OR_RETURN(
      writer_,
      job_.target.NewProducer(
          {.buffer_bytes = size_t{512} << 20,
           .batch_bytes = kBatchBytes,
           .delivery_timeout = absl::Seconds(30),
           .transactional_id =
               options_.exactly_once ? progress_group_ + "-" + options_.target_topic : ""}));
  INLOG_ASSIGN_OR_RETURN(progress_consumer_, job_.target.NewConsumer({.group = progress_group_}));
  for (const std::string& group : options_.groups) {
    auto& [here, there] = groups_.emplace_back();
    INLOG_ASSIGN_OR_RETURN(here, job_.source.NewConsumer({.group = group}));
    INLOG_ASSIGN_OR_RETURN(there, job_.target.NewConsumer({.group = group}));
  }
  return Follow(topic);
}

absl::Status Copier::Follow(const TopicDescription& topic) {
  const size_t known = copies_.size();
  if (known == topic.partitions.size()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(TopicDescription target, PrepareTarget(topic));
  constexpr size_t kHeaderBytes = 64;
  size_t limit = 0;
  const bool limited = absl::SimpleAtoi(target.effective_settings["max.message.bytes"], &limit);
  batch_bytes_ =
      limited ? std::min(kBatchBytes, limit - std::min(limit, kHeaderBytes)) : kBatchBytes;
  std::vector<TopicPartition> names;
  for (const PartitionDescription& partition : topic.partitions) {
    names.push_back({options_.topic, partition.partition});
    if (names.size() > known)
      copies_.push_back({names.back(), {options_.target_topic, partition.partition}});
  }
  INLOG_RETURN_IF_ERROR(reader_->Assign(names));
  for (PartitionCopy& copy : std::span(copies_).subspan(known))
    INLOG_RETURN_IF_ERROR(Resume(target, copy));
  return absl::OkStatus();
}

absl::StatusOr<TopicDescription> Copier::PrepareTarget(const TopicDescription& source) {
  Admin& admin = job_.target.admin();
  INLOG_ASSIGN_OR_RETURN(const bool created, CreateTargetTopicIfAbsent(admin, source, options_));
  job_.creation_unrecorded |= created;
  if (job_.creation_unrecorded) {
    INLOG_RETURN_IF_ERROR(progress_consumer_->Commit(
        {{{options_.target_topic, 0}, 0, MirrorProgress().Serialize(/*created_target=*/true)}}));
    job_.creation_unrecorded = false;
  }
  INLOG_ASSIGN_OR_RETURN(TopicDescription target, admin.DescribeTopic(options_.target_topic));
  if (copies_.empty()) {
    if (const absl::Status risk = CheckTargetRetention(source, target); !risk.ok())
      options_.on_problem(risk);
    INLOG_RETURN_IF_ERROR(OpenProgressTopic(target));
  }
  // Look in every partition, because Kafka forgets the offset of one that stays idle.
  created_target_ = false;
  for (int32_t number = 0; number < std::ssize(target.partitions) && !created_target_; ++number) {
    INLOG_ASSIGN_OR_RETURN(const std::optional<CommittedOffset> stored,
                           StoredProgress(target, number));
    created_target_ = stored && MirrorProgress::SaysCreatedTarget(stored->metadata);
  }
  INLOG_RETURN_IF_ERROR(GrowTargetTopic(admin, target, source, created_target_));
  return target;
}

absl::Status Copier::OpenProgressTopic(const TopicDescription& target) {
  // Only Kafka gives no topic ids.
  if (!options_.exactly_once || target.id != TopicId()) return absl::OkStatus();
  const absl::Status created = progress_topic_.emplace(job_.target, progress_group_, target.name)
                                   .CreateIfAbsent(target.replication_factor);
  if (ReasonOf(created) != Reason::kNotAuthorized) return created;
  progress_topic_.reset();
  options_.on_problem(MakeError(
      Reason::kNotAuthorized,
      Formatted("the mirror may not use the topic %s, so it will copy everything again if it is "
                "stopped for a week: %s",
                ProgressTopic::kName, created.message())));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<CommittedOffset>> Copier::StoredProgress(
    const TopicDescription& target, int32_t partition) {
  INLOG_ASSIGN_OR_RETURN(std::optional<CommittedOffset> stored,
                         progress_consumer_->Committed({target.name, partition}));
  if (stored || !progress_topic_) return stored;
  return progress_topic_->Find(target, partition);
}

absl::Status Copier::Resume(const TopicDescription& target, PartitionCopy& copy) {
  INLOG_ASSIGN_OR_RETURN(const std::optional<CommittedOffset> stored,
                         StoredProgress(target, copy.target.partition));
  if (stored) {
    copy.progress = MirrorProgress::Parse(stored->metadata).value_or(MirrorProgress());
    copy.progress.CutTarget(stored->offset);
  }
  if (copy.progress.empty()) return reader_->SeekToBeginning(copy.source);
  const Position next = copy.progress.next();
  const std::string name = copy.source.ToString();
  const auto start_again = [&](Reason reason, const std::string& why) {
    options_.on_problem(MakeError(reason, why));
    return reader_->SeekToBeginning(copy.source);
  };
  INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, reader_->Offsets(copy.source));
  if (next.offset < offsets.start) {
    return start_again(
        Reason::kOffsetOutOfRange,
        Formatted("%s: offsets %d to %d were deleted, and any records there were not copied", name,
                  next.offset, offsets.start - 1));
  }
  const absl::Status sought = reader_->Seek(copy.source, next);
  const std::optional<OffsetRange> lost = UnreadableRange(sought);
  if (lost && reader_->Seek(copy.source, lost->start).ok()) {
    options_.on_problem(sought);
    return absl::OkStatus();
  }
  if (!lost && ReasonOf(sought) != Reason::kOffsetOutOfRange) INLOG_RETURN_IF_ERROR(sought);
  // Check by the last record's timestamp that this is still the same log. The topic id cannot show
  // that: Kafka gives no ids, and copies of one directory have the same ids.
  const Records last =
      reader_->Read(copy.source, {next.offset - 1, next.offset}).value_or(Records());
  if (sought.ok() && (last.empty() || copy.progress.timestamp_ms().value_or(last[0].timestamp_ms) ==
                                          last[0].timestamp_ms))
    return sought;
  return start_again(
      Reason::kStalePosition,
      name + " is not the log that was being copied, so it is copied from its start");
}

absl::Status Copier::Run() {
  INLOG_RETURN_IF_ERROR(Start());
  Instant store_due = runtime_.Now() + kStoreInterval;
  Instant review_due = runtime_.Now() + kReviewInterval;
  Instant refresh_due = runtime_.Now() + kRefreshInterval;
  while (!job_.stopping) {
    INLOG_ASSIGN_OR_RETURN(const bool done, HasCaughtUp());
    if (done) break;
    // Readers wait for an open transaction, so commit as soon as a poll finds no records.
    const int64_t before = uncommitted_;
    const absl::Status copied =
        CopySome(in_transaction_ || options_.once ? kPollTimeout / 10 : kPollTimeout);
    // Store the progress so far, or the other partitions' records would be copied again at each
    // try.
    if (!copied.ok() && !options_.exactly_once) StoreOnTarget().IgnoreError();
    INLOG_RETURN_IF_ERROR(copied);
    const Instant now = runtime_.Now();
    if (now < store_due && !(in_transaction_ && uncommitted_ == before)) continue;
    for (PartitionCopy& copy : copies_) copy.moved |= now >= refresh_due && !copy.progress.empty();
    if (now >= refresh_due) refresh_due = now + kRefreshInterval;
    INLOG_RETURN_IF_ERROR(StoreProgress());
    store_due = runtime_.Now() + kStoreInterval;
    if (now < review_due) continue;
    INLOG_RETURN_IF_ERROR(CarryGroups());
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           job_.source.admin().DescribeTopic(options_.topic));
    if (topic.id != topic_id_)
      return absl::UnavailableError("the source's topic was deleted and made again");
    INLOG_RETURN_IF_ERROR(Follow(topic));
    review_due = runtime_.Now() + kReviewInterval;
  }
  for (PartitionCopy& copy : copies_) copy.moved |= !copy.progress.empty();
  INLOG_RETURN_IF_ERROR(StoreProgress());
  absl::Status outcome = CarryGroups();
  for (const PartitionCopy& copy : copies_) outcome.Update(copy.damage);
  return outcome;
}

absl::StatusOr<bool> Copier::HasCaughtUp() {
  for (size_t i = 0; options_.once && i < std::min(copies_.size(), job_.goals.size()); ++i) {
    INLOG_ASSIGN_OR_RETURN(const Position position, reader_->GetPosition(copies_[i].source));
    if (position.offset < job_.goals[i] && copies_[i].damage.ok()) return false;
  }
  return options_.once;
}

absl::Status Copier::CopySome(absl::Duration timeout) {
  absl::StatusOr<Records> records = reader_->Poll(timeout);
  // While there is a backlog, read the next records while another thread writes these.
  const Instant until = runtime_.Now() + kStoreInterval;
  while (records.ok() && records->size() >= kBacklogRecords && runtime_.Now() < until &&
         !job_.stopping) {
    const Records ready = *std::move(records);
    absl::Status written = absl::CancelledError("the mirror was interrupted");
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Task> writing,
                           runtime_.Spawn("inlog-mirror", [&] { written = WriteAll(ready); }));
    records = reader_->Poll(absl::ZeroDuration());
    writing->Join();
    INLOG_RETURN_IF_ERROR(written);
  }
  const Reason reason = ReasonOf(records.status());
  if (reason == Reason::kOffsetOutOfRange || reason == Reason::kStalePosition) {
    options_.on_problem(records.status());
    if (reason == Reason::kStalePosition) job_.goals.clear();
    return reason == Reason::kStalePosition ? absl::UnavailableError("the source has lost its tail")
                                            : absl::OkStatus();
  }
  if (const std::optional<TopicPartition> damaged = PartitionOf(records.status());
      damaged && reason == Reason::kCorruption) {
    options_.on_problem(copies_.at(static_cast<size_t>(damaged->partition)).damage =
                            records.status());
    return reader_->Pause(*damaged);
  }
  return records.ok() ? WriteAll(*records) : records.status();
}

absl::Status Copier::WriteAll(const Records& records) {
  for (auto first = records.begin(); first != records.end();) {
    auto end = first + 1;
    for (size_t bytes = SizeOf(*first); end != records.end() && end->partition == first->partition;
         ++end) {
      bytes += SizeOf(*end);
      if (bytes > batch_bytes_) break;
    }
    INLOG_RETURN_IF_ERROR(Write({std::exchange(first, end), end}));
  }
  return absl::OkStatus();
}

absl::Status Copier::Write(std::span<const RecordView> records) {
  INLOG_CHECK(!records.empty() && records.front().partition == records.back().partition);
  if (options_.exactly_once && !std::exchange(in_transaction_, true))
    INLOG_RETURN_IF_ERROR(writer_->BeginTransaction());
  batch_.resize(records.size());
  for (size_t i = 0; const RecordView& record : records) {
    Record& copy = batch_[i++];
    copy.topic = options_.target_topic;
    copy.partition = record.partition;
    copy.key = record.key;
    copy.value = record.value;
    copy.timestamp_ms = std::clamp<int64_t>(record.timestamp_ms, -1, INT64_MAX - 1);
    if (record.timestamp_ms == 0 && job_.needs_positive_timestamps) copy.timestamp_ms = 1;
    copy.headers.clear();
    if (!record.headers.empty()) copy.headers.assign(record.headers.begin(), record.headers.end());
  }
  // A batch is written whole or not at all, so a failure leaves no gap.
  const absl::StatusOr<Receipt> receipt = writer_->AppendBatch(batch_);
  if (ReasonOf(receipt.status()) == Reason::kRecordTooLarge && records.size() > 1 &&
      !options_.exactly_once) {
    INLOG_RETURN_IF_ERROR(Write(records.first(records.size() / 2)));
    return Write(records.subspan(records.size() / 2));
  }
  if (ReasonOf(receipt.status()) == Reason::kUnsupported &&
      std::ranges::count(records, 0, &RecordView::timestamp_ms) > 0 &&
      !std::exchange(job_.needs_positive_timestamps, true))
    return absl::UnavailableError("the target takes no timestamp of 0, so those become 1");
  if (ReasonOf(receipt.status()) == Reason::kInvalidArgument) {
    const int64_t latest_ms =
        std::ranges::max_element(batch_, {}, &Record::timestamp_ms)->timestamp_ms.value_or(-1);
    INLOG_ASSIGN_OR_RETURN(const bool lifted, LiftDefaultTimestampLimit(
                                                  job_.target, options_.target_topic, latest_ms));
    if (lifted) {
      return absl::UnavailableError(
          "the source has timestamps in the future, so the mirror removed the default "
          "message.timestamp.after.max.ms of the target's topic");
    }
  }
  INLOG_RETURN_IF_ERROR(receipt.status());
  PartitionCopy& copy = copies_.at(static_cast<size_t>(records.front().partition));
  for (Offset target = receipt->offset; const RecordView& record : records)
    copy.progress.Add(record, target++);
  copy.moved = true;
  uncommitted_ += std::ssize(records);
  if (!options_.exactly_once) job_.copied += std::exchange(uncommitted_, 0);
  return absl::OkStatus();
}

absl::Status Copier::StoreOnTarget() {
  std::vector<CommittedOffset> offsets;
  for (const PartitionCopy& copy : copies_) {
    INLOG_CHECK(!copy.moved || !copy.progress.empty());
    if (!copy.moved) continue;
    offsets.push_back(
        {copy.target, copy.progress.target_end(), copy.progress.Serialize(created_target_)});
  }
  if (offsets.empty()) return absl::OkStatus();
  for (CommittedOffset& offset : offsets) {
    // The target may have deleted all the copied records and the marker after them, which moves its
    // start past this offset.
    const absl::StatusOr<OffsetRange> range = progress_consumer_->Offsets(offset.partition);
    if (range.ok()) offset.offset = std::max(offset.offset, range->start);
  }
  if (progress_topic_) {
    if (!std::exchange(in_transaction_, true)) INLOG_RETURN_IF_ERROR(writer_->BeginTransaction());
    for (const CommittedOffset& row : offsets)
      INLOG_RETURN_IF_ERROR(progress_topic_->Write(*writer_, row));
  }
  if (std::exchange(in_transaction_, false)) {
    INLOG_CHECK(options_.exactly_once);
    INLOG_RETURN_IF_ERROR(writer_->AddOffsets(*progress_consumer_, offsets));
    INLOG_RETURN_IF_ERROR(writer_->CommitTransaction());
    job_.copied += std::exchange(uncommitted_, 0);
  } else {
    INLOG_CHECK(uncommitted_ == 0);
    INLOG_RETURN_IF_ERROR(progress_consumer_->Commit(offsets));
  }
  for (PartitionCopy& copy : copies_) copy.moved = false;
  return absl::OkStatus();
}

absl::Status Copier::StoreProgress() {
  if (std::ranges::none_of(copies_, &PartitionCopy::moved)) return absl::OkStatus();
  const absl::Status stored = StoreOnTarget();
  // The target's log has changed since the records were copied.
  if (ReasonOf(stored) == Reason::kOffsetOutOfRange)
    return absl::UnavailableError(stored.message());
  return stored.ok() && options_.commit_to_source ? reader_->Commit() : stored;
}

absl::Status Copier::CarryGroups() {
  // A group must not get an offset in records that could still be aborted.
  INLOG_CHECK(!in_transaction_);
  for (const auto& [here, there] : groups_) INLOG_RETURN_IF_ERROR(CarryGroup(*here, *there));
  return absl::OkStatus();
}

absl::Status Copier::CarryGroup(Consumer& here, Consumer& there) {
  const std::string note = "carried by " + options_.name;
  std::vector<CommittedOffset> offsets;
  bool reads_topic = false;
  for (const PartitionCopy& copy : copies_) {
    INLOG_ASSIGN_OR_RETURN(const std::optional<CommittedOffset> committed,
                           here.Committed(copy.source));
    INLOG_ASSIGN_OR_RETURN(const std::optional<CommittedOffset> carried,
                           there.Committed(copy.target));
    INLOG_ASSIGN_OR_RETURN(const OffsetRange range, there.Offsets(copy.target));
    reads_topic |= committed.has_value();
    if (!committed || copy.progress.empty()) {
      // The group has handled nothing that was copied. It still needs an offset: without one, a
      // consumer that starts from the latest would skip the records that come before it joins.
      if (!carried) offsets.push_back({copy.target, range.start, note});
      continue;
    }
    const Offset offset = std::max(copy.progress.Translate(committed->offset), range.start);
    // Move an offset back only if the mirror committed it. Otherwise the group may have advanced on
    // the target by itself.
    if (!carried || carried->offset < offset ||
        (carried->offset > offset && carried->metadata == note))
      offsets.push_back({copy.target, offset, note});
  }
  if (!reads_topic || offsets.empty()) return absl::OkStatus();
  const absl::Status stored = there.Commit(offsets);
  return ReasonOf(stored) == Reason::kGroupNotEmpty ? absl::OkStatus() : stored;
}

}  // namespace inlog::internal
