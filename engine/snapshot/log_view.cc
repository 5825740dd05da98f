#include "snapshot/log_view.h"

#include <mutex>

#include "base/check.h"
#include "base/lock.h"
#include "env/files.h"
#include "log/file_names.h"
#include "log/identity.h"
#include "log/log_config.h"

namespace inlog::internal {
namespace {

class BorrowedFile final : public File {
 public:
  // Without a `topic_id` the file is an index, which reads as empty while it is missing.
  BorrowedFile(std::shared_ptr<Disk> disk, std::string path, std::optional<TopicId> topic_id)
      : disk_(std::move(disk)), path_(std::move(path)), topic_id_(topic_id) {}

  absl::StatusOr<uint64_t> Size() override {
    INLOG_ASSIGN_OR_RETURN(File* const file, Get());
    return file == nullptr ? 0 : file->Size();
  }
  absl::StatusOr<size_t> Read(uint64_t position, std::span<char> into) override {
    INLOG_ASSIGN_OR_RETURN(File* const file, Get());
    return file == nullptr ? 0 : file->Read(position, into);
  }
  absl::Status Write(uint64_t /*position*/, std::string_view /*bytes*/) override { return Sync(); }
  absl::Status Reserve(uint64_t /*position*/, uint64_t /*size*/) override { return Sync(); }
  absl::Status Truncate(uint64_t /*size*/) override { return Sync(); }
  absl::Status Sync() override { return Error(Reason::kReadOnly, "%s is only being read", path_); }
  void Close() override {
    const ScopedLock lock(mutex_);
    closed_ = true;
    if (file_ != nullptr) file_->Close();
    disk_.reset();
  }

 private:
  absl::StatusOr<File*> Get() {
    const ScopedLock lock(mutex_);
    if (closed_) return Error(Reason::kClosed, "%s is closed", path_);
    if (file_ != nullptr) return file_.get();
    absl::StatusOr<std::unique_ptr<File>> opened = disk_->Open(path_, OpenMode::kExisting);
    if (!topic_id_ && ReasonOf(opened.status()) == Reason::kNotFound) return nullptr;
    INLOG_RETURN_IF_ERROR(opened.status());
    // Since the snapshot, the topic may have been deleted and another created with the same name.
    if (topic_id_ && ReadTopicId(*disk_, ParentOf(path_)).value_or(*topic_id_) != *topic_id_)
      return Error(Reason::kNotFound, "%s now belongs to another topic", path_);
    file_ = *std::move(opened);
    return file_.get();
  }

  std::shared_ptr<Disk> disk_;
  const std::string path_;
  const std::optional<TopicId> topic_id_;
  std::mutex mutex_;
  std::unique_ptr<File> file_ INLOG_GUARDED_BY(mutex_);
  bool closed_ INLOG_GUARDED_BY(mutex_) = false;
};

std::shared_ptr<Segment> BorrowSegment(const std::shared_ptr<Disk>& disk, const LogContext& context,
                                       Offset base) {
  const auto index = [&](std::string_view suffix, Index::Kind kind) {
    auto file = std::make_unique<BorrowedFile>(disk, SegmentPath(context.directory, base, suffix),
                                               std::nullopt);
    auto made = std::make_unique<Index>(std::move(file), kind, 0, nullptr);
    made->FollowFile();
    return made;
  };
  const std::string path = SegmentPath(context.directory, base, kLogSuffix);
  return std::make_shared<Segment>(path, base,
                                   std::make_unique<BorrowedFile>(disk, path, context.topic_id),
                                   index(kOffsetIndexSuffix, Index::Kind::kOffset),
                                   index(kTimeIndexSuffix, Index::Kind::kTime), nullptr);
}

}  // namespace

LogView::LogView(const Env& env, Reporter& reporter, std::shared_ptr<Disk> disk,
                 const PartitionSnapshot& partition, ReplicaSnapshot replica)
    : disk_(std::move(disk)),
      snapshot_(std::move(replica)),
      contents_(std::make_shared<LogContents>(LogContext{
          env, reporter, partition.name, partition.state.topic_id, snapshot_.directory})) {
  INLOG_CHECK(!snapshot_.segments.empty());
  contents_->set_start_offset(snapshot_.start_offset);
  contents_->set_index_interval_bytes(LogConfig().index_interval_bytes);
  Show(0);
}

bool LogView::Extend(const ReplicaSnapshot& later) {
  const size_t last = snapshot_.segments.size() - 1;
  const SegmentSpan& tail = snapshot_.segments[last];
  // Once the last segment is sealed, compaction can replace it and forget its aborted transactions.
  // The file that is open here would still have their records, so a roll needs a new view.
  const bool has_grown =
      later.directory == snapshot_.directory && later.heals == snapshot_.heals &&
      later.leader_epoch == snapshot_.leader_epoch && later.segments.size() == last + 1 &&
      std::equal(snapshot_.segments.begin(), snapshot_.segments.end() - 1,
                 later.segments.begin()) &&
      later.segments[last].base == tail.base &&
      later.segments[last].size_bytes >= tail.size_bytes && later.segments[last].end >= tail.end;
  if (!has_grown) return false;
  // Under a new leader, the log may have been truncated and have grown again.
  if (later.epochs != snapshot_.epochs && contents_->Epochs().last() != kNoEpoch) return false;
  snapshot_ = later;
  Show(last);
  return true;
}

void LogView::ShowTransactions(const ClusterSnapshot& snapshot,
                               const PartitionSnapshot& partition) {
  INLOG_CHECK(!partition.replicas.empty() &&
              partition.replicas.front().directory == snapshot_.directory);
  const Offset from = aborted_end_.value_or(0);
  const std::vector<AbortedTransaction> aborted = snapshot.AbortedFrom(partition, from);
  // Consumers use the stable offset. Only a copy needs the open transactions, and a copy never
  // extends its view.
  if (!aborted_end_) contents_->transactions().Restore({0, partition.open}, {}, {0, kNoMarker});
  contents_->transactions().NoteDamage({from, kNoMarker}, aborted);
  aborted_end_ = aborted.empty() ? from : aborted.back().marker + 1;
}

void LogView::Show(size_t first) {
  contents_->SetEpochs(EpochTable::Parse(snapshot_.epochs).value_or(EpochTable()));
  for (const SegmentSpan& span : std::span(snapshot_.segments).subspan(first)) {
    std::shared_ptr<Segment> segment = contents_->Find(span.base).holder;
    const bool is_new = segment == nullptr || segment->base() != span.base;
    if (is_new) segment = BorrowSegment(disk_, contents_->context(), span.base);
    // INT64_MIN means that the timestamp is not known.
    segment->set_max_timestamp_ms(&span == &snapshot_.segments.back() ? snapshot_.max_timestamp_ms
                                                                      : INT64_MIN);
    segment->Publish({span.size_bytes, span.end});
    if (is_new) contents_->AddSegment(std::move(segment));
  }
}

}  // namespace inlog::internal
