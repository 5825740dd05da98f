#pragma once

#include <string>

#include "absl/status/status.h"
#include "cli/encoding.h"
#include "inlog/record.h"

namespace inlog::cli {

// Appends the record as one JSON object and a newline, or nothing if its bytes do not fit the
// encoding.
absl::Status AppendJsonLine(const RecordView& record, Encoding encoding, std::string& out);

}  // namespace inlog::cli
