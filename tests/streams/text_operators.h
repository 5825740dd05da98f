// Parts for topologies whose keys and values are text.
#pragma once

#include "streams/fixture.h"

namespace inlog::test {

using Texts = streams::Stream<std::string, std::string>;

inline std::string ByValue(const std::string& /*key*/, const std::string& value) { return value; }
inline std::string WithRow(const std::string& value, const Text& row) {
  return value + "+" + row.value_or("none");
}

// Writes "key/start=count" to "out" as each window closes.
template <typename Windows>
void WriteFinalCounts(const Texts& in, const Windows& windows) {
  in.GroupByKey()
      .WindowedBy(windows)
      .Count()
      .FinalResults()
      .Map([](const streams::Windowed<std::string>& at, int64_t count) {
        return std::pair(absl::StrCat(at.key, "/", at.window.start_ms), std::to_string(count));
      })
      .To(kOut);
}

}  // namespace inlog::test
