// Describes a share group from its state, in an owner and in a read-only engine alike.
#pragma once

#include <string_view>
#include <vector>

#include "core/cluster_reader.h"

namespace inlog::internal {

// These implement the methods of Admin with the same names. They may read records.
absl::StatusOr<ShareGroupDescription> DescribeShareGroup(const ClusterReader& cluster,
                                                         std::string_view name, absl::Time now);
absl::StatusOr<std::vector<ShareRecordDescription>> ListShareRecords(
    const ClusterReader& cluster, std::string_view name, const ShareRecordFilter& filter,
    size_t limit);

}  // namespace inlog::internal
