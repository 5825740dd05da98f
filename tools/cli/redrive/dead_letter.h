// Reading what a listener has added to a dead letter, and choosing letters by it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/times.h"
#include "inlog/record.h"

namespace inlog::cli {

// The value of the letter's last header with this key. Empty if there is none.
std::string_view LetterHeader(const RecordView& letter, std::string_view key);

// The record that the listener failed on, for its original topic and partition. It points into
// `letter`. It has no timestamp, because retention could delete a record with the old one at once.
absl::StatusOr<Record> OriginalOf(const RecordView& letter);

// The flags that choose letters. A letter must match all that are given.
class LetterFilter {
 public:
  std::vector<Flag> flags();
  absl::Status Prepare();
  bool Matches(const RecordView& letter) const;
  const std::optional<int32_t>& partition() const { return partition_; }

 private:
  std::optional<std::string> original_topic_;
  std::optional<std::string> group_;
  std::optional<std::string> key_;
  std::optional<std::string> error_;
  std::optional<int32_t> partition_;
  std::optional<int64_t> offset_;
  TimeRange times_;
};

}  // namespace inlog::cli
