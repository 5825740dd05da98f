#include "streams/task_manager.h"

#include <algorithm>

#include "base/check.h"
#include "streams/manifest.h"

namespace inlog::streams::internal {

TaskManager::TaskManager(ApplicationContext& shared, size_t thread, Consumer& consumer,
                         Writer& writer, InputTopics& topics, size_t steps_per_commit)
    : thread_context_{shared, consumer, writer, topics},
      state_(shared.state),
      board_(shared.board),
      runtime_(*shared.runtime),
      options_(shared.plan.options),
      thread_(thread),
      steps_per_commit_(steps_per_commit) {
  // An earlier StreamThread may have ended between a commit and its survey.
  board_.RequestSurvey();
}

TaskManager::~TaskManager() { state_.Publish(thread_, {}); }

void TaskManager::Publish() {
  ApplicationState::ThreadStatus status;
  for (const auto& [id, task] : tasks_) task.AddTo(status);
  state_.Publish(thread_, std::move(status));
  board_.RequestSurvey();
}

absl::Status TaskManager::Assign(const Names& names) {
  const Plan& plan = thread_context_.shared.plan;
  // The inputs of a task that has started are fixed, so such a task starts again.
  std::set<TaskId> started;
  for (const TopicPartition& name : names) {
    const auto task = tasks_.find(plan.TaskOf(name));
    if (task != tasks_.end() && task->second.started()) started.insert(task->first);
  }
  INLOG_RETURN_IF_ERROR(Rebuild(started, {}));
  AddInputs(names);
  return absl::OkStatus();
}

absl::Status TaskManager::Revoke(const Names& names) {
  std::set<TaskId> losing;
  for (const TopicPartition& name : names) losing.insert(thread_context_.shared.plan.TaskOf(name));
  return Rebuild(losing, names);
}

void TaskManager::AddInputs(const Names& names) {
  for (const TopicPartition& name : names) {
    const TaskId id = thread_context_.shared.plan.TaskOf(name);
    tasks_.try_emplace(id, thread_context_, id).first->second.AddInput(name);
  }
  Publish();
}

absl::Status TaskManager::Rebuild(const std::set<TaskId>& ids, const Names& leaving) {
  if (ids.empty()) return absl::OkStatus();
  const bool has_records = std::ranges::any_of(leaving, [&](const TopicPartition& name) {
    return tasks_.at(thread_context_.shared.plan.TaskOf(name))
               .inputs()
               .at(name.topic)
               ->waiting_records() > 0;
  });
  // Even an empty commit tells the consumer that those records are left to the next owner.
  if (dirty() || has_records) INLOG_RETURN_IF_ERROR(Commit());
  Names kept;
  for (const TaskId id : ids) {
    for (const auto& [topic, input] : tasks_.at(id).inputs()) {
      if (std::ranges::find(leaving, input->name()) != leaving.end()) continue;
      INLOG_RETURN_IF_ERROR(input->PutBack());
      kept.push_back(input->name());
    }
    INLOG_CHECK(!tasks_.at(id).dirty());
    tasks_.erase(id);
  }
  AddInputs(kept);
  return absl::OkStatus();
}

void TaskManager::Deal(Records records) {
  const std::shared_ptr<const Records> owner = thread_context_.inputs.Hold(std::move(records));
  for (std::span<const RecordView> rest(*owner); !rest.empty();) {
    const RecordView& first = rest.front();
    const auto count = static_cast<size_t>(
        std::ranges::partition_point(rest,
                                     [&](const RecordView& record) {
                                       return record.partition == first.partition &&
                                              record.topic == first.topic;
                                     }) -
        rest.begin());
    StreamTask& task = tasks_.at(thread_context_.shared.plan.TaskOf(first.topic_partition()));
    task.Receive(owner, rest.first(count));
    rest = rest.subspan(count);
  }
}

absl::Status TaskManager::PollFailed(const absl::Status& error) {
  const std::optional<OffsetRange> range = UnreadableRange(error);
  Failure failure{Failure::Outcome::kRecordsGone, PartitionOf(error),
                  range ? std::optional(range->start) : std::nullopt, error};
  if (ReasonOf(error) == Reason::kOffsetOutOfRange) {
    state_.NoteLoss(thread_context_.shared.Report(failure));
    return absl::OkStatus();
  }
  if (ReasonOf(error) != Reason::kCorruption || !failure.partition) return error;
  StreamTask& task = tasks_.at(thread_context_.shared.plan.TaskOf(*failure.partition));
  failure.outcome = Failure::Outcome::kTaskStopped;
  // Process the records before the damage first. The next poll reports the damage again.
  if (task.stopped().ok() && task.inputs().at(failure.partition->topic)->IsExhausted())
    task.Stop(failure);
  return absl::OkStatus();
}

absl::Status TaskManager::StartTasks() {
  Restorer restorer(thread_context_.shared);
  for (auto& [id, task] : tasks_) {
    if (!task.CanStart()) continue;
    // Commit first, because restoring can take longer than the transaction timeout.
    if (dirty()) INLOG_RETURN_IF_ERROR(Commit());
    const absl::Status started = task.Start(restorer);
    // A restore that a stop interrupts is harmless. But if the task runs, the error came from its
    // Init step, which may be half done, so the thread must end.
    if (ReasonOf(started) == Reason::kClosed && state_.stopping() && !task.running()) break;
    INLOG_RETURN_IF_ERROR(started);
    // What Init wrote has begun a transaction. Commit it, or a slow first record could make it time
    // out on every attempt.
    if (dirty()) INLOG_RETURN_IF_ERROR(Commit());
    punctuation_due_ = Instant{};
    Publish();
  }
  return absl::OkStatus();
}

absl::Status TaskManager::Punctuate() {
  const Instant now = runtime_.Now();
  if (!dirty()) commit_due_ = now + options_.commit_interval;
  if (now < punctuation_due_) return absl::OkStatus();
  punctuation_due_ = Instant::Never();
  for (auto& [id, task] : tasks_) {
    INLOG_ASSIGN_OR_RETURN(const Instant next, task.Punctuate(now));
    punctuation_due_ = std::min(punctuation_due_, next);
  }
  return absl::OkStatus();
}

absl::Status TaskManager::Run(StreamTask& task, ProcessResult& round) {
  while (!round.interrupted) {
    INLOG_ASSIGN_OR_RETURN(const bool stepped, task.Step());
    if (!stepped) break;
    round.stepped = true;
    ++steps_;
    round.interrupted = runtime_.HasReached(std::min(commit_due_, punctuation_due_)) || IsFull() ||
                        state_.stopping();
  }
  return absl::OkStatus();
}

absl::StatusOr<TaskManager::ProcessResult> TaskManager::Work() {
  INLOG_RETURN_IF_ERROR(StartTasks());
  INLOG_RETURN_IF_ERROR(Punctuate());
  // After a transaction has timed out, the first step must begin with none open.
  if (steps_per_commit_ == 1 && dirty()) INLOG_RETURN_IF_ERROR(Commit());
  board_.SurveyIfDue(thread_context_.shared.cluster.admin(), runtime_.Now());
  for (auto& [id, task] : tasks_) task.BeginRound();
  ProcessResult round{.interrupted = state_.stopping()};
  auto next = tasks_.lower_bound(turn_);
  for (size_t left = tasks_.size(); left > 0 && !round.interrupted; --left, ++next) {
    if (next == tasks_.end()) next = tasks_.begin();
    INLOG_RETURN_IF_ERROR(Run(next->second, round));
    turn_ = {next->first.subtopology, next->first.partition + 1};
  }

  size_t stopped = 0;
  for (auto& [id, task] : tasks_) {
    task.EndRound(/*is_idle=*/!round.stepped);
    INLOG_RETURN_IF_ERROR(task.Throttle());
    round.waiting |= task.IsBehind();
    if (!task.stopped().ok()) ++stopped;
  }
  if (std::exchange(stopped_tasks_, stopped) != stopped) {
    // Commit first, so that whoever sees the stop also sees all output from before it.
    if (dirty()) INLOG_RETURN_IF_ERROR(Commit());
    Publish();
  }
  if (IsFull() && !dirty()) Relieve();
  return round;
}

bool TaskManager::HasWorkLeft() const {
  return std::ranges::any_of(tasks_, [](const auto& task) { return task.second.HasWorkLeft(); });
}

bool TaskManager::dirty() const {
  return std::ranges::any_of(tasks_, [](const auto& task) { return task.second.dirty(); });
}

bool TaskManager::IsFull() const {
  return thread_context_.cache_bytes > options_.cache_bytes || steps_ >= steps_per_commit_;
}

void TaskManager::Relieve() {
  INLOG_CHECK(!dirty());
  steps_ = 0;
  if (thread_context_.cache_bytes <= options_.cache_bytes) return;
  for (auto& [id, task] : tasks_) task.EmptyCaches();
  INLOG_CHECK(thread_context_.cache_bytes == 0);
}

bool TaskManager::MustCommit(Instant now) const { return now >= commit_due_ || IsFull(); }

absl::Status TaskManager::Commit(bool overlap) {
  std::vector<CommittedOffset> offsets;
  std::vector<StoreCommit> stores;
  for (auto& [id, task] : tasks_) INLOG_RETURN_IF_ERROR(task.PrepareCommit(offsets, stores));
  INLOG_RETURN_IF_ERROR(thread_context_.writer.Commit(thread_context_.consumer, offsets));
  for (StoreCommit& store : stores) INLOG_RETURN_IF_ERROR(store.StartSaving());
  if (!overlap) INLOG_RETURN_IF_ERROR(FinishSaving());

  // The note is outside the transaction, which would hide the manifest from its readers while it
  // is open. If the write fails, the next commit tries again.
  if (ApplicationContext& shared = thread_context_.shared;
      !offsets.empty() && shared.owes_commit_note.exchange(false))
    shared.owes_commit_note = !WriteCommitNote(shared.cluster, options_.id).ok();
  board_.NoteCommit(offsets);
  ++state_.commits;
  last_commit_ = runtime_.Now();
  if (steps_ > 0) steps_per_commit_ = std::min(steps_per_commit_, SIZE_MAX / 2) * 2;
  Relieve();
  for (const CommittedOffset& offset : offsets) {
    if (!thread_context_.shared.plan.IsRepartitionTopic(offset.partition.topic)) continue;
    purgeable_[offset.partition] = offset.offset;
    purge_due_ = std::min(purge_due_, last_commit_ + options_.purge_interval);
  }
  state_.NoteHealthy(thread_, /*committed=*/true);
  return absl::OkStatus();
}

absl::Status TaskManager::FinishSaving() {
  for (auto& [id, task] : tasks_) INLOG_RETURN_IF_ERROR(task.FinishSaving());
  return absl::OkStatus();
}

void TaskManager::Purge(Instant now) {
  if (now < purge_due_) return;
  purge_due_ = Instant::Never();
  // Errors are ignored, because the next purge deletes these records too.
  for (const auto& [partition, offset] : std::exchange(purgeable_, {}))
    thread_context_.shared.cluster.admin().DeleteRecords(partition, offset).IgnoreError();
}

Instant TaskManager::NextDue() const {
  Instant due = std::min(punctuation_due_, board_.survey_due());
  for (const auto& [id, task] : tasks_) due = std::min(due, task.NextTick());
  if (!dirty()) return std::min(due, purge_due_);
  return std::min({due, commit_due_, last_commit_ + options_.commit_interval});
}

}  // namespace inlog::streams::internal
