#include "env/overlay_disk.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "base/check.h"
#include "base/errors.h"
#include "base/lock.h"
#include "env/files.h"
#include "env/store_rows.h"

namespace inlog::internal {
namespace {

constexpr uint64_t kPageBytes = 4096;

// A filesystem that cannot be written has nothing to sync. It refuses with EROFS, or with EINVAL if
// it has no sync at all, as squashfs does. Any other error means that the bytes may be lost.
absl::Status IgnoreIfUnwritable(const absl::Status& synced) {
  const bool unwritable = ReasonOf(synced) == Reason::kReadOnly || ErrnoOf(synced) == EINVAL;
  return unwritable ? absl::OkStatus() : synced;
}

// A file's contents: the start of a real file, with some pages laid over it, and zeros after it.
class Contents {
 public:
  Contents() = default;
  Contents(std::unique_ptr<File> base, uint64_t size)
      : base_(std::move(base)), base_bytes_(size), size_(size) {}

  uint64_t size() {
    const ScopedLock lock(mutex_);
    return size_;
  }

  absl::StatusOr<size_t> Read(uint64_t position, std::span<char> into) {
    const std::shared_lock lock(mutex_);
    AssumeHeld(mutex_);
    return ReadLocked(position,
                      into.first(std::min(into.size(), size_ - std::min(size_, position))));
  }

  absl::Status Write(uint64_t position, std::string_view bytes) {
    const ScopedLock lock(mutex_);
    const uint64_t end = position + bytes.size();
    const uint64_t first = position - (position % kPageBytes);
    std::string pages((end - first + kPageBytes - 1) / kPageBytes * kPageBytes, '\0');
    INLOG_RETURN_IF_ERROR(ReadLocked(first, pages).status());
    for (uint64_t at = position; at < end;) {
      const uint64_t page = at - (at % kPageBytes);
      const std::string_view part = bytes.substr(at - position, page + kPageBytes - at);
      if (pages.compare(at - first, part.size(), part) != 0) {
        pages.replace(at - first, part.size(), part);
        pages_[page] = pages.substr(page - first, kPageBytes);
      }
      at += part.size();
    }
    size_ = std::max(size_, end);
    written_ = true;
    return absl::OkStatus();
  }

  void Resize(uint64_t size, bool may_shrink) {
    const ScopedLock lock(mutex_);
    size_ = may_shrink ? size : std::max(size_, size);
    base_bytes_ = std::min(base_bytes_, size_);
    pages_.erase(pages_.lower_bound(size_), pages_.end());
    if (const auto last = pages_.find(size_ - (size_ % kPageBytes)); last != pages_.end()) {
      last->second.resize(size_ % kPageBytes);
      last->second.resize(kPageBytes);
    }
  }

  // Returns whether there was anything to sync.
  absl::StatusOr<bool> Sync() {
    if (base_ == nullptr || !written_.exchange(false)) return false;
    INLOG_RETURN_IF_ERROR(IgnoreIfUnwritable(base_->Sync()));
    return true;
  }

 private:
  absl::StatusOr<size_t> ReadLocked(uint64_t position, std::span<char> into)
      INLOG_REQUIRES(mutex_) {
    INLOG_DCHECK(base_bytes_ <= size_ && (base_ != nullptr || base_bytes_ == 0));
    const size_t real = std::min(into.size(), base_bytes_ - std::min(base_bytes_, position));
    if (real > 0) {
      INLOG_ASSIGN_OR_RETURN(const size_t read, base_->Read(position, into.first(real)));
      if (read < real) return read;  // The directory's owner has shortened the file.
    }
    std::ranges::fill(into.subspan(real), '\0');
    const uint64_t end = position + into.size();
    for (auto page = pages_.lower_bound(position - (position % kPageBytes));
         page != pages_.end() && page->first < end; ++page) {
      const uint64_t from = std::max(position, page->first);
      page->second.copy(into.data() + (from - position), end - from, from - page->first);
    }
    return into.size();
  }

