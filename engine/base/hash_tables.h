// Using Abseil's hash tables in code that must survive a failed allocation.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

namespace inlog::internal {

// Call this before each insertion. A table that fails to grow by itself is left corrupt, so this
// moves its elements into a larger table before the table would grow.
template <typename Table>
void MakeRoomForOneMore(Table& table) {
  if (4 * table.size() < 3 * table.capacity()) return;
  // A smaller table would grow to get rid of its erased elements.
  constexpr size_t kCapacityMin = 31;
  Table larger(std::max(2 * table.capacity(), kCapacityMin));
  for (auto& element : table) larger.insert(std::move(element));
  table.swap(larger);
}

}  // namespace inlog::internal
