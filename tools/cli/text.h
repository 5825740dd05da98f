// Bytes and numbers as a person reads them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace inlog::cli {

// Debian's Abseil has a string_view of its own.
inline absl::string_view ForAbseil(std::string_view text) { return {text.data(), text.size()}; }

bool IsUtf8(std::string_view bytes);
std::string_view WithoutByteOrderMark(std::string_view text);
// An error if `start` is UTF-16's byte-order mark. `name` is what the text is called.
absl::Status RefuseUtf16(std::string_view start, std::string_view name);

// Appends `bytes`, with \xNN for each byte that a terminal could take as a command: control
// characters except tab and newline, and bytes that are not UTF-8.
void AppendPrintable(std::string_view bytes, std::string& out);
std::string Printable(std::string_view bytes);
// Like Printable, but also escapes tabs and newlines.
std::string OneLine(std::string_view bytes);

// Relative to the working directory, if it is inside that.
std::string ShortPath(const std::string& path);

// "512 B", "1.5 MiB".
std::string FormatBytes(uint64_t bytes);

}  // namespace inlog::cli
