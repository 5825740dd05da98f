#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {

// How far the application has got in a partition. RD_KAFKA_OFFSET_INVALID means "not known".
struct PartitionProgress {
  bool is_active = false;
  // Where reading starts or resumes. It is a logical offset until the Fetcher has looked it up.
  Offset next = RD_KAFKA_OFFSET_INVALID;
  // The epoch of the record before `next`, if that record was handed over.
  LeaderEpoch leader_epoch = kNoEpoch;
  // One past the last record that was handed over.
  Offset position = RD_KAFKA_OFFSET_INVALID;
  Offset stored = RD_KAFKA_OFFSET_INVALID;
  std::string stored_metadata{};
  Offset committed = RD_KAFKA_OFFSET_INVALID;
  // The log's ends, as the Fetcher last saw them.
  OffsetRange offsets{RD_KAFKA_OFFSET_INVALID, RD_KAFKA_OFFSET_INVALID};
  Topic::Traffic received{};
};

// A partition that the application has named. It lives as long as the client. The Assignment's lock
// guards the members that are neither constant nor atomic.
struct ConsumedPartition {
  ConsumedPartition(Topic& of, int32_t number) : topic(of), name{of.name(), number} {}

  Topic& topic;
  const TopicPartition name;
  const std::shared_ptr<Queue> queue = std::make_shared<Queue>("a message of a partition");
  // Rises whenever what was fetched must be thrown away.
  std::atomic<uint64_t> version{0};
  PartitionProgress progress{};
  // How far the position got in each of the latest versions.
  std::map<uint64_t, Offset> reached{};
  // It was started by rd_kafka_consume_start(), and not by an assignment.
  bool is_legacy = false;
  // A pause lasts until the application resumes, even across assignments.
  bool is_paused = false;
  // The group has asked for the partition back, and the application has yet to give it up.
  bool is_revoking = false;
};

// The partitions that a client reads, and its offsets in them. Safe to call from any thread.
class Assignment {
 public:
  // An active partition, as the Fetcher needs it.
  struct Wanted {
    ConsumedPartition* partition = nullptr;
    uint64_t version = 0;
    Offset next = RD_KAFKA_OFFSET_INVALID;
    LeaderEpoch leader_epoch = kNoEpoch;
    bool is_paused = false;
  };
  enum class Kind : uint8_t { kAssigned, kLegacy };

  // `on_change` runs, with no lock held, after the result of ToFetch has changed.
  Assignment(Client& client, std::function<void()> on_change);

  // The consumer's queue, which has the rebalances, and by default the assigned partitions'
  // records.
  const std::shared_ptr<Queue>& queue() const { return queue_; }
  // Puts an error in that queue, ahead of the records. `topic` may be null.
  void ReportError(Topic* topic, const Failure& failure);
  void ClearQueues();

  ConsumedPartition& Get(const TopicPartition& name);
  // Null if the application has never named the partition.
  ConsumedPartition* Find(const TopicPartition& name);
  // Null unless the partition is active.
  ConsumedPartition* FindActive(const TopicPartition& name);
  // Sorted. Legacy partitions are left out.
  std::vector<TopicPartition> Assigned();
  std::vector<TopicPartition> Revoking();
  bool stores_offsets() const { return stores_offsets_; }

  // Starts reading at the entries' offsets. Fails, and changes nothing, if a partition is active.
  Failure Start(std::span<const ListEntry> entries, Kind kind);
  // Returns the stored offsets of these partitions that are not committed, and forgets them.
  std::vector<CommittedOffset> Stop(const std::vector<TopicPartition>& names);
  Code Seek(const TopicPartition& name, Offset offset);
  void SetPaused(const TopicPartition& name, bool is_paused);
  void SetRevoking(const std::vector<TopicPartition>& names);

  // Whether a message that a poll has taken must be dropped, because its version is outdated. That
  // is not so if another thread has handed over a later one, since it would never be fetched again.
  bool MustDrop(const Message& message);
  // Moves the position past a fetched message. Returns false if the message must be dropped.
  bool Advance(const Message& message);
  Code Store(const CommittedOffset& offset);
  // The stored offsets that are not committed, in the active partitions that `include` accepts.
  std::vector<CommittedOffset> Uncommitted(
      const std::function<bool(const ConsumedPartition&)>& include);
  void NoteCommitted(const std::vector<CommittedOffset>& offsets);
  // Nothing if the application has never named the partition.
  std::optional<PartitionProgress> ProgressOf(const TopicPartition& name);
  std::map<int32_t, PartitionProgress> ProgressIn(const Topic& topic);

  // A member loses its partitions when the directory's holder dies, which a Kafka broker's death
  // would not cause. From then on "latest" means the end as of the subscription, so that a
  // partition without a commit skips nothing. Each topic's ends are noted only once.
  void NoteSubscribed(const TopicDescription& topic);
  void NoteLoss();
  void ForgetSubscription();
  // Nothing if "latest" means the present end.
  std::optional<Offset> LatestAfterLoss(const TopicPartition& name);

  // The rest are for the Fetcher. A call with a `version` has no effect if that is outdated.
  uint64_t changes() const { return changes_; }
  std::vector<Wanted> ToFetch();
  void NoteStart(ConsumedPartition& partition, uint64_t version, Offset offset);
  void NoteOffsets(ConsumedPartition& partition, OffsetRange offsets);
  void NoteEndAtLeast(ConsumedPartition& partition, Offset end);
  // Throws away what was fetched. With an `offset`, reading starts again there.
  void Refetch(ConsumedPartition& partition, uint64_t version, std::optional<Offset> offset);

 private:
  // Runs `change` under the lock, and then tells the Fetcher.
  void Change(const std::function<void()>& change);
  ConsumedPartition* FindActiveLocked(const TopicPartition& name) INLOG_REQUIRES(mutex_);

  Client& client_;
  const std::function<void()> on_change_;
  const bool stores_offsets_;
  const std::shared_ptr<Queue> queue_ =
      std::make_shared<Queue>("a message of a librdkafka consumer");
  std::atomic<uint64_t> changes_{0};
  std::mutex mutex_;
  std::map<TopicPartition, ConsumedPartition> partitions_ INLOG_GUARDED_BY(mutex_);
  std::map<std::string, std::vector<Offset>> subscribed_ends_ INLOG_GUARDED_BY(mutex_);
  bool has_had_loss_ INLOG_GUARDED_BY(mutex_) = false;
};

// As Assignment::MustDrop, for any message.
bool MustDrop(const Message& message);
// Call it just before the application gets a message. Returns false if it must not get it.
bool HandOver(Message& message);

}  // namespace inlog::internal::rdkafka
