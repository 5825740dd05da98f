// Makes sure that a file's next sync reports a failed writeback, even if the pool has closed the
// descriptor through which the bytes were written.
//
// The kernel reports such an error once to each descriptor that was open when it happened. A
// descriptor that is opened later misses the error if another program has seen it, or if the kernel
// has dropped the file from its cache. A mapping keeps the closed descriptor's state alive without
// using a descriptor, and msync reports from that state. So one page is mapped, and never touched.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "base/lock.h"
#include "env/posix/file.h"

namespace inlog::internal {

// One for each file. Safe to call from any thread.
class UnsyncedWrites : public std::enable_shared_from_this<UnsyncedWrites> {
 public:
  // Wraps a descriptor for the pool, so that this object learns when the last user has dropped it.
  std::shared_ptr<Descriptor> Track(std::shared_ptr<Descriptor> descriptor);

  // Call it after each write, while the tracked descriptor is still borrowed.
  void NoteWrite(Descriptor& descriptor);
  // While an appender stores into a mapping, the file can be written at any time.
  void AddMappedAppenders(int count) { mapped_appenders_ += count; }

  // Syncs through `descriptor`, and checks for the errors that only an earlier one would report.
  absl::Status Sync(const Descriptor& descriptor, const std::string& path);
  // The file is closed, and will not be synced again.
  void Forget();

 private:
  struct Lease;
  // A descriptor or page that has been open since before the first unsynced write. At most one
  // member is set.
  struct Witness {
    std::shared_ptr<Descriptor> descriptor{};
    std::shared_ptr<void> page{};
    // The errno of a sync that was made because no page could be mapped.
    int error = 0;

    bool empty() const { return descriptor == nullptr && page == nullptr && error == 0; }
  };

  void OnDropped(const std::shared_ptr<Descriptor>& descriptor);

  std::atomic<int> mapped_appenders_{0};
  std::mutex mutex_;
  Witness witness_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
