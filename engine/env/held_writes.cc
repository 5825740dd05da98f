#include "env/held_writes.h"

#include <algorithm>
#include <utility>

namespace inlog::internal {
namespace {

constexpr size_t kSmallBytes = size_t{16} << 10;
constexpr size_t kHeldBytesMax = size_t{256} << 10;
constexpr size_t kPaddingBytes = size_t{128} << 10;

}  // namespace

bool HeldWrites::Hold(uint64_t position, std::string_view bytes, uint64_t reserved_end) {
  const std::lock_guard lock(mutex_);
  if (bytes.size() > kSmallBytes || bytes_.size() > kHeldBytesMax || (any_ && position != end_))
    return false;
  bytes_.append(bytes);
  end_ = position + bytes.size();
  reserved_end_ = reserved_end;
  any_.store(true, std::memory_order_release);
  return true;
}

absl::Status HeldWrites::WriteAll(Write write) {
  const std::lock_guard writing(write_mutex_);
  std::unique_lock lock(mutex_);
  std::string bytes = std::exchange(bytes_, {});
  const size_t size = bytes.size();
  const uint64_t position = end_ - size;
  // The first write into a reserved block costs its sync a write of the inode too. So zeros go
  // ahead, and most syncs find their blocks written.
  if (size > 0 && size <= kSmallBytes && end_ > padded_end_) {
    padded_end_ = std::min(end_ + kPaddingBytes, reserved_end_);
    bytes.resize(padded_end_ - position);
  }
  lock.unlock();
  absl::Status written = write(position, bytes);
  lock.lock();
  if (!written.ok()) bytes_.insert(0, bytes, 0, size);
  any_.store(!bytes_.empty(), std::memory_order_release);
  return written;
}

}  // namespace inlog::internal
