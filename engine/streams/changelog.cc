#include "streams/changelog.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "base/formatted.h"

namespace inlog::streams::internal {
namespace {

constexpr std::string_view kStampKey(&kStampTag, 1);
constexpr size_t kRestoreWriteBytes = size_t{8} << 20;

StoreWrite RowOf(const Checkpoint& checkpoint) {
  RowWriter value;
  value.Number(checkpoint.stamp).Number(checkpoint.offsets.start).Number(checkpoint.offsets.end);
  return {std::string(kStampKey), value.Take()};
}

absl::StatusOr<std::optional<Checkpoint>> CheckpointOf(Store& store) {
  INLOG_ASSIGN_OR_RETURN(const std::optional<std::string> row, store.Get(kStampKey));
  if (!row) return std::nullopt;
  RowReader value(*row);
  return Checkpoint{value.Number(), {value.Number(), value.Number()}};
}

absl::StatusOr<bool> IsEmpty(Store& store) {
  bool empty = true;
  INLOG_RETURN_IF_ERROR(store.Scan(
      "", [&](std::string_view /*key*/, std::string_view /*value*/) { return empty = false; }));
  return empty;
}

}  // namespace

absl::Status StoreCommit::Log(const TopicPartition& changelog, Writer& writer, Runtime& runtime) {
  if (writes_.empty()) return absl::OkStatus();
  checkpoint_->stamp = static_cast<int64_t>(runtime.Random());
  const std::string stamp = RowWriter().Number(checkpoint_->stamp).Take();
  Record record{changelog.topic, changelog.partition, kStampKey, stamp, {}, runtime.WallTimeMs()};
  const auto note = [checkpoint = checkpoint_,
                     count = std::ssize(writes_)](const absl::StatusOr<Receipt>& receipt) {
    if (receipt.ok()) checkpoint->offsets = {receipt->offset, receipt->offset + 1 + count};
  };
  INLOG_RETURN_IF_ERROR(writer.Send(record, note));
  for (const StoreWrite& write : writes_) {
    INLOG_DCHECK(write.key != kStampKey);
    record.key = write.key;
    record.value = write.value;
    INLOG_RETURN_IF_ERROR(writer.Send(record));
  }
  return absl::OkStatus();
}

absl::Status StoreCommit::StartSaving() {
  if (writes_.empty()) return absl::OkStatus();
  StoreWrite row = RowOf(*checkpoint_);
  const auto place = std::ranges::lower_bound(writes_, row.key, {}, &StoreWrite::key);
  writes_.insert(place, std::move(row));
  return local_->StartSaving(std::exchange(writes_, {}));
}

void Disown(Store& store) {
  const StoreWrite erase{std::string(kStampKey)};
  store.Write({&erase, 1}).IgnoreError();
}

absl::Status Restorer::CheckNotStopping() const {
  return shared_.state.stopping() ? MakeError(Reason::kClosed, "the application is stopping")
                                  : absl::OkStatus();
}

absl::StatusOr<OffsetRange> Restorer::AwaitStable() {
  // A transaction can be committed, with its offsets, before its markers make it visible.
  INLOG_ASSIGN_OR_RETURN(const OffsetRange log, uncommitted_reader_->Offsets(changelog_));
  for (absl::Duration wait;; wait = Longer(wait)) {
    INLOG_ASSIGN_OR_RETURN(const OffsetRange stable, reader_->Offsets(changelog_));
    if (stable.end >= log.end) return stable;
    INLOG_RETURN_IF_ERROR(CheckNotStopping());
    INLOG_RETURN_IF_ERROR(shared_.runtime->Sleep(wait));
  }
}

absl::StatusOr<Restorer::Restored> Restorer::Restore(const StoreSpec& spec, int32_t partition) {
  if (uncommitted_reader_ == nullptr) {
    INLOG_ASSIGN_OR_RETURN(reader_, shared_.cluster.NewConsumer({.max_poll_records = 4096}));
    INLOG_ASSIGN_OR_RETURN(uncommitted_reader_,
                           shared_.cluster.NewConsumer({.isolation = Isolation::kReadUncommitted}));
  }
  changelog_ = {shared_.plan.ChangelogOf(spec.name), partition};
  store_ = spec.name;
  const absl::Cleanup ended = [&] { shared_.state.NoteRestoring({store_, partition}); };
  INLOG_ASSIGN_OR_RETURN(const OffsetRange log, AwaitStable());

  Restored restored{nullptr, /*is_empty=*/true};
  const std::string name = Formatted("%s-%s-%d", shared_.plan.options.id, spec.name, partition);
  const auto reuse = [&]() -> absl::StatusOr<bool> {
    INLOG_ASSIGN_OR_RETURN(restored.store, shared_.runtime->OpenStore(name));
    INLOG_ASSIGN_OR_RETURN(restored.is_empty, IsEmpty(*restored.store));
    if (restored.is_empty) return Replay(restored, log, std::nullopt);
    INLOG_ASSIGN_OR_RETURN(const std::optional<Checkpoint> at, CheckpointOf(*restored.store));
    if (!at || at->offsets.start < log.start || at->offsets.end > log.end) return false;
    return Replay(restored, log, at);
  };
  if (spec.storage == Storage::kMemory) {
    restored.store = NewMemoryStore();
  } else {
    const absl::StatusOr<bool> reused = reuse();
    if (reused.value_or(false)) return restored;
    // A store with unreadable files can be rebuilt, because the changelog has every row.
    const Reason reason = ReasonOf(reused.status());
    const bool unreadable =
        reason == Reason::kCorruption || (reason == Reason::kIoError && restored.store == nullptr);
    if (!reused.ok() && !unreadable) return reused.status();
    restored = {nullptr, /*is_empty=*/true};
    INLOG_ASSIGN_OR_RETURN(restored.store, shared_.runtime->OpenEmptyStore(name));
  }
  INLOG_RETURN_IF_ERROR(Replay(restored, log, std::nullopt).status());
  return restored;
}

absl::StatusOr<bool> Restorer::Replay(Restored& restored, OffsetRange log,
                                      std::optional<Checkpoint> from) {
  if (log.start == log.end) return true;
  INLOG_RETURN_IF_ERROR(reader_->Assign({changelog_}));
  INLOG_RETURN_IF_ERROR(reader_->Seek(changelog_, from ? from->offsets.start : log.start));
  std::optional<Checkpoint> reached = from;
  bool confirmed = !from;
  std::vector<StoreWrite> writes;
  size_t bytes = 0;
  absl::Duration wait;
  for (bool done = false; !done;) {
    INLOG_RETURN_IF_ERROR(CheckNotStopping());
    // A poll that finds only markers waits for its whole timeout, so start with a short one.
    INLOG_ASSIGN_OR_RETURN(const Records records, reader_->Poll(wait));
    wait = records.empty() ? Longer(wait) : absl::ZeroDuration();
    for (const RecordView& record : records) {
      const bool is_stamp = record.key == kStampKey;
      const int64_t stamp = is_stamp ? RowReader(record.value.value_or("")).Number() : 0;
      if (!std::exchange(confirmed, true) &&
          !(is_stamp && record.offset == from->offsets.start && stamp == from->stamp))
        return false;
      if (from && record.offset < from->offsets.end) continue;
      if (is_stamp) reached = Checkpoint{stamp, {record.offset}};
      if (reached) reached->offsets.end = record.offset + 1;
      restored.is_empty = false;
      if (is_stamp || !record.key) continue;
      writes.push_back({std::string(*record.key), Encoded(record.value)});
      bytes += sizeof(StoreWrite) + record.key->size() + record.value.value_or("").size();
    }
    INLOG_ASSIGN_OR_RETURN(const Position position, reader_->GetPosition(changelog_));
    done = position.offset >= log.end;
    shared_.state.restored_records += records.size();
    shared_.state.NoteRestoring({store_, changelog_.partition, log.end - position.offset});
    if (writes.empty() || (!done && bytes < kRestoreWriteBytes)) continue;
    if (reached) writes.push_back(RowOf(*reached));
    INLOG_RETURN_IF_ERROR(restored.store->Write(writes));
    writes.clear();
    bytes = 0;
  }
  return confirmed;
}

}  // namespace inlog::streams::internal
