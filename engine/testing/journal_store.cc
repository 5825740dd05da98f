// The journal is a header sector and then one frame for each Write:
//
//   header   [how far the journal is known to be synced: 8][CRC: 4], zeros
//   frame    [CRC of the rest: 4][size of the entries: 4], then each key and value or null
//
// A bad frame before the header's mark is damage. At or past it, it is a torn write and is cut.
#include "testing/journal_store.h"

#include <mutex>

#include "base/errors.h"
#include "env/files.h"
#include "env/store_rows.h"
#include "format/crc32c.h"
#include "format/wire.h"

namespace inlog::internal {
namespace {

constexpr size_t kHeaderBytes = 512;

std::string EncodeMark(uint64_t synced) {
  WireWriter mark;
  mark.Fixed(synced);
  return mark.Fixed(Crc32c(mark.str())).str();
}

std::optional<uint64_t> DecodeMark(std::string_view journal) {
  const auto synced = WireReader(journal).Fixed<uint64_t>();
  if (journal.size() < kHeaderBytes || !journal.starts_with(EncodeMark(synced))) return {};
  return synced;
}

std::string EncodeFrame(std::span<const StoreWrite> writes) {
  WireWriter entries;
  for (const StoreWrite& write : writes) entries.Bytes(write.key).Bytes(write.value);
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
  std::vector<StoreWrite> writes;
  while (entries.left() > 0) {
    StoreWrite& write = writes.emplace_back();
    write.key = entries.Text();
    write.value = entries.Bytes();
  }
  if (!entries.ok()) return {};
  rest = frame.rest();
  return writes;
}

class JournalStore final : public Store {
 public:
  JournalStore(std::shared_ptr<Scheduler> scheduler, std::unique_ptr<DirectoryLock> lock,
               std::unique_ptr<File> file)
      : scheduler_(std::move(scheduler)), lock_(std::move(lock)), file_(std::move(file)) {}

  absl::Status Recover(const std::string& path, std::string_view journal) {
    const std::optional<uint64_t> synced = DecodeMark(journal);
    if (!synced) return Error(Reason::kCorruption, "the header of %s is damaged", path);
    std::string_view rest = journal.substr(kHeaderBytes);
    while (const auto writes = TakeFrame(rest)) Apply(*writes);
    end_ = journal.size() - rest.size();
    if (end_ < *synced) return Error(Reason::kCorruption, "%s is damaged at byte %d", path, end_);
    if (journal.size() == *synced) return absl::OkStatus();
    // What lies past the mark may be in the cache alone, after a sync that failed.
    INLOG_RETURN_IF_ERROR(file_->Write(*synced, journal.substr(*synced, end_ - *synced)));
    INLOG_RETURN_IF_ERROR(file_->Truncate(end_));
    INLOG_RETURN_IF_ERROR(file_->Sync());
    return file_->Write(0, EncodeMark(end_));
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    INLOG_RETURN_IF_ERROR(CheckFence());
    const std::lock_guard lock(entries_mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return std::nullopt;
    return found->second;
  }

  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    INLOG_RETURN_IF_ERROR(CheckFence());
    const std::lock_guard lock(entries_mutex_);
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
    failure_ = file_->Write(0, EncodeMark(end_));  // The next frame's sync covers it.
    return absl::OkStatus();
  }

 private:
  absl::Status CheckFence() { return file_->Size().status(); }

  void Apply(std::span<const StoreWrite> writes) {
    const std::lock_guard lock(entries_mutex_);
    ApplyWrites(writes, entries_);
  }

  const std::shared_ptr<Scheduler> scheduler_;
  const std::unique_ptr<DirectoryLock> lock_;
  const std::unique_ptr<File> file_;

  Mutex writer_{*scheduler_, "another write to the store"};
  uint64_t end_ = 0;
  absl::Status failure_;

  std::mutex entries_mutex_;
  StoreRows entries_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenJournalStore(Disk& disk,
                                                        std::shared_ptr<Scheduler> scheduler,
                                                        const std::string& directory,
                                                        OpenMode mode) {
  if (mode != OpenMode::kExisting) INLOG_RETURN_IF_ERROR(disk.CreateDirectory(directory));
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<DirectoryLock> lock, disk.Lock(directory));
  const std::string path = JoinPath(directory, "journal");
  absl::StatusOr<std::string> journal = ReadWholeFile(disk, path);
  const bool missing = ReasonOf(journal.status()) == Reason::kNotFound;
  if (mode == OpenMode::kReplace || (mode == OpenMode::kCreateIfMissing && missing)) {
    journal = EncodeMark(kHeaderBytes);
    journal->resize(kHeaderBytes);
    INLOG_RETURN_IF_ERROR(ReplaceFileDurably(disk, path, *journal));
  } else {
    INLOG_RETURN_IF_ERROR(journal.status());
    // Its creator may have died before the entries were synced.
    INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  }
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(ParentOf(directory)));
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk.Open(path, OpenMode::kExisting));
  auto store =
      std::make_unique<JournalStore>(std::move(scheduler), std::move(lock), std::move(file));
  INLOG_RETURN_IF_ERROR(store->Recover(path, *journal));
  return store;
}

}  // namespace inlog::internal
