// A real file. Its descriptor and its mapping are borrowed from pools, so an engine can have many
// more files than the process's limits on descriptors and mappings allow.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <semaphore>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/check.h"
#include "base/lock.h"
#include "common/worker.h"
#include "env/disk.h"
#include "env/held_writes.h"
#include "env/page_check.h"
#include "env/posix/pool.h"

namespace inlog::internal {

class UnsyncedWrites;

class Descriptor : public std::enable_shared_from_this<Descriptor> {
 public:
  // `flags` as for open(2).
  static absl::StatusOr<std::shared_ptr<Descriptor>> Open(const std::string& path, int flags);

  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  const int number_;
};

// Part of a file, mapped shared. It may reach past the file's end, where it must not be touched.
class Mapping {
 public:
  Mapping(char* data, uint64_t position, size_t size, std::shared_ptr<BudgetCharge> charge)
      : data_(data), position_(position), size_(size), charge_(std::move(charge)) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  char* data() const { return data_; }
  size_t size() const { return size_; }
  // The file's byte at `position`.
  char* At(uint64_t position) const {
    INLOG_CHECK(position >= position_ && position <= end());
    return data_ + (position - position_);
  }
  uint64_t end() const { return position_ + size_; }
  CheckedPages& checked_pages() const { return checked_pages_; }

 private:
  char* const data_;
  const uint64_t position_;
  const size_t size_;
  // A mapped file keeps its blocks even after it is deleted.
  const std::shared_ptr<BudgetCharge> charge_;
  mutable CheckedPages checked_pages_{{data_, size_}};
};

// Limits the descriptors and mappings that files hold. The limits are shares of the process's own
// limits, so all engines of a process use the same pools.
struct FilePools {
  FilePools();

  Pool<Descriptor> descriptors;
  Pool<const Mapping> mappings;
  // An appender holds one permit while it writes through a mapping.
  std::counting_semaphore<> mapped_writers;
};

// What the files of one disk share.
class PosixResources {
 public:
  // `access` is O_RDWR or O_RDONLY.
  PosixResources(std::shared_ptr<Scheduler> scheduler, int access,
                 std::shared_ptr<FilePools> pools);

  int access() const { return access_; }
  Pool<Descriptor>& descriptors() { return pools_->descriptors; }
  Pool<const Mapping>& mappings() { return pools_->mappings; }
  Scheduler& scheduler() { return *scheduler_; }
  void AvoidMappings() { may_map_ = false; }
  bool may_map() const { return may_map_.load(std::memory_order_relaxed); }

  std::counting_semaphore<>& mapped_writers() { return pools_->mapped_writers; }
  // Runs `job` on the thread that takes page faults and unmaps for fast appenders. The job is
  // dropped if that thread cannot start.
  void InBackground(Worker::Job job);
  // Later jobs are dropped.
  void StopPager();

 private:
  const std::shared_ptr<Scheduler> scheduler_;
  const int access_;
  const std::shared_ptr<FilePools> pools_;
  std::atomic<bool> may_map_{true};
  Worker pager_;
};

class PosixFile final : public HoldingFile {
 public:
  PosixFile(std::shared_ptr<PosixResources> resources, std::string path,
            std::shared_ptr<Descriptor> descriptor);
  ~PosixFile() override { Close(); }

  absl::StatusOr<uint64_t> Size() override;
  std::optional<int64_t> ModifiedMs() override;
  void SetModifiedMs(int64_t time_ms) override;
  absl::Status Reserve(uint64_t position, uint64_t size) override;
  absl::Status KeepOpen() override;
  absl::Status CheckNotDeleted() override;
  bool RecheckView(ViewCache& cache, bool holds_view) override;
  absl::StatusOr<Bytes> View(uint64_t position, size_t size_min, size_t size_max,
                             ViewCache& cache) override;
  absl::StatusOr<Bytes> ViewPiece(uint64_t position, size_t size, uint64_t data_end) override;
  void HoldWithViews(const std::weak_ptr<BudgetCharge>& charge) override { charge_ = charge; }
  std::unique_ptr<Appender> NewAppender(const AppenderOptions& options) override;

  // `position` is a multiple of the page size.
  absl::StatusOr<std::shared_ptr<const Mapping>> Map(uint64_t position, size_t size, bool writable);
  PosixResources& resources() { return *resources_; }
  UnsyncedWrites& unsynced_writes() { return *unsynced_writes_; }

 private:
  bool KeepsReservations() const override { return keeps_reservations_; }
  absl::StatusOr<size_t> ReadNow(uint64_t position, std::span<char> into) override;
  bool ReadCachedNow(uint64_t position, std::span<char> into) override;
  absl::Status WriteNow(uint64_t position, std::string_view bytes) override;
  absl::Status TruncateNow(uint64_t size) override;
  void StartSyncNow() override;
  absl::Status SyncNow() override;
  void CloseNow() override;

  absl::StatusOr<std::shared_ptr<Descriptor>> Borrow();
  // The pooled mapping from the file's start, which reaches at least `end`.
  absl::StatusOr<std::shared_ptr<const Mapping>> BorrowMapping(uint64_t end);
  // Fails if the file may not have this size. The kernel would send SIGXFSZ, which ends the
  // process.
  absl::Status CheckSizeLimit(uint64_t size) const;
  // Runs a system call on the descriptor, again if it is interrupted. Negative means failure.
  absl::StatusOr<int64_t> Call(std::string_view action, absl::FunctionRef<int64_t(int)> call);

  const std::shared_ptr<PosixResources> resources_;
  const std::string path_;
  const std::shared_ptr<UnsyncedWrites> unsynced_writes_;
  std::weak_ptr<BudgetCharge> charge_;
  Pool<Descriptor>::Slot descriptor_;
  Pool<const Mapping>::Slot mapping_;
  std::atomic<bool> keeps_reservations_{false};
  // RLIMIT_FSIZE, as it was at the last reservation or at opening.
  std::atomic<uint64_t> size_limit_;
  // Held while filling a slot, so that none is filled after Close.
  std::mutex mutex_;
  std::shared_ptr<Descriptor> kept_open_ INLOG_GUARDED_BY(mutex_);
  bool closed_ INLOG_GUARDED_BY(mutex_) = false;
};

// Stores into windows of the file's mapping, with no system call between one window and the next.
std::unique_ptr<Appender> NewMappedAppender(PosixFile& file, const AppenderOptions& options);

}  // namespace inlog::internal
