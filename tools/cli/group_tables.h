// What `groups` prints.
#pragma once

#include <functional>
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

// Deletes the groups until one fails, and prints those that it has deleted. `kind` is "consumer" or
// "share".
absl::Status DeleteGroups(const std::vector<std::string>& names, const char* kind,
                          const Format& format,
                          const std::function<absl::Status(const std::string& name)>& erase);

}  // namespace inlog::cli
