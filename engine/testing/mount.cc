#include "testing/mount.h"

#include <algorithm>
#include <cerrno>

#include "base/errors.h"
#include "base/ranked_mutex.h"
#include "env/files.h"
#include "env/held_writes.h"
#include "testing/journal_store.h"

namespace inlog::internal {

struct LockOwner {
  std::shared_ptr<const Mount> mount;
  DirectoryHolder holder;
};

namespace {

using testing::DiskOp;

class MemoryLock final : public DirectoryLock {
 public:
  explicit MemoryLock(std::shared_ptr<const LockOwner> token) : token_(std::move(token)) {}

 private:
  const std::shared_ptr<const LockOwner> token_;
};

// How many bytes of an interrupted write are stored. An append can stop at any byte, as stores into
// a mapping can. An overwrite stops at a sector boundary.
size_t TornSize(const FileImage& file, uint64_t position, size_t size, Rng& rng) {
  const size_t torn = rng.Below(size + 1);
  const std::string_view old = file.cached().substr(std::min(position, file.cached().size()), size);
  if (torn == size || old.find_first_not_of('\0') == std::string_view::npos) return torn;
  return torn - std::min(torn, (position + torn) % FileImage::kSectorBytes);
}

}  // namespace

// An open file of a Mount. Its bytes are in a FileImage.
class Mount::MemoryFile final : public HoldingFile {
 public:
  MemoryFile(std::shared_ptr<Mount> mount, std::shared_ptr<Node> node, std::string path)
      : mount_(std::move(mount)), node_(std::move(node)), path_(std::move(path)) {}

  absl::StatusOr<uint64_t> Size() override {
    INLOG_ASSIGN_OR_RETURN(const auto lock, Enter());
    return image().cached().size();
  }

  std::optional<int64_t> ModifiedMs() override {
    const auto lock = Enter();
    return lock.ok() ? node_->modified_ms : std::nullopt;
  }

  void SetModifiedMs(int64_t time_ms) override {
    if (const auto lock = Enter(); lock.ok()) node_->modified_ms = time_ms;
  }

  absl::Status Reserve(uint64_t position, uint64_t size) override {
    INLOG_RETURN_IF_ERROR(mount_->AwaitAnswer(DiskOp::kWrite, path_));
    INLOG_ASSIGN_OR_RETURN(const auto lock, Enter());
    return mount_->Resize(image(), path_, std::max(position + size, image().cached().size()));
  }

  absl::Status WriteHeld() override {
    if (!HasHeldWrites()) return absl::OkStatus();
    // Wait here, because HeldWrites holds a std::mutex during the write, and a task must not wait
    // while it holds one.
    INLOG_RETURN_IF_ERROR(mount_->AwaitAnswer(DiskOp::kWrite, path_));
    mount_->disk_->trace_->AddRarePath("disk: held writes are written");
    return HoldingFile::WriteHeld();
  }

  absl::Status CheckNotDeleted() override {
    INLOG_ASSIGN_OR_RETURN(const auto lock, Enter());
    if (mount_->disk_->IsUnplugged(path_)) return ErrnoError(EIO, "stat", path_);
    if (FindNode(mount_->disk_->root_, path_) == node_) return absl::OkStatus();
    return Error(Reason::kIoError, "%s was deleted while it was in use", path_);
  }

 private:
  bool KeepsReservations() const override { return true; }

  absl::StatusOr<size_t> ReadNow(uint64_t position, std::span<char> into) override {
    INLOG_RETURN_IF_ERROR(mount_->AwaitAnswer(DiskOp::kRead, path_));
    INLOG_ASSIGN_OR_RETURN(const auto lock, Enter());
    INLOG_RETURN_IF_ERROR(mount_->Admit(DiskOp::kRead, "read", path_));
    const std::string_view bytes = image().cached();
    return position < bytes.size() ? bytes.copy(into.data(), into.size(), position) : 0;
  }

