#include "cli/json_line_printer.h"

#include "absl/strings/str_cat.h"
#include "cli/json_writer.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

constexpr const char* kHeaderKey = "a header's key";

// Returns the part of the record that could not be written, or null.
const char* AppendRecordObject(const RecordView& record, Encoding encoding, std::string& out) {
  std::string scratch;
  const auto append = [&](std::string_view prefix, NullableBytes bytes, Encoding spelling) {
    out += prefix;
    if (!bytes) out += "null";
    const std::optional<std::string_view> text =
        bytes ? Encode(*bytes, spelling, scratch) : std::nullopt;
    if (text) AppendJsonString(*text, out);
    return text || !bytes;
  };
  // A topic's name has no characters that need escaping.
  absl::StrAppend(&out, R"({"topic":")", ForAbseil(record.topic), R"(","partition":)",
                  record.partition, R"(,"offset":)", record.offset, R"(,"timestamp":)",
                  record.timestamp_ms);
  if (!append(R"(,"key":)", record.key, encoding)) return "the key";
  if (!append(R"(,"value":)", record.value, encoding)) return "the value";
  out += R"(,"headers":[)";
  for (const Header& header : record.headers) {
    if (out.back() != '[') out += ',';
    if (!append(R"({"key":)", header.key, Encoding::kUtf8)) return kHeaderKey;
    if (!append(R"(,"value":)", header.value, encoding)) return "a header's value";
    out += '}';
  }
  out += "]}\n";
  return nullptr;
}

}  // namespace

absl::Status AppendJsonLine(const RecordView& record, Encoding encoding, std::string& out) {
  const size_t start = out.size();
  const char* const unfit = AppendRecordObject(record, encoding, out);
  if (unfit == nullptr) return absl::OkStatus();
  out.resize(start);
  return Invalid(
      "%s of %s at offset %d is not UTF-8; %s", unfit, record.topic_partition().ToString(),
      record.offset,
      unfit == kHeaderKey ? "only --format text can print it" : "use --encoding base64 or hex");
}

}  // namespace inlog::cli
