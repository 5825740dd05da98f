// An operator in one task, and what it sees of that task.
//
// A task works in steps: a record, a punctuation, or a chore. Operators fail a step by throwing,
// and all that it did to stores and topics is then undone.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "inlog/streams/processor.h"
#include "streams/graph.h"
#include "streams/state_store.h"

namespace inlog::streams::internal {

struct Punctuation {
  Clock clock = Clock::kStreamTime;
  absl::Duration interval{};
  std::function<void(int64_t now_ms)> call{};
  // For the wall clock.
  Instant due = Instant::Never();
};

struct TaskContext {
  const Graph& graph;
  Runtime& runtime;
  const int32_t partition;
  std::map<std::string, StateStore, std::less<>> stores{};
  std::vector<Punctuation> punctuations{};

  int64_t stream_time_ms = -1;
  // What a failure of the present step is blamed on. Without one, it stops the task.
  const RecordView* record = nullptr;
  // Those that the present step has found too late.
  int64_t late_records = 0;
};

class Node : public Receiver {
 public:
  virtual Receiver& inlet(size_t /*number*/) { return *this; }

  // Reads what it remembers of its stores: at first, and after a step was undone.
  virtual void Reload() {}
  virtual void Init() {}

  // Ends each step, for what must wait until the step's changes have reached every store.
  virtual bool holds_back() const { return false; }
  virtual void Release() {}

  // Work that follows from a record and can be too much for one step, such as closing windows. It
  // is done before the next record. Stores say what is left of it, so a commit can come between.
  virtual bool may_have_chores() const { return false; }
  virtual bool HasChore() const { return false; }
  virtual void DoChore() {}

  std::vector<Outlet> outlets;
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

// A store with the key-value layout, through codecs of its own.
class KeyedRows {
 public:
  struct Found {
    // Null if there is none. It lasts until the next Find.
    const void* value = nullptr;
    int64_t timestamp_ms = 0;
  };

  KeyedRows(TaskContext& task, const std::string& name)
      : store(task.stores.at(name)),
        keys(*task.graph.stores.at(name).keys),
        values(*task.graph.stores.at(name).values) {}

  // Chooses the row that the next calls are about.
  KeyedRows& At(const void* key) {
    key_.Start(kKeyTag).Bytes(BytesOf(keys, key));
    return *this;
  }
  Found Find() {
    const std::optional<RowValue> row = store.Get(key_.str());
    return row ? Found{values.decode(row->bytes), row->timestamp_ms} : Found();
  }
  // Null deletes.
  void Set(const void* value, int64_t timestamp_ms) {
    value != nullptr ? store.Put(key_.str(), {BytesOf(values, value), timestamp_ms})
                     : store.Delete(key_.str());
  }

  StateStore& store;
  const Codec keys;
  const Codec values;

 private:
  RowWriter key_;
};

// Throws unless it can be a record's.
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