  // A read for which a fault is set must go to the disk, so that the fault can hit it.
  bool ReadCachedNow(uint64_t position, std::span<char> into) override {
    const auto lock = Enter();
    if (!lock.ok() || mount_->disk_->IsUnplugged(path_) ||
        mount_->disk_->faults_.IsAimedAt(DiskOp::kRead, path_))
      return false;
    const std::string_view bytes = image().cached();
    return position < bytes.size() && bytes.copy(into.data(), into.size(), position) == into.size();
  }

  absl::Status WriteNow(uint64_t position, std::string_view bytes) override {
    INLOG_RETURN_IF_ERROR(mount_->AwaitAnswer(DiskOp::kWrite, path_));
    const int64_t now_ms = mount_->scheduler_->WallTimeMs();
    INLOG_ASSIGN_OR_RETURN(const auto lock, Enter());
    node_->modified_ms = now_ms;
    return mount_->Write(image(), path_, position, bytes);
  }

  absl::Status TruncateNow(uint64_t size) override {
    INLOG_RETURN_IF_ERROR(mount_->AwaitAnswer(DiskOp::kWrite, path_));
    INLOG_ASSIGN_OR_RETURN(const auto lock, Enter());
    return mount_->Resize(image(), path_, size);
  }

  absl::Status SyncNow() override {
    INLOG_RETURN_IF_ERROR(Enter().status());
    return mount_->Sync(node_, path_);
  }

  void CloseNow() override {
    const std::lock_guard lock(mount_->disk_->mutex_);
    closed_ = true;
  }

  absl::StatusOr<std::unique_lock<std::mutex>> Enter() {
    std::unique_lock lock(mount_->disk_->mutex_);
    INLOG_RETURN_IF_ERROR(mount_->CheckFence());
    if (closed_) return Error(Reason::kClosed, "%s is closed", path_);
    return lock;
  }
  FileImage& image() { return *node_->file(); }

  const std::shared_ptr<Mount> mount_;
  const std::shared_ptr<Node> node_;
  const std::string path_;
  bool closed_ = false;
};

Mount::Mount(std::shared_ptr<MemoryDisk> disk, std::shared_ptr<Scheduler> scheduler,
             std::function<void(bool)> on_crash, bool is_separate)
    : disk_(std::move(disk)),
      scheduler_(std::move(scheduler)),
      on_crash_(std::move(on_crash)),
      is_separate_(is_separate) {
  const std::lock_guard lock(disk_->mutex_);
  generation_ = is_separate_ ? disk_->power_cuts_ : disk_->generation_;
}

void Mount::Fence() {
  const std::lock_guard lock(disk_->mutex_);
  fenced_ = true;
}

std::optional<DirectoryHolder> Mount::FindLockHolder(const std::string& directory) {
  const std::lock_guard lock(disk_->mutex_);
  const std::shared_ptr<Node> node = FindNode(disk_->root_, directory);
  const std::shared_ptr<const LockOwner> owner = node != nullptr ? node->lock.lock() : nullptr;
  if (owner == nullptr || !owner->mount->CheckFence().ok()) return std::nullopt;
  return owner->holder;
}

absl::StatusOr<std::string> Mount::Absolute(const std::string& path) { return NormalPath(path); }

absl::StatusOr<std::unique_ptr<File>> Mount::Open(const std::string& path, OpenMode mode) {
  INLOG_RETURN_IF_ERROR(AwaitAnswer(DiskOp::kRead, path));
  if (mode != OpenMode::kExisting) INLOG_RETURN_IF_ERROR(AwaitAnswer(DiskOp::kWrite, path));
  const std::lock_guard lock(disk_->mutex_);
  INLOG_ASSIGN_OR_RETURN(Place place, Locate("open", path));
  INLOG_RETURN_IF_ERROR(Admit(DiskOp::kRead, "open", place.path));
  if (place.node == nullptr) {
    if (mode == OpenMode::kExisting) return ErrnoError(ENOENT, "open", path);
    INLOG_RETURN_IF_ERROR(Create(place, Node::NewFile()));
  } else if (place.node->file() == nullptr) {
    return ErrnoError(EISDIR, "open", path);
  } else if (mode == OpenMode::kReplace) {
    INLOG_RETURN_IF_ERROR(Resize(*place.node->file(), place.path, 0));
  }
  return std::make_unique<MemoryFile>(shared_from_this(), place.node, place.path);
}

absl::StatusOr<std::vector<DirectoryEntry>> Mount::List(const std::string& directory) {
  INLOG_RETURN_IF_ERROR(AwaitAnswer(DiskOp::kRead, directory));
  const std::lock_guard lock(disk_->mutex_);
  INLOG_RETURN_IF_ERROR(Admit(DiskOp::kRead, "list", NormalPath(directory)));
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Node> node, FindDirectory("list", directory));
  std::vector<DirectoryEntry> entries;
  for (const auto& [name, child] : node->directory()->cached()) {
    entries.push_back({name, child->directory() != nullptr});
  }
  return entries;
}

