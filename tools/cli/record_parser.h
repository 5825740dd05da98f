#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "inlog/record.h"

namespace inlog::cli {

// Reads a record from a line.
class RecordParser {
 public:
  virtual ~RecordParser() = default;

  // Whether the line should be skipped: it is not a record, and not an error either.
  virtual bool Skips(std::string_view line) const = 0;
  // Sets the fields that the format has. Their bytes are valid until `line` ends or until the next
  // call, whichever is first. The topic and the timestamp stay as they are unless the line gives
  // them.
  virtual absl::Status Parse(std::string_view line, Record& record) = 0;
};

}  // namespace inlog::cli
