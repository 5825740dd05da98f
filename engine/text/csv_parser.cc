#include "text/csv_parser.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "text/csv_table.h"
#include "text/errors.h"
#include "text/json_line_parser.h"
#include "text/strings.h"

namespace inlog::text {
namespace {

class CsvParser final : public RecordParser {
 public:
  CsvParser(const LineFormat& format, CsvColumns flags, bool reads_topic, const TimestampUnit& unit)
      : flags_(std::move(flags)),
        encoding_(format.encoding()),
        reads_topic_(reads_topic),
        unit_(unit),
        table_(format.separator()),
        headers_parser_(NewJsonLineParser(encoding_, /*reads_topic=*/false, unit)) {}

  absl::StatusOr<Found> Parse(std::string_view line, std::string_view ending,
                              Record& record) override {
    const bool had_header = !table_.names().empty();
    INLOG_ASSIGN_OR_RETURN(const Found found, table_.Read(line, ending));
    if (!had_header && !table_.names().empty()) INLOG_RETURN_IF_ERROR(FindColumns());
    if (found != Found::kRecord) return found;
    // Output that was appended to a file has the header again.
    if (CellOf(RecordColumn::kOffset) == "offset") return Found::kNothing;
    INLOG_RETURN_IF_ERROR(ReadPlace(record));
    INLOG_RETURN_IF_ERROR(ReadTime(record));
    INLOG_ASSIGN_OR_RETURN(record.key, BytesOf(RecordColumn::kKey, key_));
    INLOG_ASSIGN_OR_RETURN(record.value, ReadValue());
    INLOG_RETURN_IF_ERROR(ReadHeaders(record));
    return Found::kRecord;
  }

  bool needs_header() const override { return table_.names().empty(); }

 private:
  std::optional<size_t>& IndexOf(RecordColumn column) {
    return indexes_[static_cast<size_t>(column)];
  }

  absl::Status FindColumns() {
    std::ranges::transform(kRecordColumns, indexes_.begin(),
                           [&](std::string_view name) { return table_.Find(name); });
    const auto unknown =
        std::ssize(table_.names()) - std::ranges::count(table_.names(), "") -
        std::ranges::count_if(indexes_, [](const auto& index) { return index.has_value(); });
    holds_records_ = !flags_.any() && IndexOf(RecordColumn::kValue) && unknown == 0;
    if (holds_records_) return absl::OkStatus();
    if (!flags_.any() && ((IndexOf(RecordColumn::kKey) && IndexOf(RecordColumn::kValue)) ||
                          (IndexOf(RecordColumn::kPartition) && IndexOf(RecordColumn::kOffset)))) {
      return Invalid(
          "it looks like a file of records, but that has a column 'value' and no columns other "
          "than %s. To read it as a table, give --key-column or --value-column",
          absl::StrJoin(kRecordColumns, ", ", absl::StreamFormatter()));
    }
    indexes_ = {};
    INLOG_RETURN_IF_ERROR(FindNamed(RecordColumn::kKey, flags_.key));
    INLOG_RETURN_IF_ERROR(FindNamed(RecordColumn::kValue, flags_.value));
    return FindNamed(RecordColumn::kTimestamp, flags_.timestamp);
  }

  absl::Status FindNamed(RecordColumn column, const std::optional<std::string>& name) {
    if (!name) return absl::OkStatus();
    IndexOf(column) = table_.Find(*name);
    if (IndexOf(column)) return absl::OkStatus();
    return Invalid(
        "there is no column '%s'. The first row must name the columns, and it has: %.500s", *name,
        absl::StrJoin(table_.names(), ", "));
  }

  // Null also if there is no such column. A table is not ours, so its apostrophes are data.
  NullableBytes CellOf(RecordColumn column) {
    if (!IndexOf(column)) return std::nullopt;
    const CsvCell& cell = table_.row()[*IndexOf(column)];
    if (!cell) return std::nullopt;
    return holds_records_ ? WithoutFormulaGuard(*cell) : std::string_view(*cell);
  }
  std::string TextOf(RecordColumn column) { return std::string(CellOf(column).value_or("")); }

