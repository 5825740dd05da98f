// What every part of the drop-in needs in order to cross librdkafka's C interface.
#pragma once

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "base/formatted.h"
#include "base/lock.h"
#include "base/process.h"
#include "inlog/runtime.h"
#include "inlog/status.h"
#include "inlog/status_macros.h"

namespace inlog::internal::rdkafka {

using Code = rd_kafka_resp_err_t;
inline constexpr Code kNoError = RD_KAFKA_RESP_ERR_NO_ERROR;

// The base of the class `Self` that stands behind one of the header's opaque types.
template <typename Self, typename Handle>
class Opaque {
 public:
  static Self& Of(const Handle* handle) {
    return *reinterpret_cast<Self*>(const_cast<Handle*>(handle));
  }
  Handle* handle() const {
    return reinterpret_cast<Handle*>(const_cast<Self*>(static_cast<const Self*>(this)));
  }

 private:
  Opaque() = default;
  friend Self;
};

// A null pointer gives the empty text.
inline std::string_view Text(const char* text) { return text != nullptr ? text : ""; }

// Fills a caller's buffer, which may be null. A text that does not fit is cut short.
inline void CopyOut(std::string_view text, char* buffer, size_t size) {
  if (buffer != nullptr && size != 0) buffer[text.copy(buffer, size - 1)] = '\0';
}

// Clients release what they are given with free(), so it must come from malloc().
inline char* MallocCopy(std::string_view text) {
  auto* const copy = static_cast<char*>(std::malloc(text.size() + 1));
  INLOG_CHECK(copy != nullptr);
  CopyOut(text, copy, text.size() + 1);
  return copy;
}

// A negative timeout means no limit.
inline Instant DeadlineAfter(Scheduler& scheduler, int64_t timeout_ms) {
  return timeout_ms < 0 ? Instant::Never() : scheduler.Now() + absl::Milliseconds(timeout_ms);
}

}  // namespace inlog::internal::rdkafka
