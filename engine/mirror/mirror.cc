#include "inlog/mirror.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/call_frame.h"
#include "base/process.h"
#include "inlog/status.h"
#include "mirror/copier.h"

namespace inlog {
namespace {

bool MayPass(const absl::Status& failure) {
  switch (ReasonOf(failure)) {
    case Reason::kBufferFull:
    case Reason::kDiskFull:
    case Reason::kIoError:
    case Reason::kNoMajority:
    case Reason::kNotEnoughReplicas:
    case Reason::kOther:
    case Reason::kOutOfResources:
    case Reason::kPartitionOffline:
    case Reason::kTimedOut:
    case Reason::kTransactionAborted:
      return true;
    default:
      return false;
  }
}

}  // namespace

struct Mirror::State {
  State(Cluster& source, Cluster& target, MirrorOptions options)
      : job{source, target, std::move(options)} {}

  internal::MirrorJob job;
  Signal stopped{"the mirror's next try"};
  std::atomic<bool> running{false};
  const internal::CreatingProcess creator;
};

Mirror::Mirror(Cluster& source, Cluster& target, MirrorOptions options)
    : state_(std::make_unique<State>(source, target, std::move(options))) {
  MirrorOptions& own = state_->job.options;
  if (own.target_topic.empty()) own.target_topic = own.topic;
  if (!own.on_problem) own.on_problem = [](const absl::Status& /*problem*/) {};
}

Mirror::~Mirror() {
  if (!state_->running) return;
  if (internal::CurrentExitStage() == internal::ExitStage::kRunning && !state_->creator.is_parent())
    internal::StopProcess("a mirror was destroyed while it was running");
  std::ignore = state_.release();
}

absl::Status Mirror::Run() {
  if (state_->creator.is_parent()) return state_->creator.Check();
  if (state_->running.exchange(true))
    return MakeError(Reason::kMisuse, "the mirror is running already");
  const absl::Cleanup ended = [this] { state_->running = false; };
  internal::MirrorJob& job = state_->job;
  // With these frames, a cluster notices if on_problem destroys it.
  const internal::CallFrame source_frame(&job.source);
  const internal::CallFrame target_frame(&job.target);
  internal::WatchThreadForExit();
  if (job.options.name.empty()) return MakeError(Reason::kInvalidArgument, "a mirror needs a name");
  if (&job.source == &job.target && job.options.topic == job.options.target_topic)
    return MakeError(Reason::kInvalidArgument, "a topic cannot be mirrored into itself");
  Runtime& runtime = job.source.runtime();
  job.goals.clear();
  for (absl::Duration pause;;) {
    const int64_t copied = job.copied;
    const absl::Status outcome = internal::Copier(job).Run();
    if (!MayPass(outcome)) return outcome;
    job.options.on_problem(outcome);
    pause = std::clamp(job.copied == copied ? 2 * pause : absl::ZeroDuration(),
                       absl::Milliseconds(100), absl::Seconds(10));
    const absl::Status waited =
        runtime.Await(state_->stopped, runtime.Now() + pause, [&] { return job.stopping.load(); });
    if (!absl::IsDeadlineExceeded(waited)) return waited.ok() ? outcome : waited;
  }
}

void Mirror::Stop() {
  state_->job.stopping = true;
  state_->stopped.Notify();
}

int64_t Mirror::records_copied() const { return state_->job.copied; }

}  // namespace inlog