  absl::StatusOr<NullableBytes> BytesOf(RecordColumn column, std::string& scratch) {
    const NullableBytes cell = CellOf(column);
    // Some programs quote every cell of a table, so quotes there cannot tell empty from null.
    if (!cell || (!holds_records_ && cell->empty())) return NullableBytes();
    if (const NullableBytes bytes = Decode(*cell, encoding_, scratch)) return bytes;
    return Invalid("the %s is not %s", kRecordColumns[static_cast<size_t>(column)],
                   encoding_ == Encoding::kHex ? "hex" : "base64");
  }

  absl::Status ReadPlace(Record& record) {
    if (reads_topic_) record.topic = CellOf(RecordColumn::kTopic).value_or("");
    if (record.topic.empty()) return Invalid("it names no topic; give one with --topic");
    record.partition.reset();
    const std::string partition = TextOf(RecordColumn::kPartition);
    if (partition.empty()) return absl::OkStatus();
    // Data frames write 7 as 7.0.
    if (double number = 0; absl::SimpleAtod(partition, &number) && number >= 0 &&
                           number <= INT32_MAX && number == std::trunc(number)) {
      record.partition = static_cast<int32_t>(number);
      return absl::OkStatus();
    }
    return Invalid("the partition must be a whole number from 0, not '%.100s'", partition);
  }

  absl::Status ReadTime(Record& record) {
    const std::string text = TextOf(RecordColumn::kTimestamp);
    if (text.empty() && flags_.timestamp)
      return Invalid("its cell in the column '%s' has no time", *flags_.timestamp);
    if (text.empty()) return absl::OkStatus();
    constexpr double kSpreadsheetDaysMax = 1e7;
    if (double days = 0;
        !unit_.given() && absl::SimpleAtod(text, &days) && days > 0 && days < kSpreadsheetDaysMax) {
      return Invalid(
          "the time %s looks like a spreadsheet's count of days; save the column like "
          "2025-01-31T09:30, or give --timestamp-unit",
          text);
    }
    INLOG_ASSIGN_OR_RETURN(record.timestamp_ms, unit_.Parse(text));
    return absl::OkStatus();
  }

  absl::StatusOr<NullableBytes> ReadValue() {
    if (IndexOf(RecordColumn::kValue)) {
      INLOG_ASSIGN_OR_RETURN(const NullableBytes value, BytesOf(RecordColumn::kValue, value_));
      // A null would delete its key from a compacted topic, which a table's empty cell does not
      // mean.
      return holds_records_ ? value : NullableBytes(value.value_or(""));
    }
    value_.assign(1, '{');
    for (size_t i = 0; i < table_.names().size(); ++i) {
      if (table_.names()[i].empty()) continue;
      AppendJsonString(table_.names()[i], value_);
      value_ += ':';
      AppendJsonString(table_.row()[i].value_or(""), value_);
      value_ += ',';
    }
    value_.back() = '}';
    return NullableBytes(value_);
  }

  // The cell has the same list as a JSON line.
  absl::Status ReadHeaders(Record& record) {
    record.headers.clear();
    const std::string list = TextOf(RecordColumn::kHeaders);
    if (list.empty()) return absl::OkStatus();
    Record parsed;
    const absl::Status status =
        headers_parser_->Parse(R"({"headers":)" + list + "}", "", parsed).status();
    if (!status.ok()) return Invalid("in the column of headers: %s", status.message());
    record.headers = std::move(parsed.headers);
    return absl::OkStatus();
  }

  const CsvColumns flags_;
  const Encoding encoding_;
  const bool reads_topic_;
  const TimestampUnit unit_;
  CsvTable table_;
  // Owns the bytes of the headers that it has parsed.
  const std::unique_ptr<RecordParser> headers_parser_;
  bool holds_records_ = false;
  // Where each RecordColumn is in a row.
  std::array<std::optional<size_t>, kRecordColumns.size()> indexes_ = {};
  std::string key_;
  std::string value_;
};

}  // namespace

std::unique_ptr<RecordParser> NewCsvParser(const LineFormat& format, const CsvColumns& columns,
                                           bool reads_topic, const TimestampUnit& unit) {
  return std::make_unique<CsvParser>(format, columns, reads_topic, unit);
}

}  // namespace inlog::text
