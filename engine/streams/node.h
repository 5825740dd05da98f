// An operator in one task, and the parts of the task that it can use.
//
// A task works in steps: a record, a punctuation, or a timer (see Node). An operator fails a step
// by throwing. Everything that the step did to stores and topics is then undone.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "inlog/streams/processor.h"
#include "streams/graph.h"
#include "streams/headers.h"
#include "streams/lookup_order.h"
#include "streams/state_store.h"
#include "streams/table_history.h"

namespace inlog::streams::internal {

struct Punctuation {
  Clock clock = Clock::kStreamTime;
  absl::Duration interval{};
  std::function<void(int64_t now_ms)> call{};
  // For the wall clock.
  Instant due = Instant::Never();
};

// Finds the event times that are so far in the future that they would make all later records late.
class FutureGuard {
 public:
  FutureGuard(Runtime& runtime, absl::Duration max_time_ahead)
      : runtime_(runtime),
        ahead_ms_(std::min(absl::ToInt64Milliseconds(max_time_ahead), kMillisMax)) {}

  bool IsTooFarAhead(int64_t time_ms, int64_t stream_time_ms) const {
    return time_ms > stream_time_ms + ahead_ms_ && time_ms > runtime_.WallTimeMs() + ahead_ms_;
  }
  // Throws if the time is too far ahead.
  void Check(int64_t time_ms, int64_t stream_time_ms) const {
    if (!IsTooFarAhead(time_ms, stream_time_ms)) return;
    Throw(Error(Reason::kInvalidArgument,
                "the event time %d is more than max_time_ahead (%d ms) after both the wall clock "
                "and the stream time %d, so it would make all later records late",
                time_ms, ahead_ms_, stream_time_ms));
  }

 private:
  Runtime& runtime_;
  const int64_t ahead_ms_;
};

// A record that an operator has found to be too late.
struct Lateness {
  std::string_view store;
  int64_t timestamp_ms;
  int64_t stream_time_ms;
};

class GlobalTables;

struct TaskContext {
  const Graph& graph;
  Runtime& runtime;
  const int32_t partition;
  const FutureGuard future_guard;
  const GlobalTables& global_tables;
  std::map<std::string, StateStore, std::less<>> stores{};
  // For the stores that are read as they were at an earlier time.
  std::map<std::string, TableHistory, std::less<>> histories{};
  // For the stores in which streams look up their records.
  std::map<std::string, LookupOrder, std::less<>> lookup_orders{};
  LookupOrder::Marks lookup_marks{};
  std::vector<Punctuation> punctuations{};

  int64_t stream_time_ms = -1;
  // The record that is blamed if the current step fails. If null, a failure stops the task.
  const RecordView* record = nullptr;
  // A failure that is not the step's fault. The thread then goes back to its last commit.
  absl::Status interruption{};

  // These three are for the current step.
  std::vector<Lateness> late{};
  StepHeaders headers{};
  uint64_t records_out = 0;
};

// The base class of operators. A node receives messages, and forwards results to its outlets.
class Node : public Receiver {
 public:
  virtual Receiver& inlet(size_t /*number*/) { return *this; }

  // Reads again what the node caches from its stores. Called at the start, and after a step is
  // undone.
  virtual void Reload() {}
  virtual void Init() {}

  // If holds_back() is true, Release is called at the end of each step. It is for work that must
  // wait until the step's changes have reached every store.
  virtual bool holds_back() const { return false; }
  virtual void Release() {}

  // For nodes with NodeSpec::has_timers. A timer is work that is due at a stream time, such as
  // closing windows. It runs before any record of that time, in as many steps as it needs. The
  // stores record what remains to be done, so a commit can come between two steps.
  virtual int64_t NextTimer() const { return kEndOfTime; }
  virtual void OnTimer() {}

  // The pipeline sets these before it calls Reload.
  std::vector<Outlet> outlets;
  const int64_t* stream_time_ms = nullptr;
  Timing timing;
  bool reads_history = false;
};

// A node with a left and a right inlet, which are sides 0 and 1.
class JoinNode : public Node {
 public:
  void Receive(const Message& message) final { Join(0, message); }
  Receiver& inlet(size_t number) final {
    return number == 0 ? static_cast<Receiver&>(*this) : right_;
  }

