#include "inlog/listener.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/handle.h"
#include "inlog/status_macros.h"
#include "listener/member.h"
#include "listener/share_member.h"

namespace inlog {
namespace internal {
namespace {

// Owns the members, and one more thread that ticks them and waits for them at the end.
class RunningListener : public Listener {
 public:
  static constexpr const char* kDestroyedInUse =
      "a listener was destroyed by its own handler or on_failure, which it would have to wait for, "
      "or by an assignor";

  RunningListener(ListenerOptions options, Runtime& runtime, DeadLetters dead_letters,
                  CommitNote note)
      : context_{std::move(options), runtime.shared_from_this(), std::move(dead_letters),
                 std::move(note)} {}

  ~RunningListener() override {
    const WaitingForThreadsOf waiting(&context_);
    commit_timer().Stop(absl::OkStatus());
    if (ticker_ != nullptr) {
      ticker_->Join();
    } else {
      FinishMembers();
    }
  }

  // In an assignor, Start fails before it has started a thread, and destroys the listener.
  bool IsInUse() const {
    return CallFrame::Includes(&context_) || (InAssignor() && ticker_ != nullptr);
  }

  absl::Status Begin(Cluster& cluster) {
    const ListenerOptions& options = context_.options;
    const bool shares = options.sharing != Sharing::kNone;
    if (options.start_from == StartFrom::kLatest && !shares) {
      const absl::StatusOr<GroupDescription> group = cluster.admin().DescribeGroup(options.group);
      if (ReasonOf(group.status()) != Reason::kUnknownGroup) INLOG_RETURN_IF_ERROR(group.status());
      for (const GroupPartition& entry : group.value_or(GroupDescription()).partitions) {
        if (entry.committed) context_.resumed_topics.insert(entry.partition.topic);
      }
    }
    // All members join before any polls, so that no partition is assigned only to be revoked. They
    // also join before Start returns, so that StartFrom::kLatest misses nothing that is written
    // afterwards.
    for (int32_t index = 0; index < options.concurrency; ++index) {
      if (shares) {
        members_.push_back(std::make_unique<ShareGroupMember>(context_, index));
      } else {
        members_.push_back(std::make_unique<ListenerMember>(context_, index));
      }
      INLOG_RETURN_IF_ERROR(members_.back()->Subscribe(cluster));
    }
    for (const auto& member : members_) INLOG_RETURN_IF_ERROR(member->Spawn());
    INLOG_ASSIGN_OR_RETURN(ticker_,
                           context_.Spawn("inlog-commits", [this] { TickUntilStopped(); }));
    return absl::OkStatus();
  }

  void Pause() override {
    if (creator_.is_parent()) return;
    context_.state.Pause();
    InterruptMembers();
  }
  void Pause(const TopicPartition& partition) override {
    if (creator_.is_parent()) return;
    context_.state.Pause(partition);
    InterruptMembers();
  }
  void Resume() override {
    if (creator_.is_parent()) return;
    context_.state.Resume();
    InterruptMembers();
  }
  void Resume(const TopicPartition& partition) override {
    if (creator_.is_parent()) return;
    context_.state.Resume(partition);
    InterruptMembers();
  }
  absl::Status Skip(const TopicPartition& partition) override {
    INLOG_RETURN_IF_ERROR(creator_.Check());
    absl::Status ordered = context_.state.Skip(partition);
    InterruptMembers();
    return ordered;
  }

  std::vector<TopicPartition> assignment() const override {
    return creator_.is_parent() ? std::vector<TopicPartition>() : context_.state.assignment();
  }

  absl::Status Health() const override {
    INLOG_RETURN_IF_ERROR(creator_.Check());
    absl::Status health = commit_timer().stop_cause();
    // A thread that ran out of memory has ended without leaving a cause.
    if (const absl::Status cluster = context_.runtime->status();
        ReasonOf(cluster) == Reason::kOutOfResources)
      return cluster;
    if (commit_timer().stopping())
      health.Update(MakeError(Reason::kClosed, "the listener was stopped"));
    health.Update(context_.state.FirstTrouble());
    health.Update(commit_timer().commit_status());
    return health;
  }

  ListenerMetrics Metrics() const override {
    const ListenerCounters& counters = context_.counters;
    return {.group = context_.options.group,
            .healthy = Health().ok(),
            .records_handled = counters.records_handled,
            .handler_failures = counters.handler_failures,
            .dead_letters = counters.dead_letters,
            .paused_or_parked = counters.paused_or_parked,
            .busy_members = counters.busy_members,
            .handler_time = absl::Nanoseconds(counters.handler_nanos.load())};
  }

