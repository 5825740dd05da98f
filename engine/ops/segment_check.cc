#include "ops/segment_check.h"

#include <atomic>

#include "base/formatted.h"
#include "format/batch_filter.h"
#include "log/batch_scanner.h"
#include "log/file_names.h"
#include "log/index_reader.h"

namespace inlog::internal {
namespace {

// Walks an index in step with its segment's batches. The index may be sparse, but every entry must
// be correct.
class IndexCheck {
 public:
  IndexCheck(Disk* disk, std::string path, Index::Kind kind) : path_(std::move(path)), kind_(kind) {
    if (disk == nullptr) return;
    absl::StatusOr<std::unique_ptr<File>> opened = disk->Open(path_, OpenMode::kExisting);
    if (!opened.ok()) {
      problem_ = MessageOf(opened.status());
      return;
    }
    file_ = *std::move(opened);
    reader_.emplace(*file_, kind);
    Advance();
  }

  // The relative offset that the next entry refers to.
  int64_t due() const { return due_; }
  // Call this for the first batch whose last offset is at least due(). `expected` is the correct
  // entry for that batch.
  void Match(IndexEntry expected) {
    if (entry_ == expected) return Advance();
    Fail("does not match its batch");
  }

  void SkipTo(int64_t offset) {
    while (due_ < offset) Advance();
  }
  bool IsSoundUpTo(int64_t offset) const { return problem_.empty() && due_ >= offset; }

  // Returns the problem that was found, or an empty string.
  const std::string& Finish(bool growing) {
    if (due_ != INT64_MAX && !growing) Fail("is about no batch");
    if (problem_.empty() && reader_ && due_ == INT64_MAX && reader_->is_torn() && !growing)
      problem_ = path_ + " ends within an entry";
    return problem_;
  }

 private:
  void Advance() {
    const absl::StatusOr<std::optional<IndexEntry>> next = reader_->Next();
    if (!next.ok()) problem_ = MessageOf(next.status());
    due_ = INT64_MAX;
    if (!next.ok() || !next->has_value()) return;
    entry_ = **next;
    due_ = kind_ == Index::Kind::kOffset ? entry_.key : entry_.value;
  }
  void Fail(std::string_view how) {
    problem_ = Formatted("the entry at byte %d of %s %s",
                         reader_->position() - Index::EntryBytes(kind_), path_, how);
    due_ = INT64_MAX;
  }

  const std::string path_;
  const Index::Kind kind_;
  std::unique_ptr<File> file_;
  std::optional<IndexReader> reader_;
  IndexEntry entry_;
  int64_t due_ = INT64_MAX;
  std::string problem_;
};

class SegmentChecker {
 public:
  SegmentChecker(const LogContents& log, const std::shared_ptr<Segment>& segment,
                 const SegmentCheck& check, BatchPlace start)
      : log_(log),
        segment_(*segment),
        check_(check),
        scanner_(segment, start),
        offsets_(check.index_disk, PathOf(kOffsetIndexSuffix), Index::Kind::kOffset),
        times_(check.index_disk, PathOf(kTimeIndexSuffix), Index::Kind::kTime) {
    if (start.position == 0) return;
    for (IndexCheck* index : {&offsets_, &times_}) index->SkipTo(start.offset - segment_.base());
  }

  // Stops at the first batch that starts at `position` or later.
  absl::Status RunTo(uint32_t position, Progress& progress) {
    const Offset end = segment_.extent().end_offset;
    for (BatchView batch; !scanner_.AtEnd() && scanner_.place().position < position;) {
      const BatchPlace place = scanner_.place();
      const absl::Status read = scanner_.Next(batch);
      if (read.ok()) [[likely]] {
        Take(batch, place.position);
        if (!check_.decode) TakePlainRun(position);
      } else if (IsShortage(read) || absl::IsCancelled(read)) {
        return read;
      } else {
        const absl::StatusOr<OffsetRange> skipped =
            ReasonOf(read) == Reason::kCorruption ? scanner_.SkipDamage() : read;
        if (!skipped.ok()) scanner_.MoveTo({segment_.extent().size_bytes, end});
        Damage({place.offset, scanner_.place().offset}, place.position, MessageOf(read));
      }
      INLOG_RETURN_IF_ERROR(progress.Add(scanner_.place().position - place.position));
    }
    return absl::OkStatus();
  }

  // Whether the check has reached exactly `place`, and has found nothing wrong.
  bool IsSoundUpTo(BatchPlace place) const {
    const int64_t offset = place.offset - segment_.base();
    return scanner_.place().position == place.position && scanner_.place().offset == place.offset &&
           !damaged_ && offsets_.IsSoundUpTo(offset) && times_.IsSoundUpTo(offset);
  }
  const Tally& tally() const { return result_.tally; }

  absl::StatusOr<SegmentResult> Finish(Progress& progress) {
    INLOG_RETURN_IF_ERROR(RunTo(UINT32_MAX, progress));
    if (const Offset end = segment_.extent().end_offset; scanner_.place().offset < end) {
      Damage({scanner_.place().offset, end}, scanner_.place().position,
             "a segment is missing or has been shortened");
    }
    // Index problems are not reported for a damaged segment, because healing rebuilds the indexes.
    for (IndexCheck* index : {&offsets_, &times_}) {
      const std::string& problem = index->Finish(check_.growing);
      if (problem.empty() || damaged_) continue;
      Add(Finding::Kind::kDerivedFile, problem);
    }
    return std::move(result_);
  }

 private:
  std::string PathOf(std::string_view suffix) const {
    return SegmentPath(log_.context().directory, segment_.base(), suffix);
  }

