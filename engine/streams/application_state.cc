#include "streams/application_state.h"

#include <algorithm>

#include "base/check.h"
#include "base/formatted.h"

namespace inlog::streams::internal {

template <typename Change>
void ApplicationState::Update(size_t thread, const Change& change) {
  {
    const ScopedLock lock(mutex_);
    // A thread that has ended reports nothing more.
    INLOG_CHECK(!threads_[thread].outcome);
    change(threads_[thread]);
  }
  changed.Notify();
}

void ApplicationState::Attach(size_t thread, Consumer* consumer) {
  Update(thread, [&](Thread& state) {
    // A thread closes its StreamThread before it opens the next.
    INLOG_CHECK(consumer == nullptr || state.consumer == nullptr);
    state.consumer = consumer;
  });
}

void ApplicationState::Publish(size_t thread, ThreadStatus status) {
  // The old stores are closed outside the lock.
  Update(thread, [&](Thread& state) { std::swap(state.status, status); });
}

int ApplicationState::NoteFailure(size_t thread, const absl::Status& error) {
  int failures = 0;
  Update(thread, [&](Thread& state) {
    state.error = error;
    failures = state.failures = std::min(state.failures + 1, 1000);
  });
  return failures;
}

void ApplicationState::NoteHealthy(size_t thread, bool committed) {
  Update(thread, [&](Thread& state) {
    state.error = absl::OkStatus();
    if (committed) state.failures = 0;
  });
}

void ApplicationState::NoteLoss(const absl::Status& error) {
  const ScopedLock lock(mutex_);
  loss_.Update(error);
}

void ApplicationState::NoteLate(const absl::Status& error, Instant now) {
  constexpr absl::Duration kShownFor = absl::Minutes(10);
  const ScopedLock lock(mutex_);
  late_ = error;
  late_until_ = now + kShownFor;
}

void ApplicationState::NoteSettled(size_t thread, uint64_t request) {
  Update(thread, [&](Thread& state) {
    INLOG_CHECK(state.settled <= request && request <= last_request());
    state.settled = request;
  });
}

void ApplicationState::NoteEnded(size_t thread, const absl::Status& outcome) {
  Update(thread, [&](Thread& state) {
    INLOG_CHECK(state.consumer == nullptr && state.status.stores.empty());
    state.outcome = outcome;
  });
}

void ApplicationState::NoteRestoring(const ApplicationMetrics::Restoring& store) {
  const std::pair key(store.store, store.partition);
  const ScopedLock lock(mutex_);
  store.remaining_offsets > 0 ? void(restoring_[key] = store.remaining_offsets)
                              : void(restoring_.erase(key));
}

void ApplicationState::Wake(size_t thread) {
  const ScopedLock lock(mutex_);
  if (threads_[thread].consumer != nullptr) threads_[thread].consumer->Wake();
}

void ApplicationState::WakeAll() {
  const ScopedLock lock(mutex_);
  for (const Thread& thread : threads_) {
    if (thread.consumer != nullptr) thread.consumer->Wake();
  }
}

void ApplicationState::RequestStop() {
  stopping_.store(true);
  stop_requested.Notify();
  changed.Notify();
  WakeAll();
}

uint64_t ApplicationState::RequestSettling() {
  const uint64_t request = ++requests_;
  WakeAll();
  return request;
}

bool ApplicationState::Settled(uint64_t request) const {
  const ScopedLock lock(mutex_);
  return std::ranges::all_of(threads_,
                             [&](const Thread& thread) { return thread.settled >= request; });
}

std::optional<absl::Status> ApplicationState::outcome() const {
  absl::Status first;
  const ScopedLock lock(mutex_);
  for (const Thread& thread : threads_) {
    if (!thread.outcome) return std::nullopt;
    first.Update(*thread.outcome);
  }
  return first;
}

absl::Status ApplicationState::Trouble(int failures_tolerated) const {
  if (stopping()) return MakeError(Reason::kClosed, "the application has stopped");
  absl::Status first;
  const ScopedLock lock(mutex_);
  for (const Thread& thread : threads_) {
    first.Update(thread.status.stopped);
    if (thread.failures > failures_tolerated) first.Update(thread.error);
    if (thread.outcome) first.Update(*thread.outcome);
  }
  return first;
}

absl::Status ApplicationState::Obstacle() const { return Trouble(4); }

absl::Status ApplicationState::Health(Instant now) const {
  INLOG_RETURN_IF_ERROR(Trouble(0));
  const ScopedLock lock(mutex_);
  return loss_.ok() && now < late_until_ ? late_ : loss_;
}

ApplicationMetrics ApplicationState::Metrics() const {
  ApplicationMetrics metrics{.records_in = records_in,
                             .records_out = records_out,
                             .late_records = late_records,
                             .dead_letters = dead_letters,
                             .commits = commits,
                             .restored_records = restored_records};
  const ScopedLock lock(mutex_);
  for (const Thread& thread : threads_) {
    for (const auto& [partition, gauges] : thread.status.inputs)
      metrics.inputs.push_back(
          {partition, gauges->watermark_ms, gauges->seen_ms, gauges->waiting_records});
  }
  std::ranges::sort(metrics.inputs, {}, &ApplicationMetrics::Input::partition);
  for (const auto& [store, remaining] : restoring_)
    metrics.restoring.push_back({store.first, store.second, remaining});
  return metrics;
}

bool ApplicationState::Runs(const TopicPartition& input) const {
  const ScopedLock lock(mutex_);
  return std::ranges::any_of(
      threads_, [&](const Thread& thread) { return thread.status.inputs.contains(input); });
}

std::shared_ptr<Store> ApplicationState::FindStore(const std::string& name,
                                                   int32_t partition) const {
  const std::pair key(name, partition);
  const ScopedLock lock(mutex_);
  for (const Thread& thread : threads_) {
    const auto found = thread.status.stores.find(key);
    if (found != thread.status.stores.end()) return found->second;
  }
  return nullptr;
}

ApplicationContext::ApplicationContext(Cluster& its_cluster, Plan its_plan)
    : cluster(its_cluster),
      runtime(cluster.runtime().shared_from_this()),
      plan(std::move(its_plan)),
      client_prefix(Formatted("%s-%s-", plan.options.id,
                              plan.options.instance_id.empty()
                                  ? Formatted("%016x", runtime->Random())
                                  : plan.options.instance_id)),
      state(plan.stream_threads() + (plan.graph.global_tables.empty() ? 0 : 1)) {}

absl::Status ApplicationContext::Report(const Failure& failure) const {
  if (plan.options.on_failure) Catch([&] { plan.options.on_failure(failure); }).IgnoreError();
  return Reworded(failure.error, failure.ToString());
}

}  // namespace inlog::streams::internal
