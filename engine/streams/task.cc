#include "streams/task.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/check.h"
#include "base/formatted.h"
#include "streams/dead_letters.h"

namespace inlog::streams::internal {

StreamTask::StreamTask(ThreadContext& thread_context, TaskId id)
    : thread_context_(thread_context),
      plan_(thread_context.shared.plan),
      part_(plan_.subtopologies[id.subtopology]),
      context_{plan_.graph, *thread_context.shared.runtime, id.partition} {}

void StreamTask::AddInput(const TopicPartition& name) {
  INLOG_CHECK(name.partition == context_.partition &&
              std::ranges::binary_search(part_.reads, name.topic));
  const size_t node = plan_.inputs.at(name.topic).node;
  inputs_.try_emplace(name.topic, name, node, plan_.graph.nodes[node]);
  if (part_.stores.empty() || name.partition < part_.tasks || !stopped_.ok()) return;
  Stop({Failure::Outcome::kTaskStopped, name, std::nullopt,
        Error(Reason::kInvalidArgument,
              "the topic has grown past %d partitions, so keys no longer find their state",
              part_.tasks)});
}

void StreamTask::Receive(const std::shared_ptr<const Records>& owner,
                         std::span<const RecordView> records) {
  inputs_.find(records.front().topic)->second.Add(owner, records);
  ForgetDrained();
}

void StreamTask::ForgetDrained() {
  for (auto& [topic, input] : inputs_) input.drained = false;
}

bool StreamTask::CanStart() const {
  return !pipeline_ && stopped_.ok() &&
         (part_.stores.empty() || inputs_.size() == part_.reads.size());
}

absl::Status StreamTask::Start(Restorer& restorer) {
  INLOG_CHECK(CanStart() && !dirty_);
  bool has_state = false;
  for (const std::string& name : part_.stores) {
    const std::string changelog = plan_.ChangelogOf(name);
    const absl::StatusOr<Restorer::Restored> restored =
        restorer.Restore(plan_.graph.stores.at(name), context_.partition);
    if (ReasonOf(restored.status()) == Reason::kCorruption) {
      Stop({Failure::Outcome::kTaskStopped, TopicPartition{changelog, context_.partition},
            std::nullopt, restored.status()});
      return absl::OkStatus();
    }
    INLOG_RETURN_IF_ERROR(restored.status());
    context_.stores.try_emplace(name, name, restored->store, restored->is_empty,
                                plan_.outputs.at(changelog).record_bytes,
                                thread_context_.cache_bytes);
    has_state |= !restored->is_empty;
  }
  // Read the offsets after restoring the stores, which waits for the last owner's transaction.
  INLOG_ASSIGN_OR_RETURN(const bool has_offsets, ReadStreamTime());
  if (has_state && !has_offsets) {
    Stop({Failure::Outcome::kTaskStopped, inputs_.begin()->second.name(), std::nullopt,
          Error(Reason::kNoCommittedOffset,
                "the task has state, but the group %s has no offsets for it, so records would "
                "count twice; to start over, stop every instance and delete the group and its "
                "-changelog and -repartition topics, or take a new id; to keep the state, commit "
                "the offsets to go on from",
                Quote(plan_.options.id))});
    return absl::OkStatus();
  }
  return Attempt([&] {
           pipeline_.emplace(plan_, part_, context_, output_).Reload();
           pipeline_->Init();
         })
      .status();
}

// The stream time and the punctuated time are in the metadata of each of the task's offsets.
absl::StatusOr<bool> StreamTask::ReadStreamTime() {
  bool found = false;
  for (const auto& [topic, input] : inputs_) {
    INLOG_ASSIGN_OR_RETURN(const auto committed, thread_context_.consumer.Committed(input.name()));
    if (!committed) continue;
    found = true;
    const std::pair<std::string, std::string> times = absl::StrSplit(committed->metadata, ' ');
    int64_t time = 0;
    if (absl::SimpleAtoi(times.first, &time))
      context_.stream_time_ms = std::max(context_.stream_time_ms, time);
    if (absl::SimpleAtoi(times.second, &time)) punctuated_ms_ = std::max(punctuated_ms_, time);
  }
  return found;
}

absl::Status StreamTask::CheckStores() {
  for (auto& [name, store] : context_.stores) {
    if (ReasonOf(store.status()) == Reason::kCorruption) Disown(*store.committed());
    INLOG_RETURN_IF_ERROR(store.status());
  }
  return absl::OkStatus();
}

template <typename Body>
absl::StatusOr<bool> StreamTask::Attempt(const Body& body) {
  INLOG_DCHECK(stopped_.ok() && output_.empty());
  const RecordView* const record = context_.record;
  const int64_t stream_time_ms = context_.stream_time_ms;
  context_.late_records = 0;
  const absl::Status done = Catch([&] {
    body();
    pipeline_->Release();
  });
  if (!done.ok()) [[unlikely]] {
    context_.stream_time_ms = stream_time_ms;
    return Failed(done, record);
  }
  for (auto& [name, store] : context_.stores) {
    if (!store.status().ok()) [[unlikely]]
      return CheckStores();
    store.Keep();
    dirty_ |= store.dirty();
  }
  if (context_.late_records > 0) thread_context_.shared.state.late_records += context_.late_records;
  dirty_ |= !output_.empty();
  INLOG_RETURN_IF_ERROR(output_.SendAll(thread_context_.writer));
  return true;
}

absl::StatusOr<bool> StreamTask::Failed(const absl::Status& error, const RecordView* record) {
  // An operator may set context_.record to null, so that no record becomes a dead letter. It never
  // sets another record.
  INLOG_CHECK(context_.record == nullptr || context_.record == record);
  INLOG_RETURN_IF_ERROR(CheckStores());
  // If the process is ending, a function that waited has failed only for that reason.
  INLOG_RETURN_IF_ERROR(context_.runtime.status());
  output_.Clear();
  for (auto& [name, store] : context_.stores) store.Undo();
  if (pipeline_) INLOG_RETURN_IF_ERROR(Catch([&] { pipeline_->Reload(); }));

  Failure failure{Failure::Outcome::kTaskStopped, inputs_.begin()->second.name(), std::nullopt,
                  error};
  if (record != nullptr) {
    failure.partition = record->topic_partition();
    failure.offset = record->offset;
  }
  if (context_.record != nullptr && !plan_.options.dead_letter_topic.empty()) {
    absl::Status refusal;
    INLOG_RETURN_IF_ERROR(SendDeadLetter(thread_context_.shared, thread_context_.writer,
                                         plan_.options.dead_letter_topic, *record, error, refusal));
    if (refusal.ok()) {
      failure.outcome = Failure::Outcome::kDeadLettered;
      thread_context_.shared.Report(failure).IgnoreError();
      return true;
    }
    failure.error = Reworded(
        error, Formatted("%s; and as a dead letter, %s", error.message(), refusal.message()));
  }
  Stop(failure);
  return false;
}

void StreamTask::Stop(const Failure& failure) {
  INLOG_CHECK(stopped_.ok() && failure.outcome == Failure::Outcome::kTaskStopped);
  stopped_ = thread_context_.shared.Report(failure);
}

bool StreamTask::IsDue(const Punctuation& punctuation) const {
  if (punctuation.clock != Clock::kStreamTime || context_.stream_time_ms <= punctuated_ms_)
    return false;
  const int64_t interval_ms = absl::ToInt64Milliseconds(punctuation.interval);
  return punctuated_ms_ < 0 || context_.stream_time_ms / interval_ms > punctuated_ms_ / interval_ms;
}

bool StreamTask::StreamTimeIsDue() const {
  return std::ranges::any_of(context_.punctuations,
                             [&](const Punctuation& punctuation) { return IsDue(punctuation); });
}

Input* StreamTask::Earliest() {
  Input* earliest = nullptr;
  for (auto& [topic, input] : inputs_) {
    if (input.empty()) continue;
    if (earliest == nullptr || std::pair(input.Time(), !input.is_table()) <
                                   std::pair(earliest->Time(), !earliest->is_table()))
      earliest = &input;
  }
  return earliest;
}

absl::StatusOr<bool> StreamTask::OthersAreDrained() {
  for (auto& [topic, input] : inputs_) {
    if (!input.empty() || input.drained) continue;
    INLOG_ASSIGN_OR_RETURN(const int64_t lag, thread_context_.consumer.Lag(input.name()));
    if (lag > 0) return false;
    input.drained = true;
  }
  return true;
}

absl::StatusOr<StreamTask::NextStep> StreamTask::LookAhead() {
  if (!running()) return NextStep{};
  if (HasChore()) return NextStep{Progress::kStepped};
  INLOG_ASSIGN_OR_RETURN(const bool knows_next, OthersAreDrained());
  if (!knows_next) return NextStep{Progress::kWaiting};
  Input* const input = Earliest();
  return input != nullptr ? NextStep{Progress::kStepped, input->Time()} : NextStep{};
}

absl::StatusOr<StreamTask::Progress> StreamTask::Step() {
  if (!running()) return Progress::kIdle;
  context_.record = nullptr;
  if (Node* const node = pipeline_->WithChore()) {
    INLOG_RETURN_IF_ERROR(Attempt([&] { node->DoChore(); }).status());
    return Progress::kStepped;
  }
  if (StreamTimeIsDue()) {
    INLOG_RETURN_IF_ERROR(Attempt([&] {
                            for (const Punctuation& punctuation : context_.punctuations) {
                              if (IsDue(punctuation)) punctuation.call(context_.stream_time_ms);
                            }
                            punctuated_ms_ = context_.stream_time_ms;
                            dirty_ = true;
                          }).status());
    return Progress::kStepped;
  }

  Input* const input = Earliest();
  if (input == nullptr) return Progress::kIdle;
  if (inputs_.size() > 1) {
    INLOG_ASSIGN_OR_RETURN(const bool is_next, OthersAreDrained());
    if (!is_next) return Progress::kWaiting;
  }
  context_.record = &input->front();
  INLOG_ASSIGN_OR_RETURN(const bool passed, Attempt([&] {
                           const Message& message = input->Head();
                           context_.stream_time_ms =
                               std::max(context_.stream_time_ms, message.timestamp_ms);
                           pipeline_->source(input->node()).Forward(message);
                         }));
  if (passed) input->Pop();
  dirty_ |= passed;
  return Progress::kStepped;
}

absl::StatusOr<Instant> StreamTask::Punctuate(Instant now) {
  Instant next = Instant::Never();
  for (Punctuation& punctuation : context_.punctuations) {
    if (running() && punctuation.due <= now) {
      context_.record = nullptr;
      INLOG_RETURN_IF_ERROR(
          Attempt([&] { punctuation.call(context_.runtime.WallTimeMs()); }).status());
      // Punctuations that were missed, because this one was late or slow, are skipped.
      const absl::Duration late = context_.runtime.Now() - punctuation.due;
      punctuation.due =
          punctuation.due + (absl::Floor(late, punctuation.interval) + punctuation.interval);
    }
    next = std::min(next, punctuation.due);
  }
  return running() ? next : Instant::Never();
}

absl::Status StreamTask::Throttle(bool over_budget) {
  for (auto& [topic, input] : inputs_)
    INLOG_RETURN_IF_ERROR(input.Throttle(thread_context_.consumer, over_budget, !stopped_.ok()));
  return absl::OkStatus();
}

absl::Status StreamTask::PrepareCommit(std::vector<CommittedOffset>& offsets,
                                       std::vector<StoreCommit>& stores) {
  if (!std::exchange(dirty_, false)) return absl::OkStatus();
  INLOG_CHECK(pipeline_ && output_.empty());
  // Commit even the offsets that have not moved: that fences a member that has lost the task.
  const std::string times = Formatted("%d %d", context_.stream_time_ms, punctuated_ms_);
  for (const auto& [topic, input] : inputs_) {
    INLOG_ASSIGN_OR_RETURN(const Offset offset, input.Position(thread_context_.consumer));
    offsets.push_back({input.name(), offset, times});
  }
  for (auto& [name, store] : context_.stores) {
    INLOG_RETURN_IF_ERROR(stores.emplace_back(store).Log(
        {plan_.ChangelogOf(name), context_.partition}, thread_context_.writer, context_.runtime));
  }
  return absl::OkStatus();
}

void StreamTask::EmptyCaches() {
  for (auto& [name, store] : context_.stores) store.EmptyCache();
}

void StreamTask::AddTo(ApplicationState::ThreadStatus& status) const {
  status.stopped.Update(stopped_);
  if (!pipeline_) return;
  for (const auto& [topic, input] : inputs_) status.inputs.insert(input.name());
  for (const auto& [name, store] : context_.stores)
    status.stores[{name, context_.partition}] = store.committed();
}

}  // namespace inlog::streams::internal
