#pragma once

#include "env/env.h"
#include "testing/journal_store.h"

namespace inlog::test {

// Real files and mappings, without RocksDB: ThreadSanitizer cannot see into its prebuilt library.
class JournalDisk final : public internal::Disk {
 public:
  explicit JournalDisk(std::shared_ptr<Scheduler> scheduler) : scheduler_(std::move(scheduler)) {}

  absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& directory,
                                                   internal::OpenMode mode) override {
    return internal::OpenJournalStore(*real_, scheduler_, directory, mode);
  }

  absl::StatusOr<std::string> Absolute(const std::string& path) override {
    return real_->Absolute(path);
  }
  absl::StatusOr<std::unique_ptr<internal::File>> Open(const std::string& path,
                                                       internal::OpenMode mode) override {
    return real_->Open(path, mode);
  }
  absl::StatusOr<std::vector<internal::DirectoryEntry>> List(const std::string& path) override {
    return real_->List(path);
  }
  absl::Status CreateDirectory(const std::string& path) override {
    return real_->CreateDirectory(path);
  }
  absl::Status Remove(const std::string& path) override { return real_->Remove(path); }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return real_->Rename(from, to);
  }
  absl::Status SyncDirectory(const std::string& path) override {
    return real_->SyncDirectory(path);
  }
  absl::StatusOr<std::unique_ptr<internal::DirectoryLock>> Lock(const std::string& path) override {
    return real_->Lock(path);
  }
  void AvoidMappings() override { real_->AvoidMappings(); }
  void StopThreads() override { real_->StopThreads(); }

 private:
  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<Disk> real_ = internal::NewPosixDisk(scheduler_);
};

}  // namespace inlog::test
