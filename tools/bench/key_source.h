// The keys that one thread writes or reads.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "bench/random.h"
#include "bench/workload.h"

namespace inlog::load {

struct Key {
  int32_t number = 0;
  std::string_view text{};
  // All records of a key go to one topic.
  std::string_view topic{};
};

class KeySource {
 public:
  // With an `owner`, it gives only keys that no other of the workload's producers gets.
  KeySource(const Workload& workload, uint64_t seed, std::optional<int32_t> owner = std::nullopt)
      : workload_(workload), owner_(owner), random_(seed) {}

  // The workload must have keys. The text is valid until the next call.
  Key Next();

 private:
  const Workload& workload_;
  const std::optional<int32_t> owner_;
  Random random_;
  std::array<char, 10> text_{};
};

}  // namespace inlog::load
