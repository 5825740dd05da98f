#pragma once

#include <string>

#include "absl/status/status.h"
#include "cli/deserializer.h"
#include "inlog/record.h"

namespace inlog::cli {

// Appends the record as one JSON object and a newline. After an error, `out` may have a part of it.
absl::Status AppendJsonLine(const RecordView& record, Deserializers& deserializers,
                            std::string& out);
// Appends only the list of its headers.
absl::Status AppendJsonHeaders(const RecordView& record, Deserializers& deserializers,
                               std::string& out);

}  // namespace inlog::cli
