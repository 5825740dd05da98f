// The part of SharePartition that follows the partition's log, and reads records from it.
#include <algorithm>

#include "base/check.h"
#include "share/share_partition.h"

namespace inlog::internal {
namespace {

constexpr Offset kFetchOffsets = 1024;

bool AnyRange(const LiveRange& /*range*/) { return true; }

}  // namespace

void ShareFetch::Run() {
  discarded.reset();
  result = reader->Read(limits);
  if (of != Of::kNewRecords) {
    reader.reset();
  } else if (!keeps_buffer) {
    reader->Release();
  }
}

SharePartition::Step SharePartition::NextStep(bool dead_letters) {
  // A fetch in progress relies on the state that it was planned from. Its result is then discarded.
  if (generation_ != partition_->generation()) {
    if (fetching_) return Step::kNothing;
    FollowLog();
  }
  if (!loss_.ok() && !dead_letters) return Step::kReportLoss;
  const LiveRange* const front = Front(dead_letters);
  if (front != nullptr && front->fetched != nullptr) return Step::kAcquire;
  if (!can_fetch()) return Step::kNothing;
  if (front != nullptr) return Step::kFetch;
  if (dead_letters) return Step::kNothing;
  const bool has_more = delayed_.next_due_ms() <= context_.wall_ms ||
                        partition_->VisibleEnd(context_.settings.isolation) > row_.next_offset;
  // A reader that is out of date can keep a deleted segment open.
  if ((has_more && has_room()) || reader_outdated_) return Step::kFetch;
  // With nothing left from before the crash, the polls have found all that it could be blamed on.
  if (unfinished_.size() == 0) polls_to_store_ = 0;
  return Step::kNothing;
}

bool SharePartition::Watch(const std::shared_ptr<Watcher>& watcher) {
  partition_->Unwatch(watcher.get());
  if (fetching_) return true;
  const Offset offset = can_fetch() && has_room() ? row_.next_offset : INT64_MAX;
  return partition_->Watch(offset, generation_, watcher, context_.settings.isolation) ||
         (generation_ == partition_->generation() && !partition_->status().ok());
}

void SharePartition::FollowLog() {
  generation_ = partition_->generation();
  offline_ = ReasonOf(partition_->leader().status()) == Reason::kPartitionOffline ||
             !partition_->status().ok();
  read_again_at_ = Instant::Never();
  reader_outdated_ = reader_ != nullptr;
  round_end_ = 0;
  unfinished_.ForEach(kAllOffsets, AnyRange, [](LiveRange& range) { range.fetched = nullptr; });

  const Offset kept = partition_->DivergenceOffset(row_.position()).value_or(row_.next_offset);
  if (kept < row_.next_offset) {
    context_.env.RarePath("share group pulled back");
    const OffsetRange tail{kept, row_.next_offset};
    row_.next_offset = kept;
    row_.leader_epoch = partition_->EpochBefore(kept);
    row_changed_ = true;
    NoteLoss(tail, unfinished_.Drop(tail, AnyRange) + delayed_.KeepOnly({0, kept}),
             "were lost with the tail of the log");
  }

  const OffsetRange deleted{start_offset(), partition_->start_offset()};
  if (deleted.start >= deleted.end) return;
  // A member may still finish a record that it holds.
  int64_t lost = unfinished_.Drop(deleted, [](const LiveRange& range) {
    return range.state != UnfinishedRange::State::kAcquired;
  });
  lost += delayed_.KeepOnly({deleted.end, INT64_MAX});
  if (row_.next_offset < deleted.end) {
    lost += deleted.end - std::exchange(row_.next_offset, deleted.end);
    row_.leader_epoch = kNoEpoch;
  }
  NoteLoss(deleted, lost, "were deleted");
}

void SharePartition::NoteLoss(OffsetRange offsets, int64_t count, std::string_view how) {
  if (count == 0) return;
  context_.env.RarePath("jobs lost");
  row_.lost += count;
  row_changed_ = true;
  const std::string message = Formatted(
      "%s: %d of the offsets from %d to %d %s before share group %s finished them",
      name().ToString(), count, offsets.start, offsets.end - 1, how, Quoted(context_.group));
  context_.reporter.Report({Event::Kind::kRecordsLost, name(), message});
  if (const std::optional<OffsetRange> earlier = UnreadableRange(loss_)) {
    offsets = {std::min(offsets.start, earlier->start), std::max(offsets.end, earlier->end)};
    loss_ = Error(Reason::kOffsetOutOfRange, "%s, and others had been lost earlier", message);
  } else {
    loss_ = MakeError(Reason::kOffsetOutOfRange, message);
  }
  loss_ = WithUnreadableRange(loss_, name(), offsets);
}

ShareFetch SharePartition::BeginFetch(bool dead_letters, size_t records_wanted, size_t partitions) {
  INLOG_CHECK(can_fetch());
  fetching_ = true;
  // Every partition can have one read in memory, so many partitions get smaller reads.
  constexpr int64_t kGroupBytes = 16 << 20;
  const int64_t bytes =
      std::clamp<int64_t>(kGroupBytes / static_cast<int64_t>(partitions), 16 << 10, 1 << 20);
  ShareFetch fetch{.generation = generation_, .keeps_buffer = bytes == 1 << 20};
  if (std::exchange(reader_outdated_, false)) fetch.discarded = std::move(reader_);

  const LiveRange* const front = Front(dead_letters);
  if (front == nullptr && delayed_.NextInRound() == nullptr && round_end_ <= row_.next_offset) {
    delayed_.StartRound(context_.wall_ms);
    round_end_ = partition_->VisibleEnd(context_.settings.isolation);
  }

  Offset start = row_.next_offset;
  if (front != nullptr) {
    fetch.of = ShareFetch::Of::kUnfinishedRecords;
    start = front->offsets.start;
    // The records that follow are probably needed soon as well.
    const auto last = std::prev(unfinished_.ranges().lower_bound(start + kFetchOffsets));
    fetch.limits = {.end = last->second.offsets.end, .bytes = bytes};
  } else if (const DelayedRange* const due = delayed_.NextInRound(); due != nullptr && has_room()) {
    fetch.of = ShareFetch::Of::kDelayedRange;
    start = due->offsets.start;
    fetch.limits = {.end = due->offsets.end};
  } else {
    const int64_t room = context_.settings.max_unfinished_records - unfinished_.size();
    fetch.limits = {.end = std::exchange(round_end_, 0),
                    .records = std::min(std::max<size_t>(records_wanted, kFetchOffsets),
                                        static_cast<size_t>(std::max<int64_t>(room, 0))),
                    .bytes = bytes};
    fetch.reader = std::move(reader_);
  }
  if (fetch.reader == nullptr)
    fetch.reader = std::make_unique<LogReader>(partition_, context_.settings.isolation, start);
  return fetch;
}

absl::Status SharePartition::EndFetch(ShareFetch& fetch) {
  fetching_ = false;
  if (erased_ || fetch.generation != partition_->generation()) return absl::OkStatus();
  FetchedRecords& result = *fetch.result;
  // The new generation is about to come, and FollowLog must count what was deleted.
  if (fetch.of == ShareFetch::Of::kNewRecords && row_.next_offset < partition_->start_offset())
    return absl::OkStatus();
  result.counted_in = context_.fetched_bytes;
  *result.counted_in += result.bytes;
  const OffsetRange covered = result.covered;

  bool progressed = covered.end > covered.start;
  if (fetch.of == ShareFetch::Of::kNewRecords) {
    INLOG_CHECK(covered.start == row_.next_offset);
    reader_ = std::move(fetch.reader);
    if (progressed) AddNew(fetch.result);
    progressed |= result.status.ok();
  } else if (fetch.of == ShareFetch::Of::kUnfinishedRecords) {
    Refill(fetch.result);
  } else if (progressed = covered.end >= fetch.limits.end; progressed) {
    const int64_t lost = delayed_.Release(result, context_.wall_ms,
                                          [&](size_t index) { Add(fetch.result, index, 1); });
    NoteLoss(covered, lost, "were deleted");
  }
  if (progressed) return absl::OkStatus();
  // Without an error, a new leader has not made these records visible yet.
  read_again_at_ = context_.now + (result.status.ok() ? absl::Milliseconds(10) : absl::Seconds(1));
  return WithPartition(result.status, name());
}

void SharePartition::AddNew(const std::shared_ptr<const FetchedRecords>& fetched) {
  row_.next_offset = fetched->covered.end;
  row_.leader_epoch = fetched->last_epoch;
  row_changed_ = true;
  const std::vector<RecordView>& views = fetched->views;
  // The records from `first` up to `index` will make one range.
  size_t first = 0;
  for (size_t index = 0; index < views.size(); ++index) {
    const RecordView& record = views[index];
    if (index > first && (record.offset != views[index - 1].offset + 1 ||
                          record.leader_epoch != views[first].leader_epoch)) {
      Add(fetched, first, index - first);
      first = index;
    }
    if (record.headers.empty() && !delayed_.is_open()) [[likely]]
      continue;
    const absl::StatusOr<std::optional<int64_t>> time_ms = NotBeforeOf(record);
    if (time_ms.ok() && !delayed_.Delays(record, *time_ms, context_.wall_ms)) continue;
    Add(fetched, first, index - first);
    first = index + 1;
    if (time_ms.ok()) continue;
    Change(unfinished_.Add({{{record.offset, record.offset + 1}, record.leader_epoch}}),
           [&](LiveRange& range) { transitions_.Reject(range, ErrorText(time_ms.status())); });
  }
  Add(fetched, first, views.size() - first);
}

void SharePartition::Add(const std::shared_ptr<const FetchedRecords>& fetched, size_t index,
                         size_t count) {
  const size_t step = context_.settings.order_by_key ? 1 : count;
  for (const size_t end = index + count; index < end; index += step) {
    const RecordView& first = fetched->views[index];
    const OffsetRange offsets{first.offset, first.offset + static_cast<Offset>(step)};
    KeepBytes(unfinished_.Add({{offsets, first.leader_epoch}}), fetched, index);
  }
}

void SharePartition::KeepBytes(LiveRange& range,
                               const std::shared_ptr<const FetchedRecords>& fetched, size_t index) {
  if (context_.settings.order_by_key && range.key_hash == 0 && !range.is_dead_letter)
    unfinished_.OrderByKey(range, fetched->views[index].key);
  // A record can wait behind its key for a long time, and keeps the whole read in memory.
  constexpr int64_t kFetchedBytesMax = 32 << 20;
  if (range.state != UnfinishedRange::State::kAvailable &&
      *context_.fetched_bytes > kFetchedBytesMax)
    return;
  range.fetched = fetched;
  range.index = index;
}

void SharePartition::Refill(const std::shared_ptr<const FetchedRecords>& fetched) {
  using enum UnfinishedRange::State;
  const std::vector<RecordView>& views = fetched->views;
  const auto lacks_bytes = [](const LiveRange& range) {
    return range.fetched == nullptr && (range.state == kAvailable || range.state == kBehindKey);
  };
  int64_t lost = 0;
  unfinished_.ForEach(fetched->covered, lacks_bytes, [&](const LiveRange& whole) {
    // Each pass deals with one part that the log has, or with one that it lacks.
    for (auto [offset, end] = whole.offsets; offset < end;) {
      const auto found = std::ranges::lower_bound(views, offset, {}, &RecordView::offset);
      const bool present = found != views.end() && found->offset == offset;
      Offset part_end = std::min(end, found != views.end() ? found->offset : end);
      for (auto at = found; present && at != views.end() && at->offset == part_end; ++at) {
        if (++part_end == end || context_.settings.order_by_key) break;
      }
      unfinished_.ForEach({offset, part_end}, AnyRange, [&](LiveRange& part) {
        if (present) return KeepBytes(part, fetched, static_cast<size_t>(found - views.begin()));
        if (part.state != kAvailable) return;
        lost += part.size();
        unfinished_.Finish(part);
      });
      offset = part_end;
    }
  });
  NoteLoss(fetched->covered, lost, "were deleted");
}

std::unique_ptr<LogReader> SharePartition::Unload() {
  unfinished_.ForEach(kAllOffsets, AnyRange, [](LiveRange& range) { range.fetched = nullptr; });
  reader_outdated_ = false;
  return std::move(reader_);
}

}  // namespace inlog::internal
