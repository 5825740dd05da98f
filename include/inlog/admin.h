// Managing topics and groups.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/share_group.h"
#include "inlog/types.h"

namespace inlog {

// Topic settings under Kafka's names, such as {"segment.bytes", "1048576"}. docs/topics.md lists
// them. One that is unknown or out of range fails the whole call with kInvalidSetting.
using Settings = std::map<std::string, std::string>;

struct TopicSpec {
  // 1 to 249 characters of [a-zA-Z0-9._-], and not "." or "..".
  std::string name{};
  // 1 to 100,000.
  int32_t partitions = 1;
  // -1 is the cluster's default: 1 on an engine, and default.replication.factor on Kafka.
  int32_t replication_factor = -1;
  // Another way to give the setting "durability". If neither is given, the topic is kPowerLoss.
  std::optional<Durability> durability{};
  Settings settings{};
  // The brokers of each partition, its preferred leader first. If it is given, `partitions` and
  // `replication_factor` are taken from it; otherwise replicas and leaders are spread evenly.
  std::vector<std::vector<BrokerId>> replica_assignment{};
};

// Checks the name, the number of partitions and the settings as CreateTopic does, without a
// cluster.
absl::Status ValidateTopicSpec(const TopicSpec& spec);

struct PartitionDescription {
  int32_t partition = 0;
  // Unset while the partition is offline.
  std::optional<BrokerId> leader{};
  LeaderEpoch leader_epoch = 0;
  std::vector<BrokerId> replicas{};
  std::vector<BrokerId> in_sync{};
  // Replicas that are out of sync but known to have every acknowledged record, so they may lead.
  std::vector<BrokerId> eligible{};
  // What `replicas` will be when a move is complete. Empty if there is no move.
  std::vector<BrokerId> moving_to{};
  // The first offset, and the end of what consumers can see.
  OffsetRange offsets{};
  uint64_t size_bytes = 0;
  // The end of what consumers can see under Isolation::kReadCommitted.
  Offset stable_offset = 0;
  // With key.index=true: how many offsets the key index has yet to cover. Calls by key are correct
  // meanwhile, but may have to scan these offsets. Otherwise 0.
  int64_t key_index_lag = 0;
};

struct TopicDescription {
  std::string name{};
  TopicId id{};
  int32_t replication_factor = 1;
  Durability durability = Durability::kPowerLoss;
  // `settings` has only what was set. `effective_settings` has every setting, including defaults.
  Settings settings{};
  Settings effective_settings{};
  std::vector<PartitionDescription> partitions{};
};

struct ClusterDescription {
  // In the form of TopicId::ToString(). It never changes, but a backup has an id of its own.
  std::string id{};
  // The brokers that are running, sorted.
  std::vector<BrokerId> brokers{};
};

struct MemberDescription {
  std::string member_id{};
  std::string client_id{};
  // Empty unless the member is static.
  std::string instance_id{};
  // False for a static member whose partitions are waiting for its return.
  bool present = true;
  std::vector<TopicPartition> assignment{};
  // What the member has reported with Consumer::ReportStuck, sorted by partition.
  std::vector<StuckRecord> stuck{};
  // The existing topics that the member subscribes to, sorted. Empty on Kafka.
  std::vector<std::string> topics{};
};

// A partition that the group holds or has committed in.
struct GroupPartition {
  TopicPartition partition{};
  std::optional<Offset> committed{};
  std::string metadata{};
  // Unset while the partition is offline.
  std::optional<Offset> end{};
  // `end` minus `committed`.
  std::optional<int64_t> lag{};
  // Empty while no member holds the partition.
  std::string member_id{};
  // When the committed offset last changed. Unset on Kafka, and for a commit of format 1.
  std::optional<absl::Time> commit_time{};
  // The age, by its timestamp, of the first record that the group has not committed; zero if there
  // is none. Without a commit, that is the partition's first record. Unset on Kafka, and if the
  // record cannot be read or has no timestamp.
  std::optional<absl::Duration> time_lag{};
};

enum class GroupState : uint8_t {
  kEmpty,        // No members.
  kReconciling,  // A partition has not yet reached the member that it is assigned to.
  kStable,
};

struct GroupDescription {
  std::string name{};
  GroupState state = GroupState::kEmpty;
  std::string assignor{};
  // Both sorted.
  std::vector<MemberDescription> members{};
  std::vector<GroupPartition> partitions{};
};

// Where ResetOffsets moves a group. The result is clamped to each partition's offsets.
struct OffsetReset {
  enum class To : uint8_t {
    kEarliest,
    kLatest,
    kOffset,  // `offset`
    kShift,   // The committed offset plus `offset`, which may be negative.
    kTime,    // The first record at or after `time`, or the end.
  };

