#include "text/record_formatter.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "inlog/status_macros.h"
#include "text/json_line_printer.h"
#include "text/properties.h"

namespace inlog::text {

absl::StatusOr<RecordFormatter> RecordFormatter::Create(const LineFormat& format,
                                                        PrintOptions options) {
  RecordFormatter formatter;
  std::optional<std::string> headers_deserializer;
  INLOG_RETURN_IF_ERROR(
      SetProperties(format.properties, {
                                           {"print.timestamp", &formatter.print_timestamp_},
                                           {"print.partition", &formatter.print_partition_},
                                           {"print.offset", &formatter.print_offset_},
                                           {"print.epoch", &formatter.print_epoch_},
                                           {"print.headers", &formatter.print_headers_},
                                           {"print.key", &formatter.print_key_},
                                           {"print.value", &formatter.print_value_},
                                           {"key.separator", &formatter.key_separator_},
                                           {"line.separator", &formatter.line_separator_},
                                           {"headers.separator", &formatter.headers_separator_},
                                           {"null.literal", &formatter.null_literal_},
                                           {"key.deserializer", &options.key_deserializer},
                                           {"value.deserializer", &options.value_deserializer},
                                           {"headers.deserializer", &headers_deserializer},
                                       }));
  INLOG_ASSIGN_OR_RETURN(
      formatter.deserializers_,
      Deserializers::Create(options.key_deserializer, options.value_deserializer,
                            headers_deserializer,
                            format.text() ? std::nullopt : std::optional(format.encoding())));
  formatter.jsonl_ = format.jsonl();
  if (format.csv()) {
    INLOG_ASSIGN_OR_RETURN(formatter.csv_,
                           CsvPrinter::Create(options.columns, format.separator().value_or(',')));
  }
  formatter.escape_ = options.escape;
  return formatter;
}

void RecordFormatter::AddTopic(const TopicDescription& topic) {
  const auto type = topic.effective_settings.find("message.timestamp.type");
  if (type != topic.effective_settings.end() && type->second == "LogAppendTime") {
    append_time_topics_.insert(topic.name);
  }
}

absl::Status RecordFormatter::Append(const RecordView& record, std::string& out) {
  const size_t start = out.size();
  absl::Status appended = jsonl_ || csv_ ? AppendStructured(record, out) : AppendText(record, out);
  if (!appended.ok()) out.resize(start);
  return appended;
}

absl::Status RecordFormatter::AppendStructured(const RecordView& record, std::string& out) {
  std::string line;
  std::string& target = escape_ ? line : out;
  INLOG_RETURN_IF_ERROR(csv_ ? csv_->Append(record, deserializers_, target)
                             : AppendJsonLine(record, deserializers_, target));
  if (escape_) escape_(line, out);
  return absl::OkStatus();
}

absl::Status RecordFormatter::AppendText(const RecordView& record, std::string& out) {
  bool first = true;
  const auto begin_field = [&](bool wanted) {
    if (wanted && !std::exchange(first, false)) out += key_separator_;
    return wanted;
  };
  if (begin_field(print_timestamp_)) {
    const bool append_time = append_time_topics_.contains(record.topic);
    absl::StrAppend(&out, append_time ? "LogAppendTime:" : "CreateTime:", record.timestamp_ms);
  }
  if (begin_field(print_partition_)) absl::StrAppend(&out, "Partition:", record.partition);
  if (begin_field(print_offset_)) absl::StrAppend(&out, "Offset:", record.offset);
  if (begin_field(print_epoch_)) absl::StrAppend(&out, "Epoch:", record.leader_epoch);
  if (begin_field(print_headers_)) INLOG_RETURN_IF_ERROR(AppendHeaders(record, out));
  if (begin_field(print_key_))
    INLOG_RETURN_IF_ERROR(AppendBytes(record, Part::kKey, record.key, out));
  if (begin_field(print_value_))
    INLOG_RETURN_IF_ERROR(AppendBytes(record, Part::kValue, record.value, out));
  if (!first) out += line_separator_;
  return absl::OkStatus();
}

absl::Status RecordFormatter::AppendHeaders(const RecordView& record, std::string& out) {
  if (record.headers.empty()) out += "NO_HEADERS";
  bool first = true;
  for (const Header& header : record.headers) {
    if (!std::exchange(first, false)) out += headers_separator_;
    INLOG_RETURN_IF_ERROR(AppendBytes(record, Part::kHeaderKey, header.key, out));
    out += ':';
    INLOG_RETURN_IF_ERROR(AppendBytes(record, Part::kHeaderValue, header.value, out));
  }
  return absl::OkStatus();
}

absl::Status RecordFormatter::AppendBytes(const RecordView& record, Part part, NullableBytes bytes,
                                          std::string& out) {
  if (!bytes) {
    out += null_literal_;
    return absl::OkStatus();
  }
  INLOG_ASSIGN_OR_RETURN(const Deserialized shown, deserializers_.Apply(record, part, *bytes));
  escape_ ? escape_(shown.text, out) : void(out += shown.text);
  return absl::OkStatus();
}

}  // namespace inlog::text
