// The flags that say what a record's line looks like.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "text/csv_parser.h"
#include "text/record_formatter.h"

namespace inlog::cli {

using text::LineFormat;

// `property_flag` is --property with its alias.
std::vector<Flag> FormatFlags(LineFormat& format, const std::string& property_flag);
absl::Status CheckFormatFlags(const LineFormat& format);

std::vector<Flag> ColumnFlags(text::CsvColumns& columns);
std::vector<Flag> PrintFlags(text::PrintOptions& options);

}  // namespace inlog::cli
