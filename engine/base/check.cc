#include "base/check.h"

#include <cstdio>
#include <cstdlib>

namespace inlog::internal {

void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: inlog check failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace inlog::internal
