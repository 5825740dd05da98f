#pragma once

#include <cstddef>

namespace inlog::internal {

// For a large table that is read at random, before it is first touched. Only a hint.
void PreferHugePages(void* data, size_t size);

}  // namespace inlog::internal
