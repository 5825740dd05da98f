#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/group_reset.h"
#include "cli/table.h"
#include "cli/target.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

constexpr char kGroupsDetails[] = R"(Examples:
  inlog groups --dir data --describe --group billing
  inlog groups --dir data --reset-offsets --group billing --topic orders --to-earliest --execute
  inlog groups --dir data --reset-offsets --group billing --all-topics --by-duration PT1H
  inlog groups --dir data --delete-offsets --group billing --topic refunds)";

using Groups = std::vector<GroupDescription>;

// HOST and COORDINATOR are always unknown. They keep the other columns where scripts expect them.

Table OffsetsTable(const Groups& groups) {
  Table table({"GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG",
               "CONSUMER-ID", "HOST", "CLIENT-ID"});
  for (const GroupDescription& group : groups) {
    std::map<std::string, std::string> client_of;
    for (const MemberDescription& member : group.members) {
      client_of[member.member_id] = member.client_id;
    }
    for (const GroupPartition& each : group.partitions) {
      table.Add({group.name, each.partition.topic, each.partition.partition,
                 OrUnknown(each.committed), OrUnknown(each.end), OrUnknown(each.lag),
                 UnknownIfEmpty(each.member_id), Unknown(),
                 UnknownIfEmpty(client_of[each.member_id])});
    }
  }
  return table;
}

Table MembersTable(const Groups& groups, bool verbose) {
  std::vector<std::string> headings = {"GROUP", "CONSUMER-ID", "HOST", "CLIENT-ID", "#PARTITIONS"};
  if (verbose) headings.emplace_back("ASSIGNMENT");
  Table table(headings);
  for (const GroupDescription& group : groups) {
    for (const MemberDescription& member : group.members) {
      std::vector<Cell> row = {group.name, member.member_id, Unknown(),
                               UnknownIfEmpty(member.client_id), std::ssize(member.assignment)};
      if (verbose) row.emplace_back(NamesOf(member.assignment));
      table.Add(std::move(row));
    }
  }
  return table;
}

Table StateTable(const Groups& groups) {
  Table table({"GROUP", "COORDINATOR (ID)", "ASSIGNMENT-STRATEGY", "STATE", "#MEMBERS"});
  for (const GroupDescription& group : groups) {
    table.Add({group.name, Unknown(), UnknownIfEmpty(group.assignor), StateName(group.state),
               std::ssize(group.members)});
  }
  return table;
}

class GroupsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "groups",
        .summary = "List, describe, reset or delete consumer groups",
        .flags = Joined(
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--list", "", &list_, "Print the groups' names"},
                {"--describe", "", &describe_, "Print each partition's offset, lag and member"},
                {"--reset-offsets", "", &reset_offsets_, "Move a group that has no members"},
                {"--delete", "", &delete_, "Delete a group that has no members, and its offsets"},
                {"--delete-offsets", "", &delete_offsets_, "Forget its offsets in a topic"},
                {"--group", "NAME", &groups_, "The group; may repeat"},
                {"--all-groups", "", &all_groups_, "Every group"},
                {"--offsets", "", &offsets_, "Describe the partitions (default)"},
                {"--members", "", &members_, "Describe the members"},
                {"--verbose", "", &verbose_, "... with their partitions"},
                {"--state", "", &state_, "List or describe the groups' states"},
                format_.flag(),
                {"--topic", "NAME[:0,1]", &topics_, "What to reset or forget; may repeat"},
            },
            reset_.flags()),
        .details = kGroupsDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {CountGiven(list_, describe_, reset_offsets_, delete_, delete_offsets_) != 1,
         "give exactly one of --list, --describe, --reset-offsets, --delete and --delete-offsets"},
        {delete_offsets_ && (groups_.size() != 1 || topics_.empty()),
         "--delete-offsets needs --topic and one --group"},
        {!list_ && all_groups_ != groups_.empty(), "give either --group or --all-groups"},
        {list_ && !groups_.empty(), "--list cannot go with --group"},
        {std::ranges::count(groups_, "") > 0, "--group must not be empty"},
        {CountGiven(offsets_, members_, state_) > 1,
         "give at most one of --offsets, --members and --state"},
        {(offsets_ || members_ || verbose_) && !describe_,
         "--offsets, --members and --verbose need --describe"},
        {state_ && !describe_ && !list_, "--state needs --list or --describe"},
        {!topics_.empty() && !reset_offsets_ && !delete_offsets_,
         "--topic needs --reset-offsets or --delete-offsets"},
        {reset_.exports() && format_.json(), "--export cannot go with --format json"},
        {reset_.used() && !reset_offsets_,
         "--execute and flags such as --to-earliest need --reset-offsets"},
    }));
    for (const std::string& topic : topics_) {
      INLOG_ASSIGN_OR_RETURN(selections_.emplace_back(), ParseTopicSelection(topic));
    }
    return reset_offsets_ ? reset_.Prepare(selections_) : absl::OkStatus();
  }

  absl::Status Run(Session& session) override {
    const bool writes = delete_ || delete_offsets_ || reset_.executes();
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster,
                           writes ? target_.Open(session) : target_.OpenForReading(session));
    if (reset_offsets_) return reset_.Run(*cluster, groups_, format_);
    if (delete_offsets_) return DeleteOffsets(cluster->admin());
    INLOG_ASSIGN_OR_RETURN(const Groups groups, DescribeGroups(cluster->admin(), groups_));
    if (list_) return List(groups);
    return describe_ ? Describe(groups) : Delete(cluster->admin(), groups);
  }

 private:
  absl::Status List(const Groups& groups) const {
    Table table({"GROUP", "STATE"});
    std::string names;
    for (const GroupDescription& group : groups) {
      table.Add({group.name, StateName(group.state)});
      names += OneLine(group.name) + "\n";
    }
    return state_ ? table.Print(format_) : table.PrintJsonOr(names, format_);
  }

  absl::Status Describe(const Groups& groups) const {
    for (const GroupDescription& group : groups) {
      if (group.members.empty() && !format_.json()) {
        PrintNote(absl::StrFormat("Consumer group '%s' has no active members.", group.name));
      }
    }
    if (state_) return StateTable(groups).Print(format_);
    if (members_) return MembersTable(groups, verbose_ || format_.json()).Print(format_);
    return OffsetsTable(groups).Print(format_);
  }

  absl::Status Delete(Admin& admin, const Groups& groups) const {
    Table table({"GROUP"});
    std::string text;
    absl::Status status;
    for (const GroupDescription& group : groups) {
      status = admin.DeleteGroup(group.name);
      if (!status.ok()) break;
      table.Add({group.name});
      absl::StrAppendFormat(&text, "Deletion of requested consumer groups ('%s') was successful.\n",
                            group.name);
    }
    status.Update(table.PrintJsonOr(text, format_));
    return status;
  }

  absl::Status DeleteOffsets(Admin& admin) const {
    std::set<TopicPartition> partitions;
    for (const OffsetReset& selection : selections_) {
      for (const int32_t number : selection.partitions)
        partitions.insert({selection.topic, number});
      if (!selection.partitions.empty()) continue;
      INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, admin.DescribeTopic(selection.topic));
      for (const PartitionDescription& each : topic.partitions)
        partitions.insert({topic.name, each.partition});
    }
    INLOG_RETURN_IF_ERROR(admin.DeleteOffsets(groups_[0], {partitions.begin(), partitions.end()}));
    Table table({"TOPIC", "PARTITION", "STATUS"});
    for (const auto& [topic, number] : partitions) table.Add({topic, number, "Successful"});
    if (!format_.json()) {
      INLOG_RETURN_IF_ERROR(Print(absl::StrFormat(
          "Request succeeded for deleting offsets from group %s.\n\n", OneLine(groups_[0]))));
    }
    return table.Print(format_);
  }

  Target target_;
  bool list_ = false;
  bool describe_ = false;
  bool reset_offsets_ = false;
  bool delete_ = false;
  bool delete_offsets_ = false;
  std::vector<std::string> groups_;
  bool all_groups_ = false;
  bool offsets_ = false;
  bool members_ = false;
  bool verbose_ = false;
  bool state_ = false;
  std::vector<std::string> topics_;
  Format format_;
  GroupReset reset_;

  // What --topic selects.
  std::vector<OffsetReset> selections_;
};

}  // namespace

std::unique_ptr<Command> NewGroupsCommand() { return std::make_unique<GroupsCommand>(); }

}  // namespace inlog::cli