 protected:
  JoinNode(JoinKind kind, Function joiner) : kind_(kind), joiner_(std::move(joiner)) {}

  virtual void Join(size_t side, const Message& message) = 0;

  bool KeepsUnmatched(size_t side) const {
    return side == 0 ? kind_.keeps_left : kind_.keeps_right;
  }
  const void* Combine(size_t side, const void* own, const void* other) const {
    return side == 0 ? joiner_(own, other, nullptr) : joiner_(other, own, nullptr);
  }

 private:
  struct Right final : Receiver {
    explicit Right(JoinNode& whole) : node(whole) {}
    void Receive(const Message& message) override { node.Join(1, message); }

    JoinNode& node;
  };

  const JoinKind kind_;
  const Function joiner_;
  Right right_{*this};
};

// Typed access to a store with the key-value layout. It has its own copies of the codecs.
class KeyedRows {
 public:
  struct Found {
    // Null if there is no row. Valid until the next Find.
    const void* value = nullptr;
    int64_t timestamp_ms = 0;
  };

  KeyedRows(TaskContext& task, const std::string& name)
      : store(task.stores.at(name)),
        keys(*task.graph.stores.at(name).keys),
        values(*task.graph.stores.at(name).values),
        name_(task.graph.stores.at(name).name),
        late_(task.late),
        history_(task.histories.contains(name) ? &task.histories.at(name) : nullptr),
        order_(task.lookup_orders.contains(name) ? &task.lookup_orders.at(name) : nullptr) {}

  // Chooses the row that the next calls are about.
  KeyedRows& At(const void* key) {
    key_.Start(kKeyTag).Bytes(BytesOf(keys, key, buffer_));
    return *this;
  }
  Found Find() { return Decode(store.Get(key_.str())); }
  // The row as it was at a stream time. Without a history, as it is now.
  Found FindAt(int64_t time_ms) {
    return history_ != nullptr ? Decode(history_->Get(key_.str(), time_ms)) : Find();
  }
  // These two are for a stream's lookups. The first is as in LookupOrder.
  int64_t NoteLookup(int64_t time_ms) { return order_->NoteLookup(key_.str(), time_ms); }
  void NoteLate(int64_t timestamp_ms, int64_t passed_ms) {
    late_.push_back({name_, timestamp_ms, passed_ms});
  }
  // Null deletes.
  void Set(const void* value, int64_t timestamp_ms) {
    if (order_ != nullptr) {
      if (const auto passed_ms = order_->NoteChange(key_.str(), timestamp_ms, value == nullptr))
        NoteLate(timestamp_ms, *passed_ms);
    }
    if (history_ != nullptr) history_->BeforeChange(key_.str());
    value != nullptr ? store.Put(key_.str(), {BytesOf(values, value, buffer_), timestamp_ms})
                     : store.Delete(key_.str());
  }

  StateStore& store;
  const Codec keys;
  const Codec values;

 private:
  Found Decode(const std::optional<RowValue>& row) const {
    return row ? Found{values.decode(row->bytes), row->timestamp_ms} : Found();
  }

  const std::string_view name_;
  std::vector<Lateness>& late_;
  TableHistory* const history_;
  LookupOrder* const order_;
  RowWriter key_;
  std::string buffer_;
};

// Throws unless the timestamp is valid for a record.
inline void CheckTimestamp(int64_t timestamp_ms) {
  if (timestamp_ms >= 0 && timestamp_ms <= kMillisMax) return;
  Throw(Error(Reason::kInvalidArgument, "the timestamp %d is not from 0 to 2^60", timestamp_ms));
}

// A factory that gives each task's node copies of `args`.
template <typename T, typename... Args>
NodeSpec::Factory FactoryOf(Args... args) {
  return [... args = std::move(args)](TaskContext& task) -> std::unique_ptr<Node> {
    return std::make_unique<T>(task, args...);
  };
}

}  // namespace inlog::streams::internal
