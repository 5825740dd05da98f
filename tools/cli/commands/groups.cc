#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "cli/cluster_view.h"
#include "cli/console.h"
#include "cli/group_command.h"
#include "cli/group_tables.h"
#include "cli/interrupt.h"
#include "cli/table.h"
#include "cli/text.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr char kGroupsDetails[] = R"(Examples:
  inlog groups --dir data --describe --group billing
  inlog groups --dir data --describe --all-groups --verbose --watch
  inlog groups --dir data --skip --group billing --topic orders:2 --offset 17
  inlog groups --dir data --reset-offsets --group billing --topic orders --to-earliest --execute
  inlog groups --dir data --reset-offsets --group billing --all-topics --by-duration PT1H
  inlog groups --dir data --delete-offsets --group billing --topic refunds)";

constexpr char kClearScreen[] = "\x1b[H\x1b[2J";

using Groups = std::vector<GroupDescription>;

// Waits for `time`, unless a signal comes or the output's reader leaves.
absl::Status PauseOutput(absl::Duration time) {
  constexpr absl::Duration kSlice = absl::Milliseconds(50);
  for (; time > absl::ZeroDuration() && !Interrupted(); time -= kSlice) {
    absl::SleepFor(std::min(time, kSlice));
    INLOG_RETURN_IF_ERROR(CheckOutput());
  }
  return absl::OkStatus();
}

class GroupsCommand final : public GroupCommand {
 public:
  GroupsCommand() : GroupCommand(GroupReset::Of::kConsumerGroups) {}

