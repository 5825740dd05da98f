#include "env/watched_disk.h"

#include <algorithm>

#include "env/files.h"
#include "env/store_rows.h"

namespace inlog::internal {
namespace {

class WatchedFile final : public File {
 public:
  WatchedFile(std::shared_ptr<const WatchedDisk> disk, std::shared_ptr<DiskWatch> watch,
              std::string path, std::shared_ptr<File> base)
      : disk_(std::move(disk)),
        watch_(std::move(watch)),
        path_(std::move(path)),
        base_(std::move(base)) {}

  absl::StatusOr<size_t> Read(uint64_t position, std::span<char> into) override {
    if (watch_->IsDirect()) return Forward(kReadAction, &File::Read, position, into);
    if (watch_->hang().ok() && base_->ReadCached(position, into)) return into.size();
    const auto read = [base = base_, position,
                       size = into.size()]() -> absl::StatusOr<std::string> {
      std::string bytes(size, '\0');
      INLOG_ASSIGN_OR_RETURN(const size_t count, base->Read(position, bytes));
      bytes.resize(count);
      return bytes;
    };
    INLOG_ASSIGN_OR_RETURN(const std::string bytes, watch_->Call(kReadAction, path_, read));
    return bytes.copy(into.data(), into.size());
  }
  absl::Status Write(uint64_t position, std::string_view bytes) override {
    if (watch_->IsDirect()) return Forward("write", &File::Write, position, bytes);
    if (DiskCallLimit::current() == DiskCallLimit::kNoCalls) return DiskCallLimit::Refusal();
    return Forward("write", &File::Write, position, std::string(bytes));
  }
  absl::Status WriteHeld() override {
    return HasHeldWrites() ? Forward("write", &File::WriteHeld) : absl::OkStatus();
  }
  absl::StatusOr<uint64_t> Size() override { return Forward("stat", &File::Size); }
  std::optional<int64_t> ModifiedMs() override {
    const auto ask = [base = base_] {
      return absl::StatusOr<std::optional<int64_t>>(base->ModifiedMs());
    };
    return watch_->Call("stat", path_, ask).value_or(std::nullopt);
  }
  void SetModifiedMs(int64_t time_ms) override {
    const auto set = [base = base_, time_ms] {
      base->SetModifiedMs(time_ms);
      return absl::OkStatus();
    };
    watch_->Call("set the time of", path_, set).IgnoreError();
  }
  absl::Status Reserve(uint64_t position, uint64_t size) override {
    return Forward("reserve space in", &File::Reserve, position, size);
  }
  absl::Status Truncate(uint64_t size) override {
    return Forward("truncate", &File::Truncate, size);
  }
  void StartSync() override {
    const auto start = [base = base_] {
      base->StartSync();
      return absl::OkStatus();
    };
    watch_->Call("sync", path_, start).IgnoreError();
  }
  absl::Status Sync() override { return Forward("sync", &File::Sync); }
  absl::Status KeepOpen() override { return Forward("open", &File::KeepOpen); }
  absl::Status CheckNotDeleted() override { return Forward("stat", &File::CheckNotDeleted); }
  void Close() override {
    // The held bytes are written under the watch, and not by the base file's Close.
    WriteHeld().IgnoreError();
    if (closed_.exchange(true)) return;
    watch_->RunToEnd([base = base_] { base->Close(); }).IgnoreError();
  }

  // Only an engine with one broker maps its files, and that engine's disk is not watched.
  absl::StatusOr<Bytes> View(uint64_t position, size_t size_min, size_t size_max,
                             ViewCache& cache) override {
    return watch_->enabled() ? File::View(position, size_min, size_max, cache)
                             : base_->View(position, size_min, size_max, cache);
  }
  absl::StatusOr<Bytes> ViewPiece(uint64_t position, size_t size, uint64_t data_end) override {
    return watch_->enabled() ? File::ViewPiece(position, size, data_end)
                             : base_->ViewPiece(position, size, data_end);
  }
  std::unique_ptr<Appender> NewAppender(const AppenderOptions& options) override {
    return disk_->avoids_mappings() ? File::NewAppender(options) : base_->NewAppender(options);
  }

