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
  // Of the polls that still have records waiting.
  size_t input_bytes = 0;
};

// One partition of a sub-topology. An error from any call means that all uncommitted work of the
// thread must be given up; the failure of a record is not such an error.
class StreamTask {
 public:
  enum class Progress : uint8_t {
    kStepped,
    kIdle,
    // It cannot tell which record is next until it has one that is in the log of another input.
    kWaiting,
  };

  // What Step would do.
  struct NextStep {
    Progress progress = Progress::kIdle;
    // The event time of the record that it would take. A chore is before all records.
    int64_t time_ms = INT64_MIN;
  };

  StreamTask(ThreadContext& bench, TaskId id);

  void AddInput(const TopicPartition& name);
  void Receive(const std::shared_ptr<const Records>& owner, std::span<const RecordView> records);
  std::map<std::string, Input, std::less<>>& inputs() { return inputs_; }

  // It has not started, and has all the inputs that it needs.
  bool CanStart() const;
  // Restores the stores, and initializes the operators.
  absl::Status Start(Restorer& restorer);
  bool running() const { return pipeline_ && stopped_.ok(); }

  // Takes the next step, if there is one.
  absl::StatusOr<Progress> Step();
  // Unlike Step, it also waits for records in the log when it has none in hand.
  absl::StatusOr<NextStep> LookAhead();
  bool feeds_windows() const { return part_.feeds_windows; }
  // Its logs may have grown since it found them drained.
  void ForgetDrained();
  bool HasChore() const { return running() && (pipeline_->WithChore() || StreamTimeIsDue()); }
  // Runs the punctuations of the wall clock that are due, and returns when the next is.
  absl::StatusOr<Instant> Punctuate(Instant now);
  absl::Status Throttle(bool over_budget);
  void Stop(const Failure& failure);
  const absl::Status& stopped() const { return stopped_; }

  // It has done something since its last commit.
  bool dirty() const { return dirty_; }
  // Sends the stores' changes to their changelogs, and adds the task's part to the two lists.
  absl::Status PrepareCommit(std::vector<CommittedOffset>& offsets,
                             std::vector<StoreCommit>& stores);
  void EmptyCaches();
  void AddTo(ApplicationState::ThreadStatus& holdings) const;

 private:
  // Runs `body` as one step. Returns whether it has succeeded, or made a dead letter.
  template <typename Body>
  absl::StatusOr<bool> Attempt(const Body& body);
  absl::StatusOr<bool> Failed(const absl::Status& error, const RecordView* record);
  // Sends nothing, and sets `refusal`, if the topic would not take it.
  absl::Status SendDeadLetter(const RecordView& record, const absl::Status& error,
                              absl::Status& refusal);
  absl::Status CheckStores();

  // Returns whether the group has an offset for any of its inputs.
  absl::StatusOr<bool> ReadStreamTime();
  bool StreamTimeIsDue() const;
  bool IsDue(const Punctuation& punctuation) const;
  // Null if no input has a record.
  Input* Earliest();
  absl::StatusOr<bool> OthersAreDrained();

  ThreadContext& bench_;
  const Plan& plan_;
  const Subtopology& part_;
  TaskContext context_;
  StepOutput outbox_{context_.runtime};
  std::optional<Pipeline> pipeline_;
  // By topic.
  std::map<std::string, Input, std::less<>> inputs_;
  // The stream time for which the punctuations have run.
  int64_t punctuated_ms_ = -1;
  bool dirty_ = false;
  absl::Status stopped_;
};

}  // namespace inlog::streams::internal