  Usage usage() override {
    return {
        .name = "groups",
        .summary = "List, describe, reset, resume or delete consumer groups",
        .flags = FlagsWith(
            {
                {"--resume", "", &resume_, "Make a running listener retry where it has paused"},
                {"--skip", "", &skip_, "Make it go past the record at which it has paused"},
                {"--offset", "N", &offset_, "Skip only if the record has this offset"},
            },
            {
                {"--verbose", "", &verbose_,
                 "Add the lag in seconds, last commit and problem; or the members' partitions"},
                {"--watch", "", &watch_, "Describe again and again, until interrupted"},
                {"--interval", "DURATION", &interval_, "... this often (default 2s)"},
                {"--topic", "NAME[:0,1]", &topics_,
                 "What to reset, forget, resume or skip; may repeat"},
            }),
        .details = kGroupsDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(ReadTopics());
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {CountSharedActions() + CountGiven(resume_, skip_) != 1,
         "give exactly one of --list, --describe, --reset-offsets, --delete, --delete-offsets, "
         "--resume and --skip"},
        {(resume_ || skip_) && groups_.size() != 1, "--resume and --skip need one --group"},
        {offset_ && !skip_, "--offset needs --skip"},
        {skip_ && topics_.empty(), "--skip needs --topic"},
        {(resume_ || skip_) && target_.is_kafka(), "--resume and --skip need --dir"},
        {watch_ && !describe_, "--watch needs --describe"},
        {interval_ && !watch_, "--interval needs --watch"},
        {interval_ == absl::ZeroDuration(), "--interval must be more than 0"},
        {delete_offsets_ && (groups_.size() != 1 || topics_.empty()),
         "--delete-offsets needs --topic and one --group"},
        {CountGiven(offsets_, members_, state_) > 1,
         "give at most one of --offsets, --members and --state"},
        {(offsets_ || members_ || verbose_) && !describe_,
         "--offsets, --members and --verbose need --describe"},
        {!topics_.empty() && !reset_offsets_ && !delete_offsets_ && !resume_ && !skip_,
         "--topic needs --reset-offsets, --delete-offsets, --resume or --skip"},
    }));
    return PrepareSharedFlags();
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, Open(session, resume_ || skip_));
    if (reset_offsets_) return reset_.Run(*cluster, groups_, format_);
    if (delete_offsets_) return DeleteOffsets(cluster->admin());
    if (describe_) return watch_ ? Watch(session, cluster) : Describe(session, *cluster);
    INLOG_ASSIGN_OR_RETURN(const Groups groups, DescribeGroups(cluster->admin(), groups_));
    if (list_) return List(Listed(groups));
    return delete_ ? Delete(cluster->admin(), groups) : Resume(cluster->admin(), groups.front());
  }

 private:
  static std::vector<ListedGroup> Listed(const Groups& groups) {
    std::vector<ListedGroup> listed;
    for (const GroupDescription& group : groups)
      listed.push_back({group.name, StateName(group.state)});
    return listed;
  }

  absl::Status Describe(const Session& session, Cluster& cluster) const {
    GroupsView view{.time = absl::FromUnixMillis(cluster.runtime().WallTimeMs())};
    if (watch_ && OutputIsTerminal()) INLOG_RETURN_IF_ERROR(Print(kClearScreen));
    // First, because the holder's state may be the reason why a group is unknown.
    if (session.holder().is_down()) PrintNote("inlog: warning: " + session.holder().trouble);
    INLOG_ASSIGN_OR_RETURN(view.groups, DescribeGroups(cluster.admin(), groups_));
    if (!target_.is_kafka()) {
      INLOG_ASSIGN_OR_RETURN(view.transactions, cluster.admin().ListTransactions());
    }
    for (const GroupDescription& group : view.groups) {
      if (group.members.empty() && group.state != GroupState::kEmpty) {
        PrintNote(absl::StrFormat(
            "Consumer group '%s' has active members, but this librdkafka cannot list them.",
            group.name));
      } else if (group.members.empty() && !format_.json()) {
        PrintNote(absl::StrFormat("Consumer group '%s' has no active members.", group.name));
      }
    }
    if (state_ || members_ || !verbose_) PrintObstacles(view);
    if (state_) return StateTable(view).Print(format_);
    if (members_) return MembersTable(view, verbose_ || format_.json()).Print(format_);
    return OffsetsTable(view, verbose_).Print(format_);
  }

  absl::Status Watch(Session& session, Cluster* cluster) const {
    while (true) {
      const absl::Status shown = Describe(session, *cluster);
      // A group without commits exists only while it has members, and holders come and go.
      if (ReasonOf(shown) == Reason::kUnknownGroup) {
        PrintError(shown);
      } else if (!session.LostHolder(shown)) {
        INLOG_RETURN_IF_ERROR(shown);
      }
      INLOG_RETURN_IF_ERROR(PauseOutput(interval_.value_or(absl::Seconds(2))));
      if (Interrupted()) return absl::OkStatus();
      if (!format_.json()) INLOG_RETURN_IF_ERROR(Print("\n"));
      if (target_.is_kafka()) continue;
      INLOG_ASSIGN_OR_RETURN(cluster, target_.OpenForReading(session));
    }
  }

  bool Selects(const TopicPartition& partition) const {
    return selections_.empty() || std::ranges::any_of(selections_, [&](const OffsetReset& each) {
             return each.topic == partition.topic &&
                    (each.partitions.empty() ||
                     std::ranges::count(each.partitions, partition.partition) > 0);
           });
  }

  absl::Status Resume(Admin& admin, const GroupDescription& group) const {
    std::set<TopicPartition> paused;
    for (const MemberDescription& member : group.members) {
      for (const StuckRecord& record : member.stuck) {
        if (!Selects(record.partition)) continue;
        if (offset_.value_or(record.offset) != record.offset) {
          return Invalid(
              "group %s is paused at offset %d of %s, and not at %d, so nothing was skipped",
              group.name, record.offset, record.partition.ToString(), *offset_);
        }
        paused.insert(record.partition);
      }
    }
    if (group.members.empty())
      return Invalid("group %s has no members; to move it, use --reset-offsets", group.name);
    if (paused.empty()) {
      return Invalid("group %s has no paused partition%s", group.name,
                     selections_.empty() ? "" : " that --topic selects");
    }
    Table table({"GROUP", "TOPIC", "PARTITION", "OFFSET", "ACTION", "ERROR"});
    absl::Status status;
    for (const TopicPartition& partition : paused) {
      const absl::StatusOr<StuckRecord> record = admin.ResumePartition(
          group.name, partition, skip_ ? AtStuckRecord::kSkip : AtStuckRecord::kRetry);
      status.Update(record.status());
      if (!record.ok()) continue;
      table.Add({group.name, partition.topic, partition.partition, record->offset,
                 skip_ ? "skip" : "retry", record->error});
    }
    if (!table.empty()) status.Update(table.Print(format_));
    return status;
  }

  absl::Status Delete(Admin& admin, const Groups& groups) const {
    std::vector<std::string> names;
    for (const GroupDescription& group : groups) names.push_back(group.name);
    return DeleteGroups(names, "consumer", format_,
                        [&](const std::string& name) { return admin.DeleteGroup(name); });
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

  bool resume_ = false;
  bool skip_ = false;
  bool watch_ = false;
  std::optional<absl::Duration> interval_;
};

}  // namespace

std::unique_ptr<Command> NewGroupsCommand() { return std::make_unique<GroupsCommand>(); }

}  // namespace inlog::cli
