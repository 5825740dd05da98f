#include <algorithm>

#include "base/handle.h"
#include "streams/stream_thread.h"
#include "streams/upgrade.h"

namespace inlog::streams {
namespace internal {
namespace {

using inlog::internal::CallFrame;
using inlog::internal::InAssignor;
using inlog::internal::WaitingForThreadsOf;

// Calls `run` again after each failure. Its argument says whether a transaction has timed out.
absl::Status RunThread(ApplicationContext& shared, size_t thread,
                       const std::function<absl::Status(bool careful)>& run) {
  Runtime& runtime = *shared.runtime;
  ApplicationState& state = shared.state;
  for (bool careful = false;;) {
    absl::Status ended;
    ended.Update(Catch([&] { ended = run(careful); }));
    if (ended.ok()) return ended;
    INLOG_RETURN_IF_ERROR(runtime.status());
    const int failures = state.NoteFailure(
        thread, shared.Report({Failure::Outcome::kRetrying, PartitionOf(ended), {}, ended}));
    const absl::Duration pause = absl::Milliseconds(std::min(25 << std::min(failures, 10), 2000));
    runtime.Await(state.stop_requested, runtime.Now() + pause, [&] { return state.stopping(); })
        .IgnoreError();
    INLOG_RETURN_IF_ERROR(runtime.status());
    if (state.stopping()) return ended;
    // A transaction that has timed out gives one of these two reasons.
    careful = ReasonOf(ended) == Reason::kTransactionAborted || ReasonOf(ended) == Reason::kFenced;
  }
}

// Owns the application's threads, and answers the user's calls from the ApplicationState.
class RunningApplication : public Application {
 public:
  static constexpr const char* kDestroyedInUse =
      "a streams application was destroyed by one of its own threads, which it would have to wait "
      "for, or by an assignor";

  explicit RunningApplication(std::shared_ptr<ApplicationContext> shared)
      : shared_(std::move(shared)) {}
  ~RunningApplication() override {
    const WaitingForThreadsOf waiting(shared_.get());
    shared_->state.RequestStop();
    tasks_.clear();  // Joins the threads.
    shared_->global_tables.Close();
  }

  // In an assignor, Start fails before it has started a thread, and destroys the application.
  bool IsInUse() const {
    return CallFrame::Includes(shared_.get()) || (InAssignor() && !tasks_.empty());
  }

  absl::Status Launch() {
    ApplicationContext& shared = *shared_;
    INLOG_RETURN_IF_ERROR(shared.global_tables.Open());
    // All threads join the group before any polls, so that no task is started only to be moved.
    std::vector<std::shared_ptr<std::unique_ptr<StreamThread>>> joined;
    for (size_t thread = 0; thread < shared.plan.stream_threads(); ++thread) {
      INLOG_ASSIGN_OR_RETURN(std::unique_ptr<StreamThread> stream_thread,
                             StreamThread::Open(shared, thread, /*careful=*/false));
      joined.push_back(std::make_shared<std::unique_ptr<StreamThread>>(std::move(stream_thread)));
    }
    StreamThread::DismissEarlierThreads(shared).IgnoreError();
    for (size_t thread = 0; thread < joined.size(); ++thread) {
      INLOG_RETURN_IF_ERROR(
          Spawn(thread, [&shared, thread, first = std::move(joined[thread])](bool careful) {
            std::unique_ptr<StreamThread> stream_thread = std::move(*first);
            if (stream_thread == nullptr) {
              INLOG_ASSIGN_OR_RETURN(stream_thread, StreamThread::Open(shared, thread, careful));
            }
            return stream_thread->Run();
          }));
    }
    if (shared.plan.graph.global_tables.empty()) return absl::OkStatus();
    return Spawn(joined.size(), [&shared, thread = joined.size()](bool /*careful*/) {
      return shared.global_tables.Run(thread);
    });
  }

