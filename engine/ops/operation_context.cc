#include "ops/operation_context.h"

#include <array>

#include "base/process.h"
#include "env/files.h"
#include "format/batch.h"
#include "log/lookup.h"
#include "metadata/directory_format.h"

namespace inlog::internal {
namespace {

// Whether the replica still has the segment. The last segment may have grown and been sealed since.
bool StillHas(const PartitionSnapshot& now, const ReplicaSnapshot& before,
              const SegmentSpan& span) {
  const auto replica = std::ranges::find(now.replicas, before.broker, &ReplicaSnapshot::broker);
  if (replica == now.replicas.end() || replica->heals != before.heals) return false;
  const auto found = std::ranges::find(replica->segments, span.base, &SegmentSpan::base);
  if (found == replica->segments.end()) return false;
  return *found == span || (span == before.segments.back() && replica->epochs == before.epochs &&
                            found + 1 == replica->segments.end() && found->end >= span.end);
}

}  // namespace

absl::Status Progress::Tell() {
  next_ = done_ + (uint64_t{1} << 20);
  INLOG_RETURN_IF_ERROR(scheduler_.status());
  if (callback_) WatchThreadForExit();
  if (!callback_ || callback_(done_, std::max(done_, total_))) return absl::OkStatus();
  return Error(Reason::kClosed, "the work was interrupted");
}

bool EndsAsInSnapshot(const LogContents& log, const SegmentSpan& segment) {
  const std::shared_ptr<Segment> holder = log.Find(segment.base).holder;
  File& file = holder->file();
  std::array<char, kBatchHeaderBytes> after{};
  if (file.Size().value_or(0) < segment.size_bytes || !file.Read(segment.size_bytes, after).ok())
    return false;
  // The segment's data must be followed by nothing, by reserved zeros, or by a newer batch.
  if (std::ranges::count(after, '\0') != std::ssize(after) &&
      BatchView(after.data()).base_offset() != segment.end) {
    return false;
  }
  // Check the offsets too, because compaction can put more offsets into the same number of bytes.
  absl::StatusOr<BatchScanner> scanner = ScanNear(log, holder, segment.end - 1);
  for (BatchView batch; scanner.ok() && !scanner->AtEnd();) {
    if (scanner->place().offset >= segment.end) return false;
    if (!scanner->Next(batch).ok() && !scanner->SkipDamage().ok()) return false;
  }
  return scanner.ok() && scanner->place().offset <= segment.end;
}

std::optional<PartitionSnapshot> FindAgain(const ClusterSnapshot& snapshot,
                                           const PartitionSnapshot& partition) {
  const std::optional<TopicRow> topic = FindRow(snapshot.rows, TopicRow{partition.name.topic});
  if (!topic || topic->id != partition.state.topic_id) return std::nullopt;
  return snapshot.PartitionOf(*topic, partition.name.partition, snapshot.Brokers());
}

LogView OperationContext::Look(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition,
                               ReplicaSnapshot replica, const SegmentSpan& segment) const {
  replica.segments = {segment};
  return {env, reporter, snapshot.disk, partition, std::move(replica)};
}

absl::StatusOr<std::optional<ClusterSnapshot>> OperationContext::FindChange(
    const ClusterSnapshot& snapshot, const PartitionSnapshot& partition,
    const ReplicaSnapshot& replica, const SegmentSpan& segment) const {
  if (EndsAsInSnapshot(*Look(snapshot, partition, replica, segment).contents(), segment))
    return std::nullopt;
  // The owner publishes a change after it has made it.
  const Instant deadline = env.scheduler->Now() + lag;
  while (true) {
    INLOG_ASSIGN_OR_RETURN(ClusterSnapshot later, take_snapshot());
    const std::optional<PartitionSnapshot> now = FindAgain(later, partition);
    if (!now || !StillHas(*now, replica, segment) || later.live != snapshot.live) return later;
    if (!later.live || env.scheduler->Now() >= deadline) return std::nullopt;
    INLOG_RETURN_IF_ERROR(env.scheduler->Sleep(absl::Milliseconds(50)));
  }
}

absl::StatusOr<std::string> PathOutside(Disk& disk, const std::string& path,
                                        const ClusterSnapshot& source) {
  INLOG_RETURN_IF_ERROR(CheckPath(path));
  INLOG_ASSIGN_OR_RETURN(std::string absolute, disk.Absolute(path));
  std::vector<BrokerDescription> places = source.Brokers();
  places.push_back({.directory = source.directory});
  for (const BrokerDescription& place : places) {
    if (!JoinPath(absolute, "").starts_with(JoinPath(place.directory, ""))) continue;
    return Error(Reason::kInvalidArgument, "%s is within %s, which is being copied", absolute,
                 place.directory);
  }
  return absolute;
}

absl::StatusOr<std::unique_ptr<Destination>> Destination::Claim(Disk& disk, const std::string& path,
                                                                const ClusterSnapshot& source) {
  INLOG_ASSIGN_OR_RETURN(const std::string absolute, PathOutside(disk, path, source));
  const absl::Status listed = disk.List(absolute).status();
  const bool made = ReasonOf(listed) == Reason::kNotFound;
  if (ReasonOf(listed) == Reason::kIoError) return listed;
  if (made) INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, absolute));
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<DirectoryLock> lock, disk.Lock(absolute));
  INLOG_RETURN_IF_ERROR(CheckFinished(disk, absolute));
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, Occupants(disk, absolute));
  if (!entries.empty()) {
    return Error(Reason::kForeignDirectory, "%s is not empty: it holds %s", absolute,
                 Quoted(entries.front().name));
  }
  std::unique_ptr<Destination> destination(new Destination(disk, absolute, made, std::move(lock)));
  INLOG_RETURN_IF_ERROR(WriteWholeFile(disk, JoinPath(absolute, kUnfinishedFileName), "").status());
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(absolute));
  return destination;
}

absl::Status Destination::Keep() {
  INLOG_RETURN_IF_ERROR(disk_.Remove(JoinPath(path_, kUnfinishedFileName)));
  INLOG_RETURN_IF_ERROR(disk_.SyncDirectory(path_));
  kept_ = true;
  return absl::OkStatus();
}

Destination::~Destination() {
  if (!kept_ && Empty().ok() && made_) disk_.Remove(path_).IgnoreError();
}

absl::Status Destination::Empty() {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, Occupants(disk_, path_));
  for (const DirectoryEntry& entry : entries) {
    if (entry.name == kUnfinishedFileName) continue;
    const std::string child = JoinPath(path_, entry.name);
    INLOG_RETURN_IF_ERROR(entry.is_directory ? RemoveTree(disk_, child) : disk_.Remove(child));
  }
  return disk_.Remove(JoinPath(path_, kUnfinishedFileName));
}

}  // namespace inlog::internal
