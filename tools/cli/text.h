// Bytes and numbers as a person reads them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace inlog::cli {

bool IsUtf8(std::string_view bytes);

// Appends `bytes`, with \xNN for each that a terminal could take as a command: control characters
// but for tab and newline, and what is not UTF-8.
void AppendPrintable(std::string_view bytes, std::string& out);
std::string Printable(std::string_view bytes);

// "512 B", "1.5 MiB".
std::string FormatBytes(uint64_t bytes);

}  // namespace inlog::cli