  std::string topic{};
  // Empty: all partitions of the topic.
  std::vector<int32_t> partitions{};
  To to = To::kEarliest;
  int64_t offset = 0;
  absl::Time time{};
  // Computes the new offsets without storing them.
  bool dry_run = false;
};

enum class TransactionState : uint8_t {
  kOpen,
  // In these two states, the outcome is being stored or a partition still lacks its marker.
  kCommitting,
  kAborting,
};

struct TransactionDescription {
  // If the transaction began before the engine was opened, the id is empty and `start_time` is not
  // set.
  std::string transactional_id{};
  TransactionState state = TransactionState::kOpen;
  int64_t producer_id = 0;
  int32_t producer_epoch = 0;
  absl::Time start_time{};
  absl::Duration timeout{};
  // The partitions that the transaction has written to, sorted.
  std::vector<TopicPartition> partitions{};
};

// What a member does with its stuck record after Admin::ResumePartition.
enum class AtStuckRecord : uint8_t { kRetry, kSkip };

// What Admin::CreateTopicIfAbsent does if the topic exists, but not as it was specified.
enum class IfDifferent : uint8_t { kIgnore, kFail };

// Manages topics, replicas, groups and transactions. Safe to call from any thread. Once a call has
// returned OK, its change would survive a power cut.
class Admin {
 public:
  virtual ~Admin() = default;

  // Fails with kUnsupported on Kafka, and with kReadOnly in a read-only engine.
  virtual absl::StatusOr<ClusterDescription> DescribeCluster();

  // Fails with kTopicExists if a topic has this name, or a name that differs only in '.' and '_'.
  virtual absl::Status CreateTopic(const TopicSpec& spec) = 0;
  // Leaves an existing topic unchanged, whatever `spec` says. A service can call it at each start.
  virtual absl::Status CreateTopicIfAbsent(const TopicSpec& spec) = 0;
  // With kFail, the call fails with kTopicExists if the topic differs from `spec` in its number of
  // partitions, its replication factor, or a setting that `spec` gives. The message lists the
  // differences. The topic is left unchanged in any case.
  absl::Status CreateTopicIfAbsent(const TopicSpec& spec, IfDifferent if_different);
  // Sorted.
  virtual absl::StatusOr<std::vector<std::string>> ListTopics() = 0;
  virtual absl::StatusOr<TopicDescription> DescribeTopic(std::string_view topic) = 0;
  // Applies the settings in `set`, and returns the settings named in `unset` to their defaults.
  absl::Status AlterTopic(std::string_view topic, const Settings& set) {
    return AlterTopic(topic, set, {});
  }
  virtual absl::Status AlterTopic(std::string_view topic, const Settings& set,
                                  const std::vector<std::string>& unset) = 0;
  // Grows the topic to `total` partitions. Keys then hash to other partitions than before, so a
  // topic with key.index=true refuses this with kMisuse.
  virtual absl::Status AddPartitions(std::string_view topic, int32_t total) = 0;
  // Removes the topic's records and every group's offsets in it.
  virtual absl::Status DeleteTopic(std::string_view topic) = 0;

  // Deletes the records before offset `before`, which must not be past the partition's end. A
  // consumer that is behind that offset gets kOffsetOutOfRange once, and then continues from there.
  // Disk space is freed only in whole segments.
  virtual absl::Status DeleteRecords(const TopicPartition& partition, Offset before) = 0;

