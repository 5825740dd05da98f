#include "log/log_contents.h"

#include <algorithm>

#include "base/check.h"
#include "base/errors.h"

namespace inlog::internal {

void LogContext::Report(Event::Kind kind, std::string_view what) const {
  reporter.Report({kind, name, Formatted("%s: %s", name.ToString(), what)});
}

absl::Status LogContext::Damage(OffsetRange range, std::string_view where,
                                std::string_view problem) const {
  env.RarePath("damage");
  return WithUnreadableRange(Error(Reason::kCorruption, "%s: offsets %d to %d are damaged: %s (%s)",
                                   name.ToString(), range.start, range.end - 1, problem, where),
                             name, range);
}

std::vector<std::shared_ptr<Segment>>::const_iterator LogContents::FirstAfterLocked(
    Offset offset) const {
  return std::partition_point(segments_.begin(), segments_.end(),
                              [&](const auto& segment) { return segment->base() <= offset; });
}

LogContents::Neighbours LogContents::Find(Offset offset) const {
  const ScopedLock lock(mutex_);
  const auto next = FirstAfterLocked(offset);
  return {next == segments_.begin() ? nullptr : *std::prev(next),
          next == segments_.end() ? nullptr : *next};
}

std::vector<std::shared_ptr<Segment>> LogContents::Segments(Offset base) const {
  const ScopedLock lock(mutex_);
  return {FirstAfterLocked(base - 1), segments_.end()};
}

uint64_t LogContents::SizeBytes() const {
  const ScopedLock lock(mutex_);
  uint64_t size = 0;
  for (const std::shared_ptr<Segment>& segment : segments_) size += segment->extent().size_bytes;
  return size;
}

void LogContents::AddSegment(std::shared_ptr<Segment> segment) {
  const ScopedLock lock(mutex_);
  INLOG_CHECK(segments_.empty() || segments_.back()->base() < segment->base());
  segments_.push_back(std::move(segment));
}

absl::StatusOr<std::vector<Offset>> LogContents::ReplaceSegments(
    OffsetRange bases, absl::FunctionRef<absl::StatusOr<std::shared_ptr<Segment>>()> swap) {
  replacing_ = true;
  if (const std::shared_ptr<Segment> first = Find(bases.start).holder;
      first != nullptr && first->base() == bases.start)
    first->GiveUpPaths();
  const absl::StatusOr<std::shared_ptr<Segment>> replacement = swap();
  INLOG_CHECK(!replacement.ok() || *replacement == nullptr ||
              (*replacement)->base() == bases.start);
  std::vector<std::shared_ptr<Segment>> old;
  {
    const ScopedLock lock(mutex_);
    const auto first = FirstAfterLocked(bases.start - 1);
    const auto last = FirstAfterLocked(bases.end - 1);
    INLOG_CHECK(last != segments_.end());
    old.assign(first, last);
    if (replacement.ok()) {
      const auto place = segments_.erase(first, last);
      if (*replacement != nullptr) segments_.insert(place, *replacement);
    } else {
      for (auto at = segments_.begin() + (first - segments_.cbegin()); at != last; ++at)
        *at = (*at)->Unreadable(replacement.status());
    }
  }
  replacing_ = false;
  replaced_.Notify();
  context_.env.NoteChange(Changes::kPartitions);
  std::vector<Offset> replaced;
  for (const std::shared_ptr<Segment>& segment : old) {
    segment->Close();
    replaced.push_back(segment->base());
  }
  INLOG_RETURN_IF_ERROR(replacement.status());
  return replaced;
}

absl::Status LogContents::AwaitReplacement() const {
  const Signal::Ticket ticket = replaced_.ticket();
  if (!replacing_) return absl::OkStatus();
  return context_.env.scheduler->Wait(replaced_, ticket, Instant::Never());
}

CompactionProgress LogContents::compaction() const {
  const ScopedLock lock(mutex_);
  return compaction_;
}

void LogContents::set_compaction(const CompactionProgress& progress) {
  {
    const ScopedLock lock(mutex_);
    compaction_ = progress;
  }
  if (LogKeyIndex* const index = key_index()) index->OnCompacted();
}

LogKeyIndex& LogContents::AdoptKeyIndex(std::unique_ptr<LogKeyIndex> index) const {
  const ScopedLock lock(mutex_);
  if (owned_key_index_ == nullptr) {
    owned_key_index_ = std::move(index);
    key_index_ = owned_key_index_.get();
  }
  return *owned_key_index_;
}

void LogContents::CloseKeyIndex() const {
  key_index_closed_ = true;
  if (LogKeyIndex* const index = key_index_.load()) index->Close();
}

void LogContents::NoteHealing(Offset offset) {
  const ScopedLock lock(mutex_);
  compaction_.end = std::min(compaction_.end, offset);
  ++heals_;
}

EpochTable::Span LogContents::EpochAt(Offset offset) const {
  const ScopedLock lock(mutex_);
  return epochs_.SpanAt(offset);
}

EpochTable LogContents::Epochs() const {
  const ScopedLock lock(mutex_);
  return epochs_;
}

void LogContents::SetEpochs(EpochTable epochs) {
  const ScopedLock lock(mutex_);
  epochs_ = std::move(epochs);
}

void LogContents::BorrowEpochs(const EpochTable& other, bool trusted) {
  const ScopedLock lock(mutex_);
  epochs_.Borrow(other, trusted);
}

void LogContents::AddEpoch(LeaderEpoch epoch, Offset start) {
  const ScopedLock lock(mutex_);
  epochs_.Add(epoch, start);
}

}  // namespace inlog::internal
