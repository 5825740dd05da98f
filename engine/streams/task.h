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
  size_t cache_bytes = 0;
  // The size of the polls that still have records waiting.
  size_t input_bytes = 0;
};

// Processes one partition of a sub-topology, and owns its inputs, stores and operators. After an
// error from any call, all uncommitted work of the thread must be discarded. The failure of a
// record is not such an error.
class StreamTask {
 public:
  enum class Progress : uint8_t {
    kStepped,
    kIdle,
    // The task cannot tell which record is next until it gets one that is in another input's log.
    kWaiting,
  };

  // What Step would do.
  struct NextStep {
    Progress progress = Progress::kIdle;
    // The event time of the record that Step would take. A chore comes before all records.
    int64_t time_ms = INT64_MIN;
  };

  StreamTask(ThreadContext& thread_context, TaskId id);

  void AddInput(const TopicPartition& name);
  void Receive(const std::shared_ptr<const Records>& owner, std::span<const RecordView> records);
  std::map<std::string, Input, std::less<>>& inputs() { return inputs_; }

  // Whether the task has not started yet, and has all the inputs that it needs.
  bool CanStart() const;
  // Restores the stores, and initializes the operators.
  absl::Status Start(Restorer& restorer);
  bool running() const { return pipeline_ && stopped_.ok(); }

  // Takes the next step, if there is one.
  absl::StatusOr<Progress> Step();
  // Unlike Step, this also reports kWaiting if the task has no records but its logs have some.
  absl::StatusOr<NextStep> LookAhead();
  bool feeds_windows() const { return part_.feeds_windows; }
  // Call this when the inputs' logs may have grown since they were found drained.
  void ForgetDrained();
  bool HasChore() const { return running() && (pipeline_->WithChore() || StreamTimeIsDue()); }
  // Runs the wall-clock punctuations that are due, and returns when the next one is due.
  absl::StatusOr<Instant> Punctuate(Instant now);
  absl::Status Throttle(bool over_budget);
  void Stop(const Failure& failure);
  const absl::Status& stopped() const { return stopped_; }

  // Whether the task has done anything since its last commit.
  bool dirty() const { return dirty_; }
  // Sends the stores' changes to their changelogs, and adds the task's part to the two lists.
  absl::Status PrepareCommit(std::vector<CommittedOffset>& offsets,
                             std::vector<StoreCommit>& stores);
  void EmptyCaches();
  void AddTo(ApplicationState::ThreadStatus& status) const;

 private:
  // Runs `body` as one step. Returns true if the step succeeded or its record became a dead letter.
  template <typename Body>
  absl::StatusOr<bool> Attempt(const Body& body);
  absl::StatusOr<bool> Failed(const absl::Status& error, const RecordView* record);
  absl::Status CheckStores();

  // Returns whether the group has an offset for any of the task's inputs.
  absl::StatusOr<bool> ReadStreamTime();
  bool StreamTimeIsDue() const;
  bool IsDue(const Punctuation& punctuation) const;
  // Null if no input has a record.
  Input* Earliest();
  absl::StatusOr<bool> OthersAreDrained();

  ThreadContext& thread_context_;
  const Plan& plan_;
  const Subtopology& part_;
  TaskContext context_;
  StepOutput output_{context_.runtime};
  std::optional<Pipeline> pipeline_;
  // By topic.
  std::map<std::string, Input, std::less<>> inputs_;
  // The stream time for which the punctuations have run.
  int64_t punctuated_ms_ = -1;
  bool dirty_ = false;
  absl::Status stopped_;
};

}  // namespace inlog::streams::internal
