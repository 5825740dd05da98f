#pragma once

#include <string>

#include "absl/status/status.h"
#include "inlog/record.h"
#include "text/deserializer.h"

namespace inlog::text {

// Appends the record as one JSON object and a newline. After an error, `out` may have a part of it.
absl::Status AppendJsonLine(const RecordView& record, Deserializers& deserializers,
                            std::string& out);
// Appends only the list of its headers.
absl::Status AppendJsonHeaders(const RecordView& record, Deserializers& deserializers,
                               std::string& out);

}  // namespace inlog::text
