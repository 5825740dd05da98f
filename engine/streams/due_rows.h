// How operators with windows keep track of time in their stores.
#pragma once

#include <string>
#include <vector>

#include "base/check.h"
#include "streams/state_store.h"

namespace inlog::streams::internal {

// A number that only rises, stored as the timestamp of a row. It starts at zero.
class MonotonicValue {
 public:
  MonotonicValue(StateStore& store, std::string key) : store_(store), key_(std::move(key)) {}

  void Reload() { value_ = store_.Get(key_).value_or(RowValue()).timestamp_ms; }
  void Raise(int64_t value) {
    if (value > value_) store_.Put(key_, {.timestamp_ms = value_ = value});
  }
  int64_t value() const { return value_; }

 private:
  StateStore& store_;
  const std::string key_;
  int64_t value_ = 0;
};

// The rows with one tag, whose keys continue with the time at which they are due. The class
// remembers the first such row, so finding that none is due needs no read, and no scan passes over
// deleted rows again.
class DueRows {
 public:
  DueRows(StateStore& store, char tag) : store_(store), tag_(tag) {}

  void Reload() {
    first_key_ = std::string(1, tag_);
    first_time_ = 0;
  }

  void Put(const std::string& key, RowValue value) {
    INLOG_DCHECK(key.starts_with(tag_));
    store_.Put(key, value);
    const int64_t time = TimeOf(key);
    if (time > first_time_ || key >= first_key_) return;
    first_key_ = key;
    first_time_ = time;
  }

  // Can wrongly return true, once, after the first row has been deleted.
  bool HasBefore(int64_t time) const { return first_time_ < time; }

  // No row is due before this. INT64_MAX if there are none.
  int64_t first_time() const { return first_time_; }

  // Removes and returns the first of the rows before `time`, few enough for one step.
  std::vector<Row> TakeBefore(int64_t time) {
    constexpr size_t kRowsMax = 256;
    std::vector<Row> rows;
    if (!HasBefore(time)) return rows;
    const KeyRange range = RestOfTag(first_key_);
    first_key_ = RowWriter().Start(tag_).Number(first_time_ = INT64_MAX).Take();
    store_.Scan(range, [&](std::string_view key, RowValue value) {
      if (TimeOf(key) < time && rows.size() < kRowsMax) {
        rows.push_back({std::string(key), std::string(value.bytes), value.timestamp_ms});
        return true;
      }
      first_key_ = key;
      first_time_ = TimeOf(key);
      return false;
    });
    for (const Row& row : rows) store_.Delete(row.key);
    return rows;
  }

 private:
  static int64_t TimeOf(std::string_view key) { return RowReader(key).Skip(1).Number(); }

  StateStore& store_;
  const char tag_;
  // No row has an earlier key or time than these.
  std::string first_key_;
  int64_t first_time_ = 0;
};

}  // namespace inlog::streams::internal
