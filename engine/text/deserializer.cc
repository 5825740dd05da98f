#include "text/deserializer.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "inlog/serde.h"
#include "text/errors.h"

namespace inlog::text {
namespace {

using Type = Deserializers::Type;

absl::StatusOr<Type> DeserializerNamed(const std::string& name) {
  const std::map<absl::string_view, Type> types = {
      {"string", Type::kString}, {"bytearray", Type::kString}, {"uuid", Type::kString},
      {"json", Type::kJson},     {"short", Type::kShort},      {"int16", Type::kShort},
      {"int", Type::kInteger},   {"integer", Type::kInteger},  {"int32", Type::kInteger},
      {"long", Type::kLong},     {"int64", Type::kLong},       {"float", Type::kFloat},
      {"double", Type::kDouble},
  };
  const std::string lower = absl::AsciiStrToLower(name);
  const auto found = types.find(absl::StripSuffix(
      absl::StripPrefix(lower, "org.apache.kafka.common.serialization."), "deserializer"));
  if (found != types.end()) return found->second;
  return Invalid(
      "unknown deserializer '%s'; there are string, short, int, long, float, double and json",
      name);
}

// The shortest text that reads back as the same number. It always has a point or an exponent.
template <typename Real>
Deserialized SpellReal(Real number, std::string& scratch) {
  if (std::isnan(number)) return {"NaN"};
  if (std::isinf(number)) return {number < 0 ? "-Infinity" : "Infinity"};
  std::array<char, 32> digits = {};
  scratch.assign(digits.data(),
                 std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  if (scratch.find_first_of(".e") == std::string::npos) scratch += ".0";
  return {scratch, /*is_json=*/true};
}

size_t SizeOfNumber(Type type) {
  if (type == Type::kShort) return 2;
  return type == Type::kInteger || type == Type::kFloat ? 4 : 8;
}

template <typename Number, typename Bits = Number>
std::optional<uint64_t> ParseBits(const std::string& text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return static_cast<uint64_t>(std::bit_cast<Bits>(number));
}

// Kafka's serializers write numbers big-endian.
absl::StatusOr<Deserialized> SpellNumber(Type type, std::string_view bytes, std::string& scratch) {
  const size_t size = SizeOfNumber(type);
  const absl::StatusOr<uint64_t> bits = internal::DecodeBigEndian(bytes, size);
  if (!bits.ok()) return Invalid("has %d bytes, but its deserializer needs %d", bytes.size(), size);
  if (type == Type::kFloat)
    return SpellReal(std::bit_cast<float>(static_cast<uint32_t>(*bits)), scratch);
  if (type == Type::kDouble) return SpellReal(std::bit_cast<double>(*bits), scratch);
  // Shifting up and down again extends the sign.
  const size_t unused_bits = 64 - (8 * size);
  scratch = std::to_string(static_cast<int64_t>(*bits << unused_bits) >> unused_bits);
  return Deserialized{scratch, /*is_json=*/true};
}

absl::Status UnfitPart(const RecordView& record, Part part, absl::string_view cause) {
  constexpr std::array kNames{"the key", "the value", "a header's value", "a header's key"};
  return Invalid("%s of %s at offset %d %s", kNames[static_cast<size_t>(part)],
                 record.topic_partition().ToString(), record.offset, cause);
}

}  // namespace

absl::StatusOr<Deserializers> Deserializers::Create(const std::optional<std::string>& key,
                                                    const std::optional<std::string>& value,
                                                    const std::optional<std::string>& header_value,
                                                    std::optional<Encoding> encoding) {
  Deserializers deserializers;
  deserializers.encoding_ = encoding;
  for (size_t i = 0; const std::optional<std::string>& name : {key, value, header_value}) {
    INLOG_ASSIGN_OR_RETURN(deserializers.types_[i++], DeserializerNamed(name.value_or("string")));
  }
  return deserializers;
}

absl::StatusOr<Deserialized> Deserializers::Apply(const RecordView& record, Part part,
                                                  std::string_view bytes) {
  const Type type = types_[static_cast<size_t>(part)];
  if (type == Type::kJson) {
    if (const NullableBytes json = json_.Container(bytes)) return Deserialized{*json, true};
  } else if (type != Type::kString) {
    const absl::StatusOr<Deserialized> number = SpellNumber(type, bytes, scratch_);
    return number.ok() ? number : UnfitPart(record, part, number.status().message());
  }
  if (!encoding_) return Deserialized{bytes};
  const bool is_header_key = part == Part::kHeaderKey;
  const NullableBytes text = Encode(bytes, is_header_key ? Encoding::kUtf8 : *encoding_, scratch_);
  if (text) return Deserialized{*text};
  return UnfitPart(record, part,
                   is_header_key ? "is not UTF-8; only --format text can print it"
                                 : "is not UTF-8; use --encoding base64 or hex");
}

absl::StatusOr<std::string> Deserializers::ParseKey(const std::string& text) const {
  const Type type = types_[static_cast<size_t>(Part::kKey)];
  if (type == Type::kJson || (type == Type::kString && !encoding_)) return text;
  if (type == Type::kString) {
    std::string scratch;
    if (const NullableBytes bytes = Decode(text, *encoding_, scratch)) return std::string(*bytes);
    return Invalid("the key '%s' is not in the format of --encoding", text);
  }
  const std::optional<uint64_t> bits = type == Type::kShort     ? ParseBits<int16_t>(text)
                                       : type == Type::kInteger ? ParseBits<int32_t>(text)
                                       : type == Type::kLong    ? ParseBits<int64_t>(text)
                                       : type == Type::kFloat   ? ParseBits<float, uint32_t>(text)
                                                                : ParseBits<double, uint64_t>(text);
  if (!bits) return Invalid("the key '%s' is not a number of the key deserializer's type", text);
  return internal::EncodeBigEndian(*bits, SizeOfNumber(type));
}

}  // namespace inlog::text
