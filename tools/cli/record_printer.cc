#include "cli/record_printer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/console.h"
#include "cli/json_line_printer.h"
#include "cli/properties.h"
#include "cli/text.h"
#include "inlog/status_macros.h"

namespace inlog::cli {

std::vector<Flag> PrintFlags::flags() {
  return {
      {"--key-deserializer", "NAME", &key_deserializer,
       "string (default), short, int, long, float, double, json, or Kafka's class"},
      {"--value-deserializer", "NAME", &value_deserializer, "The same for values"},
      {"--columns", "A,B", &columns, "Of csv: fields such as key, or value.NAME for JSON values"},
  };
}

absl::StatusOr<RecordPrinter> RecordPrinter::Create(const LineFormat& format, PrintFlags flags) {
  INLOG_RETURN_IF_ERROR(format.Check());
  if (flags.columns && !format.csv()) return Invalid("--columns needs --format csv");
  RecordPrinter printer;
  std::optional<std::string> headers_deserializer;
  INLOG_RETURN_IF_ERROR(
      SetProperties(format.properties, {
                                           {"print.timestamp", &printer.print_timestamp_},
                                           {"print.partition", &printer.print_partition_},
                                           {"print.offset", &printer.print_offset_},
                                           {"print.epoch", &printer.print_epoch_},
                                           {"print.headers", &printer.print_headers_},
                                           {"print.key", &printer.print_key_},
                                           {"print.value", &printer.print_value_},
                                           {"key.separator", &printer.key_separator_},
                                           {"line.separator", &printer.line_separator_},
                                           {"headers.separator", &printer.headers_separator_},
                                           {"null.literal", &printer.null_literal_},
                                           {"key.deserializer", &flags.key_deserializer},
                                           {"value.deserializer", &flags.value_deserializer},
                                           {"headers.deserializer", &headers_deserializer},
                                       }));
  INLOG_ASSIGN_OR_RETURN(
      printer.deserializers_,
      Deserializers::Create(flags.key_deserializer, flags.value_deserializer, headers_deserializer,
                            format.text() ? std::nullopt : std::optional(format.encoding())));
  printer.jsonl_ = format.jsonl();
  if (format.csv()) {
    INLOG_ASSIGN_OR_RETURN(printer.csv_,
                           CsvPrinter::Create(flags.columns, format.separator().value_or(',')));
  }
  printer.terminal_ = OutputIsTerminal();
  return printer;
}

void RecordPrinter::AddTopic(const TopicDescription& topic) {
  const auto type = topic.effective_settings.find("message.timestamp.type");
  if (type != topic.effective_settings.end() && type->second == "LogAppendTime") {
    append_time_topics_.insert(topic.name);
  }
}

absl::Status RecordPrinter::Begin() const {
  return csv_ ? cli::Print(Printable(csv_->Header())) : absl::OkStatus();
}

RecordPrinter::Printed RecordPrinter::Print(std::span<const RecordView> records) {
  text_.clear();
  ends_.clear();
  absl::Status unfit;
  for (const RecordView& record : records) {
    if (unfit = AppendRecord(record); !unfit.ok()) {
      text_.resize(ends_.empty() ? 0 : ends_.back());
      break;
    }
    ends_.push_back(text_.size());
  }

  Written written = WriteOutput(text_);
  if (written.status.ok() && written.bytes > 0 && written.bytes < text_.size()) {
    // The write was interrupted. Try to finish the record that was cut, in case the reader is only
    // slow.
    const size_t end = *std::ranges::lower_bound(ends_, written.bytes);
    Written rest = WriteOutput(std::string_view(text_).substr(written.bytes, end - written.bytes));
    written = {written.bytes + rest.bytes, std::move(rest.status)};
  }
  const auto whole = std::ranges::upper_bound(ends_, written.bytes) - ends_.begin();
  if (!unfit.ok() && written.bytes == text_.size()) return {ends_.size(), unfit, /*unfit=*/true};
  return {static_cast<size_t>(whole), std::move(written.status)};
}

absl::Status RecordPrinter::AppendRecord(const RecordView& record) {
  if (!jsonl_ && !csv_) return AppendText(record);
  std::string line;
  std::string& out = terminal_ ? line : text_;
  INLOG_RETURN_IF_ERROR(csv_ ? csv_->Append(record, deserializers_, out)
                             : AppendJsonLine(record, deserializers_, out));
  if (terminal_) AppendPrintable(line, text_);
  return absl::OkStatus();
}

absl::Status RecordPrinter::AppendText(const RecordView& record) {
  bool first = true;
  const auto begin_field = [&](bool wanted) {
    if (wanted && !std::exchange(first, false)) text_ += key_separator_;
    return wanted;
  };
  if (begin_field(print_timestamp_)) {
    const bool append_time = append_time_topics_.contains(record.topic);
    absl::StrAppend(&text_, append_time ? "LogAppendTime:" : "CreateTime:", record.timestamp_ms);
  }
  if (begin_field(print_partition_)) absl::StrAppend(&text_, "Partition:", record.partition);
  if (begin_field(print_offset_)) absl::StrAppend(&text_, "Offset:", record.offset);
  if (begin_field(print_epoch_)) absl::StrAppend(&text_, "Epoch:", record.leader_epoch);
  if (begin_field(print_headers_)) INLOG_RETURN_IF_ERROR(AppendHeaders(record));
  if (begin_field(print_key_)) INLOG_RETURN_IF_ERROR(AppendBytes(record, Part::kKey, record.key));
  if (begin_field(print_value_))
    INLOG_RETURN_IF_ERROR(AppendBytes(record, Part::kValue, record.value));
  if (!first) text_ += line_separator_;
  return absl::OkStatus();
}

absl::Status RecordPrinter::AppendHeaders(const RecordView& record) {
  if (record.headers.empty()) text_ += "NO_HEADERS";
  bool first = true;
  for (const Header& header : record.headers) {
    if (!std::exchange(first, false)) text_ += headers_separator_;
    INLOG_RETURN_IF_ERROR(AppendBytes(record, Part::kHeaderKey, header.key));
    text_ += ':';
    INLOG_RETURN_IF_ERROR(AppendBytes(record, Part::kHeaderValue, header.value));
  }
  return absl::OkStatus();
}

absl::Status RecordPrinter::AppendBytes(const RecordView& record, Part part, NullableBytes bytes) {
  if (!bytes) {
    text_ += null_literal_;
    return absl::OkStatus();
  }
  INLOG_ASSIGN_OR_RETURN(const Deserialized shown, deserializers_.Apply(record, part, *bytes));
  terminal_ ? AppendPrintable(shown.text, text_) : void(text_ += shown.text);
  return absl::OkStatus();
}

}  // namespace inlog::cli
