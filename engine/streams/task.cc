#include "streams/task.h"

#include <algorithm>
#include <ranges>

#include "base/check.h"
#include "base/formatted.h"
#include "streams/dead_letters.h"

namespace inlog::streams::internal {

StreamTask::StreamTask(ThreadContext& thread_context, TaskId id)
    : thread_context_(thread_context),
      plan_(thread_context.shared.plan),
      part_(plan_.subtopologies[id.subtopology]),
      context_{plan_.graph,
               *thread_context.shared.runtime,
               id.partition,
               {*thread_context.shared.runtime, plan_.options.max_time_ahead},
               thread_context.shared.global_tables} {
  for (const size_t node : part_.nodes) {
    const NodePlace& place = plan_.stages.places[node];
    Stage& stage = stages_.try_emplace(place.stage, thread_context.shared, place.general_timeline)
                       .first->second;
    const std::optional<Source>& source = plan_.graph.nodes[node].source;
    if (source && source->pattern) stage.AddPattern(thread_context.topics);
  }
}

void StreamTask::AddInput(const TopicPartition& name) {
  INLOG_CHECK(name.partition == context_.partition && !started());
  const auto make = plan_.PlaceOf(name.topic).has_watermarks ? NewRepartitionInput : NewSourceInput;
  if (!inputs_.contains(name.topic)) inputs_[name.topic] = make(thread_context_.inputs, name);
  if (part_.stores.empty() || name.partition < part_.tasks || !stopped_.ok()) return;
  Stop({Failure::Outcome::kTaskStopped, name, std::nullopt,
        Error(Reason::kInvalidArgument,
              "the topic has grown past %d partitions, so keys no longer find their state",
              part_.tasks)});
}

void StreamTask::Receive(const std::shared_ptr<const Records>& owner,
                         std::span<const RecordView> records) {
  Input& input = *inputs_.find(records.front().topic)->second;
  input.Add(owner, records);
  StageOf(input).ForgetDrained();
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
    const auto local = std::make_shared<LocalStore>(context_.runtime, restored->store);
    local_stores_.try_emplace(name, local);
    context_.stores.try_emplace(name, name, local, restored->is_empty,
                                plan_.outputs.at(changelog).record_bytes,
                                thread_context_.cache_bytes, plan_.options.cache_bytes);
    has_state |= !restored->is_empty;
  }
  // Read the offsets after restoring the stores, which waits for the last owner's transaction.
  INLOG_ASSIGN_OR_RETURN(const bool has_offsets, StartInputs());
  if (has_state && !has_offsets) {
    Stop({Failure::Outcome::kTaskStopped, inputs_.begin()->second->name(), std::nullopt,
          Error(
              Reason::kNoCommittedOffset,
              "the task has state, but the group %s has no offsets for it, so records would "
              "count twice; to start over, stop every instance and run `inlog streams --reset "
              "--application-id %s --execute`; to keep the state, commit the offsets to go on from",
              Quote(plan_.options.id), plan_.options.id)});
    return absl::OkStatus();
  }
  return Attempt([&] {
           pipeline_.emplace(thread_context_.shared, part_, context_, stages_, output_).Reload();
           pipeline_->Init();
         })
      .status();
}

absl::StatusOr<bool> StreamTask::StartInputs() {
  bool found = false;
  context_.lookup_marks.looked_up_ms = kEndOfTime;
  for (const auto& [topic, input] : inputs_) {
    INLOG_ASSIGN_OR_RETURN(const auto committed, thread_context_.consumer.Committed(input->name()));
    found |= committed.has_value();
    const InputProgress progress =
        InputProgress::Parse(committed ? committed->metadata : "").For(input->place());
    INLOG_RETURN_IF_ERROR(input->Start(committed));
    StageOf(*input).AddInput(*input, progress);
    committed_[input.get()] = {committed ? committed->offset : 0, progress};
    context_.stream_time_ms = std::max(context_.stream_time_ms, progress.stream_time_ms);
    punctuated_ms_ = std::max(punctuated_ms_, progress.punctuated_ms);
    // A new input begins with old records, and no earlier lookup should have seen those.
    LookupOrder::Marks& marks = context_.lookup_marks;
    marks = {std::min(marks.looked_up_ms, progress.lookups.looked_up_ms),
             std::max(marks.deleted_ms, progress.lookups.deleted_ms)};
  }
  return found;
}

