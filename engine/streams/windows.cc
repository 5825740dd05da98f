// Aggregates in time windows, sessions and sliding windows.
#include <algorithm>
#include <map>
#include <set>

#include "base/check.h"
#include "streams/window_node.h"

namespace inlog::streams::internal {
namespace {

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
    const std::string_view key = Begin(message);
    const int64_t time = message.timestamp_ms;
    const int64_t earliest = std::max<int64_t>(0, time - size_ms_ + advance_ms_);
    const int64_t first_start = earliest - earliest % advance_ms_;
    if (first_start + size_ms_ < first_open_end()) NoteLate(message);
    for (int64_t start = first_start; start <= time; start += advance_ms_) {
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
    const std::string_view key = Begin(message);
    const int64_t time = message.timestamp_ms;
    const Window own{time, time};
    const std::vector<Window> neighbours = WindowsAround(key, {time - gap_ms_, time + gap_ms_});
    Window merged = own;
    for (const Window window : neighbours)
      merged = {std::min(merged.start_ms, window.start_ms), std::max(merged.end_ms, window.end_ms)};
    if (IsLate(time, neighbours, merged)) return NoteLate(message);

    const void* so_far = nullptr;
    for (const Window window : neighbours) {
      const std::string& row = RowOf(key, window);
      const std::string_view bytes = store().Get(row).value_or(RowValue()).bytes;
      so_far = so_far == nullptr ? first_value_.decode(bytes)
                                 : aggregation().merge(message.key, so_far, values().decode(bytes));
      if (merged == own) continue;
      store().Delete(row);
      RemoveFromIndex(key, window);
      Emit(0, window, {message.key, nullptr, window.end_ms, message.headers});
    }
    AddToIndex(key, merged);
    Update(RowOf(key, merged), merged, message, so_far, merged.end_ms);
  }

 private:
  // A record is late if it belongs to a closed session. Closed sessions are known for two gaps, so
  // an older record is late too, unless an open session already reaches back to it.
  bool IsLate(int64_t time, const std::vector<Window>& neighbours, Window merged) const {
    if (neighbours.empty()) return merged.end_ms < first_open_end();
    return neighbours.front().end_ms < first_open_end() ||
           (time < first_open_end() - gap_ms_ && time < neighbours.front().start_ms);
  }

  const int64_t gap_ms_;
  const Codec first_value_ = values();
};

// Keeps a window for each distinct set of records: one that ends at each record, and one that
// starts just after each record, unless that would be empty.
//
// So the contents change only at the starts of stored windows. A new window therefore begins as a
// copy of the one before it, and the records themselves need not be stored.
class SlidingWindowNode final : public WindowNode {
 public:
  SlidingWindowNode(TaskContext& task, const std::string& store, Aggregation aggregation,
                    Lifetime lifetime, int64_t size_ms)
      : WindowNode(task, store, std::move(aggregation), lifetime), size_ms_(size_ms) {}

  void Receive(const Message& message) override {
    const std::string_view key = Begin(message);
    const int64_t time = message.timestamp_ms;
    const int64_t first_start = std::max<int64_t>(0, time - size_ms_);
    if (first_start + size_ms_ < first_open_end()) NoteLate(message);

    const std::map<int64_t, Row> stored = Load(key, {first_start - 1, time + 1});
    std::set<int64_t> starts = {first_start, time + 1};
    for (const auto& [start, row] : stored) {
      starts.insert(start);
      // The latest record of each window, of which the nearest may have no window after it yet.
      if (row.timestamp_ms < time) starts.insert(row.timestamp_ms + 1);
    }
    for (const int64_t start : starts) {
      const Window window{start, start + size_ms_};
      if (start < first_start || window.end_ms < first_open_end()) continue;
      const auto after = stored.upper_bound(start);
      const Row* contents = after != stored.begin() ? &std::prev(after)->second : nullptr;
      if (contents != nullptr && contents->timestamp_ms < start) contents = nullptr;
      const bool is_new = !stored.contains(start);
      if (start > time && (!is_new || contents == nullptr)) continue;

      if (is_new) AddToIndex(key, window);
      const void* so_far = contents != nullptr ? values().decode(contents->value) : nullptr;
      const int64_t latest_ms = contents != nullptr ? std::max(time, contents->timestamp_ms) : time;
      start <= time
          ? Update(RowOf(key, window), window, message, so_far, latest_ms)
          : Set(RowOf(key, window), window, {message.key, so_far, latest_ms, message.headers});
    }
  }

 private:
  // The windows that overlap `span`, by their starts.
  std::map<int64_t, Row> Load(std::string_view key, Window span) {
    std::map<int64_t, Row> rows;
    for (const Window window : WindowsAround(key, span)) {
      for (const char tag : {kOpenTag, kClosedTag, kHiddenTag}) {
        const std::optional<RowValue> row = store().Get(RowOf(key, window, tag));
        if (!row) continue;
        rows[window.start_ms] = {"", std::string(row->bytes), row->timestamp_ms};
        break;
      }
    }
    return rows;
  }

  const int64_t size_ms_;
};

}  // namespace

Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store,
                  const TimeWindows& windows) {
  Graph& graph = *from.graph;
  const int64_t size = Millis(graph, "size", windows.size, 1);
  const int64_t advance =
      windows.advance == absl::ZeroDuration() ? size : Millis(graph, "advance", windows.advance, 1);
  if (advance > size)
    graph.Refuse(Error(Reason::kInvalidArgument, "a window's advance is greater than its size"));
  const int64_t grace = Millis(graph, "grace", windows.grace, 0);
  // The end is not part of the window.
  const Lifetime lifetime{grace - 1, Millis(graph, "retention", windows.retention, 0)};
  return AddWindows<TimeWindowNode>(
      from, std::move(aggregation), std::move(store),
      {"windowed-", Layout::kTimeWindows, Formatted("size %d ms, advance %d ms", size, advance),
       size + grace},
      lifetime, size, advance);
}

Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store,
                  const SessionWindows& windows) {
  Graph& graph = *from.graph;
  const int64_t gap = Millis(graph, "gap", windows.gap, 1);
  const Lifetime lifetime{gap + Millis(graph, "grace", windows.grace, 0),
                          Millis(graph, "retention", windows.retention, 0), 2 * gap};
  return AddWindows<SessionNode>(
      from, std::move(aggregation), std::move(store),
      {"session-", Layout::kSessions, Formatted("gap %d ms", gap), lifetime.open_ms + 1}, lifetime,
      gap);
}

Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store,
                  const SlidingWindows& windows) {
  Graph& graph = *from.graph;
  const int64_t size = Millis(graph, "size", windows.size, 1);
  const Lifetime lifetime{Millis(graph, "grace", windows.grace, 0),
                          Millis(graph, "retention", windows.retention, 0), 2 * size + 2};
  return AddWindows<SlidingWindowNode>(
      from, std::move(aggregation), std::move(store),
      {"sliding-", Layout::kSessions, Formatted("size %d ms", size), size + lifetime.open_ms + 1},
      lifetime, size);
}

}  // namespace inlog::streams::internal
