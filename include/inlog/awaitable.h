// C++20 awaitables for sending, polling and committing. Optional, and not part of <inlog/inlog.h>.
// They work with any event loop, and with any coroutine type that can await a plain awaiter.
//
//   absl::StatusOr<Receipt> receipt = co_await inlog::AwaitSend(producer, record, executor);
//
// Each call starts when it is awaited. If a suspended coroutine is destroyed on its executor, the
// call still finishes, and its result is dropped.
#pragma once

#include <atomic>
#include <coroutine>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/cluster.h"
#include "inlog/status.h"

namespace inlog {

// Runs `job` later, on the event loop. inlog calls it from its callback threads, so it must be safe
// to call from any thread. It must not run the job itself.
using Executor = std::function<void(std::function<void()> job)>;

// The awaiter of a call that answers through a callback. `Value` is a Status or a StatusOr.
template <typename Value>
class [[nodiscard]] Awaitable {
 public:
  using Done = std::function<void(const Value& value)>;
  // Makes the call. If it returns OK, `done` must run exactly once.
  using Start = std::function<absl::Status(Done done)>;

  Awaitable(Start start, Executor executor)
      : start_(std::move(start)), state_(std::make_shared<State>(std::move(executor))) {}
  Awaitable(Awaitable&&) noexcept = default;
  ~Awaitable() {
    if (state_ != nullptr) state_->TakeCoroutine();
  }

  bool await_ready() const noexcept { return false; }
  bool await_suspend(std::coroutine_handle<> coroutine) {
    const std::shared_ptr<State> state = state_;
    const absl::Status started = start_([state](const Value& value) { Finish(state, value); });
    // The coroutine is handed over only now. Otherwise another thread could resume it, and use a
    // consumer, while this thread is still inside that consumer's call.
    const std::lock_guard lock(state->mutex);
    if (!started.ok()) state->value.emplace(started);
    if (state->value) return false;
    state->coroutine = coroutine;
    return true;
  }
  Value await_resume() { return *std::move(state_->value); }

 private:
  struct State {
    explicit State(Executor given) : executor(std::move(given)) {}
    std::coroutine_handle<> TakeCoroutine() {
      const std::lock_guard lock(mutex);
      return std::exchange(coroutine, nullptr);
    }

    const Executor executor;
    std::mutex mutex;
    std::optional<Value> value;
    std::coroutine_handle<> coroutine;
  };

  static void Finish(const std::shared_ptr<State>& state, const Value& value) {
    std::unique_lock lock(state->mutex);
    state->value.emplace(value);
    if (!state->coroutine) return;
    lock.unlock();
    state->executor([state] {
      if (const std::coroutine_handle<> coroutine = state->TakeCoroutine()) coroutine.resume();
    });
  }

  Start start_;
  std::shared_ptr<State> state_;
};

// Producer::Send, until the record is acknowledged. The record's bytes must stay valid until the
// result is awaited. Give the producer WhenFull::kFail, or a full buffer blocks the event loop.
inline Awaitable<absl::StatusOr<Receipt>> AwaitSend(Producer& producer, const Record& record,
                                                    Executor executor) {
  return {[&producer, record](SendCallback done) { return producer.Send(record, std::move(done)); },
          std::move(executor)};
}

// Producer::Flush.
inline Awaitable<absl::Status> AwaitFlush(Producer& producer, Executor executor) {
  return {[&producer](DoneCallback done) { return producer.FlushAsync(std::move(done)); },
          std::move(executor)};
}

// Producer::CommitTransaction.
inline Awaitable<absl::Status> AwaitCommitTransaction(Producer& producer, Executor executor) {
  return {
      [&producer](DoneCallback done) { return producer.CommitTransactionAsync(std::move(done)); },
      std::move(executor)};
}

// Consumer::Commit.
inline Awaitable<absl::Status> AwaitCommit(Consumer& consumer, Executor executor) {
  return {[&consumer](DoneCallback done) { return consumer.CommitAsync(std::move(done)); },
          std::move(executor)};
}

// A consumer whose Poll can be awaited. One coroutine at a time may use it. Rebalance callbacks run
// on the executor. Destroy it on the executor, or after the executor has stopped.
class AwaitableConsumer {
  struct State;

 public:
  // `options.on_ready` must not be set, because this class needs it.
  static absl::StatusOr<AwaitableConsumer> Create(Cluster& cluster, ConsumerOptions options,
                                                  Executor executor) {
    if (options.on_ready)
      return MakeError(Reason::kInvalidArgument, "an AwaitableConsumer sets on_ready itself");
    const auto state = std::make_shared<State>();
    state->executor = std::move(executor);
    // The consumer's destructor waits for this function, so the pointer stays valid.
    options.on_ready = [raw = state.get(), weak = std::weak_ptr(state)] { raw->OnReady(weak); };
    absl::StatusOr<std::unique_ptr<Consumer>> consumer = cluster.NewConsumer(std::move(options));
    if (!consumer.ok()) return consumer.status();
    state->consumer = *std::move(consumer);
    return AwaitableConsumer(state);
  }

  // For every call except Poll and Wake.
  Consumer& consumer() const { return *state_->consumer; }

  class [[nodiscard]] Polling {
   public:
    explicit Polling(std::shared_ptr<State> state) : state_(std::move(state)) {}
    Polling(Polling&&) noexcept = default;
    ~Polling() {
      if (state_ != nullptr) state_->TakeCoroutine();
    }

    bool await_ready() const noexcept { return false; }
    bool await_suspend(std::coroutine_handle<> coroutine) const {
      return !std::shared_ptr(state_)->PollOrPark(coroutine);
    }
    Result<Records> await_resume() const { return std::exchange(state_->polled, Records()); }

   private:
    std::shared_ptr<State> state_;
  };

  // Waits for records or an error. The result has no records only after Wake.
  Polling Poll() const { return Polling(state_); }
  // Ends the current Poll, or else the next one. Safe to call from any thread.
  void Wake() const {
    state_->woken = true;
    state_->consumer->Wake();
  }

 private:
  struct State {
    // Returns true once `polled` has the result. Otherwise OnReady will arrange another try.
    bool PollOrPark(std::coroutine_handle<> waiting) {
      while (true) {
        polled = consumer->Poll(absl::ZeroDuration());
        if (!polled.ok() || !polled->empty() || woken.exchange(false)) return true;
        const std::lock_guard lock(mutex);
        if (std::exchange(ready, false)) continue;
        coroutine = waiting;
        return false;
      }
    }

    void OnReady(const std::weak_ptr<State>& weak) {
      std::unique_lock lock(mutex);
      ready = true;
      if (!coroutine) return;
      lock.unlock();
      executor([weak] {
        const std::shared_ptr<State> state = weak.lock();
        const std::coroutine_handle<> waiting = state ? state->TakeCoroutine() : nullptr;
        if (waiting && state->PollOrPark(waiting)) waiting.resume();
      });
    }

    std::coroutine_handle<> TakeCoroutine() {
      const std::lock_guard lock(mutex);
      if (coroutine) ready = false;
      return std::exchange(coroutine, nullptr);
    }

    Executor executor;
    Result<Records> polled = Records();
    std::atomic<bool> woken{false};
    std::mutex mutex;
    // on_ready has been called since the last poll began.
    bool ready = false;
    std::coroutine_handle<> coroutine;
    // Last, so that it is destroyed first.
    std::unique_ptr<Consumer> consumer;
  };

  explicit AwaitableConsumer(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace inlog
