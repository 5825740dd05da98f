#include "connect/sink_group.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/formatted.h"
#include "connect/common.h"
#include "connect/position_topic.h"
#include "inlog/status_macros.h"
#include "listener/commit_note.h"

namespace inlog::connect {
namespace {

constexpr std::string_view kSinkNote = "sink at ";

// Where the sink continues in the topic as it is now.
absl::StatusOr<Offset> StoredOffset(const TopicDescription& topic, int32_t index,
                                    const Position& position) {
  if (position.topic_id != topic.id || index >= std::ssize(topic.partitions)) return 0;
  const PartitionDescription& partition = topic.partitions[static_cast<size_t>(index)];
  const bool lost_tail =
      position.leader_epoch != kNoEpoch && partition.leader_epoch > position.leader_epoch;
  if (!partition.leader || lost_tail || position.offset <= partition.offsets.end)
    return position.offset;
  return MakeError(Reason::kStalePosition,
                   internal::Formatted(
                       "the sink has stored %s-%d up to offset %d, but the partition ends at %d. "
                       "If the topic was created again or restored, reset the connector",
                       topic.name, index, position.offset, partition.offsets.end));
}

// The sink goes on with the records that replace a lost tail, but cannot take back the old ones.
absl::Status ReportLostTail(Consumer& consumer, const SinkOptions& options,
                            const TopicDescription& topic, const TopicPartition& partition,
                            const Position& position) {
  if (!NamesItsLog(position) || position.topic_id != topic.id ||
      partition.partition >= std::ssize(topic.partitions) ||
      !topic.partitions[static_cast<size_t>(partition.partition)].leader)
    return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(consumer.Assign({partition}));
  const absl::Status sought = consumer.Seek(partition, position);
  const std::optional<OffsetRange> lost = UnreadableRange(sought);
  if (ReasonOf(sought) != Reason::kStalePosition || !lost) return absl::OkStatus();
  Report(options.on_failure,
         {ListenerFailure::Step::kRead, ListenerFailure::Outcome::kGone, partition, lost->start,
          MakeError(Reason::kStalePosition,
                    internal::Formatted("the sink holds records from offsets %d to %d that the log "
                                        "no longer has, as after a restore",
                                        lost->start, position.offset - 1))});
  return absl::OkStatus();
}

absl::Status MayBeNewTopic(const std::string& name, const TopicPartition& partition, Offset next) {
  return MakeError(
      Reason::kStalePosition,
      internal::Formatted(
          "the sink has stored %s up to offset %d, but its group has no offset there. If the topic "
          "was created again, reset the connector. If the group has only expired or was deleted, "
          "run `inlog groups --reset-offsets --group %s --topic %s --to-earliest --execute`, and "
          "the sink goes on at its own positions",
          partition.ToString(), next, IdOf(name), partition.topic));
}

absl::StatusOr<std::optional<Offset>> EndOfRecords(Consumer& consumer,
                                                   const TopicPartition& partition,
                                                   OffsetRange range) {
  constexpr Offset kWindowMax = 65'536;
  for (Offset window = 16; range.end > range.start; window = std::min(4 * window, kWindowMax)) {
    const Offset start = std::max(range.start, range.end - window);
    INLOG_ASSIGN_OR_RETURN(const Records records, consumer.Read(partition, {start, range.end}));
    if (!records.empty()) return records.back().offset + 1;
    range.end = start;
  }
  return std::nullopt;
}

// Whether the group's commit was made while the sink had no more than it has at `next`.
absl::StatusOr<bool> WasCommittedAt(Admin& admin, const std::string& name,
                                    const TopicPartition& partition, Offset next) {
  INLOG_ASSIGN_OR_RETURN(const GroupDescription group, admin.DescribeGroup(IdOf(name)));
  const auto found = std::ranges::find(group.partitions, partition, &GroupPartition::partition);
  if (found == group.partitions.end()) return false;
  const std::string_view note = internal::NoteIn(found->metadata);
  Offset noted = 0;
  return note.starts_with(kSinkNote) &&
         absl::SimpleAtoi(std::string(note.substr(kSinkNote.size())), &noted) && noted <= next;
}

}  // namespace

bool Reads(const SinkOptions& options, const std::string& topic) {
  if (!options.topics.empty()) return std::ranges::count(options.topics, topic) > 0;
  return !IsPositionTopic(topic) && RE2::FullMatch(topic, RE2(options.topic_pattern, RE2::Quiet));
}

absl::StatusOr<PartitionOffsets> CommittedBySink(Admin& admin, const std::string& name) {
  const absl::StatusOr<GroupDescription> group = admin.DescribeGroup(IdOf(name));
  PartitionOffsets offsets;
  if (ReasonOf(group.status()) == Reason::kUnknownGroup) return offsets;
  INLOG_RETURN_IF_ERROR(group.status());
  for (const GroupPartition& partition : group->partitions) {
    if (partition.committed) offsets[partition.partition] = *partition.committed;
  }
  return offsets;
}

std::string SinkNote(Offset next) { return std::string(kSinkNote) + std::to_string(next); }

absl::Status AlignGroup(Cluster& cluster, const SinkOptions& options,
                        const PartitionOffsets& committed, const SinkPositions& stored) {
  Admin& admin = cluster.admin();
  INLOG_ASSIGN_OR_RETURN(const auto consumer, cluster.NewConsumer());
  SinkPositions positions = stored;
  for (const auto& [partition, offset] : committed) positions.try_emplace(partition);
  absl::StatusOr<TopicDescription> topic;
  for (const auto& [partition, position] : positions) {
    if (!Reads(options, partition.topic)) continue;
    if (!topic.ok() || topic->name != partition.topic) topic = admin.DescribeTopic(partition.topic);
    if (ReasonOf(topic.status()) == Reason::kUnknownTopic) continue;
    INLOG_RETURN_IF_ERROR(topic.status());
    INLOG_ASSIGN_OR_RETURN(const Offset next, StoredOffset(*topic, partition.partition, position));
    INLOG_RETURN_IF_ERROR(ReportLostTail(*consumer, options, *topic, partition, position));
    const auto found = committed.find(partition);
    // Kafka deletes a group's offsets along with their topic. Nothing else shows a new topic there.
    if (found == committed.end() && next > 0 && !NamesItsLog(position))
      return MayBeNewTopic(options.name, partition, next);
    const Offset group_at = found != committed.end() ? found->second : 0;
    const OffsetReset reset{partition.topic, {partition.partition}, OffsetReset::To::kOffset, next};
    if (group_at < next) {
      // This only saves work, so it may fail. It also tells the listener that the batch which it
      // was handling did not cause the crash.
      const Result<Records> last = consumer->Read(partition, {next - 1, next});
      if (last.ok() && !last->empty() && ComesBefore(last->front(), position))
        admin.ResetOffsets(IdOf(options.name), reset).IgnoreError();
    }
    if (group_at <= next) continue;
    // The listener also commits past markers and aborted records, which the sink does not lack.
    INLOG_ASSIGN_OR_RETURN(const OffsetRange log, consumer->Offsets(partition));
    INLOG_ASSIGN_OR_RETURN(
        const std::optional<Offset> lacked,
        EndOfRecords(*consumer, partition, {std::max(next, log.start), group_at}));
    if (!lacked && (next == 0 || next >= log.start)) continue;
    INLOG_ASSIGN_OR_RETURN(const bool noted, WasCommittedAt(admin, options.name, partition, next));
    if (!lacked && noted) continue;
    INLOG_ASSIGN_OR_RETURN(const auto moved, admin.ResetOffsets(IdOf(options.name), reset));
    if (next == 0 || moved.empty() || moved.front().offset <= next) continue;
    Report(options.on_failure,
           {ListenerFailure::Step::kRead, ListenerFailure::Outcome::kGone, partition, next,
            MakeError(Reason::kOffsetOutOfRange,
                      internal::Formatted("the sink lacks offsets %d to %d, which were deleted",
                                          next, moved.front().offset - 1))});
  }
  return absl::OkStatus();
}

absl::StatusOr<PartitionOffsets> EndsOfRecords(Cluster& cluster, const SinkOptions& options) {
  std::vector<std::string> topics = options.topics;
  if (topics.empty()) {
    INLOG_ASSIGN_OR_RETURN(topics, cluster.admin().ListTopics());
    std::erase_if(topics, [&](const std::string& topic) { return !Reads(options, topic); });
  }
  INLOG_ASSIGN_OR_RETURN(const auto committed, cluster.NewConsumer());
  INLOG_ASSIGN_OR_RETURN(const auto uncommitted,
                         cluster.NewConsumer({.isolation = Isolation::kReadUncommitted}));
  // Kafka shows a transaction's records a moment after its commit has returned.
  const Instant deadline = cluster.runtime().Now() + absl::Seconds(2);
  PartitionOffsets ends;
  for (const std::string& name : topics) {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, cluster.admin().DescribeTopic(name));
    for (const PartitionDescription& described : topic.partitions) {
      const TopicPartition partition{name, described.partition};
      absl::StatusOr<OffsetRange> range =
          AwaitSettled(cluster.runtime(), *committed, *uncommitted, partition, deadline);
      if (ReasonOf(range.status()) == Reason::kTimedOut) range = committed->Offsets(partition);
      INLOG_RETURN_IF_ERROR(range.status());
      INLOG_ASSIGN_OR_RETURN(const std::optional<Offset> end,
                             EndOfRecords(*committed, partition, *range));
      if (end) ends[partition] = *end;
    }
  }
  return ends;
}

