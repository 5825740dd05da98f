// How far a task has come in event time, and how other tasks learn of it.
//
// Each record has an *order time*. In a source topic, that is the greatest event time of its
// partition up to that record. A result has the order time of its cause. Every stage takes its
// records by order time, so the whole application acts like one thread that reads all topics in
// that order. A *watermark* is a stage's promise that it writes no more records with a lower order
// time.
//
// A task commits its watermarks in the metadata of its offsets. So they become visible together
// with the records that they describe, to all instances, and they cost no records in any topic.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/lock.h"
#include "streams/lookup_order.h"
#include "streams/plan.h"

namespace inlog::streams::internal {

// A record in a repartition topic has this as its last header, unless its order time is its
// timestamp. The value is 8 big-endian bytes.
inline constexpr std::string_view kOrderHeader = "inlog.order";

// A time for each of the two timelines of an input. They are equal unless the input is timed.
struct Times {
  int64_t general_ms = 0;
  int64_t own_ms = 0;

  friend bool operator==(const Times&, const Times&) = default;
};

// The metadata of one input's committed offset: these numbers, with spaces between them. Format 1
// has only the first two.
struct InputProgress {
  static InputProgress Parse(std::string_view metadata);
  // Without the times that `source` must not take over from an earlier topology.
  InputProgress For(const NodePlace& source) const;
  std::string ToString() const;

  // The task's greatest timestamp, and the one for which its punctuations have run.
  int64_t stream_time_ms = -1;
  int64_t punctuated_ms = -1;
  // Zero unless the stage feeds later stages.
  Times watermarks{};
  // The stream times.
  Times clocks{};
  // The timers of the input's own timeline have run up to this time.
  int64_t done_ms = -1;
  // The greatest order time that the partition is known to contain.
  int64_t seen_ms = -1;
  // The order time of the last processed record.
  int64_t order_ms = 0;
  // See RepartitionInput.
  Offset earlier_end = 0;
  Offset equal_end = 0;
  Offset unordered_end = 0;
  // As in NodePlace.
  int64_t clock_epoch = 0;
  LookupOrder::Marks lookups{};

  bool is_format_1 = false;
};

// The records from `end` on, in one partition of a repartition topic, obey the watermarks.
struct Milestone {
  Offset end = 0;
  Times watermarks{};
  // The number of tasks that write the topic.
  size_t writers = 0;

  friend bool operator==(const Milestone&, const Milestone&) = default;
};

class ApplicationState;

// What one instance knows of the progress of all tasks. Safe to call from any thread.
class ProgressBoard {
 public:
  ProgressBoard(const Plan& plan, ApplicationState& state);

  // The greatest order time in any input of a shared timeline, or -1.
  int64_t seen_ms(size_t timeline) const { return seen_ms_[timeline].load(); }
  // Returns whether that time has risen for a timeline of `source`. If so, wake the threads.
  bool NoteSeen(const NodePlace& source, int64_t time_ms);

  // A survey reads the group's offsets and the ends of the repartition topics. One is needed after
  // a rebalance, and after a task has committed new watermarks.
  void RequestSurvey();
  void NoteCommit(const std::vector<CommittedOffset>& offsets);
  Instant survey_due() const;
  void SurveyIfDue(Admin& admin, Instant now);

  // Rises whenever a milestone changes.
  uint64_t version() const { return version_.load(); }
  Milestone MilestoneOf(const TopicPartition& partition) const;

 private:
  struct Findings {
    std::map<TopicPartition, Milestone> milestones{};
    // False if another survey can find more although this instance has committed nothing.
    bool final = true;
    bool seen_rose = false;
  };

  absl::Status Survey(Admin& admin, Findings& findings);
  // Whether `found` is at least what this instance has committed for the input.
  bool IsCurrent(const TopicPartition& input, Times found) const;
  // Returns whether anything has changed.
  bool Adopt(const Findings& findings, Instant now);

  const Plan& plan_;
  ApplicationState& state_;
  const bool has_watermarks_;
  const bool has_shared_time_;
  std::vector<std::atomic<int64_t>> seen_ms_;
  std::atomic<uint64_t> version_{0};
  mutable std::mutex mutex_;
  Instant survey_due_ INLOG_GUARDED_BY(mutex_) = Instant::Never();
  bool was_final_ INLOG_GUARDED_BY(mutex_) = true;
  std::map<TopicPartition, Milestone> milestones_ INLOG_GUARDED_BY(mutex_);
  std::map<TopicPartition, Times> committed_here_ INLOG_GUARDED_BY(mutex_);
};

// The committed progress of each partition in which the application's group has an offset.
absl::StatusOr<std::map<TopicPartition, InputProgress>> ReadProgress(Admin& admin,
                                                                     const std::string& group);

}  // namespace inlog::streams::internal
