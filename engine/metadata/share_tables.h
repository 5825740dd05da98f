// The rows in which the metadata store keeps share groups. They follow the rules of tables.h.
//
// In each partition, a group has finished every offset below SharePartitionRow::next_offset except
// those that its ShareRecordsRows list.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/partition_id.h"
#include "inlog/share_group.h"
#include "metadata/row_codec.h"

namespace inlog::internal {

INLOG_STRUCT_FIELDS(RetryPolicy, max_attempts, initial_backoff, multiplier, max_backoff);
INLOG_STRUCT_FIELDS(ShareGroupSettings, start_from, isolation, order_by_key, lock_duration, retry,
                    dead_letter_topic, max_unfinished_records);

// Identifies a member, also under the directory's next holder. It is random, and never zero.
using MemberToken = int64_t;

// What the group knows about consecutive records that it has read and not finished.
struct UnfinishedRange {
  enum class State : uint8_t {
    kAvailable,
    kBehindKey,  // An earlier record with its key is unfinished.
    kDelayed,
    kAcquired,
    kParked,
  };

  auto Fields() {
    return std::tie(offsets, leader_epoch, state, attempts, crashes, goes_alone, is_dead_letter,
                    key_hash, owner, until_ms, wait_ms, error);
  }
  int64_t size() const { return offsets.end - offsets.start; }

  OffsetRange offsets{};
  LeaderEpoch leader_epoch = kNoEpoch;
  State state = State::kAvailable;
  int32_t attempts = 0;
  // How many times in a row a member died while it held the records.
  int32_t crashes = 0;
  // A lock has expired, so each record gets a poll of its own, and cannot delay the others again.
  bool goes_alone = false;
  // The group has given up on the records. Only the writer of dead letters acquires them.
  bool is_dead_letter = false;
  // Zero unless the group is ordered by key. The range then has one record.
  uint64_t key_hash = 0;
  MemberToken owner = 0;
  // When the lock or the delay ends by the wall clock, and its whole length. The length bounds the
  // wait after a restart, even if the clock was set back.
  int64_t until_ms = 0;
  int64_t wait_ms = 0;
  std::string error{};
};

// Offsets among which `count` records wait for their NotBefore times: exactly those records whose
// time is after `released_until_ms`. The log is read again to find them.
struct DelayedRange {
  auto Fields() { return std::tie(offsets, count, released_until_ms, next_due_ms); }

  OffsetRange offsets{};
  int64_t count = 0;
  int64_t released_until_ms = 0;
  int64_t next_due_ms = 0;
};

struct ShareGroupRow {
  static constexpr char kTag = 'G';
  auto Key() { return std::tie(name); }
  auto Value() { return std::tie(settings); }

  std::string name{};
  ShareGroupSettings settings{};
};

// A clean close erases these rows. So a row that is found at opening shows that its member died.
struct ShareMemberRow {
  static constexpr char kTag = 'M';
  auto Key() { return std::tie(group, token); }
  auto Value() { return std::tie(client_id, topics); }

  std::string group{};
  MemberToken token = 0;
  std::string client_id{};
  std::vector<std::string> topics{};
};

struct SharePartitionRow {
  static constexpr char kTag = 'Q';
  auto Key() { return std::tie(group, topic_id, partition); }
  auto Value() { return std::tie(next_offset, leader_epoch, lost); }
  Position position() const { return {topic_id, next_offset, leader_epoch}; }

  std::string group{};
  TopicId topic_id{};
  int32_t partition = 0;
  // The first offset that the group has not read, and the epoch of the record before it.
  Offset next_offset = 0;
  LeaderEpoch leader_epoch = kNoEpoch;
  int64_t lost = 0;
};

// The ranges that start in one run of kRun offsets. So a write's size depends on what has changed,
// and not on how much is unfinished.
struct ShareRecordsRow {
  static constexpr Offset kRun = 128;

  static constexpr char kTag = 'R';
  auto Key() { return std::tie(group, topic_id, partition, run); }
  auto Value() { return std::tie(unfinished, delayed); }

  std::string group{};
  TopicId topic_id{};
  int32_t partition = 0;
  int64_t run = 0;
  std::vector<UnfinishedRange> unfinished{};
  std::vector<DelayedRange> delayed{};
};

inline bool IsShareTag(char tag) {
  return tag == ShareGroupRow::kTag || tag == ShareMemberRow::kTag ||
         tag == SharePartitionRow::kTag || tag == ShareRecordsRow::kTag;
}

// The rows of one group, put together.
struct ShareGroupState {
  struct PartitionState {
    SharePartitionRow row{};
    std::vector<UnfinishedRange> unfinished{};
    std::vector<DelayedRange> delayed{};
  };

  ShareGroupRow row{};
  std::vector<ShareMemberRow> members{};
  std::map<PartitionId, PartitionState> partitions{};
};

using ShareGroupStates = std::map<std::string, ShareGroupState, std::less<>>;

ShareGroupStates AssembleShareGroups(std::vector<ShareGroupRow> groups,
                                     std::vector<ShareMemberRow> members,
                                     std::vector<SharePartitionRow> partitions,
                                     std::vector<ShareRecordsRow> records);

}  // namespace inlog::internal