absl::StatusOr<PartitionOffsets> DescribeSink(Cluster& cluster, Sink& sink,
                                              const std::string& name) {
  INLOG_RETURN_IF_ERROR(CheckName(name));
  INLOG_ASSIGN_OR_RETURN(const std::optional<SinkPositions> stored, sink.LoadPositions(name));
  if (!stored) return CommittedBySink(cluster.admin(), name);
  PartitionOffsets offsets;
  for (const auto& [partition, position] : *stored) {
    if (position.offset > 0) offsets[partition] = position.offset;
  }
  return offsets;
}

absl::Status ResetSink(Cluster& cluster, Sink& sink, const std::string& name) {
  INLOG_RETURN_IF_ERROR(CheckName(name));
  // The group goes first: that fails while the sink runs, and a group that is behind does no harm.
  const absl::Status deleted = cluster.admin().DeleteGroup(IdOf(name));
  if (ReasonOf(deleted) != Reason::kUnknownGroup) INLOG_RETURN_IF_ERROR(deleted);
  INLOG_ASSIGN_OR_RETURN(const std::optional<SinkPositions> stored, sink.LoadPositions(name));
  if (!stored || stored->empty()) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(sink.Open(name, cluster.runtime()));
  for (const auto& [partition, position] : *stored)
    INLOG_RETURN_IF_ERROR(sink.StorePosition(partition, {}));
  return sink.Close();
}

}  // namespace inlog::connect
