#pragma once

#include <cstddef>

namespace inlog::internal {

// A hint for a large table that is read at random. Call it before the memory is first touched.
void PreferHugePages(void* data, size_t size);

}  // namespace inlog::internal
