#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "rdkafka/producer/outbox.h"

namespace inlog::internal::rdkafka {

// The options of the inlog Producer that writes a client's messages.
ProducerOptions ProducerOptionsOf(const Client& client);

// librdkafka's states of a transactional producer, on top of an inlog Producer. A call that times
// out goes on in the background, and the application resumes it by calling again. Safe to call from
// any thread.
class Transactions {
 public:
  Transactions(Client& client, Outbox& outbox);

  bool is_configured() const { return is_configured_; }
  bool accepts_messages() const { return !is_configured_ || state_ == State::kOpen; }

  // These five implement the functions of the C interface.
  Failure Init(int timeout_ms);
  Failure Begin();
  Failure SendOffsets(std::vector<CommittedOffset> offsets, const GroupMetadata& member,
                      int timeout_ms);
  Failure Commit(int timeout_ms);
  Failure Abort(int timeout_ms);

  // Returns the producer, with the engine's transaction begun. That happens only at the first use,
  // because transaction.timeout.ms must not count the time in which a program waits for input.
  absl::StatusOr<std::shared_ptr<Producer>> Use(const std::shared_ptr<Cluster>& cluster);
  // The transaction can now only be aborted.
  void NoteFailure(const Failure& failure);

 private:
  enum class State : uint8_t {
    kNew,
    kInitializing,
    kReady,
    kOpen,
    kAbortable,
    kCommitting,
    kAborting
  };

  // Fails unless the state is one of `allowed`.
  Failure Check(std::initializer_list<State> allowed);
  // Starts `attempt`, unless an earlier call did. Returns nothing if it has not ended by
  // `deadline`.
  std::optional<Failure> StartOrResume(Instant deadline, Requests::Attempt attempt);
  // Raises a fatal error, and returns it.
  Failure Fatal(const Failure& failure);
  // These run on the client's tasks.
  absl::Status ConnectLocked(const std::shared_ptr<Cluster>& cluster);
  absl::Status CommitInEngine();
  absl::Status AbortInEngine();

  Client& client_;
  Outbox& outbox_;
  const bool is_configured_;
  std::atomic<State> state_{State::kNew};

  std::mutex mutex_;
  // The first failure of the open transaction.
  Failure failure_ INLOG_GUARDED_BY(mutex_);
  std::shared_ptr<Requests::Outcome> unfinished_ INLOG_GUARDED_BY(mutex_);

  // Guards the rest.
  Mutex engine_mutex_;
  std::shared_ptr<Cluster> cluster_;
  std::shared_ptr<Producer> producer_;
  // Becomes true when another client of the same test initializes this transactional id.
  std::shared_ptr<std::atomic<bool>> is_superseded_;
  bool is_begun_ = false;
};

}  // namespace inlog::internal::rdkafka
