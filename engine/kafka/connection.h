// What all handles of one Kafka cluster share: the settings, the threads that run callbacks, and
// two librdkafka clients that look up metadata and offsets.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/lock.h"
#include "client/guards/call_guard.h"
#include "common/callback_threads.h"
#include "common/reporter.h"
#include "common/worker.h"
#include "inlog/kafka.h"
#include "kafka/rd.h"
#include "kafka/recent_commits.h"

namespace inlog::internal::kafka {

// Does not close a consumer: by now it has been closed, or it cannot be closed.
void DestroyClient(rd_kafka_t* client);
using RdClient = Owned<rd_kafka_t, DestroyClient>;

struct ClientSetup {
  // The application's settings override `defaults`, and `fixed` overrides those.
  Settings defaults{};
  Settings fixed{};
  std::function<void(rd_kafka_conf_t*)> adjust{};
  // For the client's callbacks. It lives as long as the client's threads, which can outlast
  // DestroyClient.
  std::shared_ptr<void> context{};
};

template <typename T>
T& ContextOf(const rd_kafka_t* client) {
  return *static_cast<T*>(static_cast<std::shared_ptr<void>*>(rd_kafka_opaque(client))->get());
}

// Safe to call from any thread.
class Connection {
 public:
  static absl::StatusOr<std::shared_ptr<Connection>> Open(
      const Settings& settings, const inlog::kafka::ConnectOptions& options);
  Connection(Settings settings, const inlog::kafka::ConnectOptions& options);

  // What the application gave.
  const Settings& settings() const { return settings_; }
  const std::shared_ptr<Scheduler>& shared_scheduler() const { return scheduler_; }
  Scheduler& scheduler() const { return *scheduler_; }
  absl::Duration timeout() const { return timeout_; }
  int timeout_ms() const { return Milliseconds(timeout_); }
  CallGuard NewGuard() const { return CallGuard(out_of_memory_); }
  bool on_callback_thread() const { return callbacks_->threads.IsCurrentThread(); }
  Reporter& reporter() const { return callbacks_->reporter; }
  // A queue for one handle's callbacks. Exceptions from them become events.
  std::shared_ptr<CallbackQueue> NewCallbackQueue() const;
  // For short jobs, which must not own this Connection.
  Worker& timers() { return timers_; }

  absl::StatusOr<RdClient> NewClient(rd_kafka_type_t type, ClientSetup setup) const;
  // For requests that belong to no producer or consumer.
  rd_kafka_t* client(Isolation isolation = Isolation::kReadUncommitted) const {
    return (isolation == Isolation::kReadCommitted ? committed_ : uncommitted_).get();
  }
  // If the cluster could not be reached, adds the reason to `status`.
  absl::Status Explain(const absl::Status& status) const;

  // Sorted, and without Kafka's internal topics.
  absl::StatusOr<std::vector<std::string>> ListTopics() const;
  // Those that are up.
  absl::StatusOr<std::vector<BrokerId>> Brokers() const;
  // Does not fill in the offsets. Never creates the topic.
  absl::StatusOr<std::vector<PartitionDescription>> Partitions(const std::string& topic) const;
  absl::Status CheckPartition(const TopicPartition& partition) const;
  absl::StatusOr<std::vector<TopicPartition>> PartitionNames(const std::string& topic) const;
  // For each partition, the first offset at or after `timestamp_ms`, or -1. `timestamp_ms` may also
  // be RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END.
  absl::StatusOr<std::vector<Offset>> Locate(std::span<const TopicPartition> partitions,
                                             int64_t timestamp_ms, Isolation isolation) const;
  absl::StatusOr<OffsetRange> Offsets(const TopicPartition& partition, Isolation isolation) const;
  absl::Status CheckOffset(const TopicPartition& partition, Offset offset) const;

  // Calls `done` until it returns true, because Kafka's brokers learn of a change with some delay.
  absl::Status Until(std::string_view what, absl::FunctionRef<absl::StatusOr<bool>()> done) const;

  // Notes that the topic now has this many partitions, or 0 if it was deleted. Brokers learn that
  // at different times, so for a few seconds Partitions asks again if the answer is older.
  void NoteTopicChange(const std::string& topic, size_t partitions);

  // Rises when this process has changed a topic.
  std::atomic<uint64_t> topic_changes{0};
  RecentCommits recent_commits;

 private:
  using RdMetadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

  // Jobs on the threads use the reporter, so the threads stop first.
  struct Callbacks {
    Callbacks(const std::shared_ptr<OutOfMemoryStop>& stop,
              std::function<void(const Event&)> on_event);
    ~Callbacks() { threads.Stop(); }

    CallbackThreads threads;
    Reporter reporter;
  };

  struct TopicChange {
    size_t partitions = 0;
    Instant known_everywhere;
  };

  static void DestroyCallbacks(Callbacks* callbacks);
  absl::StatusOr<RdMetadata> Metadata(rd_kafka_topic_t* topic) const;
  absl::StatusOr<std::vector<PartitionDescription>> AskForPartitions(
      const std::string& topic) const;
  bool IsOutdated(const std::string& topic, size_t partitions) const;
  std::string Redacted(std::string text) const;

  const Settings settings_;
  const absl::Duration timeout_;
  const std::shared_ptr<OutOfMemoryStop> out_of_memory_ = std::make_shared<OutOfMemoryStop>();
  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<Callbacks> callbacks_;
  Worker timers_{scheduler_};
  mutable std::mutex mutex_;
  std::map<std::string, TopicChange> recent_changes_ INLOG_GUARDED_BY(mutex_);
  RdClient uncommitted_;
  RdClient committed_;
};

}  // namespace inlog::internal::kafka
