#include "cli/json_line_printer.h"

#include <rapidjson/writer.h>

namespace inlog::cli {
namespace {

// A RapidJSON output stream that writes into memory that is already allocated.
struct Cursor {
  using Ch = char;
  void Put(char character) { *next++ = character; }
  void Flush() {}
  char* next;
};

// Enough for the names, the numbers and the topic, and for each byte as \u0000.
size_t LineBytesMax(const RecordView& record) {
  const size_t bytes =
      record.topic.size() + (8 * record.headers.size()) + internal::PayloadSize(record);
  return 256 + (6 * bytes);
}

class LineWriter {
 public:
  LineWriter(Cursor& cursor, Encoding encoding) : json_(cursor, &allocator_), encoding_(encoding) {}

  // Returns the part that could not be written, or null.
  const char* Write(const RecordView& record) {
    json_.StartObject();
    Text("topic");
    Text(record.topic);
    Text("partition");
    json_.Int(record.partition);
    Text("offset");
    json_.Int64(record.offset);
    Text("timestamp");
    json_.Int64(record.timestamp_ms);
    if (!Bytes("key", record.key, encoding_)) return "the key";
    if (!Bytes("value", record.value, encoding_)) return "the value";
    Text("headers");
    json_.StartArray();
    for (const Header& header : record.headers) {
      json_.StartObject();
      if (!Bytes("key", header.key, Encoding::kUtf8)) return kHeaderKey;
      if (!Bytes("value", header.value, encoding_)) return "a header's value";
      json_.EndObject();
    }
    json_.EndArray();
    json_.EndObject();
    return nullptr;
  }

  static constexpr const char* kHeaderKey = "a header's key";

 private:
  void Text(std::string_view text) {
    json_.String(text.empty() ? "" : text.data(), static_cast<rapidjson::SizeType>(text.size()));
  }

  bool Bytes(std::string_view name, NullableBytes bytes, Encoding encoding) {
    Text(name);
    if (!bytes) return json_.Null();
    const std::optional<std::string_view> text = Encode(*bytes, encoding, scratch_);
    if (text) Text(*text);
    return text.has_value();
  }

  rapidjson::CrtAllocator allocator_;
  rapidjson::Writer<Cursor> json_;
  const Encoding encoding_;
  std::string scratch_;
};

}  // namespace

absl::Status AppendJsonLine(const RecordView& record, Encoding encoding, std::string& out) {
  const size_t start = out.size();
  out.resize(start + LineBytesMax(record));
  Cursor cursor = {out.data() + start};
  const char* const unfit = LineWriter(cursor, encoding).Write(record);
  cursor.Put('\n');
  out.resize(unfit != nullptr ? start : static_cast<size_t>(cursor.next - out.data()));
  if (unfit == nullptr) return absl::OkStatus();
  return Invalid("%s of %s at offset %d is not UTF-8; %s", unfit,
                 record.topic_partition().ToString(), record.offset,
                 unfit == LineWriter::kHeaderKey ? "only --format text can print it"
                                                 : "use --encoding base64 or hex");
}

}  // namespace inlog::cli