absl::Status Mount::CreateDirectory(const std::string& path) {
  INLOG_RETURN_IF_ERROR(AwaitAnswer(DiskOp::kWrite, path));
  const std::lock_guard lock(disk_->mutex_);
  INLOG_ASSIGN_OR_RETURN(Place place, Locate("create", path));
  if (place.node == nullptr) return Create(place, Node::NewDirectory());
  return place.node->file() == nullptr ? absl::OkStatus() : ErrnoError(EEXIST, "create", path);
}

absl::Status Mount::Remove(const std::string& path) {
  INLOG_RETURN_IF_ERROR(AwaitAnswer(DiskOp::kWrite, path));
  const std::lock_guard lock(disk_->mutex_);
  const absl::StatusOr<Place> place = Locate("remove", path);
  if (ReasonOf(place.status()) == Reason::kNotFound) return absl::OkStatus();
  if (!place.ok() || place->node == nullptr) return place.status();
  if (place->name.empty()) return ErrnoError(EBUSY, "remove", path);
  INLOG_RETURN_IF_ERROR(Admit(DiskOp::kWrite, "remove", place->path));
  if (const FileImage* file = place->node->file()) {
    disk_->faults_.Account(place->path, file->cached().size(), 0);
  } else if (!place->node->directory()->cached().empty()) {
    return ErrnoError(ENOTEMPTY, "remove", path);
  }
  disk_->trace_->Add("removes", place->path);
  place->parent->Apply({.removed = place->name});
  return absl::OkStatus();
}

absl::Status Mount::Rename(const std::string& from, const std::string& to) {
  INLOG_RETURN_IF_ERROR(AwaitAnswer(DiskOp::kWrite, from));
  const std::lock_guard lock(disk_->mutex_);
  INLOG_ASSIGN_OR_RETURN(const Place source, Locate("rename", from));
  INLOG_ASSIGN_OR_RETURN(const Place target, Locate("rename", to));
  if (source.node == nullptr) return ErrnoError(ENOENT, "rename", from);
  if (source.parent != target.parent) return ErrnoError(EXDEV, "rename", from);
  if (source.node == target.node) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(Admit(DiskOp::kWrite, "rename", target.path));
  if (target.node != nullptr) {
    const FileImage* file = target.node->file();
    if ((file == nullptr) != (source.node->file() == nullptr)) {
      return ErrnoError(file == nullptr ? EISDIR : ENOTDIR, "rename", from);
    }
    if (file != nullptr) {
      disk_->faults_.Account(target.path, file->cached().size(), 0);
    } else if (!target.node->directory()->cached().empty()) {
      return ErrnoError(ENOTEMPTY, "rename", from);
    }
  }
  disk_->trace_->Add("renames", source.path + " to " + target.name);
  source.parent->Apply({.removed = source.name, .added = target.name, .node = source.node});
  return absl::OkStatus();
}

absl::Status Mount::Link(const std::string& from, const std::string& to) {
  INLOG_RETURN_IF_ERROR(AwaitAnswer(DiskOp::kWrite, to));
  const std::lock_guard lock(disk_->mutex_);
  INLOG_ASSIGN_OR_RETURN(const Place source, Locate("link", from));
  INLOG_ASSIGN_OR_RETURN(Place target, Locate("link", to));
  if (source.node == nullptr) return ErrnoError(ENOENT, "link", from);
  if (source.node->file() == nullptr) return ErrnoError(EPERM, "link", from);
  if (target.node != nullptr) return ErrnoError(EEXIST, "link", to);
  return Create(target, source.node);
}

