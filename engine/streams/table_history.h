#pragma once

#include <optional>
#include <string>
#include <vector>

#include "streams/due_rows.h"

namespace inlog::streams::internal {

// The earlier values of a key-value store's rows, in rows of the same store. A lookup needs them if
// its records have been held back, or come from a later stage, while the table has moved on.
class TableHistory {
 public:
  // The stream times must outlive the history.
  TableHistory(StateStore& store, const int64_t& writer_time_ms)
      : store_(store), writer_time_ms_(writer_time_ms) {}
  // The reader never asks for a time before its stream time minus `delay_ms`.
  void AddReader(const int64_t& time_ms, int64_t delay_ms) {
    readers_.push_back({&time_ms, delay_ms});
  }

  void Reload() { by_age_.Reload(); }
  // These throw. `row` is a key of the store, with its tag.
  void BeforeChange(const std::string& row);
  // The result is valid until the next call to the history or the store.
  std::optional<RowValue> Get(const std::string& row, int64_t time_ms);

 private:
  struct Reader {
    const int64_t* time_ms;
    int64_t delay_ms;
  };

  RowWriter& VersionsOf(std::string_view row) { return key_.Start(kHistoryTag).Sized(row); }

  StateStore& store_;
  const int64_t& writer_time_ms_;
  std::vector<Reader> readers_;
  DueRows by_age_{store_, kExpiryTag};
  RowWriter key_;
  std::string found_;
};

}  // namespace inlog::streams::internal
