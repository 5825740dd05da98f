#include "env/page_check.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

namespace inlog::internal {
namespace {

// A reader of one record checks few pages. A reader that goes on checks more at a time.
constexpr uint64_t kCheckBytesMin = uint64_t{8} << 10;
constexpr uint64_t kCheckBytesMax = uint64_t{1} << 20;

// About 20 microseconds for a reader with a backlog, whose polls are large enough to hide the cost.
// About 10 milliseconds for a reader at the end of the log, which may take one record a poll.
constexpr uint64_t kPauseTicksWithView = 50'000;
constexpr uint64_t kPauseTicksWithoutView = 25'000'000;

// As much as the kernel maps at one page fault.
constexpr uint64_t kChunkBytes = uint64_t{64} << 10;
// About half a minute.
constexpr uint64_t kChunkTicksMax = 75'000'000'000;

// One to four ticks a nanosecond. The cycle counter is much cheaper to read than a clock.
uint64_t Ticks() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return 2 * static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
#endif
}

uint64_t PageBytes() {
  static const auto kBytes = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  return kBytes;
}

uint64_t PageStart(uint64_t position) { return position & ~(PageBytes() - 1); }

bool CanRead(std::string_view mapped, uint64_t start, uint64_t end) {
  void* const address = const_cast<char*>(mapped.data() + start);
  // EINVAL comes from a kernel that does not know this advice.
  return TEMP_FAILURE_RETRY(madvise(address, end - start, MADV_POPULATE_READ)) == 0 ||
         errno == EINVAL;
}

}  // namespace

bool CheckPages(ViewCache& cache, uint64_t position, uint64_t needed_end, uint64_t data_end) {
  if (position < cache.checked_start || position > cache.checked_end)
    cache.checked_start = cache.checked_end = PageStart(position);
  if (needed_end <= cache.checked_end) return true;
  const uint64_t step =
      std::clamp(cache.checked_end - cache.checked_start, kCheckBytesMin, kCheckBytesMax);
  const uint64_t wanted_end = std::min(data_end, std::max(needed_end, cache.checked_end + step));
  // To the end of the page, so that a reader at the end of the log makes one call for each page.
  const uint64_t end = PageStart(wanted_end + PageBytes() - 1);
  if (!CanRead(cache.data, cache.checked_end, end)) return false;
  cache.checked_end = end;
  return true;
}

bool RecheckPages(ViewCache& cache, bool holds_view) {
  const uint64_t now = Ticks();
  const uint64_t pause = now - std::exchange(cache.resumed_at, now);
  if (pause < (holds_view ? kPauseTicksWithView : kPauseTicksWithoutView) ||
      cache.checked_end == cache.checked_start)
    return true;
  // A file is shortened from its end, so it is enough to check the last page.
  if (holds_view && CanRead(cache.data, cache.checked_end - PageBytes(), cache.checked_end))
    return true;
  cache.checked_start = cache.checked_end = 0;
  return !holds_view;
}

CheckedPages::CheckedPages(std::string_view mapped)
    : mapped_(mapped), chunks_((mapped.size() / kChunkBytes / 64) + 1) {}

bool CheckedPages::Check(uint64_t position, uint64_t end, uint64_t data_end) {
  INLOG_DCHECK(position < end && end <= data_end && data_end <= mapped_.size());
  if (const uint64_t now = Ticks();
      now - size_checked_at_.load(std::memory_order_relaxed) > kPauseTicksWithoutView) [[unlikely]]
    Expire(now, data_end);
  for (uint64_t chunk = position / kChunkBytes; chunk * kChunkBytes < end; ++chunk) {
    std::atomic<uint64_t>& word = chunks_[chunk / 64];
    const uint64_t bit = uint64_t{1} << (chunk % 64);
    if ((word.load(std::memory_order_relaxed) & bit) != 0) [[likely]]
      continue;
    const uint64_t start = chunk * kChunkBytes;
    const uint64_t partial_end = partial_end_.load(std::memory_order_relaxed);
    if (end <= partial_end && partial_end < start + kChunkBytes) continue;
    const uint64_t stop = std::min(start + kChunkBytes, PageStart(data_end + PageBytes() - 1));
    if (!CanRead(mapped_, start, stop)) return false;
    if (stop == start + kChunkBytes) {
      word.fetch_or(bit, std::memory_order_relaxed);
    } else {
      partial_end_.store(stop, std::memory_order_relaxed);
    }
  }
  return true;
}

void CheckedPages::Expire(uint64_t now, uint64_t data_end) {
  size_checked_at_.store(now, std::memory_order_relaxed);
  const uint64_t last_page = PageStart(data_end - 1);
  if (now - forgotten_at_.load(std::memory_order_relaxed) < kChunkTicksMax &&
      CanRead(mapped_, last_page, last_page + PageBytes()))
    return;
  forgotten_at_.store(now, std::memory_order_relaxed);
  partial_end_.store(0, std::memory_order_relaxed);
  for (std::atomic<uint64_t>& word : chunks_) word.store(0, std::memory_order_relaxed);
}

}  // namespace inlog::internal