InputProgress StreamTask::ProgressOf(const Input& input) {
  InputProgress progress{context_.stream_time_ms, punctuated_ms_};
  progress.clock_epoch = input.place().clock_epoch;
  progress.lookups = context_.lookup_marks;
  input.Save(progress);
  StageOf(input).Save(input, progress);
  return progress;
}

bool StreamTask::HasNews(const Input& input, const InputProgress& now, bool is_idle) const {
  const auto& [offset, before] = committed_.at(&input);
  // Markers move the position too, and a group that stays before them shows a lag.
  if (is_idle && input.waiting_records() == 0 && input.Position().value_or(offset) > offset)
    return true;
  if (!plan_.stages.is_shared[input.place().general_timeline]) return false;
  return now.watermarks != before.watermarks || now.seen_ms > before.seen_ms ||
         (input.place().is_timed() && plan_.stages.is_shared[input.place().timeline] &&
          now.done_ms > before.done_ms);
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
  context_.late.clear();
  context_.headers.Clear();
  context_.records_out = 0;
  const absl::Status done = Catch([&] {
    body();
    pipeline_->Release();
  });
  // A processor may have caught the exception.
  INLOG_RETURN_IF_ERROR(context_.interruption);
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
  dirty_ |= !output_.empty();
  records_out_ += context_.records_out;
  INLOG_RETURN_IF_ERROR(output_.SendAll(thread_context_.writer));
  if (!context_.late.empty()) [[unlikely]]
    INLOG_RETURN_IF_ERROR(ReportLate(record));
  return true;
}

