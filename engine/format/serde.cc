#include "inlog/serde.h"

#include "base/errors.h"
#include "inlog/typed_topic.h"

namespace inlog {

Serde<std::string> StringSerde() {
  const auto copy = [](std::string_view bytes) { return std::string(bytes); };
  return MakeSerde<std::string>(copy, copy);
}

Serde<std::vector<uint8_t>> BytesSerde() {
  using Bytes = std::vector<uint8_t>;
  return MakeSerde<Bytes>(
      [](const Bytes& bytes) { return std::string(bytes.begin(), bytes.end()); },
      [](std::string_view bytes) { return Bytes(bytes.begin(), bytes.end()); });
}

namespace internal {

std::string EncodeBigEndian(uint64_t value, size_t size_bytes) {
  std::string bytes(size_bytes, '\0');
  for (size_t at = size_bytes; at > 0; value >>= 8) bytes[--at] = static_cast<char>(value);
  return bytes;
}

absl::StatusOr<uint64_t> DecodeBigEndian(std::string_view bytes, size_t size_bytes) {
  if (bytes.size() != size_bytes) {
    return Error(Reason::kUndecodable, "it has %d bytes, and a %d-bit integer has %d", bytes.size(),
                 8 * size_bytes, size_bytes);
  }
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// A parser's message can hold any of the record's bytes, so causes are quoted.
absl::Status EncodeError(std::string_view topic, std::string_view part, const absl::Status& cause) {
  return Error(Reason::kInvalidArgument, "cannot encode a %s for the topic %s: %s", part,
               Quoted(topic), Quoted(MessageOf(cause)));
}

absl::Status DecodeError(const RecordView& record, std::string_view part,
                         const absl::Status& cause) {
  return Error(Reason::kUndecodable, "cannot decode the %s at offset %d of %s: %s", part,
               record.offset, record.topic_partition().ToString(), Quoted(MessageOf(cause)));
}

}  // namespace internal
}  // namespace inlog
