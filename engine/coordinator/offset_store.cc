#include "coordinator/offset_store.h"

#include <algorithm>

#include "base/check.h"
#include "base/formatted.h"
#include "metadata/row_codec.h"

namespace inlog::internal {
namespace {

std::tuple<std::string, TopicId, int32_t> KeyOf(const OffsetRow& row) {
  return {row.group, row.topic_id, row.partition};
}

// Calls `visit` on the entries of one group.
template <typename Map, typename Visit>
void ForGroup(const Map& map, const std::string& group, Visit visit) {
  for (auto at = map.lower_bound({group, TopicId(), 0});
       at != map.end() && std::get<0>(at->first) == group; ++at) {
    visit(at->first, at->second);
  }
}

}  // namespace

absl::Status OffsetStore::Load(Reporter& reporter) {
  INLOG_ASSIGN_OR_RETURN(std::vector<OffsetRow> rows, LoadRows<OffsetRow>(store_));
  std::vector<StoreWrite> writes;
  for (OffsetRow& row : rows) {
    const std::shared_ptr<const Topic> topic = catalog_.FindById(row.topic_id);
    if (topic == nullptr) {
      writes.push_back(EraseRow(row));
      continue;
    }
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition,
                           topic->FindPartition(row.partition));
    // An offset past the lost tail would skip the new records that reuse the lost offsets.
    const Offset kept = ResumeOffset(row, *partition);
    if (kept < row.offset) {
      env_.RarePath("offset pulled back");
      reporter.Report(
          {Event::Kind::kOffsetPulledBack, partition->name(),
           Formatted("%s: moved group %s back from offset %d to %d, where the log lost its tail",
                     partition->name().ToString(), Quoted(row.group), row.offset, kept)});
      row.offset = kept;
      row.leader_epoch = partition->EpochBefore(kept);
      writes.push_back(PutRow(row));
    }
    const ScopedLock lock(mutex_);
    durable_[KeyOf(row)] = row;
  }
  return store_.Write(writes);
}

bool OffsetStore::Submit(OffsetChange change) {
  const ScopedLock lock(mutex_);
  if (closed_) return false;
  if (!change.attended) CallWorkerLocked();
  for (const OffsetRow& row : change.erase) pending_[KeyOf(row)] = {std::nullopt, round_};
  for (const OffsetRow& row : change.put) pending_[KeyOf(row)] = {row, round_, change.decides};
  queued_.push_back(std::move(change));
  ++unanswered_;
  return true;
}

void OffsetStore::CallWorkerLocked() {
  if (writing_ || std::exchange(worker_called_, true)) return;
  worker_.Post([this] {
    {
      const ScopedLock lock(mutex_);
      worker_called_ = false;
    }
    Write();
  });
}

void OffsetStore::Close() {
  const auto stored_all = [&] {
    if (env_.scheduler->status().ok()) Write();
    const ScopedLock lock(mutex_);
    return !writing_ && queued_.empty();
  };
  {
    const ScopedLock lock(mutex_);
    closed_ = true;
  }
  env_.scheduler->Await(writer_left_, Instant::Never(), stored_all).IgnoreError();
}

void OffsetStore::Write() {
  ScopedLock lock(mutex_);
  if (writing_ || queued_.empty()) return;
  writing_ = true;
  const std::vector<OffsetChange> changes = std::exchange(queued_, {});
  INLOG_CHECK(unanswered_ == changes.size());
  const uint64_t round = round_++;
  // Only one round runs at a time, so every pending row belongs to this round.
  const std::map<Key, Pending> rows = pending_;
  std::vector<StoreWrite> writes;
  for (const auto& [key, pending] : rows) {
    INLOG_DCHECK(pending.round == round);
    const auto before = durable_.find(key);
    if (!pending.row) {
      if (before != durable_.end()) writes.push_back(EraseRow(before->second));
    } else if (in_doubt_ || before == durable_.end() || before->second != *pending.row) {
      writes.push_back(PutRow(*pending.row));
    }
  }
  lock.unlock();

  for (const OffsetChange& change : changes) {
    writes.insert(writes.end(), change.other.begin(), change.other.end());
    for (const std::shared_ptr<RowSource>& source : change.sources) source->Collect(writes);
  }
  const absl::Status written = store_.Write(writes);
  for (const OffsetChange& change : changes) {
    for (const std::shared_ptr<RowSource>& source : change.sources) source->NoteWritten(written);
  }

  lock.lock();
  for (const auto& [key, pending] : rows) {
    if (pending_.at(key).round == round) pending_.erase(key);
    // An equal row was not written again, so it keeps its time.
    if (written.ok() && pending.row && durable_[key] != *pending.row) durable_[key] = *pending.row;
    if (written.ok() && !pending.row) durable_.erase(key);
  }
  lock.unlock();
  round_ended_.Notify();
  for (const OffsetChange& change : changes) {
    if (change.done) change.done(written);
  }
  lock.lock();
  INLOG_CHECK(writing_ && round_ == round + 1);
  unanswered_ -= changes.size();
  INLOG_CHECK(unanswered_ == queued_.size());
  INLOG_CHECK(pending_.empty() || !queued_.empty());
  in_doubt_ = writes.empty() ? in_doubt_ : MayBeWritten(written);
  writing_ = false;
  if (!queued_.empty()) CallWorkerLocked();
  if (closed_) writer_left_.Notify();
}

