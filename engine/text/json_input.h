// What the readers of JSON share. simdjson is slow to compile, so include this sparingly.
#pragma once

#include <simdjson.h>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/strings/numbers.h"
#include "text/strings.h"

namespace inlog::text {

// Accepts 7, and also 7.0 and "7", which programs without 64-bit integers write.
inline std::optional<int64_t> WholeNumber(simdjson::dom::element json) {
  if (int64_t number = 0; json.get(number) == simdjson::SUCCESS) return number;
  if (double real = 0; json.get(real) == simdjson::SUCCESS) {
    constexpr double kExactMax = 0x1p53;
    if (real != std::trunc(real) || std::abs(real) > kExactMax) return std::nullopt;
    return static_cast<int64_t>(real);
  }
  std::string_view text;
  int64_t number = 0;
  if (json.get(text) != simdjson::SUCCESS || !absl::SimpleAtoi(ForAbseil(text), &number)) {
    return std::nullopt;
  }
  return number;
}

}  // namespace inlog::text
