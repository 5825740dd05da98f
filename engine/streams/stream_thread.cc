#include "streams/stream_thread.h"

#include <algorithm>

#include "absl/strings/numbers.h"

namespace inlog::streams::internal {
namespace {

// A subscription needs a topic, and this pattern matches none.
constexpr std::string_view kNoTopic = " ";

}  // namespace

absl::StatusOr<std::unique_ptr<StreamThread>> StreamThread::Open(ApplicationContext& shared,
                                                                 size_t thread, bool careful) {
  auto stream_thread = std::make_unique<StreamThread>(shared, thread);
  INLOG_RETURN_IF_ERROR(stream_thread->Join(careful));
  return stream_thread;
}

absl::Status StreamThread::DismissEarlierThreads(ApplicationContext& shared) {
  const ApplicationOptions& options = shared.plan.options;
  if (options.instance_id.empty()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const GroupDescription group,
                         shared.cluster.admin().DescribeGroup(options.id));
  for (const MemberDescription& member : group.members) {
    const std::string& id = member.instance_id;
    size_t thread = 0;
    if (member.present || !id.starts_with(shared.client_prefix) ||
        !absl::SimpleAtoi(id.substr(shared.client_prefix.size()), &thread) ||
        thread < shared.plan.stream_threads())
      continue;
    INLOG_ASSIGN_OR_RETURN(
        const std::unique_ptr<Consumer> consumer,
        shared.cluster.NewConsumer(
            {.group = options.id, .instance_id = id, .assignor = TaskAssignor(shared.plan)}));
    INLOG_RETURN_IF_ERROR(consumer->SubscribePattern(kNoTopic));
    INLOG_RETURN_IF_ERROR(consumer->Unsubscribe());
    // This aborts a transaction that the thread left open.
    INLOG_RETURN_IF_ERROR(shared.cluster.NewProducer({.transactional_id = id}).status());
  }
  return absl::OkStatus();
}

absl::Status StreamThread::Join(bool careful) {
  const ApplicationOptions& options = shared_.plan.options;
  const std::string id = shared_.client_prefix + std::to_string(thread_);
  ConsumerOptions member{.group = options.id,
                         .max_poll_records = 2048,
                         .max_poll_bytes = size_t{4} << 20,
                         .client_id = id,
                         .instance_id = options.instance_id.empty() ? "" : id,
                         .session_timeout = options.session_timeout,
                         // Evicting a member with a slow handler would only start another handler
                         // on that record.
                         .max_poll_interval = absl::InfiniteDuration(),
                         .assignor = TaskAssignor(shared_.plan)};
  absl::StatusOr<std::unique_ptr<Consumer>> consumer = shared_.cluster.NewConsumer(member);
  if (ReasonOf(consumer.status()) == Reason::kUnsupported) {
    // The range assignor also keeps a task's partitions together, if the topics have equally many.
    member.assignor = RangeAssignor();
    consumer = shared_.cluster.NewConsumer(member);
  }
  INLOG_ASSIGN_OR_RETURN(consumer_, std::move(consumer));

  // Subscribe before opening the Writer, so that a second instance with the same instance id is
  // refused before it can fence the first.
  INLOG_RETURN_IF_ERROR(Subscribe());
  INLOG_ASSIGN_OR_RETURN(writer_, Writer::Open(shared_.cluster, shared_.plan, id));
  tasks_.emplace(shared_, thread_, *consumer_, *writer_, topics_, careful ? 1 : SIZE_MAX);
  shared_.state.Attach(thread_, consumer_.get());
  return absl::OkStatus();
}

absl::Status StreamThread::Subscribe() {
  INLOG_ASSIGN_OR_RETURN(const bool changed, topics_.Update());
  if (!changed) return absl::OkStatus();
  // A rebalance does not end a poll, so each callback wakes it. Otherwise the thread would start
  // its new tasks, or notice a failure, only when the next record arrives.
  RebalanceCallbacks callbacks{
      .on_assigned =
          [this](const TaskManager::Names& names) {
            if (failure_.ok()) failure_ = tasks_->Assign(names);
            consumer_->Wake();
          },
      .on_revoked =
          [this](const TaskManager::Names& names) {
            if (failure_.ok()) failure_ = tasks_->Revoke(names);
            consumer_->Wake();
          },
      .on_lost =
          [this](const TaskManager::Names& names) {
            failure_.Update(
                Error(Reason::kNotAssigned, "the member has lost %s", names.front().ToString()));
            consumer_->Wake();
          }};
  return topics_.names().empty() ? consumer_->SubscribePattern(kNoTopic, std::move(callbacks))
                                 : consumer_->Subscribe(topics_.names(), std::move(callbacks));
}

absl::StatusOr<bool> StreamThread::Poll(absl::Duration timeout) {
  absl::StatusOr<Records> records = consumer_->Poll(timeout);
  // Progress in event time wakes every thread, which ends its next poll unread. A busy thread would
  // take that for the end of its input, and commit.
  if (timeout == absl::ZeroDuration() && failure_.ok() && records.ok() && records->empty())
    records = consumer_->Poll(timeout);
  INLOG_RETURN_IF_ERROR(failure_);
  if (!records.ok()) INLOG_RETURN_IF_ERROR(tasks_->PollFailed(records.status()));
  if (!records.ok() || records->empty()) return false;
  tasks_->Deal(*std::move(records));
  const absl::Status synced = shared_.global_tables.CatchUp();
  // After a stop, no more records are processed.
  if (!shared_.state.stopping()) INLOG_RETURN_IF_ERROR(synced);
  return true;
}

absl::Status StreamThread::Run() {
  ApplicationState& state = shared_.state;
  Runtime& runtime = *shared_.runtime;
  uint64_t answered = 0;
  absl::Duration timeout;
  absl::Duration patience;
  // Timers and punctuations can look up a global table before any record is polled.
  INLOG_RETURN_IF_ERROR(shared_.global_tables.CatchUp());
  while (!state.stopping()) {
    const uint64_t request = state.last_request();
    if (topics_.due() != Instant::Never() &&
        (request != answered || runtime.Now() >= topics_.due()))
      INLOG_RETURN_IF_ERROR(Subscribe());
    INLOG_ASSIGN_OR_RETURN(const bool received,
                           Poll(request != answered ? absl::ZeroDuration() : timeout));
    INLOG_ASSIGN_OR_RETURN(const TaskManager::ProcessResult round, tasks_->Work());

    const Instant now = runtime.Now();
    const bool settles = request != answered && !tasks_->HasWorkLeft();
    // If the records of this poll must wait, those of the next may not.
    const bool is_busy = round.stepped || received;
    // A thread with nothing left to do commits at once, unless it has committed within the
    // interval.
    const bool dry =
        !is_busy && ((state.has_waiters() && !round.waiting) ||
                     now - tasks_->last_commit() >= shared_.plan.options.commit_interval);
    const bool overlap = is_busy && !settles;
    if (tasks_->dirty() && (settles || dry || tasks_->MustCommit(now)))
      INLOG_RETURN_IF_ERROR(tasks_->Commit(overlap));
    if (!overlap) INLOG_RETURN_IF_ERROR(tasks_->FinishSaving());
    if (settles) state.NoteSettled(thread_, answered = request);
    if (!tasks_->dirty()) tasks_->Purge(now);

    if (is_busy) {
      timeout = patience = absl::ZeroDuration();
      continue;
    }
    if (!round.waiting && !tasks_->dirty()) state.NoteHealthy(thread_, /*committed=*/false);
    const Instant due = std::min(tasks_->NextDue(), topics_.due());
    timeout = due == Instant::Never() ? absl::InfiniteDuration() : due - runtime.Now();
    if (!round.waiting) continue;
    // The task may be waiting only for markers, which do not end a poll, so keep the poll short.
    patience = Longer(patience);
    timeout = std::min(timeout, patience);
  }
  return Close();
}

absl::Status StreamThread::Close() {
  if (tasks_->dirty()) INLOG_RETURN_IF_ERROR(tasks_->Commit());
  INLOG_RETURN_IF_ERROR(tasks_->FinishSaving());
  tasks_->Purge(Instant::Never());
  const absl::Status closed = consumer_->Close();
  return failure_.ok() ? closed : failure_;
}

}  // namespace inlog::streams::internal
