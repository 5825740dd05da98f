#include "share/share_partition.h"

#include <algorithm>

#include "base/check.h"

namespace inlog::internal {
namespace {

bool IsHeldBy(const LiveRange& range, MemberToken owner) {
  return range.state == UnfinishedRange::State::kAcquired && range.owner == owner;
}

bool IsHeldBy(const LiveRange& range, MemberToken owner, const ShareAck& ack) {
  return IsHeldBy(range, owner) && range.leader_epoch == ack.leader_epoch &&
         range.attempts == ack.delivery_count;
}

template <typename Range, typename Stored>
void AddRun(const std::map<Offset, Range>& ranges, int64_t run, std::vector<Stored>& stored) {
  for (auto at = ranges.lower_bound(run * ShareRecordsRow::kRun);
       at != ranges.end() && at->first / ShareRecordsRow::kRun == run; ++at) {
    if constexpr (std::is_same_v<Range, LiveRange>) {
      if (at->second.left_out) continue;
    }
    stored.push_back(at->second);
  }
}

// Sorts the ranges, and removes those that overlap or that lie past `end`. Only rows that a repair
// has saved from different moments have such ranges.
template <typename Range>
void KeepConsistent(std::vector<Range>& ranges, Offset end) {
  std::ranges::sort(ranges, {}, [](const Range& range) { return range.offsets.start; });
  std::vector<Range> kept;
  for (Range& range : ranges) {
    const auto [first, last] = range.offsets;
    if (first >= (kept.empty() ? 0 : kept.back().offsets.end) && first < last && last <= end)
      kept.push_back(std::move(range));
  }
  ranges.swap(kept);
}

}  // namespace

SharePartition::SharePartition(ShareContext& context, std::shared_ptr<ReadablePartition> partition,
                               ShareGroupState::PartitionState stored)
    : context_(context), partition_(std::move(partition)), row_(std::move(stored.row)) {
  KeepConsistent(stored.unfinished, row_.next_offset);
  KeepConsistent(stored.delayed, row_.next_offset);
  for (UnfinishedRange& range : stored.unfinished) {
    LiveRange live{std::move(range)};
    transitions_.Restore(live);
    unfinished_.Add(std::move(live));
  }
  for (const DelayedRange& range : stored.delayed) delayed_.Restore(range);
  stored_runs_.swap(changed_runs_);
  unfinished_.RelinkKeys();
}

Offset SharePartition::start_offset() const {
  Offset start = row_.next_offset;
  if (!unfinished_.ranges().empty()) start = std::min(start, unfinished_.ranges().begin()->first);
  if (!delayed_.ranges().empty()) start = std::min(start, delayed_.ranges().begin()->first);
  return start;
}

LiveRange* SharePartition::Front(bool dead_letters) {
  if (dead_letters) return unfinished_.Front(Queue::kDeadLetters);
  if (context_.isolated_acquired == 0 && Has(Queue::kSuspects))
    return unfinished_.Front(Queue::kSuspects);
  if (context_.suspects_acquired == 0 && Has(Queue::kIsolated))
    return unfinished_.Front(Queue::kIsolated);
  return unfinished_.Front(Queue::kOrdinary);
}

Acquired SharePartition::Acquire(MemberToken owner, bool dead_letters, size_t records_max,
                                 size_t members) {
  const Offset unread = partition_->VisibleEnd(context_.settings.isolation) - row_.next_offset;
  const auto waiting = static_cast<size_t>(unfinished_.available() + std::max<Offset>(unread, 0));
  const size_t wanted = std::min(records_max, (waiting + members - 1) / members);

  Acquired acquired{.store_first = !dead_letters && polls_to_store_ > 0};
  if (acquired.store_first) --polls_to_store_;
  acquired.records.reserve(std::min(wanted, static_cast<size_t>(unfinished_.available())));
  for (bool alone = false; !alone && acquired.records.size() < wanted;) {
    LiveRange* const range = Front(dead_letters);
    if (range == nullptr || range->fetched == nullptr) break;
    alone = !dead_letters && (range->goes_alone || range->is_suspect());
    if (alone && !acquired.records.empty()) break;
    acquired.store_first |= range->is_suspect();
    const size_t count =
        alone ? 1 : std::min(wanted - acquired.records.size(), static_cast<size_t>(range->size()));
    unfinished_.Split(*range, range->offsets.start + static_cast<Offset>(count));
    unfinished_.Change(*range, [&](LiveRange& same) { transitions_.Acquire(same, owner); });

    std::shared_ptr<const FetchedRecords> fetched = std::move(range->fetched);
    const std::span<const RecordView> views =
        std::span(fetched->views).subspan(range->index, count);
    INLOG_DCHECK(views.front().offset == range->offsets.start &&
                 views.back().offset + 1 == range->offsets.end);
    for (const RecordView& view : views) acquired.records.push_back({view, range->attempts});
    if (dead_letters) acquired.errors.resize(acquired.records.size(), range->error);
    // Only an estimate, because the read knows the size of all its records together.
    partition_->NoteRead(
        {count, static_cast<uint64_t>(fetched->bytes) * count / fetched->views.size()});
    if (acquired.owners.empty() || acquired.owners.back() != fetched)
      acquired.owners.push_back(std::move(fetched));
  }
  INLOG_CHECK(!acquired.records.empty());
  return acquired;
}

void SharePartition::Change(LiveRange& range, UnfinishedRecords::Visit change) {
  const bool was_set_aside = range.is_set_aside();
  const bool was_dead_letter = range.is_dead_letter;
  unfinished_.Change(range, change);
  if (!range.is_set_aside() || (was_set_aside && was_dead_letter == range.is_dead_letter)) return;
  context_.env.RarePath(range.is_dead_letter ? "job became a dead letter" : "job parked");
  const auto [first, end] = range.offsets;
  context_.reporter.Report(
      {Event::Kind::kRecordsSetAside, name(),
       Formatted("%s: share group %s %s %s: %s", name().ToString(), Quoted(context_.group),
                 range.is_dead_letter ? "makes a dead letter of" : "parked",
                 range.size() == 1 ? Formatted("offset %d", first)
                                   : Formatted("offsets %d to %d", first, end - 1),
                 Quoted(range.error))});
}

bool SharePartition::Acknowledge(MemberToken owner, const ShareAck& ack) {
  const auto is_held = [&](const LiveRange& range) {
    return IsHeldBy(range, owner, ack) && range.transaction == 0;
  };
  const auto transition = [&](LiveRange& range) {
    switch (ack.type) {
      case ShareAck::Type::kRelease:
        return transitions_.Release(range, ack.delay, ack.error);
      case ShareAck::Type::kPostpone:
        return transitions_.Postpone(range, ack.delay.value_or(absl::ZeroDuration()));
      case ShareAck::Type::kReject:
        return transitions_.Reject(range, ack.error);
      default:
        return transitions_.Renew(range);
    }
  };
  const int64_t held = unfinished_.ForEach(ack.offsets, is_held, [&](LiveRange& range) {
    ack.type == ShareAck::Type::kAccept ? unfinished_.Finish(range) : Change(range, transition);
  });
  return held > 0 && ack.offsets.start + held == ack.offsets.end;
}

bool SharePartition::Decide(MemberToken owner, const ShareAck& ack, uint64_t transaction,
                            Decision decision) {
  const auto is_held = [&](const LiveRange& range) {
    const bool may_be_free = decision == Decision::kBegin || decision == Decision::kAbort;
    return IsHeldBy(range, owner, ack) &&
           (range.transaction == transaction || (may_be_free && range.transaction == 0));
  };
  const auto transition = [&](LiveRange& range) {
    if (decision == Decision::kAbort)
      return transitions_.Release(range, std::nullopt, "its transaction was aborted");
    range.transaction = transaction;
    range.deadline = Instant::Never();
    range.left_out = decision == Decision::kWrite;
  };
  const int64_t held = unfinished_.ForEach(ack.offsets, is_held, [&](LiveRange& range) {
    decision == Decision::kCommit ? unfinished_.Finish(range) : Change(range, transition);
  });
  return held > 0 && ack.offsets.start + held == ack.offsets.end;
}

void SharePartition::Advance() {
  if (read_again_at_ <= context_.now) read_again_at_ = Instant::Never();
  unfinished_.ForEachExpired([&](LiveRange& range) {
    Change(range, [&](LiveRange& same) { transitions_.Expire(same); });
  });
}

void SharePartition::ReleaseAllOf(MemberToken owner, bool died) {
  const auto is_held = [&](const LiveRange& range) {
    return IsHeldBy(range, owner) && range.transaction == 0;
  };
  const auto transition = [&](LiveRange& range) {
    died ? transitions_.NoteCrash(range)
         : transitions_.Release(range, absl::ZeroDuration(), "its member left the group");
  };
  unfinished_.ForEach(kAllOffsets, is_held, [&](LiveRange& range) { Change(range, transition); });
}

int64_t SharePartition::ResolveParked(OffsetRange offsets, ParkedAction action) {
  const auto is_parked = [](const LiveRange& range) {
    return range.state == UnfinishedRange::State::kParked;
  };
  return unfinished_.ForEach(offsets, is_parked, [&](LiveRange& range) {
    if (action == ParkedAction::kDiscard) return unfinished_.Finish(range);
    Change(range, [&](LiveRange& same) { transitions_.Retry(same); });
  });
}

void SharePartition::CollectChanges(std::vector<StoreWrite>& writes) {
  if (std::exchange(row_changed_, false)) writes.push_back(PutRow(row_));
  for (const int64_t run : std::exchange(changed_runs_, {})) {
    ShareRecordsRow row{row_.group, row_.topic_id, row_.partition, run};
    AddRun(unfinished_.ranges(), run, row.unfinished);
    AddRun(delayed_.ranges(), run, row.delayed);
    if (!row.unfinished.empty() || !row.delayed.empty()) {
      stored_runs_.insert(run);
      writes.push_back(PutRow(std::move(row)));
    } else if (stored_runs_.erase(run) > 0) {
      writes.push_back(EraseRow(std::move(row)));
    }
  }
}

void SharePartition::Erase(std::vector<StoreWrite>& writes) {
  erased_ = true;
  unfinished_.Drop(kAllOffsets, [](const LiveRange& /*range*/) { return true; });
  writes.push_back(EraseRow(row_));
  for (const int64_t run : stored_runs_)
    writes.push_back(EraseRow(ShareRecordsRow{row_.group, row_.topic_id, row_.partition, run}));
}

ShareGroupState::PartitionState SharePartition::State() const {
  ShareGroupState::PartitionState state{row_};
  for (const auto& [first, range] : unfinished_.ranges()) state.unfinished.push_back(range);
  for (const auto& [first, range] : delayed_.ranges()) state.delayed.push_back(range);
  return state;
}

}  // namespace inlog::internal
