#pragma once

#include <cstdint>
#include <string_view>

namespace inlog::internal {

// 32-bit MurmurHash2 with Kafka's seed.
uint32_t Murmur2(std::string_view key);

}  // namespace inlog::internal
