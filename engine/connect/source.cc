// The thread that polls a source, and what it does after a failure:
//
//   What failed                      Then
//   the source                       retry; after the last attempt, a pause
//   anything, with Permanent         a pause
//   a write or a commit              retry for ever; after the last attempt, Health shows it
//   the same, by a newer source      the connector stops
//
// Every retry opens the source again at the positions in the log, so there is one path of recovery.
#include <mutex>

#include "base/handle.h"
#include "base/lock.h"
#include "connect/common.h"
#include "connect/position_topic.h"
#include "connect/source_writer.h"
#include "inlog/status_macros.h"
#include "listener/failure.h"

namespace inlog::connect {
namespace {

using internal::ScopedLock;

class RunningSource : public Connector {
 public:
  static constexpr const char* kDestroyedInUse = kConnectorDestroyedInUse;

  RunningSource(Cluster& cluster, std::unique_ptr<Source> source, SourceOptions options)
      : options_(std::move(options)),
        runtime_(cluster.runtime().shared_from_this()),
        source_(std::move(source)),
        writer_(cluster, options_) {
    state_.metrics.group = IdOf(options_.name);
  }

  ~RunningSource() override {
    const internal::WaitingForThreadsOf waiting(this);
    Change([](State& state) { state.stopping = true; });
    if (task_ != nullptr) task_->Join();
  }

  absl::Status Begin() {
    INLOG_RETURN_IF_ERROR(Open());
    INLOG_ASSIGN_OR_RETURN(task_, runtime_->Spawn("inlog-source", [this] { Run(); }));
    return absl::OkStatus();
  }

  void Pause() override {
    Change([](State& state) { state.paused = true; });
  }
  void Resume() override {
    Change([](State& state) {
      state.paused = false;
      if (std::exchange(state.stuck, false)) state.trouble = absl::OkStatus();
    });
  }
  absl::Status Skip(const TopicPartition& /*partition*/) override {
    return MakeError(Reason::kMisuse,
                     "a source cannot skip: mend its input, or give it a dead-letter topic");
  }

  absl::Status Health() const override {
    INLOG_RETURN_IF_ERROR(creator_.Check());
    const State state = Snapshot();
    absl::Status health = state.stop_cause;
    if (state.stopping) health.Update(MakeError(Reason::kClosed, "the connector was stopped"));
    health.Update(state.trouble);
    return health;
  }
  ListenerMetrics Metrics() const override {
    ListenerMetrics metrics = Snapshot().metrics;
    metrics.healthy = Health().ok();
    return metrics;
  }
  std::vector<std::string> waiting_for() const override { return Snapshot().waiting_for; }

  absl::Status WaitUntilCaughtUp(absl::Duration timeout) override {
    if (internal::CallFrame::Includes(this)) return CannotWaitForItself();
    uint64_t request = 0;
    Change([&](State& state) { request = ++state.requests; });
    const absl::Status waited = runtime_->Await(changed_, runtime_->Now() + timeout, [&] {
      return Snapshot().answered >= request || !Health().ok();
    });
    INLOG_RETURN_IF_ERROR(Health());
    return absl::IsDeadlineExceeded(waited) ? NotCaughtUp(options_.name) : waited;
  }

  absl::Status Stop(absl::Duration timeout) override {
    INLOG_RETURN_IF_ERROR(creator_.Check());
    Change([](State& state) { state.stopping = true; });
    const bool waits = timeout > absl::ZeroDuration();
    if (waits && internal::CallFrame::Includes(this)) return CannotWaitForItself();
    const internal::WaitingForThreadsOf waiting(this);
    const absl::Status waited =
        runtime_->Await(changed_, runtime_->Now() + timeout, [&] { return Snapshot().finished; });
    // A cancellation also ends the thread's own waits.
    if (!Snapshot().finished && !(waits && absl::IsCancelled(waited)))
      return MakeError(Reason::kTimedOut,
                       "the connector did not stop in time: a poll or a commit is still running");
    task_->Join();
    return Snapshot().stop_cause;
  }

