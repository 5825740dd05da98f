#include "cli/group_command.h"

#include <algorithm>

#include "cli/text.h"

namespace inlog::cli {

std::vector<Flag> GroupCommand::FlagsWith(const std::vector<Flag>& actions,
                                          const std::vector<Flag>& details) {
  const std::vector<Flag> first = {
      target_.directory_flag(),
      target_.servers_flag(),
      target_.config_flag(),
      {"--list", "", &list_, "Print the groups' names"},
      {"--describe", "", &describe_, "Print each partition's offset and lag"},
      {"--reset-offsets", "", &reset_offsets_, "Move a group that has no members"},
      {"--delete", "", &delete_, "Delete a group that has no members, and its offsets"},
      {"--delete-offsets", "", &delete_offsets_, "Forget its offsets in a topic"},
  };
  const std::vector<Flag> middle = {
      {"--group", "NAME", &groups_, "The group; may repeat"},
      {"--all-groups", "", &all_groups_, "Every group"},
      format_.flag(),
      {"--offsets", "", &offsets_, "Describe the partitions (default)"},
      {"--members", "", &members_, "Describe the members"},
      {"--state", "", &state_, "List or describe the groups' states"},
  };
  return Joined(Joined(first, actions), Joined(Joined(middle, details), reset_.flags()));
}

absl::Status GroupCommand::ReadTopics() {
  INLOG_RETURN_IF_ERROR(target_.Check());
  for (const std::string& topic : topics_) {
    INLOG_ASSIGN_OR_RETURN(selections_.emplace_back(), ParseTopicSelection(topic));
  }
  return absl::OkStatus();
}

absl::Status GroupCommand::PrepareSharedFlags() {
  INLOG_RETURN_IF_ERROR(FirstMistake({
      {!list_ && all_groups_ != groups_.empty(), "give either --group or --all-groups"},
      {list_ && !groups_.empty(), "--list cannot go with --group"},
      {std::ranges::count(groups_, "") > 0, "--group must not be empty"},
      {state_ && !describe_ && !list_, "--state needs --list or --describe"},
      {reset_.exports() && format_.json(), "--export cannot go with --format json"},
      {reset_.used() && !reset_offsets_,
       "--execute, --dry-run and flags such as --to-earliest need --reset-offsets"},
  }));
  return reset_offsets_ ? reset_.Prepare(selections_) : absl::OkStatus();
}

absl::StatusOr<Cluster*> GroupCommand::Open(Session& session, bool writes) const {
  return writes || delete_ || delete_offsets_ || reset_.executes()
             ? target_.Open(session)
             : target_.OpenForReading(session);
}

absl::Status GroupCommand::List(const std::vector<ListedGroup>& groups) const {
  Table table({"GROUP", "STATE"});
  std::string names;
  for (const ListedGroup& group : groups) {
    table.Add({group.name, group.state});
    names += OneLine(group.name) + "\n";
  }
  return state_ ? table.Print(format_) : table.PrintJsonOr(names, format_);
}

}  // namespace inlog::cli
