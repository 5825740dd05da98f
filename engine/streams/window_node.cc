#include "streams/window_node.h"

#include <algorithm>

#include "base/check.h"

namespace inlog::streams::internal {

WindowNode::WindowNode(TaskContext& task, const std::string& store, Aggregation aggregation,
                       Lifetime lifetime)
    : aggregation_(std::move(aggregation)),
      lifetime_(lifetime),
      rows_(task, store),
      time_(task, *this, store) {}

void WindowNode::Reload() {
  time_.Reload();
  boundary_.Reload();
  for (DueRows* rows : {&open_, &closed_, &hidden_}) rows->Reload();
}

int64_t WindowNode::NextTimer() const {
  return std::min({time_.WhenDue(open_, lifetime_.open_ms),
                   time_.WhenDue(closed_, lifetime_.open_ms + lifetime_.retention_ms),
                   time_.WhenDue(hidden_, lifetime_.open_ms + lifetime_.needed_ms)});
}

void WindowNode::OnTimer() {
  time_.OnTimer();
  boundary_.Record();
  for (Row& row : open_.TakeBefore(first_open_end())) {
    if (!outlets[1].receivers.empty()) {
      RowReader key(row.key);
      const Window window = key.Skip(1).EndAndStart();
      Emit(1, window,
           {rows_.keys.decode(key.rest()), rows_.values.decode(row.value), row.timestamp_ms});
    }
    Retire(row);
  }
  for (Row& row : closed_.TakeBefore(first_open_end() - lifetime_.retention_ms)) Retire(row);
  for (Row& row : hidden_.TakeBefore(first_open_end() - lifetime_.needed_ms)) Retire(row);
}

void WindowNode::Retire(Row& row) {
  RowReader key(row.key);
  const Window window = key.Skip(1).EndAndStart();
  if (row.key.front() == kOpenTag && window.end_ms >= first_open_end() - lifetime_.retention_ms) {
    row.key.front() = kClosedTag;
    closed_.Put(row.key, {row.value, row.timestamp_ms});
  } else if (window.end_ms >= first_open_end() - lifetime_.needed_ms) {
    row.key.front() = kHiddenTag;
    hidden_.Put(row.key, {row.value, row.timestamp_ms});
  } else if (lifetime_.needed_ms > 0) {
    RemoveFromIndex(key.rest(), window);
  }
}

std::string_view WindowNode::Begin(const Message& message) {
  time_.OnRecord(message.timestamp_ms);
  boundary_.Record();
  return BytesOf(rows_.keys, message.key, key_buffer_);
}

void WindowNode::Set(const std::string& row, Window window, const Message& result) {
  // A closed window may already have emitted its final result.
  INLOG_DCHECK(window.end_ms >= first_open_end());
  open_.Put(row, {BytesOf(rows_.values, result.value, value_buffer_), result.timestamp_ms});
  Emit(0, window, result);
}

void WindowNode::Emit(size_t outlet, Window window, const Message& message) {
  if (outlets[outlet].receivers.empty()) return;
  outlets[outlet].Forward(
      message.With(aggregation_.windowed_key(message.key, &window, nullptr), message.value));
}

void WindowNode::AddToIndex(std::string_view key, Window window) {
  // Get first, so that the store knows that the row is new. If the row is then deleted before the
  // commit, it leaves no tombstone for scans to pass over.
  const std::string& row = IndexOf(key).EndAndStart(window).str();
  if (!store().Get(row)) store().Put(row, {});
}

void WindowNode::RemoveFromIndex(std::string_view key, Window window) {
  store().Delete(IndexOf(key).EndAndStart(window).str());
}

std::vector<Window> WindowNode::WindowsAround(std::string_view key, Window span) {
  KeyRange range = KeyRange::WithPrefix(IndexOf(key).str());
  const size_t prefix = range.first.size();
  range.first = index_key_.Number(std::max<int64_t>(span.start_ms, 0)).str();
  std::vector<Window> found;
  store().Scan(range, [&](std::string_view row, RowValue /*value*/) {
    const Window window = RowReader(row).Skip(prefix).EndAndStart();
    if (window.start_ms > span.end_ms) return false;
    found.push_back(window);
    return true;
  });
  return found;
}

}  // namespace inlog::streams::internal
