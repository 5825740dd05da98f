#pragma once

#include "env/disk.h"

namespace inlog::test {

// The files of another disk, with the kind of store that a test chooses. RocksDB can so run on the
// in-memory disk, and its twin on real files.
class StoreChoiceDisk : public internal::Disk {
 public:
  explicit StoreChoiceDisk(std::shared_ptr<Disk> files) : files_(std::move(files)) {}

  absl::StatusOr<std::string> Absolute(const std::string& path) override {
    return files_->Absolute(path);
  }
  absl::StatusOr<std::unique_ptr<internal::File>> Open(const std::string& path,
                                                       internal::OpenMode mode) override {
    return files_->Open(path, mode);
  }
  absl::StatusOr<std::vector<internal::DirectoryEntry>> List(const std::string& path) override {
    return files_->List(path);
  }
  absl::Status CreateDirectory(const std::string& path) override {
    return files_->CreateDirectory(path);
  }
  absl::Status Remove(const std::string& path) override { return files_->Remove(path); }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return files_->Rename(from, to);
  }
  absl::Status SyncDirectory(const std::string& path) override {
    return files_->SyncDirectory(path);
  }
  absl::StatusOr<std::unique_ptr<internal::DirectoryLock>> Lock(const std::string& path) override {
    files_->allows_attaching = allows_attaching;
    return files_->Lock(path);
  }
  std::optional<internal::DirectoryHolder> HolderOf(const std::string& path) override {
    return files_->HolderOf(path);
  }
  void AvoidMappings() override { files_->AvoidMappings(); }
  void StopThreads() override { files_->StopThreads(); }

 protected:
  const std::shared_ptr<Disk> files_;
};

}  // namespace inlog::test
