// Checks of invariants. A failed check means a bug in inlog, and stops the process. Anything that
// a disk, a file or a caller can cause must return a status instead.
#pragma once

namespace inlog::internal {

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace inlog::internal

// On in every build.
#define INLOG_CHECK(condition)                          \
  (__builtin_expect(static_cast<bool>(condition), true) \
       ? void()                                         \
       : ::inlog::internal::CheckFailed(#condition, __FILE__, __LINE__))

// For a condition that is costly, or is on the path of each record. Release builds compile it, but
// do not evaluate it.
#ifdef NDEBUG
#define INLOG_DCHECK(condition) INLOG_CHECK(true || (condition))
#else
#define INLOG_DCHECK(condition) INLOG_CHECK(condition)
#endif
