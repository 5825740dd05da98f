// What `share-groups` prints.
#pragma once

#include <vector>

#include "cli/table.h"
#include "inlog/admin.h"

namespace inlog::cli {

using ShareGroups = std::vector<ShareGroupDescription>;

// Kafka's name for the group's state.
const char* StateName(const ShareGroupDescription& group);
// "in-flight", "delayed" or "parked".
const char* StateName(ShareRecordState state);

// Kafka's columns come first. `verbose` adds more after them.
Table ShareOffsetsTable(const ShareGroups& groups, bool verbose);
Table ShareStateTable(const ShareGroups& groups, bool verbose);
Table ShareMembersTable(const ShareGroups& groups);
// Lists up to `limit` records of each group, and says on standard error if there are more.
absl::StatusOr<Table> ShareRecordsTable(Admin& admin, const ShareGroups& groups,
                                        const std::vector<ShareRecordFilter>& filters,
                                        size_t limit);

}  // namespace inlog::cli