  // These two start a move and return without waiting for it. The new replicas catch up while the
  // partition stays available, and the old replicas are removed once all new ones are in sync. A
  // later move replaces an unfinished one.
  virtual absl::Status MoveReplicas(const TopicPartition& partition,
                                    std::vector<BrokerId> brokers) = 0;
  virtual absl::Status SetReplicationFactor(std::string_view topic, int32_t replication_factor) = 0;
  // Replaces an unfinished move with a move back to the original replicas. Does nothing if the
  // partition is not moving.
  virtual absl::Status CancelMove(const TopicPartition& partition) = 0;
  // Makes each partition's first replica its leader, if that replica is in sync. Returns the
  // partitions whose leader changed. An empty `topic` means all topics.
  virtual absl::StatusOr<std::vector<TopicPartition>> ElectPreferredLeaders(
      std::string_view topic) = 0;
  // Makes `broker` the leader. Fails with kNotEnoughReplicas unless it is in sync.
  virtual absl::Status ElectLeader(const TopicPartition& partition, BrokerId broker) = 0;
  // Makes the most complete running replica the leader of an offline partition. This can lose
  // acknowledged records. Does nothing if the partition has a leader.
  virtual absl::Status ElectUncleanLeader(const TopicPartition& partition) = 0;

  // The consumer groups that have members or committed offsets, sorted.
  virtual absl::StatusOr<std::vector<std::string>> ListGroups() = 0;
  virtual absl::StatusOr<GroupDescription> DescribeGroup(std::string_view group) = 0;
  // Stores all of `offsets` or none, as Kafka does: an offset may be outside the log, and the
  // member need not hold the partition. Fails with kNotAssigned if the member has left, or has
  // given up one of the partitions since its generation. Without a member id, fails with
  // kGroupNotEmpty while a member is present. On Kafka this fails with kUnsupported.
  virtual absl::Status CommitOffsets(const GroupMetadata& member,
                                     std::vector<CommittedOffset> offsets);
  // These two fail with kGroupNotEmpty while a member is present. ResetOffsets returns the new
  // offsets, and creates the group if it does not exist.
  virtual absl::StatusOr<std::vector<CommittedOffset>> ResetOffsets(std::string_view group,
                                                                    const OffsetReset& reset) = 0;
  virtual absl::Status DeleteGroup(std::string_view group) = 0;
  // Deletes the group's committed offsets in these partitions. If a present member subscribes to
  // one of their topics, fails with kGroupNotEmpty and deletes nothing.
  virtual absl::Status DeleteOffsets(std::string_view group,
                                     std::vector<TopicPartition> partitions) = 0;
  // Tells the member that is stuck in the partition, such as a Listener, to retry or skip its
  // record, and returns that record. The member does so at its next poll, and the order is lost if
  // the member leaves first. Fails with kMisuse if no member is stuck there, and with kUnsupported
  // on Kafka.
  virtual absl::StatusOr<StuckRecord> ResumePartition(std::string_view group,
                                                      const TopicPartition& partition,
                                                      AtStuckRecord action);

  // ---- Share groups. On Kafka these calls fail with kUnsupported.

  // Sorted.
  virtual absl::StatusOr<std::vector<std::string>> ListShareGroups();
  virtual absl::StatusOr<ShareGroupDescription> DescribeShareGroup(std::string_view group);
  // The first `limit` of the records that are in flight, delayed or parked, by partition and
  // offset. `limit` may be up to 100,000.
  virtual absl::StatusOr<std::vector<ShareRecordDescription>> ListShareRecords(
      std::string_view group, const ShareRecordFilter& filter, size_t limit);
  // Retries or discards the parked records that match, and returns their number. The group may have
  // members.
  virtual absl::StatusOr<int64_t> ResolveParked(std::string_view group,
                                                const ShareRecordFilter& filter,
                                                ParkedAction action);
  // These three fail with kGroupNotEmpty while the group has a member. In the partitions that they
  // change, the group forgets which records are finished, delayed or parked. ResetShareOffsets
  // returns the new start offsets, and creates the group if it does not exist.
  virtual absl::StatusOr<std::vector<CommittedOffset>> ResetShareOffsets(std::string_view group,
                                                                         const OffsetReset& reset);
  virtual absl::Status DeleteShareOffsets(std::string_view group, std::string_view topic);
  virtual absl::Status DeleteShareGroup(std::string_view group);

  // ---- Transactions.

  // The unfinished transactions, which can block readers, sorted by transactional id.
  virtual absl::StatusOr<std::vector<TransactionDescription>> ListTransactions() = 0;
  // Aborts the id's open transaction, or fails with kUnknownTransaction if there is none. The
  // producer is not fenced, so it can begin another transaction.
  virtual absl::Status AbortTransaction(std::string_view transactional_id) = 0;
};

}  // namespace inlog
