// Writes records through one librdkafka producer, and tracks the outcome of each write.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "base/futex_mutex.h"
#include "base/lock.h"
#include "kafka/connection.h"

namespace inlog::internal::kafka {

// Safe to call from any thread. A thread of its own reads librdkafka's delivery reports.
class MessageSender : public std::enable_shared_from_this<MessageSender> {
 public:
  // Where records go. A Target must not outlive the MessageSender.
  struct Target {
    rd_kafka_topic_t* topic = nullptr;
    int32_t partition = 0;

    auto operator<=>(const Target&) const = default;
  };

  static absl::StatusOr<std::shared_ptr<MessageSender>> Open(
      const std::shared_ptr<Connection>& connection, const ProducerOptions& options,
      ClientSetup setup);
  MessageSender(std::shared_ptr<Connection> connection, const ProducerOptions& options,
                RdClient client);
  // Fails the writes that are still in progress. Nothing else may be called afterwards.
  void Close();

  CallbackQueue& callbacks() { return *callbacks_; }
  rd_kafka_t* client() const { return client_.get(); }
  // The topic must exist. With `refresh`, librdkafka looks up its partitions again.
  rd_kafka_topic_t* Topic(const std::string& name, bool refresh);

  // These four have the contracts of Producer's methods.
  absl::Status Send(Target target, const Record& record, SendCallback done);
  absl::StatusOr<Receipt> Append(Target target, std::span<const Record> records,
                                 absl::Duration timeout);
  absl::Status Flush(absl::Duration timeout);
  absl::Status FlushAsync(DoneCallback done);
  // Posts `job` to the queue of callbacks, once the earlier Sends have finished as for Flush.
  void PostAfterFlush(std::function<void()> job);
  // Waits for the outcome of every write, but not for callbacks.
  absl::Status AwaitIdle(absl::Duration timeout);

  // Makes the next Flush forget the failures so far.
  void ForgetUnflushedFailure();
  // The first failure of any write since the last call.
  absl::Status TakeFailure();
  // The first failure of a Send without a callback, unless a Flush has reported it.
  absl::Status TakeUnheardFailure();
  // How often the client has asked a coordinator to end a transaction, including its own retries.
  int64_t end_requests() const;

 private:
  // A Send that has a callback.
  struct Awaited {
    uint64_t round = 0;
    SendCallback done;
  };
  // The Sends between two flushes.
  struct FlushGroup {
    int64_t unfinished = 0;
    DoneCallback done{};
  };

  absl::Status Produce(Target target, const Record& record, void* opaque);
  absl::Status TryProduce(Target target, const Record& record, void* opaque);
  absl::Status ErrorOf(rd_kafka_resp_err_t code) const;
  // Reads reported_ first. Otherwise a report could be counted without its message.
  bool IsIdle() const {
    const int64_t reported = reported_;
    return reported == produced_;
  }
  // `done` gets the result of a Flush, under the lock.
  void EndFlushGroup(DoneCallback done);
  // Waits until few enough callbacks are waiting to run.
  absl::Status AwaitRoomForCallback();
  // Waits for librdkafka's next event. May return null.
  RdEvent NextEvent();
  void NoteReported(int64_t count);
  void TakeReports();
  void Report(rd_kafka_event_t& event);
  absl::Status TakeUnflushedFailureLocked() INLOG_REQUIRES(mutex_);
  void FinishLocked(uint64_t round, int64_t count) INLOG_REQUIRES(mutex_);
  absl::Status Await(Instant deadline, absl::FunctionRef<bool()> done);

  const std::shared_ptr<Connection> connection_;
  const absl::Duration max_block_;
  const bool lingers_;
  const size_t callbacks_due_max_;
  RdClient client_;
  RdQueue queue_;
  std::shared_ptr<Task> reporter_;
  std::atomic<bool> closing_{false};
  std::atomic<int64_t> produced_{0};
  std::atomic<int64_t> reported_{0};
  // The Sends that have left librdkafka's buffer, and whose callbacks wait for their turn.
  std::atomic<size_t> callbacks_due_{0};
  // The flush groups that have a `done`, and have not finished.
  std::atomic<int64_t> async_flushes_{0};
  const std::shared_ptr<CallbackQueue> callbacks_ = connection_->NewCallbackQueue();
  Signal& progress_ = callbacks_->progress().signal;

  FutexMutex mutex_;
  std::map<std::string, RdTopic> topics_ INLOG_GUARDED_BY(mutex_);
  // New Sends join the last group.
  std::deque<FlushGroup> flush_groups_ INLOG_GUARDED_BY(mutex_){1};
  uint64_t first_flush_group_ INLOG_GUARDED_BY(mutex_) = 0;
  absl::Status unflushed_failure_ INLOG_GUARDED_BY(mutex_);
  absl::Status unheard_failure_ INLOG_GUARDED_BY(mutex_);
  // Where a Send has failed since the last flush. The next Send to each of them fails too.
  std::map<Target, absl::Status> gaps_ INLOG_GUARDED_BY(mutex_);
  absl::Status failure_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal::kafka
