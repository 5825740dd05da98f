// The records that a guest's Send has accepted and that have no outcome yet.
//
// Records gather in a chunk, whatever their partitions. One chunk at a time goes to the holder,
// which replies once every record in it has an outcome. So chunks grow under load, and a single
// record does not wait. A chunk stays here until its reply, so it can go to the next holder if this
// one refuses it.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "attach/guest/remote_producer.h"
#include "client/producer/router.h"
#include "client/producer/send_failures.h"

namespace inlog::internal {

// It plays the part of the engine's RecordAccumulator, and its methods have the same contracts.
// Safe to call from any thread.
class SendBuffer : public std::enable_shared_from_this<SendBuffer> {
 public:
  static std::shared_ptr<SendBuffer> Make(std::shared_ptr<RemoteProducer> remote);
  explicit SendBuffer(std::shared_ptr<RemoteProducer> remote);

  CallbackQueue& callbacks() { return *callbacks_; }
  ProducerMutex& mutex() INLOG_RETURNS(mutex_) { return mutex_; }

  // Releases the lock while it waits for room.
  absl::Status Add(const std::shared_ptr<TopicPartition>& route, const Record& record,
                   int64_t timestamp_ms, SendCallback done) INLOG_REQUIRES(mutex_);

  // For an Append, which must not overtake the earlier Sends. Returns the transaction that it
  // belongs to, if any. If this returns OK, LeaveAppend must follow.
  absl::StatusOr<std::shared_ptr<GuestTransaction>> EnterAppend(Instant deadline);
  void LeaveAppend();

  void SetTransaction(std::shared_ptr<GuestTransaction> transaction);
  std::shared_ptr<GuestTransaction> transaction();
  // Waits until every Send and Append so far has an outcome, but not for callbacks.
  absl::Status AwaitOutcomes();

  absl::Status Flush(absl::Duration timeout);
  absl::Status FlushAsync(DoneCallback done);
  void PostAfterFlush(std::function<void()> job);
  // Waits until the jobs of PostAfterFlush, and all callbacks, have run. In a callback it returns
  // at once.
  void AwaitCallbacks();
  void Close(const absl::Status& why);
  // Returns, once, the first failure that neither a Flush nor a callback has reported.
  absl::Status TakeUnheard();

 private:
  struct Chunk {
    struct Callback {
      int32_t partition;
      SendCallback done;
    };

    uint64_t id = 0;
    OutgoingRecordsWriter records{};
    std::shared_ptr<GuestTransaction> transaction{};
    std::vector<Callback> callbacks{};
    // The partitions in which an earlier chunk failed after this one was started.
    std::vector<PartitionFailure> refused{};
    std::vector<ThreadToken> senders{};
    const void* last_sender = nullptr;
    size_t charged_bytes = 0;
    // True if some record has no callback.
    bool silent = false;
  };

  absl::Status AdmitLocked() const INLOG_REQUIRES(mutex_);
  absl::Status AwaitRoom(size_t bytes) INLOG_REQUIRES(mutex_);
  absl::Status Await(Instant deadline, absl::FunctionRef<bool()> done) INLOG_REQUIRES(mutex_);
  void StartChunkLocked() INLOG_REQUIRES(mutex_);
  // Closes the open chunk, and has every chunk sent without lingering. Returns the last chunk's id.
  uint64_t CloseAllLocked() INLOG_REQUIRES(mutex_);
  void PostSending(uint64_t last_id);

  // These two run on the background queue.
  void SendThrough(uint64_t last_id);
  void Settle(const std::shared_ptr<Chunk>& chunk, SendOutcomes outcomes);
  // These two run on the queue of callbacks.
  void Finish(Chunk& chunk, const SendOutcomes& outcomes);
  void FailCallbacks(const absl::Status& why);

  const std::shared_ptr<RemoteProducer> remote_;
  Attachment& attachment_;
  const ProducerOptions& options_;
  const std::shared_ptr<CallbackQueue> callbacks_;
  const std::shared_ptr<CallbackQueue> background_;
  Signal& progress_ = callbacks_->progress().signal;

  ProducerMutex mutex_;
  // The chunks whose callbacks have not returned, with consecutive ids. `open_` may be the last
  // one.
  std::deque<std::shared_ptr<Chunk>> chunks_ INLOG_GUARDED_BY(mutex_);
  Chunk* open_ INLOG_GUARDED_BY(mutex_) = nullptr;
  // The ids of the last chunk that was started, that has outcomes, and whose callbacks have
  // returned.
  uint64_t last_id_ INLOG_GUARDED_BY(mutex_) = 0;
  uint64_t settled_id_ INLOG_GUARDED_BY(mutex_) = 0;
  uint64_t finished_id_ INLOG_GUARDED_BY(mutex_) = 0;
  size_t held_bytes_ INLOG_GUARDED_BY(mutex_) = 0;
  int appends_ INLOG_GUARDED_BY(mutex_) = 0;
  SendFailures failures_ INLOG_GUARDED_BY(mutex_);
  std::shared_ptr<GuestTransaction> transaction_ INLOG_GUARDED_BY(mutex_);
  absl::Status closed_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
