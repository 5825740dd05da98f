#include "streams/unread_records.h"

#include <algorithm>

namespace inlog::streams::internal {
namespace {

// Empty if the new topology reads the topic as the earlier one did.
std::string ChangeOfTopic(const std::string& name, const Manifest& before, const Manifest& now) {
  const auto kept = now.repartition_topics.find(name);
  if (kept == now.repartition_topics.end()) return "is no longer read";
  const Fingerprint& was = before.repartition_topics.at(name).fingerprint;
  if (was != Fingerprint() && was != kept->second.fingerprint)
    return Difference(was, kept->second.fingerprint);
  if (EpochOf(before.clocks, name) < EpochOf(now.clocks, name))
    return "was sorted by the times of other topics than now";
  return "";
}

absl::StatusOr<bool> MayHaveUnreadRecords(Cluster& cluster, const std::string& id,
                                          const std::string& name) {
  INLOG_ASSIGN_OR_RETURN(const auto topic, FindTopic(cluster.admin(), name));
  INLOG_ASSIGN_OR_RETURN(const auto group, FindGroup(cluster.admin(), id));
  if (!topic) return false;
  // An instance that still runs the earlier topology can write records at any time.
  if (group && std::ranges::any_of(group->members, &MemberDescription::present)) return true;
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                         cluster.NewConsumer({.group = id}));
  for (const PartitionDescription& each : topic->partitions) {
    if (!each.leader || each.stable_offset < each.offsets.end) return true;
    const TopicPartition partition{name, each.partition};
    INLOG_ASSIGN_OR_RETURN(const auto committed, consumer->Committed(partition));
    const Offset next = std::max(committed ? committed->offset : 0, each.offsets.start);
    INLOG_ASSIGN_OR_RETURN(const bool waits,
                           HasRecords(*consumer, partition, {next, each.offsets.end}));
    if (waits) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<bool> HasRecords(Consumer& consumer, const TopicPartition& partition,
                                OffsetRange range) {
  constexpr Offset kSpanMax = 4096;
  for (Offset next = range.start, span = 16; next < range.end;
       next += std::exchange(span, std::min(2 * span, kSpanMax))) {
    INLOG_ASSIGN_OR_RETURN(const Records records,
                           consumer.Read(partition, {next, std::min(next + span, range.end)}));
    if (!records.empty()) return true;
  }
  return false;
}

absl::Status CheckUnreadRecords(Cluster& cluster, const std::string& id, const Manifest& before,
                                const Manifest& now) {
  std::string problems;
  for (const auto& [name, topic] : before.repartition_topics) {
    const std::string change = topic.in_use ? ChangeOfTopic(name, before, now) : "";
    if (change.empty()) continue;
    INLOG_ASSIGN_OR_RETURN(const bool matters, MayHaveUnreadRecords(cluster, id, name));
    if (matters) problems += Formatted("the topic %s %s. ", Quote(name), change);
  }
  if (problems.empty()) return absl::OkStatus();
  return Invalid(
      "the topology would lose or misread records that the application %s may not have processed "
      "yet: %sTo drain its repartition topics, pause the writers of its inputs, run the earlier "
      "topology until WaitUntilCaughtUp returns, and stop every instance. To give up the records, "
      "delete the topic",
      Quote(id), problems);
}

}  // namespace inlog::streams::internal
