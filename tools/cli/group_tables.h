// What `groups --describe` prints.
#pragma once

#include <vector>

#include "absl/time/time.h"
#include "cli/table.h"
#include "inlog/admin.h"

namespace inlog::cli {

struct GroupsView {
  std::vector<GroupDescription> groups{};
  // Empty on Kafka.
  std::vector<TransactionDescription> transactions{};
  absl::Time time{};
};

// Kafka's columns come first. `verbose` adds more after them.
Table OffsetsTable(const GroupsView& view, bool verbose);
Table MembersTable(const GroupsView& view, bool verbose);
Table StateTable(const GroupsView& view);

// Prints the PROBLEM column of the verbose OffsetsTable on standard error.
void PrintObstacles(const GroupsView& view);

}  // namespace inlog::cli