  const std::unique_ptr<File> base_;
  std::atomic<bool> written_{false};
  std::shared_mutex mutex_;
  uint64_t base_bytes_ INLOG_GUARDED_BY(mutex_) = 0;
  uint64_t size_ INLOG_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, std::string> pages_ INLOG_GUARDED_BY(mutex_);
};

class OverlayFile final : public File {
 public:
  OverlayFile(std::shared_ptr<Contents> contents, std::shared_ptr<std::atomic<bool>> synced_any)
      : contents_(std::move(contents)), synced_any_(std::move(synced_any)) {}

  absl::StatusOr<uint64_t> Size() override { return contents_->size(); }
  absl::StatusOr<size_t> Read(uint64_t position, std::span<char> into) override {
    return contents_->Read(position, into);
  }
  absl::Status Write(uint64_t position, std::string_view bytes) override {
    return contents_->Write(position, bytes);
  }
  absl::Status Reserve(uint64_t position, uint64_t size) override {
    contents_->Resize(position + size, /*may_shrink=*/false);
    return absl::OkStatus();
  }
  absl::Status Truncate(uint64_t size) override {
    contents_->Resize(size, /*may_shrink=*/true);
    return absl::OkStatus();
  }
  absl::Status Sync() override {
    INLOG_ASSIGN_OR_RETURN(const bool synced, contents_->Sync());
    if (synced) *synced_any_ = true;
    return absl::OkStatus();
  }
  void Close() override {}

 private:
  const std::shared_ptr<Contents> contents_;
  const std::shared_ptr<std::atomic<bool>> synced_any_;
};

class MemoryStore final : public Store {
 public:
  absl::Status CopyFrom(Store& original) {
    loss_ = original.LossAtOpen();
    return CopyStore(original, *this);
  }

  absl::Status LossAtOpen() const override { return loss_; }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    const ScopedLock lock(mutex_);
    const auto found = rows_.find(key);
    return found == rows_.end() ? std::nullopt : std::optional(found->second);
  }

  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    const ScopedLock lock(mutex_);
    ScanRows(rows_, range, visit);
    return absl::OkStatus();
  }

  absl::Status Write(std::span<const StoreWrite> writes) override {
    const ScopedLock lock(mutex_);
    ApplyWrites(writes, rows_);
    return absl::OkStatus();
  }

 private:
  absl::Status loss_;
  std::mutex mutex_;
  StoreRows rows_ INLOG_GUARDED_BY(mutex_);
};

class OverlayDisk final : public Disk {
 public:
  explicit OverlayDisk(std::shared_ptr<Disk> base) : base_(std::move(base)) {}

  absl::StatusOr<std::string> Absolute(const std::string& path) override {
    return base_->Absolute(path);
  }

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override {
    const ScopedLock lock(mutex_);
    INLOG_ASSIGN_OR_RETURN(std::shared_ptr<Contents> contents, FindLocked(path, mode));
    return std::make_unique<OverlayFile>(std::move(contents), synced_any_);
  }

  absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) override {
    const ScopedLock lock(mutex_);
    std::map<std::string, bool> names;
    const auto own = entries_.find(directory);
    if (own == entries_.end() || !own->second.is_directory) {
      if (own != entries_.end()) return ErrnoError(ENOENT, "list", directory);
      INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> real, base_->List(directory));
      for (const DirectoryEntry& entry : real) names[entry.name] = entry.is_directory;
    }
    const std::string prefix = JoinPath(directory, "");
    for (auto at = entries_.lower_bound(prefix);
         at != entries_.end() && at->first.starts_with(prefix); ++at) {
      const std::string name = at->first.substr(prefix.size());
      if (name.find('/') != std::string::npos) continue;
      names[name] = at->second.is_directory;
      if (!at->second.is_directory && at->second.contents == nullptr) names.erase(name);
    }
    std::vector<DirectoryEntry> entries;
    for (const auto& [name, is_directory] : names) entries.push_back({name, is_directory});
    return entries;
  }

  absl::Status CreateDirectory(const std::string& path) override {
    const ScopedLock lock(mutex_);
    if (entries_.contains(path) || ReasonOf(base_->List(path).status()) == Reason::kNotFound)
      entries_[path] = {.is_directory = true};
    return absl::OkStatus();
  }

  absl::Status Remove(const std::string& path) override {
    const ScopedLock lock(mutex_);
    entries_[path] = {};
    return absl::OkStatus();
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    const ScopedLock lock(mutex_);
    INLOG_ASSIGN_OR_RETURN(std::shared_ptr<Contents> moved, FindLocked(from, OpenMode::kExisting));
    entries_[from] = {};
    entries_[to] = {.contents = std::move(moved)};
    return absl::OkStatus();
  }

  bool IsSameDirectory(const std::string& a, const std::string& b) override {
    return base_->IsSameDirectory(a, b);
  }

  absl::Status SyncDirectory(const std::string& path) override {
    if (!*synced_any_) return absl::OkStatus();
    const absl::Status synced = base_->SyncDirectory(path);
    // The directory may exist only in memory.
    return ReasonOf(synced) == Reason::kNotFound ? absl::OkStatus() : IgnoreIfUnwritable(synced);
  }

  absl::StatusOr<std::unique_ptr<DirectoryLock>> Lock(const std::string& directory) override {
    INLOG_RETURN_IF_ERROR(List(directory).status());
    return std::make_unique<DirectoryLock>();
  }

  absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& directory,
                                                   OpenMode mode) override {
    auto store = std::make_unique<MemoryStore>();
    if (mode == OpenMode::kReplace) return store;
    const absl::StatusOr<std::unique_ptr<Store>> real = base_->OpenStoreToRead(directory);
    if (ReasonOf(real.status()) == Reason::kNotFound && mode != OpenMode::kExisting) return store;
    INLOG_RETURN_IF_ERROR(real.status());
    INLOG_RETURN_IF_ERROR(store->CopyFrom(**real));
    return store;
  }

  absl::StatusOr<std::unique_ptr<Store>> OpenStoreToRead(const std::string& directory) override {
    return base_->OpenStoreToRead(directory);
  }

  absl::Status CheckStoreFiles(const std::string& directory) override {
    return base_->CheckStoreFiles(directory);
  }

 private:
  // An entry with no contents that is not a directory has been removed.
  struct Entry {
    std::shared_ptr<Contents> contents{};
    bool is_directory = false;
  };

  absl::StatusOr<std::shared_ptr<Contents>> FindLocked(const std::string& path, OpenMode mode)
      INLOG_REQUIRES(mutex_) {
    const auto known = entries_.find(path);
    if (mode != OpenMode::kReplace && known != entries_.end() && known->second.contents != nullptr)
      return known->second.contents;
    if (mode != OpenMode::kReplace && known == entries_.end()) {
      absl::StatusOr<std::unique_ptr<File>> real = base_->Open(path, OpenMode::kExisting);
      if (ReasonOf(real.status()) != Reason::kNotFound) {
        INLOG_RETURN_IF_ERROR(real.status());
        INLOG_ASSIGN_OR_RETURN(const uint64_t size, (*real)->Size());
        return entries_[path].contents = std::make_shared<Contents>(*std::move(real), size);
      }
    }
    if (mode == OpenMode::kExisting) return ErrnoError(ENOENT, "open", path);
    return entries_[path].contents = std::make_shared<Contents>();
  }

  const std::shared_ptr<Disk> base_;
  const std::shared_ptr<std::atomic<bool>> synced_any_ = std::make_shared<std::atomic<bool>>();
  std::mutex mutex_;
  std::map<std::string, Entry> entries_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<Disk> NewOverlayDisk(std::shared_ptr<Disk> base) {
  return std::make_shared<OverlayDisk>(std::move(base));
}

}  // namespace inlog::internal
