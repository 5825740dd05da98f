// Makes the messages of attach/protocol.h out of a fuzzer's choices.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "fuzz/choices.h"

namespace inlog::test {

// Fields of known types, which fill the rest of a message.
struct FieldsShape {
  // Well-formed fields. Their names are mostly kFuzzedTopic and kFuzzedGroup, so that calls get
  // far.
  std::string (*make)(Choices& choices);
  // Decodes and encodes again. Returns nothing if the decoder refuses the bytes.
  std::optional<std::string> (*recode)(std::string_view bytes);
};

struct MethodShape {
  enum class Target : uint8_t { kProducer, kConsumer, kShareConsumer, kOther };

  Target target;
  FieldsShape arguments;
  FieldsShape result;
};

inline constexpr std::string_view kFuzzedTopic = "t";
inline constexpr std::string_view kFuzzedGroup = "g";

// In the order of Methods.
std::span<const MethodShape> MethodShapes();
// What follows the protocol's name and version.
FieldsShape HelloShape();
// The fields of greetings, callbacks and notices.
std::span<const FieldsShape> OtherShapes();

std::string MakeGuestNotice(Choices& choices);
// Changes, inserts or removes a few bytes, or replaces them all.
std::string Mutated(std::string bytes, Choices& choices);

}  // namespace inlog::test
