#include "text/json_line_parser.h"

#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <utility>

#include "absl/strings/str_join.h"
#include "text/errors.h"
#include "text/json_input.h"
#include "text/json_text.h"
#include "text/strings.h"

namespace inlog::text {
namespace {

using simdjson::dom::element;

// An absent field and a null one are the same.
using Field = std::optional<element>;

constexpr std::array<std::string_view, 7> kRecordFields{"topic", "partition", "offset", "timestamp",
                                                        "key",   "value",     "headers"};
constexpr std::array<std::string_view, 2> kHeaderFields{"key", "value"};

// Refuses an unknown or repeated field, whose content would otherwise be lost silently.
template <size_t Count>
absl::Status Split(element json, const char* what, const std::array<std::string_view, Count>& names,
                   std::array<Field, Count>& fields) {
  simdjson::dom::object object;
  if (json.get(object) != simdjson::SUCCESS) return Invalid("%s must be a JSON object", what);
  std::array<bool, Count> seen = {};
  for (const auto [name, value] : object) {
    const auto index = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
    if (index == Count) {
      return Invalid("unknown field '%.100s'; %s has %s", name, what,
                     absl::StrJoin(names, ", ", absl::StreamFormatter()));
    }
    if (std::exchange(seen[index], true)) return Invalid("the field '%s' comes twice", name);
    if (!value.is_null()) fields[index] = value;
  }
  if (object.size() == 0) return Invalid("%s has no fields", what);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ReadTimestamp(element json, const TimestampUnit& unit) {
  if (const std::optional<int64_t> number = WholeNumber(json)) return unit.FromWhole(*number);
  if (double real = 0; json.get(real) == simdjson::SUCCESS) return unit.FromFraction(real);
  std::string_view text;
  if (json.get(text) == simdjson::SUCCESS) return unit.Parse(std::string(text));
  return Invalid("the timestamp must be whole milliseconds since 1970, or a date");
}

class JsonLineParser final : public RecordParser {
 public:
  JsonLineParser(Encoding encoding, bool reads_topic, TimestampUnit unit)
      : encoding_(encoding), reads_topic_(reads_topic), unit_(std::move(unit)) {}

  absl::StatusOr<Found> Parse(std::string_view line, std::string_view /*ending*/,
                              Record& record) override {
    // Files that were concatenated can each begin with a byte-order mark.
    line = WithoutByteOrderMark(line);
    if (IsBlank(line)) return Found::kNothing;
    // Given a line without its padding, simdjson would allocate a copy each time.
    padded_.assign(line).append(simdjson::SIMDJSON_PADDING, ' ');
    element json;
    if (const auto error = parser_.parse(padded_.data(), line.size(), false).get(json)) {
      return Invalid("it is not one JSON object: %s", simdjson::error_message(error));
    }
    std::array<Field, kRecordFields.size()> fields;
    INLOG_RETURN_IF_ERROR(Split(json, "a record", kRecordFields, fields));
    const auto& [topic, partition, offset, timestamp, key, value, headers] = fields;

    if (reads_topic_ && (!topic || topic->get(record.topic) != simdjson::SUCCESS)) {
      return Invalid("it names no topic; give one with --topic");
    }
    record.partition.reset();
    if (partition) {
      const int64_t number = WholeNumber(*partition).value_or(-1);
      if (number < 0 || number > std::numeric_limits<int32_t>::max()) {
        return Invalid("the partition must be a whole number from 0");
      }
      record.partition = static_cast<int32_t>(number);
    }
    if (timestamp) {
      INLOG_ASSIGN_OR_RETURN(record.timestamp_ms, ReadTimestamp(*timestamp, unit_));
    }
    scratch_used_ = 0;
    INLOG_RETURN_IF_ERROR(ReadBytes(key, "the key", record.key));
    if (encoding_ == Encoding::kUtf8 && value && (value->is_object() || value->is_array())) {
      record.value = json_text_.Member(line, "value");
      if (!record.value) return Invalid("the value is not valid JSON");
    } else {
      INLOG_RETURN_IF_ERROR(ReadBytes(value, "the value", record.value));
    }
    record.headers.clear();
    if (headers) INLOG_RETURN_IF_ERROR(ReadHeaders(*headers, record.headers));
    return Found::kRecord;
  }

 private:
  absl::Status ReadHeaders(element json, std::vector<Header>& headers) {
    simdjson::dom::array list;
    if (json.get(list) != simdjson::SUCCESS) {
      return Invalid(R"(the headers must be a list, as in [{"key":"a","value":"1"}])");
    }
    for (const element item : list) {
      std::array<Field, kHeaderFields.size()> fields;
      INLOG_RETURN_IF_ERROR(Split(item, "a header", kHeaderFields, fields));
      const auto& [key, value] = fields;
      Header& header = headers.emplace_back();
      if (!key || key->get(header.key) != simdjson::SUCCESS) {
        return Invalid("a header's key must be a string");
      }
      INLOG_RETURN_IF_ERROR(ReadBytes(value, "a header's value", header.value));
    }
    return absl::OkStatus();
  }

  absl::Status ReadBytes(const Field& field, const char* what, NullableBytes& bytes) {
    bytes.reset();
    if (!field) return absl::OkStatus();
    std::string_view text;
    if (field->get(text) != simdjson::SUCCESS) return Invalid("%s must be a string or null", what);
    if (scratch_used_ == scratch_.size()) scratch_.emplace_back();
    bytes = Decode(text, encoding_, scratch_[scratch_used_++]);
    if (bytes) return absl::OkStatus();
    return Invalid("%s is not %s", what, encoding_ == Encoding::kHex ? "hex" : "base64");
  }

  const Encoding encoding_;
  const bool reads_topic_;
  const TimestampUnit unit_;
  JsonText json_text_;
  simdjson::dom::parser parser_;
  std::string padded_;
  // A deque, so that growing moves no decoded bytes.
  std::deque<std::string> scratch_;
  size_t scratch_used_ = 0;
};

}  // namespace

std::unique_ptr<RecordParser> NewJsonLineParser(Encoding encoding, bool reads_topic,
                                                const TimestampUnit& unit) {
  return std::make_unique<JsonLineParser>(encoding, reads_topic, unit);
}

}  // namespace inlog::text
