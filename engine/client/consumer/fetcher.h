// The partitions that a consumer holds, and whose turn it is.
//
// Those that had records lately wait in a ring and are looked at on each poll. The others are
// watched, and return to the ring when their partition moves. So a poll costs by the partitions
// with data, and a writer pays for a reader only when that reader is about to sleep.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "client/consumer/fetch_state.h"
#include "client/consumer/wakeup.h"

namespace inlog::internal {

// Belongs to the consumer's thread.
class Fetcher {
 public:
  explicit Fetcher(std::shared_ptr<ConsumerWakeup> wakeup);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher() { Remove(names()); }

  void Add(PartitionFetchState fetch_state);
  void Remove(const std::vector<TopicPartition>& names);
  // Sorted.
  std::vector<TopicPartition> names() const;
  bool Holds(const TopicPartition& name) const { return slots_.contains(name); }
  bool empty() const { return slots_.empty(); }

  // Fails with kNotAssigned.
  absl::StatusOr<PartitionFetchState*> Find(const TopicPartition& name);
  // The same for a feed that is about to be moved.
  absl::StatusOr<PartitionFetchState*> FindToSeek(const TopicPartition& name);
  absl::Status SetPaused(const TopicPartition& name, bool paused);

  // Gives each partition with records at most one turn. An error is returned only if `sink` is
  // empty; otherwise it comes next time. With `skip_deleted`, a deleted topic is no error.
  absl::Status Fill(RecordSink& sink, bool skip_deleted);
  // Makes sure that the doorbell rings when there is something to read. False if there already is.
  bool WatchAll();

 private:
  struct Inbox;
  struct Alarm;
  struct Slot {
    explicit Slot(PartitionFetchState taken) : fetch_state(std::move(taken)) {}

    PartitionFetchState fetch_state;
    std::shared_ptr<Alarm> alarm;
    bool paused = false;
    bool in_ring = false;
    bool watched = false;
  };

  absl::StatusOr<Slot*> FindSlot(const TopicPartition& name);
  void Enter(Slot& slot);
  // Leaves the slot out of the ring. False, and does nothing, if it has news.
  bool Watch(Slot& slot);
  void Unwatch(Slot& slot);
  void EmptyInbox();

  const std::shared_ptr<Inbox> inbox_;
  std::map<TopicPartition, Slot> slots_;
  std::deque<Slot*> ring_;
};

}  // namespace inlog::internal
