#include "text/json_line_printer.h"

#include "absl/strings/str_cat.h"
#include "inlog/status_macros.h"
#include "text/strings.h"

namespace inlog::text {
namespace {

absl::Status AppendJsonPart(const RecordView& record, Part part, NullableBytes bytes,
                            Deserializers& deserializers, std::string& out) {
  if (!bytes) {
    out += "null";
    return absl::OkStatus();
  }
  INLOG_ASSIGN_OR_RETURN(const Deserialized shown, deserializers.Apply(record, part, *bytes));
  shown.is_json ? void(out += shown.text) : AppendJsonString(shown.text, out);
  return absl::OkStatus();
}

}  // namespace

absl::Status AppendJsonLine(const RecordView& record, Deserializers& deserializers,
                            std::string& out) {
  // A topic's name has no characters that need escaping.
  absl::StrAppend(&out, R"({"topic":")", ForAbseil(record.topic), R"(","partition":)",
                  record.partition, R"(,"offset":)", record.offset, R"(,"timestamp":)",
                  record.timestamp_ms, R"(,"key":)");
  INLOG_RETURN_IF_ERROR(AppendJsonPart(record, Part::kKey, record.key, deserializers, out));
  out += R"(,"value":)";
  INLOG_RETURN_IF_ERROR(AppendJsonPart(record, Part::kValue, record.value, deserializers, out));
  out += R"(,"headers":)";
  INLOG_RETURN_IF_ERROR(AppendJsonHeaders(record, deserializers, out));
  out += "}\n";
  return absl::OkStatus();
}

absl::Status AppendJsonHeaders(const RecordView& record, Deserializers& deserializers,
                               std::string& out) {
  out += '[';
  for (const Header& header : record.headers) {
    if (out.back() != '[') out += ',';
    out += R"({"key":)";
    INLOG_RETURN_IF_ERROR(AppendJsonPart(record, Part::kHeaderKey, header.key, deserializers, out));
    out += R"(,"value":)";
    INLOG_RETURN_IF_ERROR(
        AppendJsonPart(record, Part::kHeaderValue, header.value, deserializers, out));
    out += '}';
  }
  out += ']';
  return absl::OkStatus();
}

}  // namespace inlog::text
