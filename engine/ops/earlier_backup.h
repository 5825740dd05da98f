// Lets a backup take the segments that have not changed from the backup that it replaces. The two
// backups share such a file through a hard link, and neither writes to it.
//
// Nothing is stored for this purpose. A segment is compared with the source's log as it is now, so
// compaction, truncation, retention and a new leader need no cases of their own.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "log/recovery_point_file.h"
#include "metadata/topic_config.h"
#include "ops/log_builder.h"
#include "ops/operation_context.h"

namespace inlog::internal {

// Reads the earlier backup, and changes none of its files. What cannot be read counts as missing.
// Belongs to one thread.
class EarlierBackup {
 public:
  // One partition's logs in the earlier backup.
  using Logs = std::vector<std::shared_ptr<LogContents>>;

  EarlierBackup(const OperationContext& operation, std::string directory)
      : operation_(operation), directory_(std::move(directory)) {}

  // A log for each of `brokers`, or none at all if one of those brokers lacks the partition.
  Logs LogsOf(const PartitionSnapshot& partition, const BrokerIds& brokers);
  // Whether any replica has a readable record among `offsets`.
  bool HasRecords(const PartitionSnapshot& partition, OffsetRange offsets);

 private:
  // Null if the broker lacks the partition.
  std::shared_ptr<LogContents> LogOf(const PartitionSnapshot& partition, BrokerId broker);

  const OperationContext& operation_;
  const std::string directory_;
  std::map<BrokerId, std::unique_ptr<const RecoveryPointFile>> recovery_points_;
};

// Finds the unchanged segments of one partition, and adds them to the new backup's logs.
class SegmentReuse {
 public:
  enum class Outcome : uint8_t {
    kReused,
    // The new logs are unchanged. The segment must be copied.
    kNotLinked,
    // The new logs must be discarded.
    kDamaged,
  };

  // `source` is the leader's log.
  SegmentReuse(EarlierBackup::Logs earlier, std::shared_ptr<const LogContents> source,
               const TopicConfig& config);

  // The offsets of each segment within `offsets` that is worth reusing, in order. With
  // `check_first`, it reads those segments in full, and leaves out the damaged ones.
  std::vector<OffsetRange> FindUnchanged(OffsetRange offsets, bool check_first) const;
  // Appends one of those segments to `logs`, which are in the order of the earlier logs. Checks
  // each batch, and indexes it.
  absl::StatusOr<Outcome> Append(OffsetRange segment, std::span<LogBuilder> logs,
                                 Progress& progress) const;

 private:
  bool IsUnchanged(OffsetRange segment) const;
  // Whether the earlier segments at `base` have the source's batches for `offsets` at `position`.
  bool HasSameBytes(Offset base, OffsetRange offsets, uint64_t position) const;
  // Visits the batches until `visit` returns false. Returns whether all were sound and visited.
  bool Scan(const LogContents& log, OffsetRange segment,
            absl::FunctionRef<bool(BatchView)> visit) const;

  const EarlierBackup::Logs earlier_;
  const std::shared_ptr<const LogContents> source_;
  const bool compacted_;
  const int64_t size_bytes_min_;
};

}  // namespace inlog::internal
