#include "rdkafka/requests.h"

namespace inlog::internal::rdkafka {
namespace {

Failure Destroyed() { return {RD_KAFKA_RESP_ERR__DESTROY, "the client is being destroyed"}; }

}  // namespace

Failure Requests::TimedOut(const absl::Status& cause) {
  return {RD_KAFKA_RESP_ERR__TIMED_OUT,
          cause.ok() ? "timed out" : Formatted("timed out: %s", cause.message()),
          Failure::Kind::kRetriable};
}

void Requests::Run() {
  std::list<Request> requests;
  std::list<Timer> timers;
  while (true) {
    const Signal::Ticket ticket = changed_.ticket();
    ScopedLock lock(mutex_);
    requests.splice(requests.end(), posted_);
    timers.splice(timers.end(), new_timers_);
    const bool stopping = stopping_;
    stopped_ = stopping && requests.empty();
    if (stopped_) return;
    lock.unlock();

    Instant next = Instant::Never();
    for (auto request = requests.begin(); request != requests.end();) {
      const bool finished = Try(*request, stopping);
      if (!finished) next = std::min({next, request->due, request->deadline});
      request = finished ? requests.erase(request) : std::next(request);
    }
    if (stopping) continue;
    for (Timer& timer : timers) {
      if (const Instant now = scheduler_.Now(); now >= timer.due) {
        timer.due = std::max(timer.due + timer.interval, now + timer.interval / 2);
        timer.tick();
      }
      next = std::min(next, timer.due);
    }
    scheduler_.Wait(changed_, ticket, next).IgnoreError();
  }
}

bool Requests::Try(Request& request, bool stopping) {
  const Instant now = scheduler_.Now();
  // A request with no time at all still gets its first attempt.
  if (now >= request.deadline && !request.last_failure.ok()) {
    request.done(TimedOut(request.last_failure));
    return true;
  }
  if (now < request.due && !stopping) return false;
  absl::Status status = MakeError(Reason::kDisconnected, "the cluster is down");
  if (!stopping || connection_.Peek() != nullptr) {
    const absl::StatusOr<std::shared_ptr<Cluster>> cluster = connection_.Get();
    status = cluster.ok() ? request.attempt(**cluster) : cluster.status();
  }
  if (IsTransient(status) && !stopping) {
    request.last_failure = status;
    request.due = scheduler_.Now() + kRetryDelay;
    return false;
  }
  request.done(IsTransient(status) ? Destroyed() : Failure(status));
  return true;
}

void Requests::Stop() {
  const ScopedLock lock(mutex_);
  stopping_ = true;
  changed_.Notify();
}

void Requests::Post(Instant deadline, Attempt attempt, Done done) {
  ScopedLock lock(mutex_);
  if (stopped_) {
    lock.unlock();
    return done(Destroyed());
  }
  posted_.push_back({deadline, std::move(attempt), std::move(done)});
  lock.unlock();
  changed_.Notify();
}

void Requests::Repeat(absl::Duration interval, std::function<void()> tick) {
  const Instant due = scheduler_.Now() + interval;
  const ScopedLock lock(mutex_);
  new_timers_.push_back({due, interval, std::move(tick)});
  changed_.Notify();
}

std::shared_ptr<Requests::Outcome> Requests::Start(Instant deadline, Attempt attempt) {
  auto outcome = std::make_shared<Outcome>();
  Post(deadline, std::move(attempt), [outcome](const Failure& failure) { outcome->Set(failure); });
  return outcome;
}

void Requests::Outcome::Set(const Failure& failure) {
  failure_ = failure;
  is_set_ = true;
  set_.Notify();
}

std::optional<Failure> Requests::Outcome::Await(Scheduler& scheduler, Instant deadline) {
  if (!scheduler.Await(set_, deadline, [this] { return is_set_.load(); }).ok()) return std::nullopt;
  return failure_;
}

}  // namespace inlog::internal::rdkafka