absl::Status StreamTask::ReportLate(const RecordView* record) {
  ApplicationContext& shared = thread_context_.shared;
  const Lateness& first = context_.late.front();
  Failure failure{Failure::Outcome::kLate,
                  record != nullptr ? record->topic_partition() : inputs_.begin()->second->name(),
                  record != nullptr ? std::optional(record->offset) : std::nullopt,
                  Error(Reason::kLateRecord,
                        "the event time %d is too late for the store %s, whose stream time is %d",
                        first.timestamp_ms, Quote(first.store), first.stream_time_ms)};
  bool is_kept = false;
  if (record != nullptr && !plan_.options.late_topic.empty()) {
    absl::Status refusal;
    INLOG_RETURN_IF_ERROR(SendDeadLetter(shared, thread_context_.writer, plan_.options.late_topic,
                                         *record, failure.error, refusal));
    is_kept = refusal.ok();
    if (!is_kept)
      failure.error = Reworded(failure.error,
                               Formatted("%s; and %s", failure.error.message(), refusal.message()));
  }
  shared.state.late_records += context_.late.size();
  const absl::Status reported = shared.Report(failure);
  if (!is_kept) shared.state.NoteLate(reported, context_.runtime.Now());
  return absl::OkStatus();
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

  Failure failure{Failure::Outcome::kTaskStopped, inputs_.begin()->second->name(), std::nullopt,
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
      ++thread_context_.shared.state.dead_letters;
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

bool StreamTask::HasWorkLeft() const {
  return running() && (StreamTimeIsDue() || std::ranges::any_of(stages_, [](const auto& stage) {
                         return stage.second.HasWorkLeft();
                       }));
}

bool StreamTask::IsBehind() const {
  return running() &&
         std::ranges::any_of(inputs_, [](const auto& input) { return input.second->is_behind(); });
}

Instant StreamTask::NextTick() const {
  Instant next = Instant::Never();
  for (const auto& [id, stage] : stages_) next = std::min(next, stage.tick_due());
  return running() ? next : Instant::Never();
}

void StreamTask::BeginRound() {
  if (!running()) return;
  for (auto& [id, stage] : stages_) stage.Refresh();
}

void StreamTask::EndRound(bool is_idle) {
  if (!started()) return;
  ApplicationState& state = thread_context_.shared.state;
  if (records_in_ > 0) state.records_in += std::exchange(records_in_, 0);
  if (records_out_ > 0) state.records_out += std::exchange(records_out_, 0);
  // A task that has stopped still reports how far it came. The results of a punctuation must come
  // before a watermark that passes their time.
  if (running() && StreamTimeIsDue()) return;
  for (auto& [id, stage] : stages_) stage.UpdateWatermarks();
  for (const auto& [topic, input] : inputs_) {
    const InputProgress progress = ProgressOf(*input);
    dirty_ = dirty_ || HasNews(*input, progress, is_idle);
    InputGauges& gauges = *input->gauges();
    gauges.watermark_ms = progress.clocks.own_ms;
    gauges.seen_ms = progress.seen_ms;
    gauges.waiting_records = input->waiting_records();
  }
}

absl::StatusOr<bool> StreamTask::Step() {
  if (!running()) return false;
  context_.record = nullptr;
  if (StreamTimeIsDue()) {
    INLOG_RETURN_IF_ERROR(Attempt([&] {
                            for (const Punctuation& punctuation : context_.punctuations) {
                              if (IsDue(punctuation)) punctuation.call(context_.stream_time_ms);
                            }
                            punctuated_ms_ = context_.stream_time_ms;
                            dirty_ = true;
                          }).status());
    return true;
  }
  // Later stages go first, so that their records do not pile up.
  for (auto& [id, stage] : std::views::reverse(stages_)) {
    const Stage::Next next = stage.Choose();
    if (next.input != nullptr) return Process(*next.input);
    if (next.timer == nullptr) continue;
    INLOG_RETURN_IF_ERROR(Attempt([&] { next.timer->OnTimer(); }).status());
    return true;
  }
  return false;
}

absl::StatusOr<bool> StreamTask::Process(Input& input) {
  INLOG_ASSIGN_OR_RETURN(context_.record, input.Front());
  if (context_.record == nullptr) return true;
  INLOG_ASSIGN_OR_RETURN(const bool passed, Attempt([&] {
                           const Message& message = input.Head();
                           context_.stream_time_ms =
                               std::max(context_.stream_time_ms, message.timestamp_ms);
                           pipeline_->source(input.node()).Forward(message);
                         }));
  if (!passed) return true;
  input.Pop();
  dirty_ = true;
  if (!plan_.graph.nodes[input.node()].internal) ++records_in_;
  return true;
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

absl::Status StreamTask::Throttle() {
  for (const auto& [topic, input] : inputs_) INLOG_RETURN_IF_ERROR(input->Throttle(!stopped_.ok()));
  return absl::OkStatus();
}

absl::Status StreamTask::PrepareCommit(std::vector<CommittedOffset>& offsets,
                                       std::vector<StoreCommit>& stores) {
  if (!std::exchange(dirty_, false)) return absl::OkStatus();
  INLOG_CHECK(pipeline_ && output_.empty());
  // Commit even the offsets that have not moved: that fences a member that has lost the task.
  for (const auto& [topic, input] : inputs_) {
    auto& [offset, progress] = committed_.at(input.get());
    INLOG_ASSIGN_OR_RETURN(offset, input->Position());
    progress = ProgressOf(*input);
    offsets.push_back({input->name(), offset, progress.ToString()});
  }
  for (auto& [name, store] : context_.stores) {
    INLOG_RETURN_IF_ERROR(stores.emplace_back(store, *local_stores_.at(name))
                              .Log({plan_.ChangelogOf(name), context_.partition},
                                   thread_context_.writer, context_.runtime));
  }
  return absl::OkStatus();
}

absl::Status StreamTask::FinishSaving() {
  for (const auto& [name, store] : local_stores_) INLOG_RETURN_IF_ERROR(store->FinishSaving());
  return absl::OkStatus();
}

void StreamTask::EmptyCaches() {
  for (auto& [name, store] : context_.stores) store.EmptyCache();
}

void StreamTask::AddTo(ApplicationState::ThreadStatus& status) const {
  status.stopped.Update(stopped_);
  if (!pipeline_) return;
  for (const auto& [topic, input] : inputs_) status.inputs[input->name()] = input->gauges();
  for (const auto& [name, store] : local_stores_)
    status.stores[{name, context_.partition}] = store->saved();
}

}  // namespace inlog::streams::internal
