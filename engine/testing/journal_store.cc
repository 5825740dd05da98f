// The journal has one frame for each Write:
//
//   [CRC of the rest: 4][size of the entries: 4], then each key and value or null
//
// The journal's end is checked by the same code as RocksDB's write-ahead log, so both stores
// survive the same crashes and refuse the same damage. See env/rocksdb/logs.h.
#include "testing/journal_store.h"

#include <mutex>

#include "base/errors.h"
#include "base/lock.h"
#include "env/files.h"
#include "env/store_rows.h"
#include "env/synced_lengths.h"
#include "format/crc32c.h"
#include "format/wire.h"

namespace inlog::internal {
namespace {

constexpr const char* kJournalName = "journal";

std::string EncodeFrame(std::span<const StoreWrite> writes) {
  WireWriter entries;
  EncodeWrites(writes, entries);
  WireWriter sized;
  sized.Fixed(static_cast<uint32_t>(entries.str().size())).Raw(entries.str());
  return WireWriter().Fixed(Crc32c(sized.str())).Raw(sized.str()).str();
}

// Takes a good frame off the front of `rest`.
std::optional<std::vector<StoreWrite>> TakeFrame(std::string_view& rest) {
  WireReader frame(rest);
  const auto crc = frame.Fixed<uint32_t>();
  const std::string_view sized = frame.rest();
  WireReader entries(frame.Raw(frame.Fixed<uint32_t>()));
  if (!frame.ok() || Crc32c(sized.substr(0, sized.size() - frame.left())) != crc) return {};
  std::vector<StoreWrite> writes = DecodeWrites(entries);
  if (!entries.ok()) return {};
  rest = frame.rest();
  return writes;
}

class JournalStore final : public Store {
 public:
  JournalStore(std::shared_ptr<Scheduler> scheduler, std::unique_ptr<DirectoryLock> lock)
      : scheduler_(std::move(scheduler)), lock_(std::move(lock)) {}

  // Reads the rows, and changes nothing. Writing fails until Recover.
  absl::Status Load(Disk& disk, const std::string& directory) {
    const std::string path = JoinPath(directory, kJournalName);
    INLOG_ASSIGN_OR_RETURN(const std::optional<SyncedLengths::Files> lengths,
                           SyncedLengths::Read(disk, directory));
    if (lengths && lengths->contains(kJournalName)) synced_ = lengths->at(kJournalName);
    absl::StatusOr<std::unique_ptr<File>> file = disk.Open(path, OpenMode::kExisting);
    if (ReasonOf(file.status()) == Reason::kNotFound && synced_.bytes > 0)
      return Error(Reason::kCorruption, "%s is missing", path);
    INLOG_ASSIGN_OR_RETURN(file_, std::move(file));
    INLOG_ASSIGN_OR_RETURN(const std::string journal, ReadWholeFile(*file_));

    std::string_view rest = journal;
    while (const auto writes = TakeFrame(rest)) Apply(*writes);
    RecordScan scan{journal.size() - rest.size()};
    for (; !rest.empty() && !scan.has_later_record; rest.remove_prefix(1)) {
      std::string_view later = rest;
      scan.has_later_record = TakeFrame(later).has_value();
    }
    end_ = scan.sound_bytes;
    loss_ = scan.Check(path, synced_);
    failure_ = Error(Reason::kReadOnly, "the store %s was opened to be read", directory);
    return scan.LacksOnlyLastWrite(synced_) ? absl::OkStatus() : loss_;
  }

  absl::Status Recover(Disk& disk, const std::string& directory) {
    INLOG_ASSIGN_OR_RETURN(const std::string journal, ReadWholeFile(*file_));
    if (journal.size() != synced_.bytes || end_ != synced_.bytes) {
      // After a failed sync, the bytes past the synced length may be only in the cache. Write them
      // again.
      const uint64_t from = std::min(synced_.bytes, end_);
      INLOG_RETURN_IF_ERROR(file_->Write(from, journal.substr(from, end_ - from)));
      INLOG_RETURN_IF_ERROR(file_->Truncate(end_));
      INLOG_RETURN_IF_ERROR(file_->Sync());
    }
    const bool exact = end_ > 0 && end_ == synced_.bytes;
    INLOG_ASSIGN_OR_RETURN(
        lengths_, exact ? SyncedLengths::Resume(disk, directory, {{kJournalName, synced_}})
                        : SyncedLengths::Create(disk, directory, {{kJournalName, {end_, end_}}}));
    failure_ = absl::OkStatus();
    return absl::OkStatus();
  }

