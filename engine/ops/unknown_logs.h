// Lists the partition directories on the brokers' disks, whether or not the metadata knows them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "env/disk.h"
#include "env/store_rows.h"
#include "metadata/tables.h"

namespace inlog::internal {

// The directory of each broker in a set.
using Homes = std::map<BrokerId, std::string>;

struct LogDirectory {
  BrokerId broker = 0;
  TopicPartition name{};
  std::string path{};
  // Nothing if its partition.metadata is missing or damaged.
  std::optional<TopicId> topic_id{};
};

// Leaves out directories that are pending deletion, and directories that have no segment.
absl::StatusOr<std::vector<LogDirectory>> ListLogs(Disk& disk, const Homes& homes,
                                                   const StoreRows& rows);
// Like ListLogs, but returns only the logs that are not replicas according to `rows`.
absl::StatusOr<std::vector<LogDirectory>> ListUnknownLogs(Disk& disk, const Homes& homes,
                                                          const StoreRows& rows);

}  // namespace inlog::internal
