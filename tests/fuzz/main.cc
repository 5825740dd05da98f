// libFuzzer's way into the target that INLOG_FUZZ_TARGET names. An exception aborts the run.
#include <cstddef>
#include <cstdint>

#include "fuzz/targets.h"

// For the linter, which has no compile command for this file.
#ifndef INLOG_FUZZ_TARGET
#define INLOG_FUZZ_TARGET FuzzBatchReader
#endif

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  inlog::test::INLOG_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
