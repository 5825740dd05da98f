#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace inlog::text {

// Debian's Abseil has a string_view of its own.
inline absl::string_view ForAbseil(std::string_view text) { return {text.data(), text.size()}; }

bool IsUtf8(std::string_view bytes);
std::string_view WithoutByteOrderMark(std::string_view text);
// An error if `start` is UTF-16's byte-order mark. `name` is what the text is called.
absl::Status RefuseUtf16(std::string_view start, std::string_view name);

// Appends `text`, which must be UTF-8, as a JSON string.
void AppendJsonString(std::string_view text, std::string& out);

}  // namespace inlog::text
