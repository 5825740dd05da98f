// Which brokers a cluster has, and where their directories are. The layout is needed to find the
// copies of the metadata, so it is a separate text file in the engine's directory:
//
//   cluster <id> lineage <number>
//   voter <directory>         one line a broker; "learner" until its copy of the metadata counts
//   crc <CRC-32C of the lines above>
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "env/disk.h"
#include "inlog/types.h"

namespace inlog::internal {

inline constexpr std::string_view kLayoutFileName = "cluster.layout";
// Where Runtime::OpenStore keeps its stores, within the engine's directory.
inline constexpr std::string_view kStoresDirectoryName = "stores";

// Relative to the engine's directory.
std::string DefaultBrokerDirectory(BrokerId id);

struct Layout {
  struct Place {
    // Absolute, or relative to the engine's directory so that the whole directory can be moved or
    // copied.
    std::string directory;
    bool voter = true;

    friend bool operator==(const Place&, const Place&) = default;
  };

  static std::optional<Layout> Parse(std::string_view text);
  std::string Serialize() const;

  TopicId cluster;
  int64_t lineage = 0;
  // Broker 1 first.
  std::vector<Place> brokers;

  friend bool operator==(const Layout&, const Layout&) = default;
};

// The layout in an engine's `directory`. Nothing if the file is missing or damaged.
absl::StatusOr<std::optional<Layout>> ReadLayoutIn(Disk& disk, const std::string& directory);

}  // namespace inlog::internal
