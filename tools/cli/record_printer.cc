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

absl::StatusOr<RecordPrinter> RecordPrinter::Create(const LineFormat& format) {
  INLOG_RETURN_IF_ERROR(format.Check());
  RecordPrinter printer;
  if (format.jsonl()) printer.encoding_ = format.encoding();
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
                                       }));
  printer.terminal_ = OutputIsTerminal();
  return printer;
}

void RecordPrinter::AddTopic(const TopicDescription& topic) {
  const auto type = topic.effective_settings.find("message.timestamp.type");
  if (type != topic.effective_settings.end() && type->second == "LogAppendTime") {
    append_time_topics_.insert(topic.name);
  }
}

RecordPrinter::Printed RecordPrinter::Print(std::span<const RecordView> records) {
  text_.clear();
  ends_.clear();
  absl::Status unfit;
  for (const RecordView& record : records) {
    if (!encoding_) {
      AppendRecord(record);
    } else if (unfit = AppendJson(record); !unfit.ok()) {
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

absl::Status RecordPrinter::AppendJson(const RecordView& record) {
  if (!terminal_) return AppendJsonLine(record, *encoding_, text_);
  std::string line;
  INLOG_RETURN_IF_ERROR(AppendJsonLine(record, *encoding_, line));
  AppendPrintable(line, text_);
  return absl::OkStatus();
}

void RecordPrinter::AppendRecord(const RecordView& record) {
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
  if (begin_field(print_headers_)) AppendHeaders(record.headers);
  if (begin_field(print_key_)) AppendBytes(record.key);
  if (begin_field(print_value_)) AppendBytes(record.value);
  if (!first) text_ += line_separator_;
}

void RecordPrinter::AppendHeaders(const HeadersView& headers) {
  if (headers.empty()) text_ += "NO_HEADERS";
  bool first = true;
  for (const Header& header : headers) {
    if (!std::exchange(first, false)) text_ += headers_separator_;
    AppendBytes(header.key);
    text_ += ':';
    AppendBytes(header.value);
  }
}

void RecordPrinter::AppendBytes(NullableBytes bytes) {
  if (!bytes) {
    text_ += null_literal_;
  } else if (terminal_) {
    AppendPrintable(*bytes, text_);
  } else {
    text_ += *bytes;
  }
}

}  // namespace inlog::cli