 private:
  struct State {
    bool paused = false;
    // Paused by a failure.
    bool stuck = false;
    bool stopping = false;
    bool finished = false;
    absl::Status trouble{};
    absl::Status stop_cause{};
    // The calls of WaitUntilCaughtUp, and how many of them came before a poll that found nothing.
    uint64_t requests = 0;
    uint64_t answered = 0;
    std::vector<std::string> waiting_for{};
    ListenerMetrics metrics{};

    bool may_poll() const { return !paused && !stuck && !stopping; }
  };

  State Snapshot() const {
    if (creator_.is_parent()) return {};
    const ScopedLock lock(mutex_);
    return state_;
  }
  template <typename Edit>
  void Change(const Edit& edit) {
    if (creator_.is_parent()) return;
    {
      const ScopedLock lock(mutex_);
      edit(state_);
    }
    changed_.Notify();
  }

  void Run() {
    const internal::CallFrame frame(this);
    const absl::Status cause = Catching("the connector", [&] { return PollUntilStopped(); });
    Change([&](State& state) {
      state.stop_cause = cause;
      state.stopping = state.finished = true;
    });
  }

  absl::Status PollUntilStopped() {
    Instant due = runtime_->Now();
    while (true) {
      State state;
      const auto can_go_on = [&] {
        state = Snapshot();
        return state.stopping || state.may_poll();
      };
      // A caller that waits ends a rest, but not a back-off.
      const absl::Status rested = runtime_->Await(changed_, due, [&] {
        return can_go_on() &&
               (state.stopping || (failures_ == 0 && state.requests > state.answered));
      });
      if (absl::IsCancelled(rested)) return rested;
      INLOG_RETURN_IF_ERROR(runtime_->Await(changed_, Instant::Never(), can_go_on));
      if (state.stopping) return absl::OkStatus();
      absl::StatusOr<absl::Duration> rest = Transact(state.requests);
      if (ReasonOf(rest.status()) == Reason::kFenced) rest = writer_.ExplainFencing(rest.status());
      INLOG_RETURN_IF_ERROR(runtime_->status());
      if (ReasonOf(rest.status()) == Reason::kFenced) return rest.status();
      // Failed takes time, so the clock is read after it.
      const absl::Duration pause = rest.ok() ? *rest : Failed(rest.status());
      due = runtime_->Now() + pause;
    }
  }

  absl::Status Open() {
    step_ = ListenerFailure::Step::kCommit;
    INLOG_ASSIGN_OR_RETURN(const SourcePositions positions, writer_.Recover());
    step_ = ListenerFailure::Step::kRead;
    INLOG_RETURN_IF_ERROR(Catching("the source", [&] { return source_->Open(positions); }));
    is_open_ = true;
    return absl::OkStatus();
  }

  // Polls and commits one transaction. Returns how long to rest.
  absl::StatusOr<absl::Duration> Transact(uint64_t requests) {
    if (!is_open_) INLOG_RETURN_IF_ERROR(Open());
    const Instant start = runtime_->Now();
    Change([](State& state) { state.metrics.busy_members = 1; });
    absl::Status polled;
    bool caught_up = false;
    std::vector<std::string> waiting_for;
    do {
      const uint64_t changes = writer_.changes();
      polled = Catching("the source", [&] { return source_->Poll(writer_); });
      caught_up = writer_.changes() == changes;
      waiting_for = writer_.TakeWaiting();
    } while (polled.ok() && !caught_up && !writer_.broken() && Snapshot().may_poll() &&
             !runtime_->HasReached(start + options_.commit_interval));
    const absl::Duration busy = runtime_->Now() - start;
    Change([&](State& state) {
      state.metrics.busy_members = 0;
      state.metrics.handler_time += busy;
    });

    step_ = writer_.broken() ? ListenerFailure::Step::kCommit : ListenerFailure::Step::kRead;
    if (!polled.ok() && (writer_.broken() || !writer_.at_position())) return polled;
    const absl::StatusOr<SourceWriter::Tally> tally = writer_.Commit();
    if (!tally.ok()) {
      step_ = ListenerFailure::Step::kCommit;
      return tally.status();
    }
    if (polled.ok() || tally->records > 0) failures_ = 0;
    Change([&](State& state) {
      state.metrics.records_handled += tally->records;
      state.metrics.dead_letters += tally->dead_letters;
      if (!polled.ok()) return;
      state.trouble = absl::OkStatus();
      state.waiting_for = std::move(waiting_for);
      if (caught_up) state.answered = requests;
    });
    INLOG_RETURN_IF_ERROR(polled);
    return caught_up ? options_.poll_interval : absl::ZeroDuration();
  }