bool OffsetStore::AlreadyHolds(const std::vector<OffsetRow>& rows) const {
  const ScopedLock lock(mutex_);
  return unanswered_ == 0 && !in_doubt_ &&
         std::all_of(rows.begin(), rows.end(), [&](const OffsetRow& row) INLOG_REQUIRES(mutex_) {
           const auto found = durable_.find(KeyOf(row));
           return found != durable_.end() && found->second == row;
         });
}

std::optional<OffsetRow> OffsetStore::Find(const std::string& group,
                                           const ReadablePartition& partition) const {
  const ScopedLock lock(mutex_);
  const auto found = durable_.find({group, partition.topic_id(), partition.name().partition});
  return found == durable_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<OffsetRow> OffsetStore::FindAccepted(const std::string& group,
                                                   const ReadablePartition& partition) const {
  {
    const ScopedLock lock(mutex_);
    const auto found = pending_.find({group, partition.topic_id(), partition.name().partition});
    if (found != pending_.end()) return found->second.row;
  }
  return Find(group, partition);
}

absl::StatusOr<std::optional<OffsetRow>> OffsetStore::AwaitAccepted(
    const std::string& group, const ReadablePartition& partition, Scheduler& caller) {
  const Key key{group, partition.topic_id(), partition.name().partition};
  std::optional<OffsetRow> row;
  INLOG_RETURN_IF_ERROR(caller.Await(round_ended_, Instant::Never(), [&] {
    const ScopedLock lock(mutex_);
    if (const auto pending = pending_.find(key); pending != pending_.end()) {
      if (pending->second.undecided) env_.RarePath("offset undecided");
      row = pending->second.row;
      return !pending->second.undecided;
    }
    const auto durable = durable_.find(key);
    row = durable == durable_.end() ? std::nullopt : std::optional(durable->second);
    return true;
  }));
  return row;
}

std::vector<OffsetRow> OffsetStore::OfGroup(const std::string& group) const {
  const ScopedLock lock(mutex_);
  std::vector<OffsetRow> rows;
  ForGroup(durable_, group, [&](const Key& /*key*/, const OffsetRow& row) { rows.push_back(row); });
  return rows;
}

std::vector<OffsetRow> OffsetStore::AcceptedOfGroup(const std::string& group) const {
  const ScopedLock lock(mutex_);
  std::vector<OffsetRow> rows;
  ForGroup(durable_, group, [&](const Key& key, const OffsetRow& row) {
    AssumeHeld(mutex_);
    if (!pending_.contains(key)) rows.push_back(row);
  });
  ForGroup(pending_, group, [&](const Key& /*key*/, const Pending& pending) {
    if (pending.row) rows.push_back(*pending.row);
  });
  return rows;
}

std::vector<std::string> OffsetStore::Groups() const {
  const ScopedLock lock(mutex_);
  std::vector<std::string> groups;
  for (const auto& [key, row] : durable_) {
    if (!groups.empty() && groups.back() == row.group) continue;
    if (catalog_.FindById(row.topic_id) != nullptr) groups.push_back(row.group);
  }
  return groups;
}

void OffsetStore::ForgetDeletedTopics() {
  OffsetChange change;
  {
    const ScopedLock lock(mutex_);
    for (const auto& [key, row] : durable_) {
      if (catalog_.FindById(row.topic_id) == nullptr) change.erase.push_back(row);
    }
  }
  // If this change is lost, the next Load erases the rows.
  if (!change.erase.empty()) Submit(std::move(change));
}

}  // namespace inlog::internal
