#pragma once

#include <map>
#include <set>

#include "rdkafka/consumer/committer.h"
#include "rdkafka/consumer/consumer_slot.h"
#include "rdkafka/lazy_task.h"

namespace inlog::internal::rdkafka {

// The options of an inlog Consumer that reads or looks up offsets for `client`. It joins no group.
ConsumerOptions ReaderOptionsOf(const Client& client);

// The task that reads the Assignment's partitions into their queues. Wake and Stop are for other
// threads, and the rest is the task's own.
class Fetcher {
 public:
  Fetcher(Client& client, Assignment& assignment, Committer& committer);

  void Wake();
  void Stop();

 private:
  // What the task knows about one partition.
  struct Reading {
    Assignment::Wanted wanted{};
    // Whether the consumer holds the partition, is at the right offset there, and has it paused.
    bool is_held = false;
    bool is_positioned = false;
    bool is_paused = false;
    // Nothing is tried before this.
    Instant retry_at{};
    bool has_reported_failure = false;
    // When a topic that does not exist is reported. Until then it may be about to be created.
    Instant missing_due{};
    // One past the last offset that was queued, and the last end that was reported.
    Offset queued_end = 0;
    Offset reported_end = -1;
  };

  void Run();
  // Returns how long the task may sleep, or an error that concerns the whole consumer.
  absl::StatusOr<Instant> Step();
  // Holds and positions the partitions that are wanted.
  absl::Status FollowAssignment(Instant now);
  absl::Status Hold(Instant now);
  absl::Status Seek(Reading& reading);
  // Pauses the partitions that must not be read now. Returns whether any other is left.
  absl::StatusOr<bool> Throttle(Instant now);
  void Enqueue(Records records);
  // Reports the end of the partitions in `unchecked_` that have been read to it.
  absl::Status CheckEnds();
  absl::Status HandlePollFailure(const absl::Status& failure, Instant now);
  // Returns `failure` if the engine is gone. Otherwise arranges to try the partition again.
  absl::Status Postpone(Reading& reading, const absl::Status& failure, Instant now);

  Client& client_;
  Assignment& assignment_;
  Committer& committer_;
  const bool reports_ends_;
  const size_t queue_records_max_;
  const size_t queue_bytes_max_;
  const absl::Duration error_backoff_;
  const absl::Duration propagation_max_;
  ConsumerSlot consumer_;
  std::atomic<bool> stopping_{false};
  // Set when a queue has filled or drained.
  std::atomic<bool> must_throttle_{false};
  const std::shared_ptr<std::function<void()>> on_drained_;

  std::map<TopicPartition, Reading> readings_;
  std::optional<uint64_t> followed_changes_;
  // The consumer holds partitions that it should not.
  bool holds_others_ = false;
  bool can_read_ = false;
  Instant next_retry_ = Instant::Never();
  // The partitions that may have reached their end.
  std::set<TopicPartition> unchecked_;
  // When to check them all, because transaction markers move a position without any record.
  Instant next_sweep_ = Instant::Never();
  LazyTask task_;
};

}  // namespace inlog::internal::rdkafka