absl::Status Mount::SyncDirectory(const std::string& path) {
  std::unique_lock lock(disk_->mutex_);
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Node> node, FindDirectory("sync", path));
  lock.unlock();
  return Sync(node, NormalPath(path));
}

absl::StatusOr<std::unique_ptr<DirectoryLock>> Mount::Lock(const std::string& directory) {
  const std::lock_guard lock(disk_->mutex_);
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Node> node, FindDirectory("lock", directory));
  if (const auto holder = node->lock.lock();
      holder != nullptr && holder->mount->CheckFence().ok()) {
    return Error(Reason::kDirectoryLocked, "the directory %s is in use", directory);
  }
  auto token = std::make_shared<const LockOwner>(LockOwner{
      shared_from_this(), {"a simulated process", ++disk_->locks_made_, allows_attaching}});
  node->lock = token;
  return std::make_unique<MemoryLock>(std::move(token));
}

absl::StatusOr<std::unique_ptr<Store>> Mount::OpenStore(const std::string& directory,
                                                        OpenMode mode) {
  return OpenJournalStore(*this, scheduler_, directory, mode);
}

absl::StatusOr<std::unique_ptr<Store>> Mount::OpenStoreToRead(const std::string& directory) {
  return OpenJournalStoreToRead(*this, scheduler_, directory);
}

absl::Status Mount::Sync(const std::shared_ptr<Node>& node, const std::string& path) {
  CheckNoLockHeld();
  INLOG_RETURN_IF_ERROR(AwaitAnswer(DiskOp::kSync, path));
  std::unique_lock lock(disk_->mutex_);
  INLOG_RETURN_IF_ERROR(CheckFence());
  disk_->trace_->Add("syncs", path);
  const uint64_t begun = std::visit([](auto& image) { return image.BeginSync(); }, node->image);
  const absl::Duration time = disk_->options_.sync_time_max * disk_->rng_.Between(1, 32) / 32 +
                              disk_->faults_.SyncDelay(path);
  if (time > absl::ZeroDuration()) {
    lock.unlock();
    Signal done("the disk");
    const absl::Status waited = scheduler_->Wait(done, done.ticket(), scheduler_->Now() + time);
    if (absl::IsCancelled(waited)) return waited;
    lock.lock();
  }
  absl::Status status = Admit(DiskOp::kSync, "sync", path);
  if (ReasonOf(status) == Reason::kKilled || disk_->IsUnplugged(path)) return status;
  if (!status.ok()) disk_->trace_->AddRarePath("disk: a sync fails");
  std::visit([&](auto& image) { image.EndSync(begun, !status.ok()); }, node->image);
  return status;
}

absl::Status Mount::AwaitAnswer(DiskOp op, std::string_view path) {
  // An engine with one broker writes under its locks, where a task must not wait.
  if (op != DiskOp::kSync && !has_several_brokers_) return absl::OkStatus();
  const std::string normal = NormalPath(path);
  return scheduler_->Await(disk_->hang_ended_, Instant::Never(), [&] {
    const std::lock_guard lock(disk_->mutex_);
    return !disk_->faults_.Hangs(op, normal) || disk_->IsUnplugged(normal);
  });
}

absl::Status Mount::CheckFence() const {
  if (!fenced_ && generation_ == (is_separate_ ? disk_->power_cuts_ : disk_->generation_))
    return absl::OkStatus();
  return Error(Reason::kKilled, "the process that had the disk is gone");
}

