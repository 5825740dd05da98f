// What a host program tells life_cycle_test.cc, through its standard output and its exit code.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "inlog/producer.h"

namespace inlog::test {

// The code with which a host means to exit. No crash and no library would choose it.
inline constexpr int kMeantExitCode = 42;
// Both have one partition.
inline constexpr const char* kDurableTopic = "safe";
inline constexpr const char* kProcessCrashTopic = "fast";

// Promises that the directory has this record. It allocates nothing, and its line is written at
// once and whole. dprintf would not do: a child that is forked meanwhile crashes in exit().
inline void TellAcknowledged(const char* topic, const Receipt& receipt, std::string_view value) {
  std::array<char, 128> line{};
  const int size = std::snprintf(line.data(), line.size(), "acknowledged %s %jd %.*s\n", topic,
                                 static_cast<intmax_t>(receipt.offset),
                                 static_cast<int>(value.size()), value.data());
  if (write(STDOUT_FILENO, line.data(), static_cast<size_t>(size)) != size) std::abort();
}

}  // namespace inlog::test
