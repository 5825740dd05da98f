#pragma once

#include <memory>
#include <optional>
#include <string>

#include "text/encoding.h"
#include "text/record_parser.h"
#include "text/times.h"

namespace inlog::text {

// The columns of a table that hold a record's fields.
struct CsvColumns {
  bool any() const { return key || value || timestamp; }

  std::optional<std::string> key;
  std::optional<std::string> value;
  std::optional<std::string> timestamp;
};

// Reads either of two kinds of CSV. A file of records is what CsvPrinter writes: it has a "value"
// column, and no columns other than kRecordColumns. Any other file is a table, as is every file
// if `columns` names one. The value of a table's row is by default the row as a JSON object.
std::unique_ptr<RecordParser> NewCsvParser(const LineFormat& format, const CsvColumns& columns,
                                           bool reads_topic, const TimestampUnit& unit);

}  // namespace inlog::text