  absl::Status WaitUntilCaughtUp(absl::Duration timeout) override {
    return Wait(AwaitCaughtUp, timeout);
  }
  absl::Status WaitUntilRestored(absl::Duration timeout) override {
    return Wait(AwaitRestored, timeout);
  }

  absl::Status Health() const override {
    INLOG_RETURN_IF_ERROR(shared_->creator.Check());
    // A thread that ran out of memory has ended without leaving a cause.
    const absl::Status cluster = shared_->runtime->status();
    return ReasonOf(cluster) == Reason::kOutOfResources
               ? cluster
               : shared_->state.Health(shared_->runtime->Now());
  }

  int64_t LateRecords() const override {
    return static_cast<int64_t>(shared_->state.late_records.load());
  }

  ApplicationMetrics Metrics() const override {
    ApplicationMetrics metrics =
        shared_->creator.Check().ok() ? shared_->state.Metrics() : ApplicationMetrics();
    metrics.id = shared_->plan.options.id;
    metrics.healthy = Health().ok();
    return metrics;
  }

  absl::Status Stop(absl::Duration timeout) override {
    INLOG_RETURN_IF_ERROR(shared_->creator.Check());
    ApplicationState& state = shared_->state;
    Runtime& runtime = *shared_->runtime;
    state.RequestStop();
    if (IsInUse() && timeout > absl::ZeroDuration()) return WaitsForItself();
    std::optional<WaitingForThreadsOf> waiting;
    if (timeout > absl::ZeroDuration()) waiting.emplace(shared_.get());
    const absl::Status waited = runtime.Await(state.changed, runtime.Now() + timeout,
                                              [&] { return state.outcome().has_value(); });
    if (absl::IsDeadlineExceeded(waited))
      return MakeError(Reason::kTimedOut, "the application is still stopping");
    return state.outcome().value_or(waited);
  }

 private:
  absl::Status Spawn(size_t thread, std::function<absl::Status(bool careful)> run) {
    const auto body = [&shared = *shared_, thread, run = std::move(run)] {
      const CallFrame frame(&shared);
      shared.state.NoteEnded(thread, RunThread(shared, thread, run));
    };
    INLOG_ASSIGN_OR_RETURN(tasks_.emplace_back(), shared_->runtime->Spawn("inlog-streams", body));
    return absl::OkStatus();
  }

  absl::Status Wait(decltype(AwaitCaughtUp)& await, absl::Duration timeout) {
    INLOG_RETURN_IF_ERROR(shared_->creator.Check());
    if (IsInUse()) return WaitsForItself();
    const WaitingForThreadsOf waiting(shared_.get());
    return await(*shared_, timeout);
  }

  static absl::Status WaitsForItself() {
    return MakeError(Reason::kMisuse,
                     "a thread of the application, or an assignor, cannot wait for it");
  }

  absl::StatusOr<std::shared_ptr<const Query>> NewQuery(const Wanted& wanted) const override {
    return MakeQuery(shared_, wanted);
  }

  const std::shared_ptr<ApplicationContext> shared_;
  std::vector<std::shared_ptr<Task>> tasks_;
};

}  // namespace
}  // namespace internal

Result<std::unique_ptr<Application>> Application::Start(Cluster& cluster, const Topology& topology,
                                                        ApplicationOptions options) try {
  INLOG_ASSIGN_OR_RETURN(internal::Plan plan,
                         internal::MakePlan(topology.graph(), std::move(options), cluster.admin()));
  INLOG_RETURN_IF_ERROR(internal::Install(plan, cluster));
  auto application = inlog::internal::MakeHandle<internal::RunningApplication>(
      std::make_shared<internal::ApplicationContext>(cluster, std::move(plan)));
  INLOG_RETURN_IF_ERROR(application->Launch());
  return application;
} catch (const std::bad_alloc&) {
  return inlog::internal::OutOfMemory();
}

}  // namespace inlog::streams
