// What the aggregates in time windows, sessions and sliding windows have in common.
#pragma once

#include <string>
#include <vector>

#include "streams/operator_time.h"

namespace inlog::streams::internal {

// How long a window is in each of its phases. All count in the operator's time.
struct Lifetime {
  // A window is closed once its end plus this is before that time.
  int64_t open_ms = 0;
  // How much longer queries find it.
  int64_t retention_ms = 0;
  // How long after it has closed the operator itself still needs it.
  int64_t needed_ms = 0;
};

// The base of windowed aggregates. It closes windows, emits their final results and deletes them.
class WindowNode : public Node {
 public:
  WindowNode(TaskContext& task, const std::string& store, Aggregation aggregation,
             Lifetime lifetime);

  void Reload() override;
  int64_t NextTimer() const override;
  void OnTimer() override;

 protected:
  StateStore& store() const { return rows_.store; }
  const Codec& values() const { return rows_.values; }
  const Aggregation& aggregation() const { return aggregation_; }
  int64_t first_open_end() const { return boundary_.first_open_end(); }
  void NoteLate(const Message& message) const { time_.NoteLate(message.timestamp_ms); }

  // Advances the operator's time, and returns the key's bytes, which are valid for this message.
  std::string_view Begin(const Message& message);
  const std::string& RowOf(std::string_view key, Window window, char tag = kOpenTag) {
    return row_key_.Start(tag).EndAndStart(window).Bytes(key).str();
  }
  // Adds the message to `so_far`, which may be null, and stores and forwards the result.
  void Update(const std::string& row, Window window, const Message& message, const void* so_far,
              int64_t timestamp_ms) {
    Set(row, window,
        {message.key, aggregation_.add(message.key, message.value, so_far), timestamp_ms,
         message.headers});
  }
  void Set(const std::string& row, Window window, const Message& result);
  void Emit(size_t outlet, Window window, const Message& message);

  // Windows whose bounds depend on the records are also listed by key. That is so if the lifetime
  // has a `needed_ms`.
  void AddToIndex(std::string_view key, Window window);
  void RemoveFromIndex(std::string_view key, Window window);
  // The key's windows that overlap `span`, in any phase, by their ends.
  std::vector<Window> WindowsAround(std::string_view key, Window span);

 private:
  // Moves a window whose phase is over into the next one that it has.
  void Retire(Row& row);
  RowWriter& IndexOf(std::string_view key) { return index_key_.Start(kKeyTag).Sized(key); }

  const Aggregation aggregation_;
  const Lifetime lifetime_;
  KeyedRows rows_;
  OperatorTime time_;
  ClosingBoundary boundary_{rows_.store, time_, lifetime_.open_ms};
  DueRows open_{rows_.store, kOpenTag};
  DueRows closed_{rows_.store, kClosedTag};
  DueRows hidden_{rows_.store, kHiddenTag};
  RowWriter row_key_;
  RowWriter index_key_;
  std::string key_buffer_;
  std::string value_buffer_;
};

struct WindowKind {
  // The start of the operator's name.
  const char* prefix;
  Layout layout;
  // For StoreSpec::holds.
  std::string shape;
  // The longest time from a final result's timestamp to the closing of its window.
  int64_t final_delay_ms;
};

// Adds a store, and a node of the type T.
template <typename T, typename... Args>
Flow AddWindows(const Flow& from, Aggregation aggregation, StoreChoice store, WindowKind windows,
                Args... args) {
  Graph& graph = *from.graph;
  const std::string kind = std::string(windows.prefix) + aggregation.kind;
  const std::string name = graph.AddStore({std::move(store.name), store.storage, windows.layout,
                                           from.keys, store.values, std::move(windows.shape)},
                                          kind);
  Flow flow = Attach(from, {.name = graph.NextName(kind),
                            .stores = {name},
                            .make = FactoryOf<T>(name, std::move(aggregation), args...),
                            .outlets = 2,
                            .has_timers = true,
                            .holds_ms = {0, windows.final_delay_ms}});
  flow.values = std::move(store.values);
  return flow;
}

}  // namespace inlog::streams::internal