  absl::Status Stop(absl::Duration timeout) override {
    INLOG_RETURN_IF_ERROR(creator_.Check());
    commit_timer().Stop(absl::OkStatus());
    InterruptMembers();
    if (IsInUse() && timeout > absl::ZeroDuration()) {
      return MakeError(Reason::kMisuse,
                       "the listener is stopping, but its own handler or on_failure, or an "
                       "assignor, cannot wait for that: pass a timeout of zero");
    }
    std::optional<WaitingForThreadsOf> waiting;
    if (timeout > absl::ZeroDuration()) waiting.emplace(&context_);
    Runtime& runtime = *context_.runtime;
    const absl::Status waited =
        runtime.Await(finishing_, runtime.Now() + timeout, [&] { return finished_.load(); });
    // A cancellation also ends the handlers' waits, so it is safe to join the threads. The
    // exception is a zero timeout, with which the caller may itself be a handler.
    const bool ending = absl::IsCancelled(waited) && timeout > absl::ZeroDuration();
    if (!ending && !finished_.load()) {
      return MakeError(Reason::kTimedOut, absl::StrCat("the listener did not stop within ",
                                                       absl::FormatDuration(timeout),
                                                       ": a handler or a commit is still running"));
    }
    ticker_->Join();
    return ReasonOf(runtime.status()) == Reason::kOutOfResources ? runtime.status()
                                                                 : commit_timer().stop_cause();
  }

 private:
  CommitTimer& commit_timer() const { return *context_.commit_timer; }

  void InterruptMembers() {
    for (const auto& member : members_) member->Interrupt();
  }

  void TickUntilStopped() {
    while (commit_timer().AwaitTick(*context_.runtime, TickInterval(context_.options))) {
      for (const auto& member : members_) member->Tick();
      ReportCommits();
    }
    FinishMembers();
    ReportCommits();
    finished_.store(true);
    finishing_.Notify();
  }

  void FinishMembers() {
    // A handler that is still running needs its lock renewed.
    for (bool ended = false; !ended;) {
      for (const auto& member : members_) member->Tick();
      const Instant next = context_.runtime->Now() + TickInterval(context_.options);
      ended =
          std::ranges::all_of(members_, [&](const auto& one) { return one->AwaitLastTick(next); });
    }
    for (const auto& member : members_) member->Finish();
  }

  void ReportCommits() {
    const absl::Status news = commit_timer().TakeCommitNews();
    if (!news.ok()) context_.Report({.step = ListenerFailure::Step::kCommit, .error = news});
  }

  const CreatingProcess creator_;
  ListenerContext context_;
  std::vector<std::unique_ptr<GroupMember>> members_;
  std::atomic<bool> finished_{false};
  Signal finishing_{"a listener to stop"};
  std::shared_ptr<Task> ticker_;
};

// Returns null if the options are valid.
const char* ProblemWith(const ListenerOptions& options) {
  constexpr int32_t kConcurrencyMax = 1024;
  if (options.group.empty()) return "a listener needs a group";
  if (options.topics.empty() == options.topic_pattern.empty()) {
    return "a listener needs either topics or a topic_pattern";
  }
  if ((options.on_record == nullptr) == (options.on_batch == nullptr)) {
    return "a listener needs either on_record or on_batch";
  }
  if (options.concurrency < 1 || options.concurrency > kConcurrencyMax) {
    return "concurrency must be from 1 to 1024";
  }
  if (options.max_batch_records == 0) return "max_batch_records must be at least 1";
  if (options.commit_interval <= absl::ZeroDuration()) return "commit_interval must be positive";
  if (options.sharing != Sharing::kNone && !(options.topic_pattern + options.instance_id).empty())
    return "a listener in a share group can have neither a topic_pattern nor an instance_id";
  return nullptr;
}

}  // namespace
}  // namespace internal

Result<std::unique_ptr<Listener>> Listener::Start(Cluster& cluster, ListenerOptions options) {
  return internal::StartListenerWithNotes(cluster, std::move(options), nullptr);
}

Result<std::unique_ptr<Listener>> internal::StartListenerWithNotes(Cluster& cluster,
                                                                   ListenerOptions options,
                                                                   CommitNote note) try {
  if (const char* problem = internal::ProblemWith(options)) {
    return MakeError(Reason::kInvalidArgument, problem);
  }
  INLOG_RETURN_IF_ERROR(internal::CheckRetryPolicy(options.retry));
  INLOG_ASSIGN_OR_RETURN(internal::DeadLetters dead_letters,
                         internal::DeadLetters::Open(cluster, options));
  auto listener = internal::MakeHandle<internal::RunningListener>(
      std::move(options), cluster.runtime(), std::move(dead_letters), std::move(note));
  INLOG_RETURN_IF_ERROR(listener->Begin(cluster));
  return listener;
} catch (const std::bad_alloc&) {
  return internal::OutOfMemory();
}

}  // namespace inlog
