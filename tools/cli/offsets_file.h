// The CSV of `groups --reset-offsets`: "topic,partition,offset" or "group,topic,partition,offset".
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "inlog/types.h"

namespace inlog::cli {

struct OffsetRow {
  std::optional<std::string> group{};
  TopicPartition partition{};
  Offset offset = 0;
};

// Accepts a header, blank lines, quotes and semicolons, as spreadsheets write them. The result has
// no partition twice for one group.
absl::StatusOr<std::vector<OffsetRow>> ReadOffsetsFile(const std::string& path);

// With its newline. A terminal and a spreadsheet both take the names as text, and ReadOffsetsFile
// gives back their exact bytes.
std::string FormatOffsetRow(const OffsetRow& row);

}  // namespace inlog::cli
