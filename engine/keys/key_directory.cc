#include "keys/key_directory.h"

#include <algorithm>

#include "base/check.h"
#include "base/errors.h"
#include "broker/replica.h"
#include "env/files.h"
#include "log/file_names.h"

namespace inlog::internal {

KeyDirectory::KeyDirectory(const LogContents& log)
    : log_(log), changing_(*context_.env.scheduler, "a change to a key index") {}

std::shared_ptr<const KeyParts> KeyDirectory::parts() const {
  const ScopedLock lock(mutex_);
  return parts_;
}

absl::StatusOr<Mutex::Guard> KeyDirectory::BeginChange() {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, changing_.Lock());
  if (!log_.key_index_closed()) return guard;
  return Error(Reason::kClosed, "the key index of %s is closed", context_.directory);
}

absl::Status KeyDirectory::Load(const ReplicaLog& log) {
  constexpr absl::Duration kLookInterval = absl::Milliseconds(250);
  const bool owns_log = log.source.replica != nullptr;
  Scheduler& clock = *context_.env.scheduler;
  const auto is_due = [&] { return !loaded() || (!owns_log && clock.HasReached(next_look_)); };
  if (!is_due()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, BeginChange());
  if (!is_due()) return absl::OkStatus();

  // The owner can merge files between the listing and their opening.
  absl::Status opened = OpenFiles(owns_log);
  for (int tries = 1; tries < 4 && ReasonOf(opened) == Reason::kNotFound; ++tries)
    opened = OpenFiles(owns_log);
  INLOG_RETURN_IF_ERROR(opened);
  // The end is read first, so that the epochs cover it.
  const Offset end = log_.end_offset();
  auto chosen = std::make_shared<const KeyParts>(ChooseParts(files_, log_.Epochs(), end));
  {
    const ScopedLock lock(mutex_);
    parts_.swap(chosen);
  }
  next_look_ = clock.Now() + kLookInterval;
  loaded_.store(true, std::memory_order_release);
  return owns_log ? RemoveUnused() : absl::OkStatus();
}

absl::Status KeyDirectory::OpenFiles(bool owns_log) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk_.List(context_.directory));
  Files files;
  for (const DirectoryEntry& entry : entries) {
    if (!entry.name.ends_with(kKeyIndexSuffix)) continue;
    const std::string path = JoinPath(context_.directory, entry.name);
    const auto known = std::ranges::find(files_, path, &KeyFile::path);
    absl::StatusOr<std::shared_ptr<const KeyFile>> file =
        known != files_.end() ? *known : KeyFile::Open(context_, path);
    const Reason reason = ReasonOf(file.status());
    if (file.ok()) {
      files.push_back(*std::move(file));
    } else if (reason != Reason::kCorruption && reason != Reason::kIoError) {
      return file.status();
    } else if (owns_log) {
      INLOG_RETURN_IF_ERROR(disk_.Remove(path));
      context_.Report(Event::Kind::kRebuilt,
                      Formatted("rebuilding a part of the key index: %s", file.status().message()));
    }
  }
  files_ = std::move(files);
  return absl::OkStatus();
}

bool KeyDirectory::Forget(const KeyFile& file) {
  std::shared_ptr<const KeyParts> before;  // Closes files, so it is destroyed after the lock.
  const ScopedLock lock(mutex_);
  KeyParts kept = *parts_;
  if (std::erase_if(kept, [&](const KeyPart& part) { return part.file.get() == &file; }) == 0)
    return false;
  before = std::exchange(parts_, std::make_shared<const KeyParts>(std::move(kept)));
  next_look_ = Instant();
  return true;
}

void KeyDirectory::Put(const KeyPart& part) {
  std::shared_ptr<const KeyParts> before;
  const ScopedLock lock(mutex_);
  before = std::exchange(parts_, std::make_shared<const KeyParts>(WithPart(*parts_, part)));
}

absl::Status KeyDirectory::Add(Replica& replica, const KeyFileOrigin& origin, size_t entries_max,
                               absl::FunctionRef<absl::Status(KeyFileWriter&)> write) {
  INLOG_CHECK(loaded() && !IsEmpty(origin.offsets));
  // No name is used twice, because another process may open a file again by its name.
  const std::string stem = SegmentPath(context_.directory, origin.offsets.start,
                                       Formatted("-%016x", context_.env.scheduler->Random()));
  const std::string staged = stem + std::string(kStagedSuffix);
  const std::string path = stem + std::string(kKeyIndexSuffix);
  const uint64_t size_max = KeyFile::SizeFor(entries_max);
  std::shared_ptr<BudgetCharge> charge = BudgetCharge::For(disk_.budget, 0);
  if (charge != nullptr) INLOG_RETURN_IF_ERROR(charge->Grow(size_max));

  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, BeginChange());
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk_.Open(staged, OpenMode::kReplace));
  guard.reset();
  const absl::Status written = [&]() -> absl::Status {
    // Reserving keeps the file out of the last free space, which is for the metadata.
    INLOG_RETURN_IF_ERROR(file->Reserve(0, size_max));
    KeyFileWriter writer(*file, context_, origin, entries_max);
    INLOG_RETURN_IF_ERROR(write(writer));
    INLOG_RETURN_IF_ERROR(writer.Finish());
    return file->Sync();
  }();
  file.reset();

  const absl::StatusOr<Mutex::Guard> installing = written.ok() ? BeginChange() : written;
  const absl::Status renamed = installing.ok() ? disk_.Rename(staged, path) : installing.status();
  charge.reset();
  const absl::StatusOr<std::shared_ptr<const KeyFile>> added =
      renamed.ok() ? KeyFile::Open(context_, path) : renamed;
  if (!added.ok()) {
    disk_.Remove(renamed.ok() ? path : staged).IgnoreError();
    return added.status();
  }
  files_.push_back(*added);
  Put({origin.offsets, *added});
  // Otherwise a power cut could undo the rename, but not the removal of the files that it replaces.
  INLOG_RETURN_IF_ERROR(replica.health().NoteSync(disk_.SyncDirectory(context_.directory)));
  return RemoveUnused();
}

absl::Status KeyDirectory::DropBefore(Offset start) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, BeginChange());
  Put({{0, start}, nullptr});
  return RemoveUnused();
}

absl::Status KeyDirectory::RemoveUnused() {
  const std::shared_ptr<const KeyParts> used = parts();
  for (auto file = files_.begin(); file != files_.end();) {
    if (std::ranges::find(*used, *file, &KeyPart::file) != used->end()) {
      ++file;
      continue;
    }
    INLOG_RETURN_IF_ERROR(disk_.Remove((*file)->path()));
    file = files_.erase(file);
  }
  return absl::OkStatus();
}

void KeyDirectory::Close() {
  const absl::StatusOr<Mutex::Guard> guard = changing_.Lock();
  if (!guard.ok()) return;
  files_.clear();
  Put({{0, INT64_MAX}, nullptr});
}

}  // namespace inlog::internal
