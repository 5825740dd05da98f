#include "testing/memory_disk.h"

#include <algorithm>
#include <cerrno>

#include "base/errors.h"
#include "env/files.h"

namespace inlog::internal {

MemoryDisk::MemoryDisk(Options options, std::shared_ptr<Trace> trace)
    : options_(std::move(options)), trace_(std::move(trace)), rng_(options_.seed) {}

void MemoryDisk::Fence() {
  const std::lock_guard lock(mutex_);
  ++generation_;
}

void MemoryDisk::PowerCut(testing::Unsynced unsynced) {
  const std::lock_guard lock(mutex_);
  PowerCutLocked(unsynced);
}

void MemoryDisk::PowerCutLocked(testing::Unsynced unsynced) {
  ++generation_;
  ++power_cuts_;
  trace_->Add("POWER CUT");
  DropUnsynced("/", unsynced);
}

void MemoryDisk::Unplug(std::string_view path, testing::Unsynced unsynced) {
  const std::lock_guard lock(mutex_);
  trace_->Add("UNPLUGS", unplugged_.emplace_back(Resolve(path)));
  DropUnsynced(unplugged_.back(), unsynced);
  hang_ended_.Notify();
}

void MemoryDisk::PlugIn(std::string_view path) {
  const std::lock_guard lock(mutex_);
  unplugged_.erase(std::ranges::find(unplugged_, Resolve(path)));
}

bool MemoryDisk::IsUnplugged(std::string_view path) const {
  return std::ranges::any_of(unplugged_, [&](const auto& top) { return IsUnder(path, top); });
}

void MemoryDisk::DropUnsynced(const std::string& top, testing::Unsynced unsynced) {
  const std::shared_ptr<Node> tree = FindNode(root_, top);
  if (tree == nullptr) return;
  VisitTree(*tree, top, [&](const std::string& path, Node& node) {
    const Survival survival(unsynced, rng_);
    if (FileImage* file = node.file()) {
      const std::string before(file->cached());
      if (file->PowerCut(survival)) trace_->AddRarePath("disk: sectors land out of order");
      if (file->cached() != before) {
        trace_->Add("loses bytes of", path, {before.size(), file->cached().size()}, file->cached());
      }
    } else if (node.directory()->PowerCut(survival)) {
      trace_->Add("loses entries of", path);
      trace_->AddRarePath("disk: a directory change is lost");
    }
  });
}

void MemoryDisk::CrashAt(DiskFault fault, testing::DiskPoint point) {
  AddFault("aims a crash at", fault, std::move(point), 1);
}

void MemoryDisk::Fail(testing::DiskPoint point, int64_t times) {
  AddFault("aims failures at", DiskFault::kIoError, std::move(point), times);
}

void MemoryDisk::Protect(std::string_view path) {
  AddFault("protects", DiskFault::kReadOnly,
           {.path = std::string(path), .op = testing::DiskOp::kWrite}, kForever);
}

void MemoryDisk::AddFault(std::string_view what, DiskFault fault, testing::DiskPoint point,
                          int64_t times) {
  point.path = Resolve(point.path);
  const std::lock_guard lock(mutex_);
  trace_->Add(what, point.path, {static_cast<uint64_t>(point.skip)});
  faults_.Add(fault, std::move(point), times);
}

void MemoryDisk::Fill(std::string_view path, uint64_t free_bytes) {
  const std::lock_guard lock(mutex_);
  trace_->Add("fills", Resolve(path), {free_bytes});
  faults_.LimitSpace(Resolve(path), free_bytes);
}

void MemoryDisk::Slow(absl::Duration delay, std::string_view path) {
  const std::lock_guard lock(mutex_);
  trace_->Add("slows", Resolve(path));
  faults_.AddDelay(Resolve(path), delay);
}

void MemoryDisk::Hang(std::string_view path, testing::DiskOp op) {
  const std::lock_guard lock(mutex_);
  trace_->Add("hangs", Resolve(path));
  faults_.AddHang({.path = Resolve(path), .op = op});
}

void MemoryDisk::EndHangs() {
  const std::lock_guard lock(mutex_);
  faults_.EndHangs();
  hang_ended_.Notify();
}

void MemoryDisk::Heal(std::string_view path) {
  const std::lock_guard lock(mutex_);
  trace_->Add("heals", Resolve(path));
  faults_.Heal(Resolve(path));
  hang_ended_.Notify();
}

std::vector<std::string> MemoryDisk::Files(std::string_view path, std::string_view suffix) {
  const std::string top = Resolve(path);
  const std::lock_guard lock(mutex_);
  std::vector<std::string> files;
  if (const std::shared_ptr<Node> node = FindNode(root_, top)) {
    VisitTree(*node, top, [&](const std::string& found, Node& child) {
      if (child.file() != nullptr && found.ends_with(suffix)) files.push_back(found);
    });
  }
  std::ranges::sort(files);
  return files;
}

absl::StatusOr<std::string> MemoryDisk::Read(std::string_view path) {
  const std::lock_guard lock(mutex_);
  INLOG_ASSIGN_OR_RETURN(const FileImage* file, FindFile(Resolve(path)));
  return std::string(file->cached());
}

absl::Status MemoryDisk::Write(std::string_view path, std::string_view contents) {
  const std::string full = Resolve(path);
  const std::vector<std::string_view> names = SplitPath(full);
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Node> node = root_;
  for (const std::string_view& name : names) {
    DirectoryImage* parent = node->directory();
    if (parent == nullptr) return ErrnoError(ENOTDIR, "write", full);
    node = parent->Find(name);
    if (node == nullptr) node = &name == &names.back() ? Node::NewFile() : Node::NewDirectory();
    parent->Apply({.added = std::string(name), .node = node, .survives = true});
  }
  if (node->file() == nullptr) return ErrnoError(EISDIR, "write", full);
  trace_->Add("replaces", full, {contents.size()}, contents);
  node->file()->Replace(contents);
  return absl::OkStatus();
}

absl::Status MemoryDisk::FlipBit(std::string_view path, uint64_t bit) {
  const std::string full = Resolve(path);
  const std::lock_guard lock(mutex_);
  INLOG_ASSIGN_OR_RETURN(FileImage* const file, FindFile(full));
  if (bit / 8 >= file->cached().size()) {
    return Error(Reason::kInvalidArgument, "%s has %d bytes, so no bit %d", full,
                 file->cached().size(), bit);
  }
  trace_->Add("flips a bit of", full, {bit});
  file->FlipBit(bit);
  return absl::OkStatus();
}

absl::Status MemoryDisk::Remove(std::string_view path) {
  const std::string full = Resolve(path);
  if (full == "/") return ErrnoError(EBUSY, "remove", full);
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Node> node = FindNode(root_, full);
  if (node == nullptr) return ErrnoError(ENOENT, "remove", full);
  trace_->Add("erases", full);
  VisitTree(*node, full, [&](const std::string& found, Node& child) {
    if (child.file() != nullptr) faults_.Account(found, child.file()->cached().size(), 0);
  });
  DirectoryImage& parent = *FindNode(root_, ParentOf(full))->directory();
  parent.Apply({.removed = std::string(SplitPath(full).back()), .survives = true});
  return absl::OkStatus();
}

std::string MemoryDisk::Resolve(std::string_view path) const {
  if (path.empty()) return "/";
  return NormalPath(ResolvePath(options_.home, path));
}

absl::StatusOr<FileImage*> MemoryDisk::FindFile(const std::string& path) {
  const std::shared_ptr<Node> node = FindNode(root_, path);
  if (node == nullptr) return ErrnoError(ENOENT, "open", path);
  if (node->file() == nullptr) return ErrnoError(EISDIR, "open", path);
  return node->file();
}

}  // namespace inlog::internal
