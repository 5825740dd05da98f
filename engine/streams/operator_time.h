#pragma once

#include <algorithm>
#include <string>

#include "streams/due_rows.h"
#include "streams/node.h"

namespace inlog::streams::internal {

// The time by which an operator closes windows. It is its timeline's stream time, less the delay
// for which earlier operators can hold records back.
//
// A processor can give records any timestamps. So after one, the operator follows the greatest
// timestamp that has reached it instead, less the same delay.
class OperatorTime {
 public:
  OperatorTime(TaskContext& task, const Node& node, const std::string& store)
      : task_(task), node_(node), store_name_(store), stored_(task.stores.at(store), {kTimeTag}) {}

  void Reload() { stored_.Reload(); }
  int64_t now() const { return stored_.value(); }

  // Each record or timer begins with one of these two. The first throws.
  void OnRecord(int64_t timestamp_ms) {
    if (!node_.timing.after_processor) return OnTimer();
    task_.future_guard.Check(timestamp_ms, now());
    stored_.Raise(timestamp_ms - node_.timing.delay_ms);
  }
  void OnTimer() {
    if (!node_.timing.after_processor) stored_.Raise(*node_.stream_time_ms - node_.timing.delay_ms);
  }

  // For Node::NextTimer: the stream time at which the first of `rows` is before now() - `lag_ms`.
  int64_t WhenDue(const DueRows& rows, int64_t lag_ms) const {
    if (rows.first_time() == INT64_MAX) return kEndOfTime;
    const int64_t time_ms = rows.first_time() + lag_ms + 1;
    if (time_ms <= now()) return 0;
    return node_.timing.after_processor ? kEndOfTime : time_ms + node_.timing.delay_ms;
  }

  void NoteLate(int64_t timestamp_ms) const {
    task_.late.push_back({store_name_, timestamp_ms, now()});
  }

 private:
  TaskContext& task_;
  const Node& node_;
  const std::string store_name_;
  MonotonicValue stored_;
};

// The time before which an operator's windows have closed. It is `lag_ms` behind the operator's
// time, and it never falls. So the store records the lag, and if a later topology has a longer one,
// the boundary stays where it was until that time has caught up.
class ClosingBoundary {
 public:
  ClosingBoundary(StateStore& store, const OperatorTime& time, int64_t lag_ms)
      : store_(store), time_(time), lag_ms_(lag_ms) {}

  // Call this after OperatorTime::Reload.
  void Reload() {
    floor_ms_ = kNoFloor;
    is_recorded_ = false;
    const std::optional<RowValue> row = store_.Get(key_);
    if (!row) return;
    RowReader numbers(row->bytes);
    const int64_t lag_before_ms = numbers.Number();
    floor_ms_ = numbers.Number();
    if (lag_before_ms < lag_ms_) floor_ms_ = std::max(floor_ms_, time_.now() - lag_before_ms);
    is_recorded_ = lag_before_ms == lag_ms_;
  }
  // Call this in each step that moves the operator's time or closes a window.
  void Record() {
    if (is_recorded_) [[likely]]
      return;
    store_.Put(key_, {RowWriter().Number(lag_ms_).Number(floor_ms_).str()});
    is_recorded_ = true;
  }

  int64_t first_open_end() const { return std::max(floor_ms_, time_.now() - lag_ms_); }
  // Where the boundary was when the lag last grew.
  int64_t floor_ms() const { return floor_ms_; }

 private:
  static constexpr int64_t kNoFloor = -4 * kMillisMax;

  StateStore& store_;
  const OperatorTime& time_;
  const int64_t lag_ms_;
  const std::string key_{kTimeTag, 'g'};
  int64_t floor_ms_ = kNoFloor;
  bool is_recorded_ = false;
};

}  // namespace inlog::streams::internal
