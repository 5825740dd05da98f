// libFuzzer's way into the target that INLOG_FUZZ_TARGET names. An exception aborts the run.
#include <cstddef>
#include <cstdint>

#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  inlog::test::INLOG_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
