#include "text/csv_printer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "text/errors.h"
#include "text/json_line_printer.h"

namespace inlog::text {
namespace {

// A spreadsheet would round milliseconds to 1.7E+12, so a date is better wherever there is one.
std::string CsvTime(const RecordView& record) {
  constexpr int64_t kYear10000Ms = 253'402'300'800'000;
  if (record.timestamp_ms < 0 || record.timestamp_ms >= kYear10000Ms)
    return std::to_string(record.timestamp_ms);
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", record.time(), absl::UTCTimeZone());
}

absl::Status AppendCsvField(const RecordView& record, RecordColumn field,
                            Deserializers& deserializers, std::string& out) {
  if (field == RecordColumn::kTopic) out += WithFormulaGuard(record.topic);
  if (field == RecordColumn::kPartition) absl::StrAppend(&out, record.partition);
  if (field == RecordColumn::kOffset) absl::StrAppend(&out, record.offset);
  if (field == RecordColumn::kTimestamp) out += CsvTime(record);
  if (field == RecordColumn::kHeaders && !record.headers.empty()) {
    std::string list;
    INLOG_RETURN_IF_ERROR(AppendJsonHeaders(record, deserializers, list));
    AppendCsvText(list, out);
  }
  const bool is_key = field == RecordColumn::kKey;
  const NullableBytes& bytes = is_key ? record.key : record.value;
  if ((is_key || field == RecordColumn::kValue) && bytes) {
    INLOG_ASSIGN_OR_RETURN(const Deserialized shown,
                           deserializers.Apply(record, is_key ? Part::kKey : Part::kValue, *bytes));
    AppendCsvText(shown.text, out);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CsvPrinter> CsvPrinter::Create(const std::optional<std::string>& columns,
                                              char separator) {
  constexpr std::string_view kMember = "value.";
  const std::string all = absl::StrJoin(kRecordColumns, ",", absl::StreamFormatter());
  const std::vector<std::string> names = absl::StrSplit(columns.value_or(all), ',');
  CsvPrinter printer;
  printer.separator_ = separator;
  for (const std::string& name : names) {
    const auto* const field = std::ranges::find(kRecordColumns, name);
    if (field != kRecordColumns.end()) {
      printer.columns_.push_back({static_cast<RecordColumn>(field - kRecordColumns.begin()), name});
    } else if (name.starts_with(kMember)) {
      printer.columns_.push_back({.name = name.substr(kMember.size())});
    } else {
      return Invalid("unknown column '%s'; there are %s and value.NAME", name, all);
    }
  }
  return printer;
}

std::string CsvPrinter::Header() const {
  std::string line;
  for (const Column& column : columns_) {
    column.field ? void(line += column.name) : AppendCsvText(column.name, line);
    line += separator_;
  }
  line.back() = '\n';
  return line;
}

absl::Status CsvPrinter::Append(const RecordView& record, Deserializers& deserializers,
                                std::string& out) {
  for (const Column& column : columns_) {
    INLOG_RETURN_IF_ERROR(column.field ? AppendCsvField(record, *column.field, deserializers, out)
                                       : AppendMember(record, column.name, out));
    out += separator_;
  }
  out.back() = '\n';
  return absl::OkStatus();
}

absl::Status CsvPrinter::AppendMember(const RecordView& record, const std::string& name,
                                      std::string& out) {
  if (!record.value) return absl::OkStatus();
  if (!json_.Container(*record.value).value_or("").starts_with('{')) {
    return Invalid("the value of %s at offset %d is not a JSON object, so it has no member '%s'",
                   record.topic_partition().ToString(), record.offset, name);
  }
  const std::string member(json_.Member(*record.value, name).value_or("null"));
  if (member != "null") AppendCsvText(json_.String(member).value_or(member), out);
  return absl::OkStatus();
}

}  // namespace inlog::text
