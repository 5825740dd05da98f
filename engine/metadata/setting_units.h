// Topic settings that were given with units, such as retention.ms=7d.
#pragma once

#include "absl/status/statusor.h"
#include "inlog/admin.h"

namespace inlog::internal {

// Converts the durations and sizes to plain numbers, which is all that Kafka and earlier releases
// can read. Call it on settings that come from the application, before they are stored or sent.
absl::StatusOr<Settings> WithPlainNumbers(Settings settings);

}  // namespace inlog::internal
