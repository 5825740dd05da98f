#include "streams/task_manager.h"

#include <algorithm>
#include <queue>

#include "base/check.h"

namespace inlog::streams::internal {
namespace {

constexpr size_t kInputBudgetMin = size_t{8} << 20;

// One poll's records, which count towards `total` for as long as any of them is held.
std::shared_ptr<const Records> Counted(Records records, size_t& total) {
  size_t bytes = 0;
  for (const RecordView& record : records)
    bytes += sizeof(RecordView) + inlog::internal::PayloadSize(record);
  total += bytes;
  return {new Records(std::move(records)), [bytes, &total](const Records* done) {
            INLOG_CHECK(total >= bytes);
            total -= bytes;
            delete done;
          }};
}

}  // namespace

TaskManager::TaskManager(ApplicationContext& shared, size_t thread, Consumer& consumer,
                         Writer& writer, size_t steps_per_commit)
    : thread_context_{shared, consumer, writer},
      state_(shared.state),
      runtime_(*shared.runtime),
      options_(shared.plan.options),
      thread_(thread),
      steps_per_commit_(steps_per_commit) {}

TaskManager::~TaskManager() { state_.Publish(thread_, {}); }

void TaskManager::Publish() {
  ApplicationState::ThreadStatus status;
  for (const auto& [id, task] : tasks_) task.AddTo(status);
  state_.Publish(thread_, std::move(status));
}

void TaskManager::Assign(const Names& names) {
  for (const TopicPartition& name : names) {
    const TaskId id = thread_context_.shared.plan.TaskOf(name);
    tasks_.try_emplace(id, thread_context_, id).first->second.AddInput(name);
  }
  Publish();
}

absl::Status TaskManager::Revoke(const Names& names) {
  const Plan& plan = thread_context_.shared.plan;
  const bool has_records = std::ranges::any_of(names, [&](const TopicPartition& name) {
    return !tasks_.at(plan.TaskOf(name)).inputs().at(name.topic).empty();
  });
  // Even an empty commit tells the consumer that those records are left to the next owner.
  if (dirty() || has_records) INLOG_RETURN_IF_ERROR(Commit());
  Names kept;
  for (const TopicPartition& name : names) {
    const auto task = tasks_.find(plan.TaskOf(name));
    if (task == tasks_.end()) continue;
    for (auto& [topic, input] : task->second.inputs()) {
      if (std::ranges::find(names, input.name()) != names.end()) continue;
      INLOG_RETURN_IF_ERROR(input.PutBack(thread_context_.consumer));
      kept.push_back(input.name());
    }
    INLOG_CHECK(!task->second.dirty());
    tasks_.erase(task);
  }
  Assign(kept);
  return absl::OkStatus();
}

void TaskManager::Deal(Records records) {
  const std::shared_ptr<const Records> owner =
      Counted(std::move(records), thread_context_.input_bytes);
  bool feeds_windows = false;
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
    feeds_windows |= task.feeds_windows();
    rest = rest.subspan(count);
  }
  if (!feeds_windows) return;
  for (auto& [id, task] : tasks_) {
    if (task.feeds_windows()) task.ForgetDrained();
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
  if (task.stopped().ok() && task.inputs().at(failure.partition->topic).empty()) task.Stop(failure);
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

absl::StatusOr<bool> TaskManager::Step(StreamTask& task, ProcessResult& round) {
  INLOG_ASSIGN_OR_RETURN(const StreamTask::Progress progress, task.Step());
  round.waiting |= progress == StreamTask::Progress::kWaiting;
  if (progress != StreamTask::Progress::kStepped) return false;
  round.stepped = true;
  ++steps_;
  round.interrupted =
      runtime_.Now() >= std::min(commit_due_, punctuation_due_) || IsFull() || state_.stopping();
  return true;
}

absl::Status TaskManager::StepInTimeOrder(ProcessResult& round) {
  std::vector<StreamTask*> feeders;
  // The times of their next steps, with their places in `feeders`.
  using Turn = std::pair<int64_t, size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  bool waiting = false;
  const auto line_up = [&](size_t place) -> absl::Status {
    INLOG_ASSIGN_OR_RETURN(const StreamTask::NextStep next, feeders[place]->LookAhead());
    if (next.progress == StreamTask::Progress::kStepped) turns.emplace(next.time_ms, place);
    waiting |= next.progress == StreamTask::Progress::kWaiting;
    return absl::OkStatus();
  };
  for (auto& [id, task] : tasks_) {
    if (!task.feeds_windows()) continue;
    feeders.push_back(&task);
    INLOG_RETURN_IF_ERROR(line_up(feeders.size() - 1));
  }
  while (!waiting && !turns.empty() && !round.interrupted) {
    const size_t place = turns.top().second;
    turns.pop();
    INLOG_RETURN_IF_ERROR(Step(*feeders[place], round).status());
    INLOG_RETURN_IF_ERROR(line_up(place));
  }
  round.waiting |= waiting;
  return absl::OkStatus();
}

absl::StatusOr<TaskManager::ProcessResult> TaskManager::Work() {
  INLOG_RETURN_IF_ERROR(StartTasks());
  INLOG_RETURN_IF_ERROR(Punctuate());
  // After a transaction has timed out, the first step must begin with none open.
  if (steps_per_commit_ == 1 && dirty()) INLOG_RETURN_IF_ERROR(Commit());
  ProcessResult round{.interrupted = state_.stopping()};
  bool fed_windows = false;
  auto next = tasks_.lower_bound(turn_);
  for (size_t left = tasks_.size(); left > 0 && !round.interrupted; --left, ++next) {
    if (next == tasks_.end()) next = tasks_.begin();
    StreamTask& task = next->second;
    if (!task.feeds_windows()) {
      for (bool more = true; more && !round.interrupted;) {
        INLOG_ASSIGN_OR_RETURN(more, Step(task, round));
      }
    } else if (!std::exchange(fed_windows, true)) {
      INLOG_RETURN_IF_ERROR(StepInTimeOrder(round));
    }
    turn_ = {next->first.subtopology, next->first.partition + 1};
  }

  const bool over_budget =
      thread_context_.input_bytes > std::max(options_.cache_bytes / 2, kInputBudgetMin);
  size_t stopped = 0;
  for (auto& [id, task] : tasks_) {
    INLOG_RETURN_IF_ERROR(task.Throttle(over_budget));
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

bool TaskManager::HasChores() const {
  return std::ranges::any_of(tasks_, [](const auto& task) { return task.second.HasChore(); });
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

absl::Status TaskManager::Commit() {
  std::vector<CommittedOffset> offsets;
  std::vector<StoreCommit> stores;
  for (auto& [id, task] : tasks_) INLOG_RETURN_IF_ERROR(task.PrepareCommit(offsets, stores));
  INLOG_RETURN_IF_ERROR(thread_context_.writer.Commit(thread_context_.consumer, offsets));
  for (StoreCommit& store : stores) INLOG_RETURN_IF_ERROR(store.Save());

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

void TaskManager::Purge(Instant now) {
  if (now < purge_due_) return;
  purge_due_ = Instant::Never();
  // Errors are ignored, because the next purge deletes these records too.
  for (const auto& [partition, offset] : std::exchange(purgeable_, {}))
    thread_context_.shared.cluster.admin().DeleteRecords(partition, offset).IgnoreError();
}

Instant TaskManager::NextDue() const {
  if (!dirty()) return std::min(punctuation_due_, purge_due_);
  return std::min({punctuation_due_, commit_due_, last_commit_ + options_.commit_interval});
}

}  // namespace inlog::streams::internal
