#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace inlog::test {

// Spends a fuzzer's input on decisions. Once it has run out, each is zero or empty.
class Choices {
 public:
  explicit Choices(std::string_view input) : rest_(input) {}

  bool empty() const { return rest_.empty(); }

  // Takes as few bytes as can reach `bound`.
  size_t Below(size_t bound) {
    size_t number = 0;
    for (size_t reach = bound - 1; reach > 0; reach >>= 8) {
      const std::string_view byte = Bytes(1);
      number = (number << 8) | (byte.empty() ? 0U : static_cast<uint8_t>(byte[0]));
    }
    return number % bound;
  }
  bool OneIn(size_t n) { return Below(n) == n - 1; }

  std::string_view Bytes(size_t size_max) {
    const std::string_view bytes = rest_.substr(0, size_max);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

 private:
  std::string_view rest_;
};

}  // namespace inlog::test
