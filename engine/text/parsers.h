// Chooses how the lines of a format are split and parsed.
#pragma once

#include <memory>

#include "text/csv_parser.h"
#include "text/line_reader.h"

namespace inlog::text {

// With `reads_topic`, each record of JSON lines or CSV must name its topic.
absl::StatusOr<std::unique_ptr<RecordParser>> NewRecordParser(const LineFormat& format,
                                                              const CsvColumns& columns,
                                                              bool reads_topic,
                                                              const TimestampUnit& unit);

inline LineReader::LoneCr LoneCrIn(const LineFormat& format) {
  return format.text() ? LineReader::LoneCr::kData : LineReader::LoneCr::kMayEndLines;
}

}  // namespace inlog::text
