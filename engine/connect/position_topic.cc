#include "connect/position_topic.h"

#include <algorithm>

#include "connect/common.h"
#include "inlog/status_macros.h"

namespace inlog::connect {
namespace {

constexpr const char* kClaimKey = "inlog.claim";

// The last value of each key, with that of the claims.
absl::StatusOr<SourcePositions> ReadKeys(Consumer& consumer, const TopicPartition& partition,
                                         OffsetRange range) {
  constexpr Offset kRecordsPerRead = 50'000;
  SourcePositions positions;
  for (Offset next = range.start; next < range.end; next += kRecordsPerRead) {
    INLOG_ASSIGN_OR_RETURN(
        const Records records,
        consumer.Read(partition, {next, std::min(next + kRecordsPerRead, range.end)}));
    for (const RecordView& record : records) {
      const std::string key(record.key.value_or(""));
      record.value ? void(positions[key] = *record.value) : void(positions.erase(key));
    }
  }
  return positions;
}

absl::StatusOr<SourcePositions> ReadPositions(Consumer& consumer, const TopicPartition& partition,
                                              OffsetRange range) {
  INLOG_ASSIGN_OR_RETURN(SourcePositions positions, ReadKeys(consumer, partition, range));
  positions.erase(kClaimKey);
  return positions;
}

}  // namespace

absl::Status CreatePositionTopic(Admin& admin, const std::string& name) {
  // Only full segments are compacted, and every start reads the whole topic.
  TopicSpec spec{.name = PositionTopic(name),
                 .replication_factor = 3,
                 .settings = {{"cleanup.policy", "compact"}, {"segment.bytes", "1048576"}}};
  while (true) {
    absl::Status created = admin.CreateTopicIfAbsent(spec);
    // A Cluster does not say how many brokers it has.
    const bool too_many = ReasonOf(created) == Reason::kInvalidArgument ||
                          ReasonOf(created) == Reason::kNotEnoughReplicas;
    if (!too_many || --spec.replication_factor == 0) return created;
  }
}

absl::StatusOr<Offset> Claim(Cluster& cluster, const std::string& name) {
  INLOG_ASSIGN_OR_RETURN(const auto producer, cluster.NewProducer());
  INLOG_ASSIGN_OR_RETURN(
      const Receipt receipt,
      producer->Append(
          {.topic = PositionTopic(name), .partition = 0, .key = kClaimKey, .value = ""}));
  return receipt.offset;
}

absl::Status CheckClaim(Cluster& cluster, const std::string& name, Offset claim) {
  const TopicPartition partition{PositionTopic(name), 0};
  // An open transaction must not hide a claim.
  INLOG_ASSIGN_OR_RETURN(const auto consumer,
                         cluster.NewConsumer({.isolation = Isolation::kReadUncommitted}));
  INLOG_ASSIGN_OR_RETURN(const OffsetRange log, consumer->Offsets(partition));
  INLOG_ASSIGN_OR_RETURN(const SourcePositions later,
                         ReadKeys(*consumer, partition, {std::max(claim + 1, log.start), log.end}));
  if (!later.contains(kClaimKey)) return absl::OkStatus();
  return MakeError(
      Reason::kFenced,
      "the source '" + name + "' was started a second time, or was reset, so this one stops");
}

absl::StatusOr<OffsetRange> AwaitSettled(Runtime& runtime, Consumer& committed,
                                         Consumer& uncommitted, const TopicPartition& partition,
                                         Instant deadline) {
  INLOG_ASSIGN_OR_RETURN(const OffsetRange written, uncommitted.Offsets(partition));
  while (true) {
    INLOG_ASSIGN_OR_RETURN(const OffsetRange settled, committed.Offsets(partition));
    if (settled.end >= written.end) return settled;
    if (runtime.HasReached(deadline))
      return MakeError(Reason::kTimedOut, "a transaction is still open in " + partition.ToString());
    INLOG_RETURN_IF_ERROR(runtime.Sleep(absl::Milliseconds(5)));
  }
}

absl::StatusOr<SourcePositions> ReadSettledPositions(Cluster& cluster, const std::string& name) {
  const TopicPartition partition{PositionTopic(name), 0};
  INLOG_ASSIGN_OR_RETURN(const auto committed, cluster.NewConsumer());
  INLOG_ASSIGN_OR_RETURN(const auto uncommitted,
                         cluster.NewConsumer({.isolation = Isolation::kReadUncommitted}));
  Runtime& runtime = cluster.runtime();
  INLOG_ASSIGN_OR_RETURN(const OffsetRange range,
                         AwaitSettled(runtime, *committed, *uncommitted, partition,
                                      runtime.Now() + absl::Seconds(10)));
  return ReadPositions(*committed, partition, range);
}

absl::StatusOr<SourcePositions> DescribeSource(Cluster& cluster, const std::string& name) {
  INLOG_RETURN_IF_ERROR(CheckName(name));
  const TopicPartition partition{PositionTopic(name), 0};
  INLOG_ASSIGN_OR_RETURN(const auto consumer, cluster.NewConsumer());
  const absl::StatusOr<OffsetRange> range = consumer->Offsets(partition);
  if (ReasonOf(range.status()) == Reason::kUnknownTopic) return SourcePositions();
  INLOG_RETURN_IF_ERROR(range.status());
  return ReadPositions(*consumer, partition, *range);
}

absl::Status ResetSource(Cluster& cluster, const std::string& name) {
  INLOG_RETURN_IF_ERROR(CheckName(name));
  const std::string topic = PositionTopic(name);
  const absl::Status found = cluster.admin().DescribeTopic(topic).status();
  if (!found.ok()) return ReasonOf(found) == Reason::kUnknownTopic ? absl::OkStatus() : found;
  INLOG_RETURN_IF_ERROR(Claim(cluster, name).status());
  INLOG_ASSIGN_OR_RETURN(const auto producer,
                         cluster.NewProducer({.transactional_id = IdOf(name)}));
  INLOG_ASSIGN_OR_RETURN(const SourcePositions positions, ReadSettledPositions(cluster, name));
  INLOG_RETURN_IF_ERROR(producer->BeginTransaction());
  for (const auto& [key, value] : positions)
    INLOG_RETURN_IF_ERROR(producer->Send({.topic = topic, .partition = 0, .key = key}));
  return producer->CommitTransaction();
}

}  // namespace inlog::connect
