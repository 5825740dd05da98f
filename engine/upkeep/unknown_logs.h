// The partitions' directories of a broker, whatever the metadata says of them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "env/disk.h"
#include "env/store_rows.h"
#include "metadata/tables.h"

namespace inlog::internal {

struct LogDirectory {
  TopicPartition name{};
  // Nothing if its partition.metadata is missing or damaged.
  std::optional<TopicId> topic_id{};
};

// Those in `home` that have a partition's name, but for what `rows` say `broker` is to remove.
absl::StatusOr<std::vector<LogDirectory>> ListLogs(Disk& disk, const std::string& home,
                                                   BrokerId broker, const StoreRows& rows);
// Those of them that have a segment, and whose partition `rows` do not have.
absl::StatusOr<std::vector<LogDirectory>> ListUnknownLogs(Disk& disk, const std::string& home,
                                                          BrokerId broker, const StoreRows& rows);

// In order.
absl::StatusOr<std::vector<Offset>> ListSegments(Disk& disk, const std::string& directory);

}  // namespace inlog::internal
