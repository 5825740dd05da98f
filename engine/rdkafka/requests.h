#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "rdkafka/connection.h"
#include "rdkafka/errors.h"

namespace inlog::internal::rdkafka {

// Does a client's timers and its short jobs on the cluster, one at a time on one task. So a caller
// can give up at its timeout, even while the directory is being opened. Safe to call from any
// thread.
class Requests {
 public:
  // An attempt that fails with IsTransient() is repeated later, and other requests go first.
  using Attempt = std::function<absl::Status(Cluster& cluster)>;
  using Done = std::function<void(const Failure& failure)>;

  Requests(Scheduler& scheduler, Connection& connection)
      : scheduler_(scheduler), connection_(connection) {}

  // The body of the task. It returns after Stop.
  void Run();
  // Each request gets one more attempt if the cluster is connected.
  void Stop();

  // `done` runs exactly once, with the attempt's result, with _TIMED_OUT once the deadline has
  // passed, or with _DESTROY after Stop.
  void Post(Instant deadline, Attempt attempt, Done done);
  // Runs `tick` again and again, with this pause.
  void Repeat(absl::Duration interval, std::function<void()> tick);

  // Posts `attempt`, waits, and stores its value in `answer`. The attempt can outlive the call, so
  // it must own what it uses.
  template <typename Value>
  Failure Ask(int timeout_ms, std::function<absl::StatusOr<Value>(Cluster&)> attempt,
              Value& answer) {
    const auto value = std::make_shared<std::optional<Value>>();
    const Instant deadline = DeadlineAfter(scheduler_, timeout_ms);
    const std::shared_ptr<Outcome> outcome =
        Start(deadline, [value, attempt = std::move(attempt)](Cluster& cluster) {
          INLOG_ASSIGN_OR_RETURN(*value, attempt(cluster));
          return absl::OkStatus();
        });
    Failure failure = outcome->Await(scheduler_, deadline).value_or(TimedOut(absl::OkStatus()));
    if (!failure.failed()) answer = **std::move(value);
    return failure;
  }

  // The result of a request, for the thread that waits for it.
  class Outcome {
   public:
    void Set(const Failure& failure);
    // Returns nothing at the deadline.
    std::optional<Failure> Await(Scheduler& scheduler, Instant deadline);

   private:
    Failure failure_;
    std::atomic<bool> is_set_{false};
    Signal set_{"a request of a librdkafka client"};
  };
  std::shared_ptr<Outcome> Start(Instant deadline, Attempt attempt);

 private:
  struct Request {
    Instant deadline;
    Attempt attempt;
    Done done;
    Instant due{};
    absl::Status last_failure{};
  };
  struct Timer {
    Instant due;
    absl::Duration interval;
    std::function<void()> tick;
  };

  static Failure TimedOut(const absl::Status& cause);
  // Returns whether the request has finished.
  bool Try(Request& request, bool stopping);

  Scheduler& scheduler_;
  Connection& connection_;
  Signal changed_{"work for a librdkafka client"};
  std::mutex mutex_;
  std::list<Request> posted_ INLOG_GUARDED_BY(mutex_);
  std::list<Timer> new_timers_ INLOG_GUARDED_BY(mutex_);
  bool stopping_ INLOG_GUARDED_BY(mutex_) = false;
  bool stopped_ INLOG_GUARDED_BY(mutex_) = false;
};

}  // namespace inlog::internal::rdkafka
