#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "inlog/record.h"

namespace inlog::text {

// Reads records from lines.
class RecordParser {
 public:
  enum class Found : uint8_t {
    kRecord,
    kNothing,  // The line is not a record, and not an error either.
    kPart,     // The record continues on the next line.
  };

  virtual ~RecordParser() = default;

  // With kRecord, sets the fields that the format has. Their bytes are valid until `line` ends or
  // until the next call, whichever is first. The topic and the timestamp stay as they are unless
  // the line gives them. `ending` is the bytes that ended the line.
  virtual absl::StatusOr<Found> Parse(std::string_view line, std::string_view ending,
                                      Record& record) = 0;
  // Whether the format has a header, and the lines so far did not complete it.
  virtual bool needs_header() const { return false; }
};

inline bool IsBlank(std::string_view line) {
  return line.find_first_not_of(" \t\r") == std::string_view::npos;
}

}  // namespace inlog::text