  // These do not reach the disk.
  bool Hold(uint64_t position, std::string_view bytes) override {
    return base_->Hold(position, bytes);
  }
  bool HasHeldWrites() override { return !closed_ && base_->HasHeldWrites(); }
  bool RecheckView(ViewCache& cache, bool holds_view) override {
    return base_->RecheckView(cache, holds_view);
  }
  void HoldWithViews(const std::weak_ptr<BudgetCharge>& charge) override {
    base_->HoldWithViews(charge);
  }

 private:
  template <typename Result, typename... Parameters, typename... Arguments>
  Result Forward(std::string_view action, Result (File::*method)(Parameters...),
                 Arguments... arguments) {
    return watch_->Call(action, path_, [base = base_, method, ... owned = std::move(arguments)] {
      return (*base.*method)(owned...);
    });
  }

  const std::shared_ptr<const WatchedDisk> disk_;
  const std::shared_ptr<DiskWatch> watch_;
  const std::string path_;
  const std::shared_ptr<File> base_;
  std::atomic<bool> closed_{false};
};

// A broker's store is opened before its directory is watched, so each call looks for the watch.
class WatchedStore final : public Store {
 public:
  WatchedStore(std::shared_ptr<const WatchedDisk> disk, std::string directory,
               std::shared_ptr<Store> base)
      : disk_(std::move(disk)), directory_(std::move(directory)), base_(std::move(base)) {}
  ~WatchedStore() override {
    try {
      disk_->WatchOf(directory_)->RunToEnd([closed_there = std::move(base_)] {}).IgnoreError();
    } catch (const std::bad_alloc&) {
      base_.reset();
    }
  }

  absl::Status LossAtOpen() const override { return base_->LossAtOpen(); }
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    return disk_->WatchOf(directory_)
        ->Call("look up a key in", directory_,
               [base = base_, key = std::string(key)] { return base->Get(key); });
  }
  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    const std::shared_ptr<DiskWatch> watch = disk_->WatchOf(directory_);
    if (!watch->enabled()) return base_->ScanRange(range, visit);
    const auto copy = [base = base_, range]() -> absl::StatusOr<StoreRows> {
      StoreRows rows;
      INLOG_RETURN_IF_ERROR(
          base->ScanRange(range, [&](std::string_view key, std::string_view value) {
            return rows.emplace(key, value).second;
          }));
      return rows;
    };
    INLOG_ASSIGN_OR_RETURN(const StoreRows rows, watch->Call("scan", directory_, copy));
    ScanRows(rows, range, visit);
    return absl::OkStatus();
  }
  absl::Status Write(std::span<const StoreWrite> writes) override {
    const std::shared_ptr<DiskWatch> watch = disk_->WatchOf(directory_);
    if (!watch->enabled()) return base_->Write(writes);
    return watch->Call("write to", directory_,
                       [base = base_, owned = std::vector(writes.begin(), writes.end())] {
                         return base->Write(owned);
                       });
  }

 private:
  const std::shared_ptr<const WatchedDisk> disk_;
  const std::string directory_;
  std::shared_ptr<Store> base_;
};

}  // namespace

WatchedDisk::WatchedDisk(std::shared_ptr<Disk> base, std::shared_ptr<Scheduler> scheduler)
    : base_(std::move(base)),
      scheduler_(std::move(scheduler)),
      timers_(std::make_shared<Worker>(scheduler_)),
      unwatched_(std::make_shared<DiskWatch>(scheduler_)) {
  budget = base_->budget;
  timers_->StartOnDemand("inlog-watch");
}

std::shared_ptr<DiskWatch> WatchedDisk::Watch(const std::string& directory) {
  const ScopedLock lock(mutex_);
  return watches_.try_emplace(JoinPath(directory, ""), std::make_shared<DiskWatch>(scheduler_))
      .first->second;
}

void WatchedDisk::EnableWatch(const std::string& directory, absl::Duration limit,
                              std::function<void()> on_change) {
  Watch(directory)->Enable(limit, timers_, std::move(on_change));
}

void WatchedDisk::StopWatches() {
  ScopedLock lock(mutex_);
  const auto watches = watches_;
  lock.unlock();
  for (const auto& [directory, watch] : watches) watch->Stop();
  timers_->Stop();
}