  // Returns the back-off.
  absl::Duration Failed(const absl::Status& error) {
    using Outcome = ListenerFailure::Outcome;
    is_open_ = false;
    writer_.Abort();
    const bool by_source = step_ == ListenerFailure::Step::kRead;
    const bool out_of_attempts = ++failures_ >= options_.retry.max_attempts;
    const bool pauses = internal::IsPermanent(error) || (by_source && out_of_attempts);
    Change([&](State& state) {
      state.stuck = pauses;
      if (pauses || out_of_attempts) state.trouble = error;
      state.metrics.handler_failures += by_source ? 1 : 0;
      state.metrics.paused_or_parked += pauses ? 1 : 0;
    });
    Report(
        options_.on_failure,
        {.step = step_, .outcome = pauses ? Outcome::kPaused : Outcome::kRetrying, .error = error});
    if (!pauses) return internal::Backoff(options_.retry, failures_);
    failures_ = 0;
    return absl::ZeroDuration();
  }

  const internal::CreatingProcess creator_;
  const SourceOptions options_;
  const std::shared_ptr<Runtime> runtime_;
  mutable std::mutex mutex_;
  State state_ INLOG_GUARDED_BY(mutex_);
  Signal changed_{"a source connector"};
  std::shared_ptr<Task> task_;

  // Only the thread uses these, once it has started.
  const std::unique_ptr<Source> source_;
  SourceWriter writer_;
  bool is_open_ = false;
  // What the latest error came from.
  ListenerFailure::Step step_ = ListenerFailure::Step::kRead;
  int64_t failures_ = 0;
};

}  // namespace

Result<std::unique_ptr<Connector>> StartSource(Cluster& cluster, std::unique_ptr<Source> source,
                                               SourceOptions options) try {
  INLOG_RETURN_IF_ERROR(CheckName(options.name));
  INLOG_RETURN_IF_ERROR(internal::CheckRetryPolicy(options.retry));
  if (source == nullptr) return MakeError(Reason::kInvalidArgument, "the source is null");
  if (options.poll_interval <= absl::ZeroDuration() ||
      options.commit_interval < absl::ZeroDuration() ||
      options.commit_interval > absl::Seconds(30)) {
    return MakeError(Reason::kInvalidArgument,
                     "poll_interval must be positive, and commit_interval from 0 to 30 seconds");
  }
  if (!options.dead_letter_topic.empty())
    INLOG_RETURN_IF_ERROR(cluster.admin().DescribeTopic(options.dead_letter_topic).status());
  INLOG_RETURN_IF_ERROR(CreatePositionTopic(cluster.admin(), options.name));
  auto connector =
      internal::MakeHandle<RunningSource>(cluster, std::move(source), std::move(options));
  INLOG_RETURN_IF_ERROR(connector->Begin());
  return connector;
} catch (const std::bad_alloc&) {
  return internal::OutOfMemory();
}

}  // namespace inlog::connect
