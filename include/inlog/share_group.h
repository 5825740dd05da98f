// The settings of a share group, and what Admin says about one. See inlog/share_consumer.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "inlog/retry.h"
#include "inlog/types.h"

namespace inlog {

// They are stored with the group. Each member that subscribes replaces them with its own.
struct ShareGroupSettings {
  // Where the group begins in a topic to which it subscribes for the first time. A partition that
  // is added later is always read from its start.
  StartFrom start_from = StartFrom::kEarliest;
  // These two cannot change while the group has other members.
  Isolation isolation = Isolation::kReadCommitted;
  // Delivers a record only when the earlier records with its key, in its partition, are finished.
  // Records with a null key have no order.
  bool order_by_key = false;
  // How long a member may hold a record without renewing its lock: 1 ms to 1 year.
  absl::Duration lock_duration = absl::Seconds(30);
  RetryPolicy retry{.max_attempts = 5, .initial_backoff = absl::Seconds(1)};
  // An existing topic for the records that are rejected or have used up their attempts. Each is
  // written there exactly once, with the headers that inlog/listener.h lists. Empty: such a record
  // is parked.
  std::string dead_letter_topic{};
  // The group starts no new record in a partition that has this many unfinished ones: 1 to
  // 1,000,000. Parked records count. Records that wait for their NotBefore time do not.
  int64_t max_unfinished_records = 20'000;

  friend bool operator==(const ShareGroupSettings&, const ShareGroupSettings&) = default;
};

struct ShareMemberDescription {
  std::string member_id{};
  std::string client_id{};
  // The member takes records from every partition of these topics.
  std::vector<std::string> topics{};
};

struct SharePartitionDescription {
  TopicPartition partition{};
  // Every record before this offset is finished.
  Offset start_offset = 0;
  // The records that are neither finished nor parked. Each offset that the group has not read yet
  // counts as a record. Unset while the partition is offline.
  std::optional<int64_t> lag{};
  // The age, by its timestamp, of the first record that is neither finished, parked nor delayed.
  // Zero if there is none. Unset if the record cannot be read or has no timestamp.
  std::optional<absl::Duration> time_lag{};
  // How many records are in the ShareRecordState of the same name.
  int64_t in_flight = 0;
  int64_t delayed = 0;
  int64_t parked = 0;
  // How many offsets retention or compaction has deleted before the group finished them.
  int64_t lost = 0;
  // Whether max_unfinished_records keeps the group from starting new records.
  bool at_limit = false;
};

struct ShareGroupDescription {
  std::string name{};
  ShareGroupSettings settings{};
  // Both sorted. Kafka calls a group with members "Stable", and one without "Empty".
  std::vector<ShareMemberDescription> members{};
  std::vector<SharePartitionDescription> partitions{};
};

enum class ShareRecordState : uint8_t {
  kInFlight,  // A member holds its lock, or its dead letter is being written.
  kDelayed,   // It waits for its NotBefore time, or for the delay of a release.
  kParked,    // It was rejected or has used up its attempts, and waits for Admin::ResolveParked.
};

struct ShareRecordDescription {
  TopicPartition partition{};
  Offset offset = 0;
  ShareRecordState state = ShareRecordState::kInFlight;
  // The attempts that the record has used.
  int32_t delivery_count = 0;
  // The member that holds the record, if any.
  std::string member_id{};
  // When the lock or the delay ends.
  std::optional<absl::Time> until{};
  // Why the last attempt failed, if one did.
  std::string error{};
};

// Chooses among a share group's records. A field that is empty or unset matches every record.
struct ShareRecordFilter {
  std::string topic{};
  std::optional<int32_t> partition{};
  std::optional<Offset> offset{};
  std::optional<ShareRecordState> state{};
};

enum class ParkedAction : uint8_t {
  kRetry,    // The record is available again, with all of its attempts.
  kDiscard,  // The record is finished.
};

}  // namespace inlog