std::shared_ptr<DiskWatch> WatchedDisk::WatchOf(std::string_view path) const {
  const std::string inside = JoinPath(path, "");
  const ScopedLock lock(mutex_);
  // Choose the innermost directory, because a broker may be rebuilt inside its old directory.
  const auto found = std::find_if(watches_.rbegin(), watches_.rend(), [&](const auto& entry) {
    return inside.starts_with(entry.first);
  });
  return found == watches_.rend() ? unwatched_ : found->second;
}

template <typename Method, typename... Arguments>
auto WatchedDisk::Forward(std::string_view action, Method method, const std::string& path,
                          const Arguments&... arguments) {
  return WatchOf(path)->Call(action, path, [base = base_, method, path, arguments...] {
    return (*base.*method)(path, arguments...);
  });
}

void WatchedDisk::AvoidMappings() {
  avoids_mappings_ = true;
  base_->AvoidMappings();
}

absl::StatusOr<std::string> WatchedDisk::Absolute(const std::string& path) {
  return Forward("resolve", &Disk::Absolute, path);
}

absl::StatusOr<std::unique_ptr<File>> WatchedDisk::Open(const std::string& path, OpenMode mode) {
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, Forward("open", &Disk::Open, path, mode));
  std::shared_ptr<DiskWatch> watch = WatchOf(path);
  if (watch == unwatched_) return file;
  return std::make_unique<WatchedFile>(shared_from_this(), std::move(watch), path, std::move(file));
}

absl::StatusOr<std::vector<DirectoryEntry>> WatchedDisk::List(const std::string& directory) {
  return Forward("list", &Disk::List, directory);
}

absl::Status WatchedDisk::CreateDirectory(const std::string& path) {
  return Forward("create the directory", &Disk::CreateDirectory, path);
}

absl::Status WatchedDisk::Remove(const std::string& path) {
  return Forward("remove", &Disk::Remove, path);
}

absl::Status WatchedDisk::Rename(const std::string& from, const std::string& to) {
  return Forward("rename", &Disk::Rename, from, to);
}

absl::Status WatchedDisk::Link(const std::string& from, const std::string& to) {
  return Forward("link", &Disk::Link, from, to);
}

bool WatchedDisk::IsSameDirectory(const std::string& a, const std::string& b) {
  return base_->IsSameDirectory(a, b);
}

absl::Status WatchedDisk::SyncDirectory(const std::string& path) {
  return Forward("sync", &Disk::SyncDirectory, path);
}

absl::StatusOr<std::unique_ptr<DirectoryLock>> WatchedDisk::Lock(const std::string& directory) {
  return Forward("lock", &Disk::Lock, directory);
}

absl::StatusOr<std::unique_ptr<Store>> WatchedDisk::OpenStore(const std::string& directory,
                                                              OpenMode mode) {
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Store> store,
                         Forward("open the store", &Disk::OpenStore, directory, mode));
  return std::make_unique<WatchedStore>(shared_from_this(), directory, std::move(store));
}

// The application's stores are in no broker's directory.
absl::StatusOr<std::unique_ptr<Store>> WatchedDisk::OpenLargeStore(const std::string& directory,
                                                                   OpenMode mode) {
  return base_->OpenLargeStore(directory, mode);
}

std::optional<DirectoryHolder> WatchedDisk::HolderOf(const std::string& directory) {
  return base_->HolderOf(directory);
}

absl::StatusOr<std::unique_ptr<Store>> WatchedDisk::OpenStoreToRead(const std::string& directory) {
  return Forward("open the store", &Disk::OpenStoreToRead, directory);
}

absl::Status WatchedDisk::CheckStoreFiles(const std::string& directory) {
  return Forward("check the store", &Disk::CheckStoreFiles, directory);
}

void WatchedDisk::StopThreads() {
  StopWatches();
  base_->StopThreads();
}

std::shared_ptr<DiskWatch> WatchOfBroker(const Env& env, const std::string& directory) {
  return env.watched_disk != nullptr ? env.watched_disk->Watch(directory)
                                     : std::make_shared<DiskWatch>(env.scheduler);
}

}  // namespace inlog::internal
