// Aggregates in time windows and in sessions.
#include <algorithm>

#include "base/check.h"
#include "streams/due_rows.h"
#include "streams/node.h"

namespace inlog::streams::internal {
namespace {

struct Lifetime {
  // A window is closed once its end plus this is before stream time.
  int64_t open_ms = 0;
  int64_t retention_ms = 0;
};

// The base of windowed aggregates. It closes windows, emits their final results and deletes them.
class WindowNode : public Node {
 public:
  WindowNode(TaskContext& task, const std::string& store, Aggregation aggregation,
             Lifetime lifetime)
      : task_(task),
        aggregation_(std::move(aggregation)),
        lifetime_(lifetime),
        rows_(task, store) {}

  void Reload() override {
    time_.Reload();
    open_.Reload();
    closed_.Reload();
  }

  bool may_have_chores() const override { return true; }
  bool HasChore() const override {
    return open_.HasBefore(first_open_end()) || closed_.HasBefore(first_kept_end());
  }

  void DoChore() override {
    for (Row& row : open_.TakeBefore(first_open_end())) {
      RowReader key(row.key);
      const Window window = key.Skip(1).EndAndStart();
      if (!outlets[1].receivers.empty()) {
        Emit(1, window,
             {rows_.keys.decode(key.rest()), rows_.values.decode(row.value), row.timestamp_ms});
      }
      if (window.end_ms < first_kept_end()) {
        Freed(key.rest(), window);
      } else {
        row.key.front() = kClosedTag;
        closed_.Put(row.key, {row.value, row.timestamp_ms});
      }
    }
    for (const Row& row : closed_.TakeBefore(first_kept_end())) {
      RowReader key(row.key);
      const Window window = key.Skip(1).EndAndStart();
      Freed(key.rest(), window);
    }
  }

 protected:
  virtual void Freed(std::string_view /*key*/, Window /*window*/) {}

  StateStore& store() const { return rows_.store; }
  const Codec& values() const { return rows_.values; }
  const Aggregation& aggregation() const { return aggregation_; }
  int64_t first_open_end() const { return time_.value() - lifetime_.open_ms; }

  void NoteLate() { ++task_.late_records; }

  // Advances stream time, and returns the key's bytes.
  std::string Begin(const Message& message) {
    time_.Raise(message.timestamp_ms);
    return BytesOf(rows_.keys, message.key);
  }

  const std::string& RowOf(std::string_view key, Window window) {
    return row_key_.Start(kOpenTag).EndAndStart(window).Bytes(key).str();
  }

  // Adds the message to `so_far`, which may be null, and stores and forwards the result.
  void Update(const std::string& row, Window window, const Message& message, const void* so_far,
              int64_t timestamp_ms) {
    INLOG_DCHECK(window.start_ms <= message.timestamp_ms && message.timestamp_ms <= window.end_ms);
    // A closed window may already have emitted its final result.
    INLOG_DCHECK(window.end_ms >= first_open_end());
    const void* value = aggregation_.add(message.key, message.value, so_far);
    open_.Put(row, {BytesOf(rows_.values, value), timestamp_ms});
    Emit(0, window, {message.key, value, timestamp_ms, message.headers});
  }

  void Emit(size_t outlet, Window window, const Message& message) {
    if (outlets[outlet].receivers.empty()) return;
    outlets[outlet].Forward(
        message.With(aggregation_.windowed_key(message.key, &window, nullptr), message.value));
  }

 private:
  int64_t first_kept_end() const { return first_open_end() - lifetime_.retention_ms; }

  TaskContext& task_;
  const Aggregation aggregation_;
  const Lifetime lifetime_;
  KeyedRows rows_;
  MonotonicValue time_{rows_.store, {kTimeTag}};
  DueRows open_{rows_.store, kOpenTag};
  DueRows closed_{rows_.store, kClosedTag};
  RowWriter row_key_;
};

// Adds each record to every open time window that contains its timestamp.
class TimeWindowNode final : public WindowNode {
 public:
  TimeWindowNode(TaskContext& task, const std::string& store, Aggregation aggregation,
                 Lifetime lifetime, int64_t size_ms, int64_t advance_ms)
      : WindowNode(task, store, std::move(aggregation), lifetime),
        size_ms_(size_ms),
        advance_ms_(advance_ms) {
    INLOG_CHECK(0 < advance_ms && advance_ms <= size_ms);
  }

  void Receive(const Message& message) override {
    const std::string key = Begin(message);
    const int64_t time = message.timestamp_ms;
    if (time - time % advance_ms_ + size_ms_ < first_open_end()) return NoteLate();
    const int64_t first = std::max<int64_t>(0, time - size_ms_ + advance_ms_);
    for (int64_t start = first - first % advance_ms_; start <= time; start += advance_ms_) {
      const Window window{start, start + size_ms_};
      if (window.end_ms < first_open_end()) continue;
      const std::string& row = RowOf(key, window);
      const std::optional<RowValue> before = store().Get(row);
      Update(row, window, message, before ? values().decode(before->bytes) : nullptr,
             before ? std::max(time, before->timestamp_ms) : time);
    }
  }

