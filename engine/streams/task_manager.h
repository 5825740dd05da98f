#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "streams/task.h"

namespace inlog::streams::internal {

// Runs the tasks that one member of the group holds, in one shared transaction. It uses the
// consumer and the Writer of its StreamThread. After an error from any call, the manager can only
// be destroyed, which discards all uncommitted work.
class TaskManager {
 public:
  using Names = std::vector<TopicPartition>;

  struct ProcessResult {
    bool stepped = false;
    // A task waits for records that are in the log.
    bool waiting = false;
    // Something else is due.
    bool interrupted = false;
  };

  // `steps_per_commit` is the first limit on the steps in a commit. It doubles with each commit
  // that contains a step.
  TaskManager(ApplicationContext& shared, size_t thread, Consumer& consumer, Writer& writer,
              InputTopics& topics, size_t steps_per_commit);
  ~TaskManager();

  absl::Status Assign(const Names& names);
  absl::Status Revoke(const Names& names);
  void Deal(Records records);
  // Returns OK if the other partitions can go on.
  absl::Status PollFailed(const absl::Status& error);

  // Starts the tasks that can start, and works until no task has more to do or something else is
  // due.
  absl::StatusOr<ProcessResult> Work();
  bool HasWorkLeft() const;

  bool dirty() const;
  // Whether the uncommitted work must be committed now.
  bool MustCommit(Instant now) const;
  // With `overlap`, queries may find the commit's rows only after the next FinishSaving.
  absl::Status Commit(bool overlap = false);
  absl::Status FinishSaving();
  Instant last_commit() const { return last_commit_; }
  // Deletes the committed records from repartition topics, if that is due by `now`.
  void Purge(Instant now);
  // When Work, Commit or Purge next has something to do, without new records.
  Instant NextDue() const;

 private:
  absl::Status StartTasks();
  absl::Status Punctuate();
  // Takes the steps of one task until it has none left, or something else is due.
  absl::Status Run(StreamTask& task, ProcessResult& round);
  void AddInputs(const Names& names);
  // Commits, and destroys these tasks. New tasks take over their inputs, except `leaving`.
  absl::Status Rebuild(const std::set<TaskId>& ids, const Names& leaving);
  bool IsFull() const;
  // Frees the memory of the caches. Needs !dirty().
  void Relieve();
  void Publish();

  ThreadContext thread_context_;
  ApplicationState& state_;
  ProgressBoard& board_;
  Runtime& runtime_;
  const ApplicationOptions& options_;
  const size_t thread_;
  std::map<TaskId, StreamTask> tasks_;
  // The task that goes first in the next round.
  TaskId turn_;
  // The number of stopped tasks that was last published to the ApplicationState.
  size_t stopped_tasks_ = 0;

  size_t steps_ = 0;
  size_t steps_per_commit_;
  Instant commit_due_;
  Instant last_commit_ = runtime_.Now();
  Instant punctuation_due_ = Instant::Never();
  std::map<TopicPartition, Offset> purgeable_;
  Instant purge_due_ = Instant::Never();
};

}  // namespace inlog::streams::internal
