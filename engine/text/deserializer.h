// Turning a record's bytes into the text that is printed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "inlog/record.h"
#include "text/encoding.h"
#include "text/json_text.h"

namespace inlog::text {

enum class Part : uint8_t { kKey, kValue, kHeaderValue, kHeaderKey };

struct Deserialized {
  std::string_view text{};
  // The text is a JSON number, object or array, so JSON lines print it without quotes.
  bool is_json = false;
};

// A deserializer for each part of a record.
class Deserializers {
 public:
  enum class Type : uint8_t { kString, kJson, kShort, kInteger, kLong, kFloat, kDouble };

  // A name is one such as "long", or that of Kafka's class. The default is a string, which is
  // spelt in `encoding`. Without an encoding, its bytes stay as they are.
  static absl::StatusOr<Deserializers> Create(const std::optional<std::string>& key,
                                              const std::optional<std::string>& value,
                                              const std::optional<std::string>& header_value,
                                              std::optional<Encoding> encoding);

  // `bytes` are that part of `record`. The result is valid until the next call. An error names the
  // record whose bytes do not fit.
  absl::StatusOr<Deserialized> Apply(const RecordView& record, Part part, std::string_view bytes);

  // The bytes of the key that is printed as `text`.
  absl::StatusOr<std::string> ParseKey(const std::string& text) const;

 private:
  // In the order of Part.
  std::array<Type, 4> types_ = {};
  std::optional<Encoding> encoding_;
  JsonText json_;
  std::string scratch_;
};

}  // namespace inlog::text
