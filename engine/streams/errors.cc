#include "streams/errors.h"

#include <array>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "base/formatted.h"
#include "inlog/streams/application.h"

namespace inlog::streams {
namespace internal {
namespace {

struct Thrown final : std::runtime_error {
  explicit Thrown(const absl::Status& cause) : runtime_error(cause.ToString()), error(cause) {}

  absl::Status error;
};

}  // namespace

void Throw(const absl::Status& error) { throw Thrown(error); }

absl::Status CurrentError() {
  try {
    throw;
  } catch (const Thrown& thrown) {
    return thrown.error;
  } catch (...) {
    return inlog::internal::CaughtError("a function");
  }
}

std::string Escaped(std::string_view text) {
  return absl::Utf8SafeCHexEscape({text.data(), text.size()});
}

std::string Quote(std::string_view text) { return internal::Formatted("\"%s\"", Escaped(text)); }

std::string_view BytesOf(const Codec& codec, const void* erased, std::string& buffer) {
  const std::string_view bytes = codec.view(erased, buffer);
  if (bytes.data() == nullptr)
    Throw(Error(Reason::kInvalidArgument, "a serde gave null, which no store can hold"));
  return bytes;
}

std::string BytesOf(const Codec& codec, const void* erased) {
  std::string buffer;
  return std::string(BytesOf(codec, erased, buffer));
}

}  // namespace internal

std::string Failure::ToString() const {
  constexpr std::array kOutcomes = {"a task stopped", "a dead letter was made",
                                    "a thread goes back to its last commit", "records were gone",
                                    "a record was late"};
  std::string text = kOutcomes.at(static_cast<size_t>(outcome));
  if (partition) {
    text +=
        internal::Formatted(" at %s%s", offset ? internal::Formatted("offset %d of ", *offset) : "",
                            partition->ToString());
  }
  text += ": ";
  // Quotes stay as they are, since the message may have been escaped before.
  for (const char& byte : error.message()) {
    const bool control = static_cast<uint8_t>(byte) < ' ' || byte == '\x7f';
    text += control ? internal::Escaped({&byte, 1}) : std::string(1, byte);
  }
  return text;
}

}  // namespace inlog::streams