absl::Status Mount::Admit(DiskOp op, std::string_view action, std::string_view path,
                          const std::function<void()>& do_part) {
  INLOG_RETURN_IF_ERROR(CheckFence());
  if (disk_->IsUnplugged(path)) return ErrnoError(EIO, action, path);
  if (op != DiskOp::kRead) disk_->trace_->NoteChange();
  const DiskFault fault = disk_->faults_.Strike(op, path);
  if (fault == DiskFault::kNone) return absl::OkStatus();
  disk_->trace_->Add("FAULT strikes", absl::StrFormat("%s %s", action, path));
  if (fault == DiskFault::kReadOnly) return ErrnoError(EROFS, action, path);
  if (do_part) do_part();
  if (fault == DiskFault::kIoError) return ErrnoError(EIO, action, path);
  if (fault == DiskFault::kPowerCut) {
    disk_->PowerCutLocked(testing::Unsynced::kTorn);
  } else {
    disk_->trace_->Add("KILL");
    fenced_ = true;
    if (!is_separate_) ++disk_->generation_;
  }
  if (on_crash_) on_crash_(fault == DiskFault::kPowerCut);
  return CheckFence();
}

absl::StatusOr<Mount::Place> Mount::Locate(std::string_view action, std::string_view path) {
  Place place{.path = NormalPath(path), .name = {}, .node = {}};
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Node> parent,
                         FindDirectory(action, ParentOf(place.path)));
  place.name = place.path.substr(place.path.rfind('/') + 1);
  place.parent = parent->directory();
  place.node = place.name.empty() ? parent : place.parent->Find(place.name);
  return place;
}

absl::StatusOr<std::shared_ptr<Node>> Mount::FindDirectory(std::string_view action,
                                                           const std::string& path) {
  INLOG_RETURN_IF_ERROR(CheckFence());
  // Otherwise a broker that is still running would see the files that the unplugging lost.
  if (disk_->IsUnplugged(path)) return ErrnoError(EIO, action, path);
  std::shared_ptr<Node> node = FindNode(disk_->root_, path);
  if (node == nullptr) return ErrnoError(ENOENT, action, path);
  if (node->directory() == nullptr) return ErrnoError(ENOTDIR, action, path);
  return node;
}

absl::Status Mount::Create(Place& place, std::shared_ptr<Node> node) {
  INLOG_RETURN_IF_ERROR(Admit(DiskOp::kWrite, "create", place.path));
  if (disk_->faults_.FreeBytes(place.path) == 0) return ErrnoError(ENOSPC, "create", place.path);
  disk_->trace_->Add("creates", place.path);
  place.node = std::move(node);
  place.parent->Apply({.added = place.name, .node = place.node});
  return absl::OkStatus();
}

absl::Status Mount::Resize(FileImage& file, const std::string& path, uint64_t size) {
  INLOG_RETURN_IF_ERROR(Admit(DiskOp::kWrite, "resize", path));
  const uint64_t before = file.cached().size();
  if (size > before && size - before > disk_->faults_.FreeBytes(path)) {
    disk_->trace_->AddRarePath("disk: full");
    return ErrnoError(ENOSPC, "grow", path);
  }
  disk_->trace_->Add("resizes", path, {size});
  disk_->faults_.Account(path, before, size);
  file.Resize(size);
  return absl::OkStatus();
}

absl::Status Mount::Write(FileImage& file, const std::string& path, uint64_t position,
                          std::string_view bytes) {
  // Stores as much of `part` as there is room for, and returns whether that was all of it.
  const auto store = [&](std::string_view part) {
    const uint64_t before = file.cached().size();
    const uint64_t end = position + part.size();
    const uint64_t growth = end > before ? end - before : 0;
    const uint64_t excess = growth - std::min(growth, disk_->faults_.FreeBytes(path));
    part.remove_suffix(std::min(excess, part.size()));
    disk_->trace_->Add("writes", path, {position, part.size()}, part);
    file.Write(position, part);
    disk_->faults_.Account(path, before, file.cached().size());
    return excess == 0;
  };
  const auto tear = [&] {
    disk_->trace_->AddRarePath("disk: a write is torn");
    store(bytes.substr(0, TornSize(file, position, bytes.size(), disk_->rng_)));
  };
  INLOG_RETURN_IF_ERROR(Admit(DiskOp::kWrite, "write", path, std::cref(tear)));
  if (store(bytes)) return absl::OkStatus();
  disk_->trace_->AddRarePath("disk: full");
  return ErrnoError(ENOSPC, "write", path);
}

}  // namespace inlog::internal