 private:
  const int64_t size_ms_;
  const int64_t advance_ms_;
};

// Adds each record to a session, and merges the open sessions that the record connects.
class SessionNode final : public WindowNode {
 public:
  SessionNode(TaskContext& task, const std::string& store, Aggregation aggregation,
              Lifetime lifetime, int64_t gap_ms)
      : WindowNode(task, store, std::move(aggregation), lifetime), gap_ms_(gap_ms) {}

  void Receive(const Message& message) override {
    const std::string key = Begin(message);
    const Window own{message.timestamp_ms, message.timestamp_ms};
    const std::vector<Window> neighbours = OpenSessionsNear(key, message.timestamp_ms);
    Window merged = own;
    for (const Window window : neighbours)
      merged = {std::min(merged.start_ms, window.start_ms), std::max(merged.end_ms, window.end_ms)};
    if (merged.end_ms < first_open_end()) return NoteLate();

    const void* so_far = nullptr;
    for (const Window window : neighbours) {
      const std::string& row = RowOf(key, window);
      const std::string_view bytes = store().Get(row).value_or(RowValue()).bytes;
      so_far = so_far == nullptr ? first_value_.decode(bytes)
                                 : aggregation().merge(message.key, so_far, values().decode(bytes));
      if (merged == own) continue;
      store().Delete(row);
      Freed(key, window);
      Emit(0, window, {message.key, nullptr, window.end_ms, message.headers});
    }
    // Get first, so that the store knows that the row is new. If the row is then deleted before the
    // commit, it leaves no tombstone for scans to pass over.
    const std::string& index_row = IndexOf(key).EndAndStart(merged).str();
    if (!store().Get(index_row)) store().Put(index_row, {});
    Update(RowOf(key, merged), merged, message, so_far, merged.end_ms);
  }

 private:
  RowWriter& IndexOf(std::string_view key) { return index_key_.Start(kKeyTag).Sized(key); }

  void Freed(std::string_view key, Window window) override {
    store().Delete(IndexOf(key).EndAndStart(window).str());
  }

  std::vector<Window> OpenSessionsNear(std::string_view key, int64_t time) {
    KeyRange range = KeyRange::WithPrefix(IndexOf(key).str());
    const size_t prefix = range.first.size();
    range.first = index_key_.Number(std::max({time - gap_ms_, first_open_end(), int64_t{0}})).str();
    std::vector<Window> found;
    store().Scan(range, [&](std::string_view row, RowValue /*value*/) {
      const Window window = RowReader(row).Skip(prefix).EndAndStart();
      if (window.start_ms > time + gap_ms_) return false;
      found.push_back(window);
      return true;
    });
    return found;
  }

  const int64_t gap_ms_;
  const Codec first_value_ = values();
  RowWriter index_key_;
};

template <typename T, typename... Args>
Flow AddWindows(const Flow& from, Aggregation aggregation, StoreChoice store, Layout layout,
                std::string shape, Args... args) {
  Graph& graph = *from.graph;
  const std::string kind =
      std::string(layout == Layout::kSessions ? "session-" : "windowed-") + aggregation.kind;
  const std::string name = graph.AddStore(
      {std::move(store.name), store.storage, layout, from.keys, store.values, std::move(shape)},
      kind);
  Flow flow = Attach(
      from, {graph.NextName(kind), {name}, FactoryOf<T>(name, std::move(aggregation), args...), 2});
  flow.values = std::move(store.values);
  return flow;
}

}  // namespace

Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store,
                  const TimeWindows& windows) {
  Graph& graph = *from.graph;
  const int64_t size = Millis(graph, "size", windows.size, 1);
  const int64_t advance =
      windows.advance == absl::ZeroDuration() ? size : Millis(graph, "advance", windows.advance, 1);
  if (advance > size)
    graph.Refuse(Error(Reason::kInvalidArgument, "a window's advance is greater than its size"));
  // The end is not part of the window.
  const Lifetime lifetime{Millis(graph, "grace", windows.grace, 0) - 1,
                          Millis(graph, "retention", windows.retention, 0)};
  return AddWindows<TimeWindowNode>(
      from, std::move(aggregation), std::move(store), Layout::kTimeWindows,
      Formatted("size %d ms, advance %d ms", size, advance), lifetime, size, advance);
}

Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store,
                  const SessionWindows& windows) {
  Graph& graph = *from.graph;
  const int64_t gap = Millis(graph, "gap", windows.gap, 1);
  const Lifetime lifetime{gap + Millis(graph, "grace", windows.grace, 0),
                          Millis(graph, "retention", windows.retention, 0)};
  return AddWindows<SessionNode>(from, std::move(aggregation), std::move(store), Layout::kSessions,
                                 Formatted("gap %d ms", gap), lifetime, gap);
}

}  // namespace inlog::streams::internal
