#include <cstring>

#include "streams/errors.h"
#include "streams/rows.h"

namespace inlog::streams::internal {
namespace {

// The functions of the built-in serdes are lambdas, so each has a type of its own.
template <typename T>
bool IsDefault(const Serde<T>& serde) {
  const Serde<T> usual = DefaultSerde<T>::Get();
  return serde.encode.target_type() == usual.encode.target_type() &&
         serde.decode.target_type() == usual.decode.target_type();
}

}  // namespace

// In both of these, the serde still words the errors.
void SpeedUp(Codec& codec, const Serde<std::string>& serde) {
  if (!IsDefault(serde)) return;
  codec.view = [](const void* erased, std::string& /*buffer*/) {
    return erased != nullptr ? std::string_view(As<std::string>(erased)) : std::string_view();
  };
  codec.decode = [usual = codec.decode, kept = std::string()](const NullableBytes& bytes) mutable {
    if (!bytes) return usual(bytes);
    Overwrite(kept, *bytes);
    return Erase(kept);
  };
}

void SpeedUp(Codec& codec, const Serde<int64_t>& serde) {
  if (!IsDefault(serde)) return;
  codec.view = [](const void* erased, std::string& buffer) {
    if (erased == nullptr) return std::string_view();
    const auto bytes = BigEndian(As<int64_t>(erased));
    if (buffer.size() != bytes.size()) buffer.resize(bytes.size());
    std::memcpy(buffer.data(), bytes.data(), bytes.size());
    return std::string_view(buffer);
  };
  codec.decode = [usual = codec.decode, kept = int64_t{0}](const NullableBytes& bytes) mutable {
    if (!bytes || bytes->size() != kNumberBytes) return usual(bytes);
    std::memcpy(&kept, bytes->data(), kNumberBytes);
    kept = static_cast<int64_t>(be64toh(static_cast<uint64_t>(kept)));
    return Erase(kept);
  };
}

}  // namespace inlog::streams::internal
