// The small value types that the rest of the API shares.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace inlog {

// A record's number within its partition, from 0. An "end" offset is one past the last record.
using Offset = int64_t;

// In place of the offset of a key's last record: the key has no record.
inline constexpr Offset kNoRecord = -1;

// Counts from 1.
using BrokerId = int32_t;

// Rises whenever a partition may have lost its newest records. An offset can then be used again,
// but a pair of epoch and offset never names two different records.
using LeaderEpoch = int32_t;
inline constexpr LeaderEpoch kNoEpoch = -1;

// What an acknowledged write survives. Consumers see a record once it is this safe.
enum class Durability : uint8_t {
  // Synced to the disk before it is acknowledged. The default.
  kPowerLoss,
  // In the kernel's page cache when it is acknowledged, and synced in the background. The write
  // survives a crash of the process, but a power cut can lose the newest records.
  kProcessCrash,
};

// How the records of a batch are stored. The values are Kafka's.
enum class Compression : uint8_t { kNone, kGzip, kSnappy, kLz4, kZstd };

namespace internal {
// Kafka's names for the codecs, in the order of the enum.
inline constexpr std::array kCodecNames{"none", "gzip", "snappy", "lz4", "zstd"};
}  // namespace internal

// Which transactional records a consumer gets. It never gets commit or abort markers.
enum class Isolation : uint8_t {
  // Only committed records. The consumer stops before the first record of the oldest open
  // transaction, so that transaction also delays the later records of other producers.
  kReadCommitted,
  // Also the records of open and aborted transactions.
  kReadUncommitted,
};

// Where to begin in a partition for which the group has no committed offset.
enum class StartFrom : uint8_t {
  kEarliest,
  kLatest,   // The end as of Subscribe or Assign, so nothing that is written later is missed.
  kNowhere,  // Poll fails with kNoCommittedOffset until the application seeks.
};

// Distinguishes a topic from an earlier topic with the same name. All zeros means "not known".
struct TopicId {
  std::array<uint8_t, 16> bytes{};

  // Kafka's spelling: 22 characters of URL-safe base64.
  std::string ToString() const;
  static std::optional<TopicId> Parse(std::string_view text);

  friend auto operator<=>(const TopicId&, const TopicId&) = default;
};

struct TopicPartition {
  std::string topic{};
  int32_t partition = 0;

  // "orders-3"
  std::string ToString() const;

  friend auto operator<=>(const TopicPartition&, const TopicPartition&) = default;
};

// A place in a partition that is safe to store outside inlog. Consumer::Seek fails with
// kStalePosition if the topic was deleted and recreated, or if the records before the position were
// lost, for example in a power cut.
struct Position {
  TopicId topic_id{};
  // The next record to read.
  Offset offset = 0;
  // The epoch of the record before `offset`.
  LeaderEpoch leader_epoch = kNoEpoch;

  friend bool operator==(const Position&, const Position&) = default;
};

// A group's restart point in one partition.
struct CommittedOffset {
  TopicPartition partition{};
  // The next record to read: the last one handled, plus one.
  Offset offset = 0;
  // The application's own note, up to 4096 bytes.
  std::string metadata{};

  friend bool operator==(const CommittedOffset&, const CommittedOffset&) = default;
};

// Says on whose behalf offsets are committed, so that any thread can commit without the Consumer.
// With only `group` set, it stands for a consumer that is not a member.
struct GroupMetadata {
  std::string group{};
  std::string member_id{};
  // Rises whenever the member gives up partitions. A commit is refused if the member has given up
  // one of its partitions since this generation, because another member may have read on there.
  int64_t generation = 0;

  friend bool operator==(const GroupMetadata&, const GroupMetadata&) = default;
};

// A record that a group's member cannot handle, and at which the partition waits.
struct StuckRecord {
  TopicPartition partition{};
  Offset offset = 0;
  // A sentence for a person. Only its first 4096 bytes are kept.
  std::string error{};

  friend bool operator==(const StuckRecord&, const StuckRecord&) = default;
};

// The offsets from `start` up to, but not including, `end`.
struct OffsetRange {
  Offset start = 0;
  Offset end = 0;

  friend bool operator==(const OffsetRange&, const OffsetRange&) = default;
};

}  // namespace inlog
