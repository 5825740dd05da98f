#include "env/huge_pages.h"

#include <sys/mman.h>

#include <memory>

namespace inlog::internal {

void PreferHugePages(void* data, size_t size) {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  if (std::align(kHugePageBytes, kHugePageBytes, data, size) != nullptr)
    madvise(data, size - (size % kHugePageBytes), MADV_HUGEPAGE);
}

}  // namespace inlog::internal
