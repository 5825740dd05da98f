// The partitions that a consumer holds, and the order in which a poll reads them.
//
// Partitions that had records recently are in a round-robin queue (`ring_`), and each poll checks
// them. The other partitions are watched, and return to the queue when they change. So the cost of
// a poll depends on the number of partitions with data, and a writer has to notify a reader only
// when that reader is about to sleep or has many partitions to check.
//
// A partition keeps its buffer from one turn to the next, while all the buffers together fit in the
// limit of one poll. Past that limit, a partition stays at the front of the queue until its batch
// is used up, and then gives up its buffer. So no batch is decompressed twice.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "client/consumer/fetch_state.h"
#include "client/consumer/wakeup.h"

namespace inlog::internal {

// Owns one PartitionFetchState for each held partition, and relies on the partitions' watchers to
// learn of new records. Only the consumer's thread may use it.
class Fetcher {
 public:
  explicit Fetcher(std::shared_ptr<ConsumerWakeup> wakeup);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher() {
    for (auto& [name, slot] : slots_) Unwatch(slot);
  }

  void Add(PartitionFetchState fetch_state);
  void Remove(const std::vector<TopicPartition>& names);
  // Sorted.
  std::vector<TopicPartition> names() const;
  bool Holds(const TopicPartition& name) const { return slots_.contains(name); }
  bool empty() const { return slots_.empty(); }

  // Fails with kNotAssigned.
  absl::StatusOr<PartitionFetchState*> Find(const TopicPartition& name);
  // Like Find, for a caller that is about to change the position. The next poll checks the
  // partition.
  absl::StatusOr<PartitionFetchState*> FindToSeek(const TopicPartition& name);
  absl::Status SetPaused(const TopicPartition& name, bool paused);

  // Reads each partition that has records at most once. Returns an error only if `sink` is empty;
  // otherwise the error is left for a later call. With `skip_deleted`, a deleted topic is not an
  // error.
  absl::Status Fill(RecordSink& sink, bool skip_deleted);
  // Arranges for the consumer to be woken when there is something to read. Returns false if there
  // may be something already.
  bool WatchAll();
  // Whether the partition that Fill visited last has more records already.
  bool HasNews() const;

  // Whether Fill has read from a partition since the last call, even if it found no record.
  bool TakeProgress() { return std::exchange(progressed_, false); }

  // After TrackChanges, TakeChanges returns the partitions that were changed or removed since its
  // last call. Call NoteChange after changing a state that Find returned.
  void TrackChanges() { changed_.emplace(); }
  void NoteChange(const TopicPartition& name) {
    if (changed_) [[unlikely]]
      changed_->insert(name);
  }
  ConsumerProgress TakeChanges();

 private:
  struct Inbox;
  struct Alarm;
  struct Slot {
    explicit Slot(PartitionFetchState taken) : fetch_state(std::move(taken)) {}

    PartitionFetchState fetch_state;
    std::shared_ptr<Alarm> alarm;
    // This slot's part of buffer_bytes_.
    size_t buffer_bytes = 0;
    bool paused = false;
    bool in_ring = false;
    bool watched = false;
  };

  absl::StatusOr<Slot*> FindSlot(const TopicPartition& name);
  void Enter(Slot& slot);
  // Watches the slot's partition, unless it is paused. The caller must then remove the slot from
  // `ring_`. Returns false, and does nothing, if the partition has news.
  bool Watch(Slot& slot);
  void Unwatch(Slot& slot);
  void EmptyInbox();
  void CountBuffer(Slot& slot);
  void ReleaseBuffer(Slot& slot);

  const std::shared_ptr<Inbox> inbox_;
  std::map<TopicPartition, Slot> slots_;
  std::deque<Slot*> ring_;
  // The memory that the partitions kept after their last turns.
  size_t buffer_bytes_ = 0;
  bool progressed_ = false;
  std::optional<std::set<TopicPartition>> changed_;
};

}  // namespace inlog::internal
