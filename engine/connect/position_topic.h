// The compacted topic that holds a source's positions, one record for each key.
//
// A group's offsets could not hold them: their metadata is small, and Kafka expires them. Each
// source has a topic of its own, so that the open transaction of one source never delays another's
// start.
#pragma once

#include <string>
#include <string_view>

#include "inlog/connect.h"

namespace inlog::connect {

inline std::string PositionTopic(const std::string& name) {
  return "connect-" + name + "-positions";
}

inline bool IsPositionTopic(std::string_view topic) {
  return topic.starts_with("connect-") && topic.ends_with("-positions");
}

absl::Status CreatePositionTopic(Admin& admin, const std::string& name);

// A producer is fenced by a newer one, and on Kafka also by its own transaction's timeout. To tell
// these apart, whoever takes the transactional id first appends a claim. Returns the claim's
// offset.
absl::StatusOr<Offset> Claim(Cluster& cluster, const std::string& name);
// Fails with kFenced if there is a later claim than the one at `claim`.
absl::Status CheckClaim(Cluster& cluster, const std::string& name, Offset claim);

// Waits until the last transaction of the source has its outcome. So the caller must be the
// source's newest producer, and have no transaction open.
absl::StatusOr<SourcePositions> ReadSettledPositions(Cluster& cluster, const std::string& name);

// Waits until every transaction that is now open in the partition has ended. Returns the offsets
// that `committed`, a consumer of committed records, can then read. At `deadline` it returns
// kTimedOut.
absl::StatusOr<OffsetRange> AwaitSettled(Runtime& runtime, Consumer& committed,
                                         Consumer& uncommitted, const TopicPartition& partition,
                                         Instant deadline);

}  // namespace inlog::connect
