// What `groups` and `share-groups` have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/group_reset.h"
#include "cli/table.h"
#include "cli/target.h"

namespace inlog::cli {

class GroupCommand : public Command {
 protected:
  struct ListedGroup {
    std::string name{};
    std::string state{};
  };

  explicit GroupCommand(GroupReset::Of kind) : reset_(kind) {}

  // All flags in the order of the help: the actions, what they apply to, the details, the reset.
  std::vector<Flag> FlagsWith(const std::vector<Flag>& actions, const std::vector<Flag>& details);
  // Checks the target, and fills in `selections_`.
  absl::Status ReadTopics();
  // Call it after the command's own checks.
  absl::Status PrepareSharedFlags();

  int CountSharedActions() const {
    return CountGiven(list_, describe_, reset_offsets_, delete_, delete_offsets_);
  }
  // `writes` is about the command's own actions.
  absl::StatusOr<Cluster*> Open(Session& session, bool writes) const;
  absl::Status List(const std::vector<ListedGroup>& groups) const;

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
  bool state_ = false;
  Format format_;
  GroupReset reset_;
  // Each command declares the flags of these three, because they mean something else in each.
  bool verbose_ = false;
  std::vector<std::string> topics_;
  std::optional<int64_t> offset_;

  // What --topic selects.
  std::vector<OffsetReset> selections_;
};

}  // namespace inlog::cli
