// The partitions' directories of the brokers, whatever the metadata says of them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "env/disk.h"
#include "env/store_rows.h"
#include "metadata/tables.h"

namespace inlog::internal {

// The directories of some brokers.
using Homes = std::map<BrokerId, std::string>;

struct LogDirectory {
  BrokerId broker = 0;
  TopicPartition name{};
  std::string path{};
  // Nothing if its partition.metadata is missing or damaged.
  std::optional<TopicId> topic_id{};
};

// Leaves out what is doomed, and what has no segment.
absl::StatusOr<std::vector<LogDirectory>> ListLogs(Disk& disk, const Homes& homes,
                                                   const StoreRows& rows);
// Only those that `rows` do not have as a replica.
absl::StatusOr<std::vector<LogDirectory>> ListUnknownLogs(Disk& disk, const Homes& homes,
                                                          const StoreRows& rows);

}  // namespace inlog::internal
