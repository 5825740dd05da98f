// What a host program tells life_cycle_test.cc, through its standard output and its exit code.
#pragma once

#include <cstdio>
#include <string_view>

#include "inlog/producer.h"

namespace inlog::test {

// The code with which a host means to exit. No crash and no library would choose it.
inline constexpr int kMeantExitCode = 42;
// Both have one partition.
inline constexpr const char* kDurableTopic = "safe";
inline constexpr const char* kProcessCrashTopic = "fast";

// Promises that the directory has this record. It allocates nothing, and its line is written at
// once and whole.
inline void TellAcknowledged(const char* topic, const Receipt& receipt, std::string_view value) {
  dprintf(1, "acknowledged %s %jd %.*s\n", topic, static_cast<intmax_t>(receipt.offset),
          static_cast<int>(value.size()), value.data());
}

}  // namespace inlog::test
