#include "broker/readable_partition.h"

#include <algorithm>
#include <limits>

#include "absl/container/inlined_vector.h"
#include "base/check.h"
#include "base/errors.h"

namespace inlog::internal {

absl::Status ReadablePartition::status() const {
  const Lock lock(mutex_);
  return closed_;
}

absl::Status ReadablePartition::OfflineLocked() const {
  INLOG_RETURN_IF_ERROR(closed_);
  INLOG_RETURN_IF_ERROR(DamageLocked());
  return Error(Reason::kPartitionOffline,
               "%s is offline: no broker that is known to have all of its records is running",
               name_.ToString());
}

absl::StatusOr<OffsetRange> ReadablePartition::offsets(Isolation isolation) const {
  const Lock lock(mutex_);
  if (contents_ == nullptr) return OfflineLocked();
  return OffsetRange{start_offset(), std::max(start_offset(), DecidedEnd(isolation))};
}

absl::StatusOr<Offset> ReadablePartition::DivergenceOffset(const Position& position) const {
  const Lock lock(mutex_);
  if (contents_ == nullptr) return OfflineLocked();
  const Offset end = LeaderEndLocked();
  if (position.leader_epoch == kNoEpoch) return std::min(position.offset, end);
  if (position.offset <= end &&
      contents_->EpochAt(position.offset - 1).epoch == position.leader_epoch) {
    return position.offset;
  }
  return contents_->Epochs().DivergenceOffset(end, position.offset, position.leader_epoch);
}

LeaderEpoch ReadablePartition::EpochBefore(Offset offset) const {
  const Lock lock(mutex_);
  return contents_ == nullptr ? kNoEpoch : contents_->EpochAt(offset - 1).epoch;
}

bool ReadablePartition::Watch(Offset offset, Generation seen, std::shared_ptr<Watcher> watcher,
                              Isolation isolation) {
  const Lock lock(mutex_);
  if (VisibleEnd(isolation) > offset || generation() != seen || !closed_.ok()) return false;
  const AckLevel level =
      isolation == Isolation::kReadCommitted ? AckLevel::kStable : AckLevel::kAll;
  watchers_.push_back({offset, level, std::move(watcher)});
  return true;
}

void ReadablePartition::WatchChanges(const std::shared_ptr<Watcher>& watcher) {
  const Lock lock(mutex_);
  if (closed_.ok()) WatchLocked(std::numeric_limits<Offset>::max(), AckLevel::kAll, watcher);
}

void ReadablePartition::Unwatch(const Watcher* watcher) {
  const Lock lock(mutex_);
  constexpr size_t kFewWatchers = 64;
  if (watchers_.size() <= kFewWatchers) {
    INLOG_DCHECK(unwatched_.empty());
    std::erase_if(watchers_,
                  [&](const Watching& watching) { return watching.watcher.get() == watcher; });
    return;
  }
  // One pass serves many calls, so that a consumer's cost does not depend on the idle consumers.
  unwatched_[watcher] = watchers_.size();
  if (++unwatch_calls_ > watchers_.size() / 4) RemoveUnwatched();
}

void ReadablePartition::RemoveUnwatched() {
  for (size_t i = 0; i < watchers_.size(); ++i) {
    const auto found = unwatched_.find(watchers_[i].watcher.get());
    if (found != unwatched_.end() && i < found->second) watchers_[i].watcher = nullptr;
  }
  unwatched_.clear();
  unwatch_calls_ = 0;
  std::erase_if(watchers_, [](const Watching& watching) { return watching.watcher == nullptr; });
}

void ReadablePartition::WatchLocked(Offset offset, AckLevel level,
                                    const std::shared_ptr<Watcher>& watcher) {
  if (watcher == nullptr) return;
  if (!unwatched_.empty()) RemoveUnwatched();
  for (Watching& watching : watchers_) {
    if (watching.watcher != watcher || watching.level != level) continue;
    watching.offset = std::min(watching.offset, offset);
    return;
  }
  watchers_.push_back({offset, level, watcher});
}

void ReadablePartition::TellWatchers(bool all) {
  if (!unwatched_.empty()) RemoveUnwatched();
  absl::InlinedVector<std::shared_ptr<Watcher>, 4> told;
  for (Watching& watching : watchers_) {
    if (all || EndLocked(watching.level) > watching.offset)
      told.push_back(std::move(watching.watcher));
  }
  std::erase_if(watchers_, [](const Watching& watching) { return watching.watcher == nullptr; });
  if (told.empty()) return;
  WithoutLock(mutex_, [&] {
    for (const std::shared_ptr<Watcher>& watcher : told) watcher->OnProgress();
    told.clear();
  });
}

void ReadablePartition::NewGeneration() {
  generation_.fetch_add(1);
  TellWatchers(/*all=*/true);
}

}  // namespace inlog::internal