  // The fast path: most batches only need to be counted.
  [[gnu::flatten, gnu::noinline, gnu::hot]] void TakePlainRun(uint32_t end_position) {
    const LeaderEpoch epoch = epoch_.epoch;
    const Offset epoch_end = epoch_.end;
    const OffsetRange digested = check_.digested;
    const auto next_entry = [&] { return std::min(offsets_.due(), times_.due()); };
    Tally tally = result_.tally;
    int64_t due = next_entry();
    scanner_.PassSmall([&, base = segment_.base()](BatchView batch, uint32_t position) {
      if (batch.leader_epoch() != epoch || batch.base_offset() >= epoch_end ||
          position >= end_position || batch.has(kCodecBits)) [[unlikely]]
        return false;
      if (batch.end_offset() - base > due) [[unlikely]] {
        MatchIndexes(batch, position);
        due = next_entry();
      }
      tally.Add(batch, digested);
      return true;
    });
    result_.tally = tally;
  }

  [[gnu::noinline]] void MatchIndexes(BatchView batch, uint32_t position) {
    const auto last = static_cast<int32_t>(batch.end_offset() - 1 - segment_.base());
    if (last >= offsets_.due()) offsets_.Match({last, static_cast<int32_t>(position)});
    if (last >= times_.due()) times_.Match({batch.max_timestamp_ms(), last});
  }

  void Take(BatchView batch, uint32_t position) {
    const OffsetRange offsets{batch.base_offset(), batch.end_offset()};
    if (batch.leader_epoch() != epoch_.epoch || offsets.start >= epoch_.end) [[unlikely]] {
      epoch_ = log_.EpochAt(offsets.start);
      if (batch.leader_epoch() != epoch_.epoch) {
        return Damage(offsets, position,
                      Formatted("a batch claims leader epoch %d", batch.leader_epoch()));
      }
    }
    // Only decompressing a batch shows whether it is within the size limit of readers.
    if (check_.decode || batch.has(kCodecBits)) {
      const absl::Status decoded = CheckRecords(batch, expanded_);
      if (!decoded.ok()) return Damage(offsets, position, MessageOf(decoded));
    }
    MatchIndexes(batch, position);
    result_.tally.Add(batch, check_.digested);
  }

  void Damage(OffsetRange range, uint32_t position, std::string_view problem) {
    damaged_ = true;
    const std::string where = Formatted("byte %d of %s", position, segment_.path());
    if (range.end <= range.start) {
      Add(Finding::Kind::kStrayBytes, Formatted("%d bytes from %s belong to no offset",
                                                scanner_.place().position - position, where));
    } else if (range.end > check_.start) {
      result_.findings.push_back(DamageFinding(
          log_.context().Damage({std::max(range.start, check_.start), range.end}, where, problem)));
    }
  }

  void Add(Finding::Kind kind, std::string_view what) {
    const TopicPartition& name = log_.context().name;
    result_.findings.push_back(
        {.kind = kind,
         .partition = name,
         .offsets = OffsetRange{segment_.base(), segment_.extent().end_offset},
         .repairable = true,
         .message = Formatted("%s: %s", name.ToString(), what)});
  }

  const LogContents& log_;
  Segment& segment_;
  const SegmentCheck& check_;
  BatchScanner scanner_;
  IndexCheck offsets_;
  IndexCheck times_;
  EpochTable::Span epoch_;
  ByteBuffer expanded_;
  bool damaged_ = false;
  SegmentResult result_;
};

// Returns nothing for a segment that is too small to be worth a second thread.
std::optional<BatchPlace> FindMiddle(Segment& segment) {
  constexpr uint32_t kSharedBytesMin = uint32_t{1} << 20;
  const Segment::Extent extent = segment.extent();
  if (extent.size_bytes < kSharedBytesMin) return std::nullopt;
  const std::optional<IndexEntry> entry =
      segment.offsets().Floor((extent.end_offset - segment.base()) / 2).value_or(std::nullopt);
  return entry ? CheckIndexEntry(segment, *entry).value_or(std::nullopt) : std::nullopt;
}

}  // namespace

Finding DamageFinding(const absl::Status& damage) {
  return {.kind = Finding::Kind::kRecords,
          .partition = PartitionOf(damage),
          .offsets = UnreadableRange(damage),
          .message = std::string(MessageOf(damage))};
}

absl::StatusOr<SegmentResult> CheckSegment(const LogContents& log,
                                           const std::shared_ptr<Segment>& segment,
                                           const SegmentCheck& check, Progress& progress) {
  SegmentChecker checker(log, segment, check, {0, segment->base()});
  const std::optional<BatchPlace> middle = FindMiddle(*segment);
  if (!middle) return checker.Finish(progress);

  // Another thread checks the second half. Its result counts only if both halves are undamaged, and
  // the first half ends where the second starts.
  Scheduler& scheduler = *log.context().env.scheduler;
  std::atomic<bool> wanted{true};
  absl::StatusOr<SegmentResult> rest;
  const absl::StatusOr<std::shared_ptr<Task>> helper = scheduler.Spawn("inlog-verify", [&] {
    const ProgressCallback go_on = [&](uint64_t /*done*/, uint64_t /*total*/) {
      return wanted.load();
    };
    Progress unseen(scheduler, go_on);
    rest = SegmentChecker(log, segment, check, *middle).Finish(unseen);
  });
  const absl::Status first_half = checker.RunTo(middle->position, progress);
  wanted = first_half.ok() && checker.IsSoundUpTo(*middle);
  if (helper.ok()) (*helper)->Join();
  INLOG_RETURN_IF_ERROR(first_half);
  if (!wanted || !rest.ok() || !rest->findings.empty()) return checker.Finish(progress);
  INLOG_RETURN_IF_ERROR(progress.Add(rest->tally.bytes));
  rest->tally += checker.tally();
  return rest;
}

}  // namespace inlog::internal
