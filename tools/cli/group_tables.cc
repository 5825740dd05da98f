#include "cli/group_tables.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/console.h"
#include "cli/problems.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

std::vector<Cell> VerboseCells(const GroupsView& view, const GroupDescription& group,
                               const GroupPartition& each) {
  const std::optional<Problem> obstacle = FindObstacle(group, each, view.transactions, view.time);
  return {each.time_lag ? Cell(absl::ToInt64Seconds(*each.time_lag)) : Cell(),
          each.commit_time
              ? Cell(absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", *each.commit_time, absl::UTCTimeZone()))
              : Cell(),
          obstacle ? Cell(obstacle->ToString()) : Cell()};
}

}  // namespace

// HOST and COORDINATOR are always unknown. They keep the other columns where scripts expect them.

Table OffsetsTable(const GroupsView& view, bool verbose) {
  std::vector<std::string> headings = {"GROUP",          "TOPIC",          "PARTITION",
                                       "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG",
                                       "CONSUMER-ID",    "HOST",           "CLIENT-ID"};
  if (verbose) headings.insert(headings.end(), {"LAG-SECONDS", "LAST-COMMIT", "PROBLEM"});
  Table table(headings);
  for (const GroupDescription& group : view.groups) {
    std::map<std::string, std::string> client_of;
    for (const MemberDescription& member : group.members) {
      client_of[member.member_id] = member.client_id;
    }
    for (const GroupPartition& each : group.partitions) {
      std::vector<Cell> row = {group.name,
                               each.partition.topic,
                               each.partition.partition,
                               OrUnknown(each.committed),
                               OrUnknown(each.end),
                               OrUnknown(each.lag),
                               UnknownIfEmpty(each.member_id),
                               Unknown(),
                               UnknownIfEmpty(client_of[each.member_id])};
      if (verbose) std::ranges::move(VerboseCells(view, group, each), std::back_inserter(row));
      table.Add(std::move(row));
    }
  }
  return table;
}

Table MembersTable(const GroupsView& view, bool verbose) {
  std::vector<std::string> headings = {"GROUP", "CONSUMER-ID", "HOST", "CLIENT-ID", "#PARTITIONS"};
  if (verbose) headings.emplace_back("ASSIGNMENT");
  Table table(headings);
  for (const GroupDescription& group : view.groups) {
    for (const MemberDescription& member : group.members) {
      std::vector<Cell> row = {group.name, member.member_id, Unknown(),
                               UnknownIfEmpty(member.client_id), std::ssize(member.assignment)};
      if (verbose) row.emplace_back(NamesOf(member.assignment));
      table.Add(std::move(row));
    }
  }
  return table;
}

Table StateTable(const GroupsView& view) {
  Table table({"GROUP", "COORDINATOR (ID)", "ASSIGNMENT-STRATEGY", "STATE", "#MEMBERS"});
  for (const GroupDescription& group : view.groups) {
    table.Add({group.name, Unknown(), UnknownIfEmpty(group.assignor), StateName(group.state),
               std::ssize(group.members)});
  }
  return table;
}

void PrintObstacles(const GroupsView& view) {
  for (const GroupDescription& group : view.groups) {
    for (const GroupPartition& each : group.partitions) {
      if (const auto obstacle = FindObstacle(group, each, view.transactions, view.time)) {
        PrintNote(OneLine(absl::StrFormat("Consumer group '%s' in %s: %s", group.name,
                                          each.partition.ToString(), obstacle->ToString())));
      }
    }
  }
}

absl::Status DeleteGroups(const std::vector<std::string>& names, const char* kind,
                          const Format& format,
                          const std::function<absl::Status(const std::string& name)>& erase) {
  Table table({"GROUP"});
  std::string text;
  absl::Status status;
  for (const std::string& name : names) {
    status = erase(name);
    if (!status.ok()) break;
    table.Add({name});
    absl::StrAppendFormat(&text, "Deletion of requested %s groups ('%s') was successful.\n", kind,
                          name);
  }
  status.Update(table.PrintJsonOr(text, format));
  return status;
}

}  // namespace inlog::cli
