#include "cli/share_tables.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/console.h"
#include "cli/text.h"

namespace inlog::cli {

const char* StateName(const ShareGroupDescription& group) {
  return group.members.empty() ? "Empty" : "Stable";
}

const char* StateName(ShareRecordState state) {
  return std::array{"in-flight", "delayed", "parked"}.at(static_cast<size_t>(state));
}

Table ShareOffsetsTable(const ShareGroups& groups, bool verbose) {
  std::vector<std::string> headings = {"GROUP", "TOPIC", "PARTITION", "START-OFFSET", "LAG"};
  if (verbose)
    headings.insert(headings.end(), {"LAG-SECONDS", "IN-FLIGHT", "DELAYED", "PARKED", "LOST"});
  Table table(headings);
  for (const ShareGroupDescription& group : groups) {
    for (const SharePartitionDescription& each : group.partitions) {
      std::vector<Cell> row = {group.name, each.partition.topic, each.partition.partition,
                               each.start_offset, OrUnknown(each.lag)};
      if (verbose) {
        row.insert(row.end(), {each.time_lag ? Cell(absl::ToInt64Seconds(*each.time_lag)) : Cell(),
                               each.in_flight, each.delayed, each.parked, each.lost});
      }
      table.Add(std::move(row));
    }
  }
  return table;
}

// HOST and COORDINATOR are always unknown. They keep the other columns where scripts expect them.

Table ShareStateTable(const ShareGroups& groups, bool verbose) {
  std::vector<std::string> headings = {"GROUP", "COORDINATOR (ID)", "STATE", "#MEMBERS"};
  if (verbose) {
    headings.insert(headings.end(),
                    {"ORDER", "LOCK", "ATTEMPTS", "MAX-UNFINISHED", "DEAD-LETTER-TOPIC"});
  }
  Table table(headings);
  for (const ShareGroupDescription& group : groups) {
    const ShareGroupSettings& settings = group.settings;
    std::vector<Cell> row = {group.name, Unknown(), StateName(group), std::ssize(group.members)};
    if (verbose) {
      row.insert(row.end(),
                 {settings.order_by_key ? "key" : "none",
                  absl::FormatDuration(settings.lock_duration), settings.retry.max_attempts,
                  settings.max_unfinished_records, UnknownIfEmpty(settings.dead_letter_topic)});
    }
    table.Add(std::move(row));
  }
  return table;
}

Table ShareMembersTable(const ShareGroups& groups) {
  Table table({"GROUP", "CONSUMER-ID", "HOST", "CLIENT-ID", "ASSIGNMENT"});
  for (const ShareGroupDescription& group : groups) {
    std::map<std::string, std::vector<int32_t>> partitions;
    for (const SharePartitionDescription& each : group.partitions)
      partitions[each.partition.topic].push_back(each.partition.partition);
    for (const ShareMemberDescription& member : group.members) {
      std::vector<std::string> topics;
      for (const std::string& topic : member.topics)
        topics.push_back(topic + ":" + absl::StrJoin(partitions[topic], ","));
      table.Add({group.name, member.member_id, Unknown(), UnknownIfEmpty(member.client_id),
                 absl::StrJoin(topics, ";")});
    }
  }
  return table;
}

absl::StatusOr<Table> ShareRecordsTable(Admin& admin, const ShareGroups& groups,
                                        const std::vector<ShareRecordFilter>& filters,
                                        size_t limit) {
  Table table({"GROUP", "TOPIC", "PARTITION", "OFFSET", "STATE", "ATTEMPTS", "CONSUMER-ID", "UNTIL",
               "ERROR"});
  for (const ShareGroupDescription& group : groups) {
    size_t left = limit;
    for (const ShareRecordFilter& filter : filters) {
      INLOG_ASSIGN_OR_RETURN(const auto records, admin.ListShareRecords(group.name, filter, left));
      left -= records.size();
      for (const ShareRecordDescription& each : records) {
        const Cell until =
            each.until
                ? Cell(absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", *each.until, absl::UTCTimeZone()))
                : Cell();
        table.Add({group.name, each.partition.topic, each.partition.partition, each.offset,
                   StateName(each.state), each.delivery_count, UnknownIfEmpty(each.member_id),
                   until, UnknownIfEmpty(each.error)});
      }
    }
    if (left == 0) {
      PrintNote(absl::StrFormat("Share group '%s' may have more records than --limit %d.",
                                OneLine(group.name), limit));
    }
  }
  return table;
}

}  // namespace inlog::cli
