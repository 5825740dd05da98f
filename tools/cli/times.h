// The flags that take times.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/command.h"
#include "text/times.h"

namespace inlog::cli {

using text::ParseTime;
using text::TimestampUnit;

Flag TimestampUnitFlag(TimestampUnit& unit);

// The --from-time and --to-time flags.
class TimeRange {
 public:
  std::vector<Flag> flags();
  absl::Status Prepare();

  // The range includes `from_ms` and excludes `to_ms`.
  const std::optional<int64_t>& from_ms() const { return from_ms_; }
  const std::optional<int64_t>& to_ms() const { return to_ms_; }
  bool Contains(int64_t timestamp_ms) const {
    return (!from_ms_ || timestamp_ms >= *from_ms_) && (!to_ms_ || timestamp_ms < *to_ms_);
  }

 private:
  std::optional<std::string> from_;
  std::optional<std::string> to_;
  TimestampUnit unit_;
  std::optional<int64_t> from_ms_;
  std::optional<int64_t> to_ms_;
};

}  // namespace inlog::cli
