#include "env/held_writes.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "base/errors.h"
#include "base/ranked_mutex.h"

namespace inlog::internal {
namespace {

constexpr size_t kSmallBytes = size_t{16} << 10;
constexpr size_t kHeldBytesMax = size_t{256} << 10;

}  // namespace

bool HeldWrites::Hold(uint64_t position, std::string_view bytes) {
  const ScopedLock lock(mutex_);
  if (bytes.size() > kSmallBytes || bytes_.size() > kHeldBytesMax || (any_ && position != end_))
    return false;
  bytes_.append(bytes);
  if (!any_) start_.store(position, std::memory_order_relaxed);
  end_ = position + bytes.size();
  any_.store(true, std::memory_order_release);
  return true;
}

absl::Status HeldWrites::WriteAll(Write write) {
  const ScopedLock writing(write_mutex_);
  ScopedLock lock(mutex_);
  const std::string bytes = std::exchange(bytes_, {});
  INLOG_CHECK(bytes.size() <= end_);
  const uint64_t position = end_ - bytes.size();
  lock.unlock();
  absl::Status written = write(position, bytes);
  lock.lock();
  if (!written.ok()) bytes_.insert(0, bytes);
  any_.store(!bytes_.empty(), std::memory_order_release);
  return written;
}

absl::StatusOr<size_t> HoldingFile::Read(uint64_t position, std::span<char> into) {
  INLOG_RETURN_IF_ERROR(WriteHeld());
  return ReadNow(position, into);
}

bool HoldingFile::ReadCached(uint64_t position, std::span<char> into) {
  return !held_.any() && ReadCachedNow(position, into);
}

absl::Status HoldingFile::Write(uint64_t position, std::string_view bytes) {
  INLOG_RETURN_IF_ERROR(WriteHeld());
  return WriteNow(position, bytes);
}

bool HoldingFile::Hold(uint64_t position, std::string_view bytes) {
  return syncs_under_way_ > 0 && KeepsReservations() && held_.Hold(position, bytes);
}

absl::Status HoldingFile::WriteHeld() {
  return held_.Release(
      [&](uint64_t position, std::string_view bytes) { return WriteNow(position, bytes); });
}

absl::Status HoldingFile::Truncate(uint64_t size) {
  INLOG_RETURN_IF_ERROR(WriteHeld());
  return TruncateNow(size);
}

void HoldingFile::StartSync() {
  // Only starts the writing, so any error is left for Sync to find.
  WriteHeld().IgnoreError();
  StartSyncNow();
}

absl::Status HoldingFile::Sync() {
  CheckNoLockHeld();
  ++syncs_under_way_;
  const absl::Cleanup ended = [this] { --syncs_under_way_; };
  INLOG_RETURN_IF_ERROR(WriteHeld());
  return SyncNow();
}

void HoldingFile::Close() {
  WriteHeld().IgnoreError();
  CloseNow();
}

}  // namespace inlog::internal
