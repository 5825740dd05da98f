#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <vector>

#include "rdkafka/consumer/assignment.h"

namespace inlog::internal::rdkafka {

// Commits a client's offsets, in the order of the calls, on the task of its Requests. Commits that
// wait together share one write. Safe to call from any thread.
class Committer {
 public:
  // Gets the offsets, each with its own error. Runs on any thread.
  using Done = std::function<void(Code code, PartitionList offsets)>;

  Committer(Client& client, Assignment& assignment, const std::string& group);

  // Starts the automatic commits, if they are enabled.
  void StartTimer();
  // The same for a partition of the legacy consumer, whose topic has the settings.
  void StartLegacyTimer(const Topic& topic);

  // A null `offsets` means the stored ones. `done` may be null. With `tells_application`, the
  // outcome also goes to the configuration's callback or event.
  void Commit(const rd_kafka_topic_partition_list_t* offsets, bool tells_application, Done done);
  // Stops reading the partitions. With automatic commits, commits their stored offsets.
  void Release(const std::vector<TopicPartition>& names);
  // Waits until every earlier commit has its outcome.
  void AwaitEarlier();
  // Ends those waits, now and later, so that a client can be destroyed while its cluster is down.
  void Abandon();

  // On whose behalf the next commits are made.
  GroupMetadata member();
  void SetMember(GroupMetadata member);
  // While the assignment is lost, commits fail, because another member may have read on.
  bool is_lost() const { return is_lost_; }
  void SetLost(bool is_lost) { is_lost_ = is_lost; }

 private:
  struct Pending {
    GroupMetadata member;
    PartitionList offsets;
    bool tells_application;
    Done done;
  };

  bool CommitsAutomatically(const ConsumedPartition& partition) const;
  void CommitAutomatically(const std::function<std::vector<CommittedOffset>()>& take_offsets);
  void Enqueue(Pending commit);
  void PostWrite();
  // Stores the first pending commits that have one member.
  absl::Status Write(Cluster& cluster);
  void FinishFirst(size_t count, Code code);
  void Finish(Pending commit, Code code);

  Client& client_;
  Assignment& assignment_;
  const bool is_automatic_;
  std::atomic<bool> is_lost_{false};
  // Held from taking offsets until they are queued, so that older ones never follow newer ones.
  Mutex ordering_;
  Signal finished_{"offsets to be committed"};

  std::mutex mutex_;
  GroupMetadata member_ INLOG_GUARDED_BY(mutex_);
  std::deque<Pending> pending_ INLOG_GUARDED_BY(mutex_);
  uint64_t enqueued_count_ INLOG_GUARDED_BY(mutex_) = 0;
  uint64_t finished_count_ INLOG_GUARDED_BY(mutex_) = 0;
  bool is_abandoned_ INLOG_GUARDED_BY(mutex_) = false;
  bool is_posted_ INLOG_GUARDED_BY(mutex_) = false;
  std::set<const Topic*> legacy_timers_ INLOG_GUARDED_BY(mutex_);
};

// The outcome of a commit. Serving it calls `callback`, which may be null.
class CommitEvent final : public Event {
 public:
  CommitEvent(Client& owner, Code code, PartitionList offsets, CommitCallback callback,
              void* callback_opaque)
      : Event(owner, RD_KAFKA_EVENT_OFFSET_COMMIT, "OffsetCommit", {code, ""}),
        callback_(callback) {
    partitions = std::move(offsets);
    opaque = callback_opaque;
  }

  bool Serve() override {
    if (callback_ != nullptr) callback_(client.handle(), failure.code, partitions.get(), opaque);
    return true;
  }

 private:
  const CommitCallback callback_;
};

}  // namespace inlog::internal::rdkafka
