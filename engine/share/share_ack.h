// How members and administrators name a share group's records.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "metadata/share_tables.h"

namespace inlog::internal {

// What a member says about consecutive records that it holds.
struct ShareAck {
  // The first four are those of Acknowledgement::Type.
  enum class Type : uint8_t { kAccept, kRelease, kPostpone, kReject, kRenew };

  PartitionId partition{};
  OffsetRange offsets{};
  // If the log loses its tail, other records get these offsets. The epoch tells them apart.
  LeaderEpoch leader_epoch = kNoEpoch;
  // After a lock has expired, the same member can get the records again. The count tells the two
  // deliveries apart.
  int32_t delivery_count = 0;
  Type type = Type::kAccept;
  std::optional<absl::Duration> delay{};
  std::string error{};
};

// The records that Producer::AddAccepted adds to a transaction.
struct AcceptedRecords {
  std::string group{};
  MemberToken member = 0;
  std::vector<ShareAck> acks{};
};

// The two halves of a filter.
inline bool Matches(const ShareRecordFilter& filter, const TopicPartition& partition,
                    ShareRecordState state) {
  return (filter.topic.empty() || filter.topic == partition.topic) &&
         filter.partition.value_or(partition.partition) == partition.partition &&
         filter.state.value_or(state) == state;
}
inline OffsetRange OffsetsOf(const ShareRecordFilter& filter) {
  if (!filter.offset) return {0, INT64_MAX};
  return {*filter.offset, *filter.offset + (*filter.offset < INT64_MAX ? 1 : 0)};
}

}  // namespace inlog::internal
