#include "broker/journaled_store.h"

#include <algorithm>
#include <utility>

#include "env/files.h"
#include "env/store_rows.h"
#include "env/watched_disk.h"
#include "log/journal_file.h"
#include "metadata/row_codec.h"
#include "metadata/share_tables.h"
#include "metadata/tables.h"

namespace inlog::internal {
namespace {

// Creating and removing a journal takes several syncs, so a commit that comes alone is written
// directly.
constexpr absl::Duration kFrequentCommits = absl::Milliseconds(200);

bool IsPartOfCommit(const StoreWrite& write) {
  return write.key.starts_with(OffsetRow::kTag) || write.key.starts_with(CommitRow::kTag) ||
         write.key.starts_with(VersionRow::kTag) || IsShareTag(write.key.front());
}

std::optional<VersionRow> VersionIn(std::span<const StoreWrite> writes) {
  for (const StoreWrite& write : writes) {
    VersionRow version;
    if (write.key.starts_with(VersionRow::kTag) && write.value &&
        DecodeFields(*write.value, version.Value()))
      return version;
  }
  return std::nullopt;
}

}  // namespace

JournaledStore::JournaledStore(const Env& env, std::shared_ptr<DiskWatch> disk_watch,
                               std::unique_ptr<Store> base)
    : env_(env),
      disk_watch_(std::move(disk_watch)),
      base_(std::move(base)),
      loss_(base_->LossAtOpen()),
      mutex_(disk_watch_->scheduler(), "a copy of the metadata to be written") {}

absl::StatusOr<std::shared_ptr<JournaledStore>> JournaledStore::Open(
    const Env& env, const std::string& broker_directory, OpenMode mode) {
  INLOG_ASSIGN_OR_RETURN(
      std::unique_ptr<Store> base,
      env.disk->OpenStore(JoinPath(broker_directory, kMetadataDirectoryName), mode));
  std::shared_ptr<JournaledStore> store(
      new JournaledStore(env, WatchOfBroker(env, broker_directory), std::move(base)));
  INLOG_RETURN_IF_ERROR(store->Replay(broker_directory));
  return store;
}

absl::Status JournaledStore::Replay(const std::string& broker_directory) {
  FoundJournal journal;
  INLOG_RETURN_IF_ERROR(journal.Read(*env_.disk, broker_directory));
  const std::vector<std::string_view>& changes = journal.metadata();
  if (changes.empty()) return absl::OkStatus();
  loss_.Update(journal.damage());
  // Reading every row finds a damaged table, which would make the write below fail for good.
  INLOG_ASSIGN_OR_RETURN(const StoreRows rows, ReadAllRows(*base_));
  version_ = FindRow(rows, VersionRow());
  const auto continues = [&](std::string_view change) {
    return version_ && WireReader(change).Text() == PutRow(*version_).value;
  };
  // A version comes twice if a failed change to it was undone. The later change is then the real
  // one.
  const auto first = std::find_if(changes.rbegin(), changes.rend(), continues);
  if (first == changes.rend()) return absl::OkStatus();
  for (auto next = std::prev(first.base()); next != changes.end() && continues(*next); ++next) {
    WireReader in(*next);
    in.Text();
    Remember(DecodeWrites(in));
  }
  env_.RarePath("commits replayed");
  return WriteDirectly({});
}

SharedJournal::FlushMetadata JournaledStore::Flusher() {
  return [weak = weak_from_this(), relies_on_journal = relies_on_journal_] {
    if (const std::shared_ptr<JournaledStore> self = weak.lock()) return self->Flush();
    if (!*relies_on_journal) return absl::OkStatus();
    return Error(Reason::kIoError, "the broker's copy of the metadata lacks its last commits");
  };
}

void JournaledStore::Attach(const std::shared_ptr<BrokerServices>& services) {
  const absl::StatusOr<Mutex::Guard> guard = mutex_.Lock();
  if (guard.ok()) services_ = services;
}

absl::Status JournaledStore::Flush() {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  return unflushed_.empty() ? absl::OkStatus() : WriteDirectly({});
}

absl::StatusOr<std::optional<std::string>> JournaledStore::Get(std::string_view key) {
  INLOG_RETURN_IF_ERROR(Flush());
  return base_->Get(key);
}

absl::Status JournaledStore::ScanRange(const KeyRange& range, const Visitor& visit) {
  INLOG_RETURN_IF_ERROR(Flush());
  return base_->ScanRange(range, visit);
}

absl::Status JournaledStore::Write(std::span<const StoreWrite> writes) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  const absl::Status journaled = WriteToJournal(writes);
  if (journaled.ok()) return journaled;
  absl::Status written = WriteDirectly(writes);
  if (written.ok() || !MayBeWritten(journaled)) return written;
  // Not a shortage, which would promise that nothing was written.
  return WithMayBeWritten(MakeError(
      absl::IsCancelled(written) ? ReasonOf(written) : Reason::kIoError, MessageOf(written)));
}

absl::Status JournaledStore::WriteToJournal(std::span<const StoreWrite> writes) {
  const std::shared_ptr<BrokerServices> services = services_.lock();
  if (services == nullptr || !version_ || writes.size() < 2 ||
      !std::ranges::all_of(writes, IsPartOfCommit))
    return SharedJournal::Refusal();
  const Instant now = env_.scheduler->Now();
  const std::optional<Instant> last = std::exchange(last_commit_, now);
  WireWriter change;
  EncodeWrites(writes, change.Bytes(PutRow(*version_).value));
  if (!last || now > *last + kFrequentCommits ||
      change.str().size() > SharedJournal::kEntryBytesMax)
    return SharedJournal::Refusal();

  // With no other copy to compare with, only this note shows that a journal has lost commits.
  const auto note_version = [&broker = *services, version = VersionIn(writes)] {
    if (version && !broker.health.has_peers()) broker.NoteMetadataVersion(*version);
  };
  const absl::Status committed = services->syncer.CommitMetadata(change.str(), note_version);
  if (committed.ok()) Remember(writes);
  if (committed != SharedJournal::Refusal()) services->checkpointer.NoteJournaled();
  return committed;
}

absl::Status JournaledStore::WriteDirectly(std::span<const StoreWrite> writes) {
  std::vector<StoreWrite> all;
  all.reserve(unflushed_.size() + writes.size());
  for (const auto& [key, value] : unflushed_) all.push_back({key, value});
  all.insert(all.end(), writes.begin(), writes.end());
  if (absl::Status written = base_->Write(all); !written.ok()) {
    version_.reset();
    return written;
  }
  unflushed_.clear();
  *relies_on_journal_ = false;
  if (const std::optional<VersionRow> version = VersionIn(writes)) version_ = version;
  return absl::OkStatus();
}

void JournaledStore::Remember(std::span<const StoreWrite> writes) {
  *relies_on_journal_ = true;
  for (const StoreWrite& write : writes) unflushed_[write.key] = write.value;
  if (const std::optional<VersionRow> version = VersionIn(writes)) version_ = version;
}

}  // namespace inlog::internal
