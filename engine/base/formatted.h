// Formatting text in code that must survive a failed allocation.
#pragma once

#include <new>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"

namespace inlog::internal {

// Collects text without throwing.
struct FormatSink {
  friend void AbslFormatFlush(FormatSink* sink, absl::string_view piece) try {
    sink->text.append(piece.data(), piece.size());
  } catch (const std::bad_alloc&) {
    sink->out_of_memory = true;
  }

  std::string text;
  bool out_of_memory = false;
};

// Use this in place of absl::StrFormat, which allocates in a destructor. A failed allocation there
// would end the process.
template <typename... Args>
std::string Formatted(const absl::FormatSpec<Args...>& format, const Args&... args) {
  FormatSink sink;
  absl::Format(&sink, format, args...);
  if (sink.out_of_memory) throw std::bad_alloc();
  return std::move(sink.text);
}

}  // namespace inlog::internal