  absl::Status LossAtOpen() const override { return loss_; }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    INLOG_RETURN_IF_ERROR(CheckFence());
    const ScopedLock lock(entries_mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return std::nullopt;
    return found->second;
  }

  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    INLOG_RETURN_IF_ERROR(CheckFence());
    const ScopedLock lock(entries_mutex_);
    ScanRows(entries_, range, visit);
    return absl::OkStatus();
  }

  absl::Status Write(std::span<const StoreWrite> writes) override {
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, writer_.Lock());
    INLOG_RETURN_IF_ERROR(failure_);
    const std::string frame = EncodeFrame(writes);
    absl::Status status = file_->Write(end_, frame);
    if (ReasonOf(status) == Reason::kDiskFull) {
      failure_ = file_->Truncate(end_);
      return failure_.ok() ? status : failure_;
    }
    if (status.ok()) status = file_->Sync();
    if (!status.ok()) {
      failure_ = status;
      return WithMayBeWritten(std::move(status));
    }
    end_ += frame.size();
    Apply(writes);
    failure_ = lengths_->Note(kJournalName, end_);
    return absl::OkStatus();
  }

 private:
  absl::Status CheckFence() { return file_->Size().status(); }

  void Apply(std::span<const StoreWrite> writes) {
    const ScopedLock lock(entries_mutex_);
    ApplyWrites(writes, entries_);
  }

  const std::shared_ptr<Scheduler> scheduler_;
  const std::unique_ptr<DirectoryLock> lock_;
  std::unique_ptr<File> file_;
  SyncedLength synced_;
  absl::Status loss_;

  Mutex writer_{*scheduler_, "another write to the store"};
  std::optional<SyncedLengths> lengths_;
  uint64_t end_ = 0;
  absl::Status failure_;

  std::mutex entries_mutex_;
  StoreRows entries_ INLOG_GUARDED_BY(entries_mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenJournalStore(Disk& disk,
                                                        std::shared_ptr<Scheduler> scheduler,
                                                        const std::string& directory,
                                                        OpenMode mode) {
  if (mode != OpenMode::kExisting) INLOG_RETURN_IF_ERROR(disk.CreateDirectory(directory));
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<DirectoryLock> lock, disk.Lock(directory));
  const std::string path = JoinPath(directory, kJournalName);
  if (mode == OpenMode::kReplace) {
    INLOG_RETURN_IF_ERROR(SyncedLengths::Create(disk, directory, {}).status());
    INLOG_RETURN_IF_ERROR(ReplaceFileDurably(disk, path, ""));
  }
  auto store = std::make_unique<JournalStore>(std::move(scheduler), std::move(lock));
  absl::Status loaded = store->Load(disk, directory);
  if (ReasonOf(loaded) == Reason::kNotFound && mode != OpenMode::kExisting) {
    INLOG_RETURN_IF_ERROR(disk.Open(path, OpenMode::kCreateIfMissing).status());
    loaded = store->Load(disk, directory);
  }
  INLOG_RETURN_IF_ERROR(loaded);
  // The process that created the store may have died before it synced the directory entries.
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(ParentOf(directory)));
  INLOG_RETURN_IF_ERROR(store->Recover(disk, directory));
  return store;
}

absl::StatusOr<std::unique_ptr<Store>> OpenJournalStoreToRead(Disk& disk,
                                                              std::shared_ptr<Scheduler> scheduler,
                                                              const std::string& directory) {
  auto store = std::make_unique<JournalStore>(std::move(scheduler), nullptr);
  INLOG_RETURN_IF_ERROR(store->Load(disk, directory));
  return store;
}

}  // namespace inlog::internal
