// The side of a partition that consumers and backups use: its ends, the logs that hold its records,
// and waiting for more. Partition is the live implementation. SnapshotPartition shows a partition
// that another process writes.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "broker/partition_mutex.h"
#include "log/log_contents.h"
#include "metadata/tables.h"

namespace inlog::internal {

class Replica;

// A callback for code that waits for a partition. Each registration leads to at most one call.
class Watcher {
 public:
  virtual ~Watcher() = default;
  // Called with no lock held, on the thread that changed the partition. It must not wait.
  virtual void OnProgress() = 0;
};

// The ends of a partition that a caller can wait for.
enum class AckLevel : uint8_t {
  kLeader,  // As safe on the leader as the topic's durability asks.
  kAll,     // As safe as that on every in-sync replica: the high watermark.
  kStable,  // Below the high watermark, and before every open transaction.
  kSynced,  // Synced on every in-sync replica, whatever the durability.
};

// Holds a partition's ends and watchers. It relies on a subclass to move the ends and to supply the
// logs. Safe to call from any thread. Only AwaitNewFiles waits.
class ReadablePartition : public std::enable_shared_from_this<ReadablePartition> {
 public:
  // Rises whenever the results of leader() and Sources() may have changed.
  using Generation = uint64_t;

  // One replica's log.
  struct Source {
    // Null if the log belongs to another process.
    std::shared_ptr<Replica> replica;
    std::shared_ptr<const LogContents> contents;
  };

  struct Traffic {
    uint64_t records = 0;
    uint64_t bytes = 0;
  };

  virtual ~ReadablePartition() = default;

  const Env& env() const { return env_; }
  Reporter& reporter() const { return reporter_; }
  const TopicPartition& name() const { return name_; }
  const TopicId& topic_id() const { return topic_id_; }
  virtual PartitionRow state() const = 0;
  // OK until its topic is deleted or its engine is closed.
  absl::Status status() const;

  Generation generation() const { return generation_.load(std::memory_order_acquire); }
  // Records below this offset are acknowledged and visible. It falls only in an unclean election.
  Offset high_watermark() const { return high_watermark_.load(std::memory_order_acquire); }
  // The high watermark, or the start of the first open transaction if that is lower. A new leader
  // can lower it.
  Offset stable_offset() const { return stable_offset_.load(std::memory_order_acquire); }
  // What VisibleEnd has been, or will be again shortly. A new leader may lack the markers of
  // transactions that were decided, until the coordinator has written them again.
  Offset DecidedEnd(Isolation isolation) const {
    const Offset visible = VisibleEnd(isolation);
    return std::max(visible, std::min(earlier_stable_offset_.load(), high_watermark()));
  }
  Offset VisibleEnd(Isolation isolation) const {
    return isolation == Isolation::kReadCommitted ? stable_offset() : high_watermark();
  }
  // The first offset that is not deleted. Raising it makes a new generation.
  Offset start_offset() const { return start_offset_.load(std::memory_order_acquire); }

  // The leader's log, or why there is no leader.
  virtual absl::StatusOr<Source> leader() const = 0;
  // The leader's log, and then the logs of the running followers that are a prefix of it.
  virtual std::vector<Source> Sources() const = 0;
  // A read of `log` failed at `offset`. Returns true if the cause was only that another process has
  // replaced the files. The partition then has a new generation.
  virtual bool AwaitNewFiles(const LogContents& /*log*/, Offset /*offset*/) { return false; }

  // These two use the last leader's log. They fail if there has been no leader since the engine
  // opened.
  absl::StatusOr<OffsetRange> offsets(Isolation isolation = Isolation::kReadUncommitted) const;
  // The first offset from which the log may differ from the log in which `position` was taken.
  absl::StatusOr<Offset> DivergenceOffset(const Position& position) const;
  // The leader epoch of the record before `offset`, or kNoEpoch if that is not known.
  LeaderEpoch EpochBefore(Offset offset) const;

