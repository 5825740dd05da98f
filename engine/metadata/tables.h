// The rows of the metadata store. A key is the table's tag and then the row's key fields; both keys
// and values use the encodings of format/wire.h.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/partition_id.h"
#include "inlog/admin.h"
#include "inlog/types.h"

namespace inlog::internal {

// Each row lists its fields for metadata/row_codec.h. Fields may be added only at the end of
// Value(): a row stored without them leaves them at their defaults.

// Which state of the metadata a copy holds. Each copy has one.
struct VersionRow {
  static constexpr char kTag = 'V';
  static auto Key() { return std::tie(); }
  auto Value() { return std::tie(lineage, generation, sequence); }

  int64_t lineage = 0;
  int64_t generation = 0;
  int64_t sequence = 0;

  friend auto operator<=>(const VersionRow&, const VersionRow&) = default;
};

struct TopicRow {
  static constexpr char kTag = 'T';
  auto Key() { return std::tie(name); }
  auto Value() {
    return std::tie(id, partitions, settings, limits_timestamps_by_default, keys_have_moved);
  }

  std::string name{};
  TopicId id{};
  int32_t partitions = 0;
  Settings settings{};
  // False in a row that format 1 wrote: see UpgradeTopicRow.
  bool limits_timestamps_by_default = false;
  // The topic got more partitions, so the records of one key can be in several of them.
  bool keys_have_moved = false;
};

// A replica whose directory may exist and must be removed: its topic was deleted or is still being
// created, or the replica was moved away. The row stays until the broker is running and has removed
// the directory.
struct PendingDeletionRow {
  static constexpr char kTag = 'D';
  auto Key() { return std::tie(broker, topic_id, partition); }
  auto Value() { return std::tie(topic, being_created); }

  BrokerId broker = 0;
  TopicId topic_id{};
  int32_t partition = 0;
  std::string topic{};
  // The topic is still being created, so nothing can have been written to the replica.
  bool being_created = false;
};

using BrokerIds = std::vector<BrokerId>;
inline constexpr BrokerId kNoBroker = 0;

inline bool Contains(const BrokerIds& brokers, BrokerId broker) {
  return std::find(brokers.begin(), brokers.end(), broker) != brokers.end();
}

struct PartitionRow {
  static constexpr char kTag = 'P';
  auto Key() { return std::tie(topic_id, partition); }
  auto Value() {
    return std::tie(leader_epoch, leader, replicas, moving_to, in_sync, eligible, start_offset,
                    moving_from);
  }

  // `replicas`, and then the brokers that are only in `moving_to`.
  BrokerIds All() const {
    BrokerIds all = replicas;
    std::copy_if(moving_to.begin(), moving_to.end(), std::back_inserter(all),
                 [&](BrokerId broker) { return !Contains(replicas, broker); });
    return all;
  }
  // Where the replicas will be once any move has ended.
  const BrokerIds& Homes() const { return moving_to.empty() ? replicas : moving_to; }

  TopicId topic_id{};
  int32_t partition = 0;
  // Rises with each election.
  LeaderEpoch leader_epoch = 0;
  BrokerId leader = kNoBroker;
  // The preferred leader first.
  BrokerIds replicas{};
  BrokerIds moving_to{};
  BrokerIds in_sync{};
  // Replicas that left the in-sync set when that made the set too small for the high watermark to
  // move.
  BrokerIds eligible{};
  // Records below this offset are deleted, even if a replica still has their segment.
  Offset start_offset = 0;
  // The value of `replicas` when the last move began. `replicas` grows when one move replaces
  // another.
  BrokerIds moving_from{};

  friend bool operator==(const PartitionRow&, const PartitionRow&) = default;
};

// In an OffsetRow: the offset was past the log's end when it was committed. No tail was lost, so
// the offset is not pulled back.
inline constexpr LeaderEpoch kEpochPastEnd = -2;

struct OffsetRow {
  static constexpr char kTag = 'O';
  auto Key() { return std::tie(group, topic_id, partition); }
  auto Value() { return std::tie(offset, leader_epoch, metadata, commit_time_ms); }
  Position position() const { return {topic_id, offset, std::max(leader_epoch, kNoEpoch)}; }

  std::string group{};
  TopicId topic_id{};
  int32_t partition = 0;
  Offset offset = 0;
  // The epoch of the record before `offset`.
  LeaderEpoch leader_epoch = kNoEpoch;
  std::string metadata{};
  // By the wall clock. 0 in a row that format 1 wrote.
  int64_t commit_time_ms = 0;

  // Ignores the time, so that repeating a commit writes nothing.
  friend bool operator==(const OffsetRow& a, const OffsetRow& b) {
    return a.group == b.group && a.partition == b.partition && a.position() == b.position() &&
           a.metadata == b.metadata;
  }
};

// The decision to commit a transaction. It is kept until every marker is durable.
struct CommitRow {
  static constexpr char kTag = 'C';
  auto Key() { return std::tie(producer_id, producer_epoch); }
  auto Value() { return std::tie(partitions); }

  int64_t producer_id = 0;
  int16_t producer_epoch = 0;
  std::vector<PartitionId> partitions{};
};

// What a static member is given back if it returns after a restart.
struct StaticMemberRow {
  static constexpr char kTag = 'S';
  auto Key() { return std::tie(group, instance_id); }
  auto Value() { return std::tie(session_timeout_ms, topics, partitions); }

  std::string group{};
  std::string instance_id{};
  int64_t session_timeout_ms = 0;
  std::vector<std::string> topics{};
  std::vector<TopicPartition> partitions{};

  friend bool operator==(const StaticMemberRow&, const StaticMemberRow&) = default;
};

// A guest's member of a group, stored when the engine closes. The directory's next holder keeps the
// member's partitions until the guest resumes there, and erases the row when it opens.
struct HandedOverMemberRow {
  static constexpr char kTag = 'H';
  auto Key() { return std::tie(group, member_id); }
  auto Value() {
    return std::tie(resume_token, expiry_ms, client_id, assignor, topics, target, owned, stuck,
                    orders, protocol, fallback_assignors, round, generation);
  }

  std::string group{};
  std::string member_id{};
  int64_t resume_token = 0;
  // By the wall clock.
  int64_t expiry_ms = 0;
  std::string client_id{};
  std::string assignor{};
  std::vector<std::string> topics{};
  std::vector<TopicPartition> target{};
  std::vector<TopicPartition> owned{};
  std::vector<StuckRecord> stuck{};
  std::map<TopicPartition, AtStuckRecord> orders{};
  // A RebalanceProtocol.
  int32_t protocol = 0;
  std::vector<std::string> fallback_assignors{};
  // A Round.
  int32_t round = 0;
  int64_t generation = 0;
};

// Names the guest's producer that claimed a transactional id last. Only that producer may claim the
// id again from the directory's next holder, so a fenced producer stays fenced.
struct TransactionalIdRow {
  static constexpr char kTag = 'I';
  auto Key() { return std::tie(transactional_id); }
  auto Value() { return std::tie(resume_token, claim_time_ms); }

  std::string transactional_id{};
  int64_t resume_token = 0;
  int64_t claim_time_ms = 0;
};

}  // namespace inlog::internal
