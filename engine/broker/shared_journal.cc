#include "broker/shared_journal.h"

#include <utility>

#include "base/check.h"
#include "broker/log_syncer.h"
#include "log/journal_file.h"

namespace inlog::internal {
namespace {

// Recovery reads the journal whole.
constexpr uint64_t kFileBytesMax = uint64_t{128} << 20;

}  // namespace

SharedJournal::SharedJournal(const Env& env, DiskHealth& health, std::string directory,
                             FlushMetadata flush_metadata)
    : env_(env),
      health_(health),
      directory_(std::move(directory)),
      flush_metadata_(std::move(flush_metadata)),
      emptying_(health.disk_watch().scheduler(), "the journal to be emptied"),
      writing_(health.disk_watch().scheduler(), "the journal to be synced") {}

SharedJournal::~SharedJournal() = default;

absl::Status SharedJournal::Refusal() {
  static const auto* const kRefusal =
      new absl::Status(Error(Reason::kClosed, "the journal takes no writes now"));
  return *kRefusal;
}

absl::Status SharedJournal::Write(Replicas& replicas, std::string_view metadata) {
  // A disk budget reserves no room for second copies.
  if (env_.disk->budget != nullptr || !health_.failure().ok()) return Refusal();
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard writing, writing_.Lock());
  uint64_t size_bytes = file_ == nullptr ? 0 : file_->size_bytes();
  if (spent_ || size_bytes >= kFileBytesMax) return Refusal();

  std::vector<Copy> copies;
  Replicas others;
  for (const std::shared_ptr<Replica>& replica : replicas) {
    std::optional<LogTail> tail = replica->Tail();
    if (tail && size_bytes < kFileBytesMax) {
      size_bytes += tail->size_bytes();
      copies.push_back({replica, *std::move(tail)});
    } else {
      others.push_back(replica);
    }
  }
  if (copies.empty() && metadata.empty()) return absl::OkStatus();
  if (const absl::Status written = WriteLocked(copies, metadata); !written.ok()) {
    // The replicas' own syncs tell the writers of any failure that concerns them.
    env_.RarePath("journal refused");
    spent_ = true;
    return written;
  }
  if (!copies.empty())
    env_.RarePath(metadata.empty() ? "sync journaled" : "sync shared with commit");
  for (const Copy& copy : copies) copy.replica->NoteJournaled(copy.tail);
  replicas = std::move(others);
  return absl::OkStatus();
}

absl::Status SharedJournal::WriteLocked(const std::vector<Copy>& copies,
                                        std::string_view metadata) {
  const Instant started = env_.scheduler->Now();
  if (file_ == nullptr) {
    INLOG_ASSIGN_OR_RETURN(file_, JournalFile::Create(env_, directory_, files_++));
    INLOG_RETURN_IF_ERROR(health_.NoteSync(env_.disk->SyncDirectory(directory_)));
  }
  std::string batches;
  for (const auto& [replica, tail] : copies) {
    dependents_.insert_or_assign(replica->context().id(), replica);
    // Other processes read acknowledged records from the segment, so they must not stay in memory.
    File& segment = tail.segment->file();
    INLOG_RETURN_IF_ERROR(segment.WriteHeld());
    batches.resize(tail.size_bytes());
    INLOG_ASSIGN_OR_RETURN(const size_t read, segment.Read(tail.position, batches));
    // The kernel drops pages that it has failed to write, and reports that only at the next sync.
    if (read != batches.size() || !file_->Add(replica->context().id(), batches)) {
      return health_.FailUnlessFull(
          Error(Reason::kIoError, "%s has lost what was just written", tail.segment->path()));
    }
  }
  if (!metadata.empty()) file_->AddMetadata(metadata);
  INLOG_RETURN_IF_ERROR(health_.FailUnlessFull(file_->Write()));
  // Recovery can find the entries from now on.
  INLOG_RETURN_IF_ERROR(WithMayBeWritten(health_.NoteSync(file_->Sync())));
  // The entries are durable even if the disk has no room for this.
  spent_ = !health_.FailUnlessFull(file_->WriteSyncedSize()).ok();
  env_.meters->sync.Note(env_.scheduler->Now() - started);
  return WithMayBeWritten(health_.failure());
}

absl::Status SharedJournal::Empty() {
  return EmptyIf([] { return true; });
}

absl::Status SharedJournal::Release(const Replica& replica) {
  const PartitionId key = replica.context().id();
  return EmptyIf([&] { return dependents_.contains(key) || old_dependents_.contains(key); });
}

absl::Status SharedJournal::EmptyIf(absl::FunctionRef<bool()> needed) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard emptying, emptying_.Lock());
  {
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard writing, writing_.Lock());
    INLOG_CHECK(file_ != nullptr || dependents_.empty());
    INLOG_CHECK(!old_paths_.empty() || old_dependents_.empty());
    if (!needed()) return absl::OkStatus();
    if (file_ != nullptr) old_paths_.push_back(std::exchange(file_, nullptr)->path());
    for (auto& [key, replica] : std::exchange(dependents_, {})) old_dependents_[key] = replica;
    spent_ = false;
  }
  if (old_paths_.empty()) return absl::OkStatus();

  Replicas replicas;
  for (const auto& [key, weak] : old_dependents_) {
    if (std::shared_ptr<Replica> replica = weak.lock()) replicas.push_back(std::move(replica));
  }
  StartSyncs(replicas);
  for (const std::shared_ptr<Replica>& replica : replicas) {
    // A running broker closes only the replicas that it removes.
    if (absl::Status synced = replica->Sync(); !synced.ok() && !replica->closed()) return synced;
  }
  INLOG_RETURN_IF_ERROR(health_.failure());
  INLOG_RETURN_IF_ERROR(health_.FailUnlessFull(flush_metadata_()));
  for (const std::string& path : old_paths_) INLOG_RETURN_IF_ERROR(env_.disk->Remove(path));
  INLOG_RETURN_IF_ERROR(health_.NoteSync(env_.disk->SyncDirectory(directory_)));
  old_paths_.clear();
  old_dependents_.clear();
  return absl::OkStatus();
}

}  // namespace inlog::internal