  // Calls `watcher` once, when the visible end passes `offset` or the generation is no longer
  // `seen`. If that has already happened, or the partition is closed, returns false and does not
  // call `watcher`.
  bool Watch(Offset offset, Generation seen, std::shared_ptr<Watcher> watcher,
             Isolation isolation = Isolation::kReadUncommitted);
  // Calls `watcher` once, at the next change of the partition's state.
  void WatchChanges(const std::shared_ptr<Watcher>& watcher);
  void Unwatch(const Watcher* watcher);

  // What this engine has written and read, for Engine::Metrics.
  virtual Traffic written() const { return {}; }
  Traffic read() const { return {records_read_.load(), bytes_read_.load()}; }
  void NoteRead(Traffic more) {
    records_read_.fetch_add(more.records, std::memory_order_relaxed);
    bytes_read_.fetch_add(more.bytes, std::memory_order_relaxed);
  }

 protected:
  using Lock = PartitionLock;
  struct Watching {
    Offset offset;
    AckLevel level;
    std::shared_ptr<Watcher> watcher;
  };

  // `env` and `reporter` must outlive the partition.
  ReadablePartition(const Env& env, Reporter& reporter, std::string topic,
                    const PartitionRow& state)
      : env_(env),
        reporter_(reporter),
        name_{std::move(topic), state.partition},
        topic_id_(state.topic_id),
        start_offset_(state.start_offset) {}

  virtual Offset EndLocked(AckLevel level) const INLOG_REQUIRES(mutex_) {
    return level == AckLevel::kStable ? stable_offset() : high_watermark();
  }
  // Where the leader's log ends, or where the last leader's log ended.
  virtual Offset LeaderEndLocked() const = 0;
  // The damage that keeps a replica from opening, or OK.
  virtual absl::Status DamageLocked() const = 0;

  // Why there is no leader.
  absl::Status OfflineLocked() const INLOG_REQUIRES(mutex_);
  // Does nothing if `watcher` is null.
  void WatchLocked(Offset offset, AckLevel level, const std::shared_ptr<Watcher>& watcher)
      INLOG_REQUIRES(mutex_);
  // These two release the lock while they call the watchers. Without `all`, only the watchers whose
  // offset is passed are called.
  void TellWatchers(bool all) INLOG_REQUIRES(mutex_);
  void NewGeneration() INLOG_REQUIRES(mutex_);

  const Env& env_;
  Reporter& reporter_;
  const TopicPartition name_;
  const TopicId topic_id_;
  std::atomic<Offset> start_offset_;

  // Each of the three groups below starts a cache line, because different threads write them.
  alignas(64) std::atomic<uint64_t> records_read_{0};
  std::atomic<uint64_t> bytes_read_{0};
  // The highest stable offset under earlier leaders, as far as the log still has their records.
  std::atomic<Offset> earlier_stable_offset_{0};

  alignas(64) std::atomic<Offset> high_watermark_{0};
  std::atomic<Offset> stable_offset_{0};
  std::atomic<Generation> generation_{1};

  alignas(64) const std::shared_ptr<PartitionMutex> shared_mutex_ =
      std::make_shared<PartitionMutex>();
  PartitionMutex& mutex_ = *shared_mutex_;
  // The last leader's log.
  std::shared_ptr<const LogContents> contents_ INLOG_GUARDED_BY(mutex_);
  std::vector<Watching> watchers_ INLOG_GUARDED_BY(mutex_);
  absl::Status closed_ INLOG_GUARDED_BY(mutex_);

 private:
  void RemoveUnwatched() INLOG_REQUIRES(mutex_);

  // Calls of Unwatch that are not yet applied, each with the size that watchers_ had then. Only the
  // entries before that size are removed.
  std::map<const Watcher*, size_t> unwatched_ INLOG_GUARDED_BY(mutex_);
  size_t unwatch_calls_ INLOG_GUARDED_BY(mutex_) = 0;
};

using ReadablePartitions = std::vector<std::shared_ptr<ReadablePartition>>;

}  // namespace inlog::internal
