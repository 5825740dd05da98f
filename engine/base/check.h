// Bad bytes get a status; broken logic stops the process, in release builds too.
#pragma once

namespace inlog::internal {

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace inlog::internal

#define INLOG_CHECK(condition)                          \
  (__builtin_expect(static_cast<bool>(condition), true) \
       ? void()                                         \
       : ::inlog::internal::CheckFailed(#condition, __FILE__, __LINE__))
