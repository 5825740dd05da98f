#include "text/parsers.h"

#include "text/json_line_parser.h"
#include "text/line_parser.h"

namespace inlog::text {

absl::StatusOr<std::unique_ptr<RecordParser>> NewRecordParser(const LineFormat& format,
                                                              const CsvColumns& columns,
                                                              bool reads_topic,
                                                              const TimestampUnit& unit) {
  if (format.jsonl()) return NewJsonLineParser(format.encoding(), reads_topic, unit);
  if (format.csv()) return NewCsvParser(format, columns, reads_topic, unit);
  return LineParser::Create(format.properties);
}

}  // namespace inlog::text
