#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "streams/changelog.h"
#include "streams/input.h"
#include "streams/pipeline.h"

namespace inlog::streams::internal {

// What the tasks of one thread share.
struct ThreadContext {
  ApplicationContext& shared;
  Consumer& consumer;
  Writer& writer;
  InputTopics& topics;
  size_t cache_bytes = 0;
  InputContext inputs{shared.plan, shared.board, *shared.runtime, shared.cluster, consumer};
};

// Processes one partition of a sub-topology, and owns its inputs, stores and operators. After an
// error from any call, all uncommitted work of the thread must be discarded. The failure of a
// record is not such an error.
class StreamTask {
 public:
  using Inputs = std::map<std::string, std::unique_ptr<Input>, std::less<>>;

  StreamTask(ThreadContext& thread_context, TaskId id);

  // Needs !started().
  void AddInput(const TopicPartition& name);
  void Receive(const std::shared_ptr<const Records>& owner, std::span<const RecordView> records);
  const Inputs& inputs() const { return inputs_; }

  // Whether the task has not started yet, and has all the inputs that it needs.
  bool CanStart() const;
  // Restores the stores, and initializes the operators.
  absl::Status Start(Restorer& restorer);
  bool started() const { return pipeline_.has_value(); }
  bool running() const { return pipeline_ && stopped_.ok(); }

  // A round of steps comes between these two. `is_idle` says that the thread took none.
  void BeginRound();
  void EndRound(bool is_idle);
  // Takes the next step, and returns whether there was one.
  absl::StatusOr<bool> Step();
  // Whether a timer or a punctuation by stream time is overdue.
  bool HasWorkLeft() const;
  // Whether the task waits for a part of a log that the consumer has not reached.
  bool IsBehind() const;
  // When the next round can take steps, without new records or watermarks.
  Instant NextTick() const;
  // Runs the wall-clock punctuations that are due, and returns when the next one is due.
  absl::StatusOr<Instant> Punctuate(Instant now);
  absl::Status Throttle();
  void Stop(const Failure& failure);
  const absl::Status& stopped() const { return stopped_; }

  // Whether the task has done anything since its last commit.
  bool dirty() const { return dirty_; }
  // Sends the stores' changes to their changelogs, and adds the task's part to the two lists.
  absl::Status PrepareCommit(std::vector<CommittedOffset>& offsets,
                             std::vector<StoreCommit>& stores);
  absl::Status FinishSaving();
  void EmptyCaches();
  void AddTo(ApplicationState::ThreadStatus& status) const;

 private:
  // Runs `body` as one step. Returns true if the step succeeded or its record became a dead letter.
  template <typename Body>
  absl::StatusOr<bool> Attempt(const Body& body);
  absl::StatusOr<bool> Failed(const absl::Status& error, const RecordView* record);
  absl::Status CheckStores();

  absl::StatusOr<bool> Process(Input& input);
  absl::Status ReportLate(const RecordView* record);

  // Returns whether the group has an offset for any of the task's inputs.
  absl::StatusOr<bool> StartInputs();
  Stage& StageOf(const Input& input) { return stages_.at(input.place().stage); }
  InputProgress ProgressOf(const Input& input);
  // Whether others wait for a commit of the input's progress.
  bool HasNews(const Input& input, const InputProgress& now, bool is_idle) const;
  bool StreamTimeIsDue() const;
  bool IsDue(const Punctuation& punctuation) const;

  ThreadContext& thread_context_;
  const Plan& plan_;
  const Subtopology& part_;
  TaskContext context_;
  // What each of context_.stores reads its committed rows from.
  std::map<std::string, std::shared_ptr<LocalStore>> local_stores_;
  StepOutput output_{context_.runtime};
  // By topic.
  Inputs inputs_;
  // By NodePlace::stage.
  std::map<size_t, Stage> stages_;
  std::optional<Pipeline> pipeline_;
  // As of the last commit.
  std::map<const Input*, std::pair<Offset, InputProgress>> committed_;
  // The stream time for which the punctuations have run.
  int64_t punctuated_ms_ = -1;
  // Not yet added to the metrics.
  uint64_t records_in_ = 0;
  uint64_t records_out_ = 0;
  bool dirty_ = false;
  absl::Status stopped_;
};

}  // namespace inlog::streams::internal
