// Bytes and numbers as a person reads them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "text/strings.h"

namespace inlog::cli {

using text::ForAbseil;
using text::IsUtf8;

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
