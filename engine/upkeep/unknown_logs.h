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

// One whose partition the metadata does not have.
struct UnknownLog : LogDirectory {
  enum class Origin : uint8_t {
    kForgotten,  // A broker has had it.
    kCopy,       // It has the id of a topic with another name.
    kNamesake,   // The topic with its name has another id.
    kStranger,   // No broker has a mark for it.
  };
  Origin origin = Origin::kStranger;
};

// Both leave out what is doomed, and what has no segment.
absl::StatusOr<std::vector<LogDirectory>> ListLogs(Disk& disk, const Homes& homes,
                                                   const StoreRows& rows);
absl::StatusOr<std::vector<UnknownLog>> ListUnknownLogs(Disk& disk, const Homes& homes,
                                                        const StoreRows& rows);

}  // namespace inlog::internal
