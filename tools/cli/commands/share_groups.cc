#include <algorithm>

#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/group_reset.h"
#include "cli/group_tables.h"
#include "cli/share_tables.h"
#include "cli/target.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

constexpr char kShareGroupsDetails[] = R"(Examples:
  inlog share-groups --dir data --describe --group workers --verbose
  inlog share-groups --dir data --describe --group workers --records --only parked
  inlog share-groups --dir data --retry-parked --group workers
  inlog share-groups --dir data --discard-parked --group workers --topic jobs:0 --offset 17
  inlog share-groups --dir data --reset-offsets --group workers --topic jobs --to-latest --execute)";

class ShareGroupsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "share-groups",
        .summary = "List, describe, reset or delete share groups, and retry parked records",
        .flags = Joined(
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--list", "", &list_, "Print the groups' names"},
                {"--describe", "", &describe_, "Print each partition's start offset and lag"},
                {"--reset-offsets", "", &reset_offsets_, "Move a group that has no members"},
                {"--delete", "", &delete_, "Delete a group that has no members"},
                {"--delete-offsets", "", &delete_offsets_, "Forget its state in a topic"},
                {"--retry-parked", "", &retry_, "Give parked records all their attempts again"},
                {"--discard-parked", "", &discard_, "Finish parked records without handling them"},
                {"--group", "NAME", &groups_, "The group; may repeat"},
                {"--all-groups", "", &all_groups_, "Every group"},
                {"--offsets", "", &offsets_, "Describe the partitions (default)"},
                {"--members", "", &members_, "Describe the members"},
                {"--state", "", &state_, "List or describe the groups' states"},
                {"--records", "", &records_, "Describe the records in flight, delayed and parked"},
                {"--only",
                 "STATE",
                 &only_,
                 "... only those in this state",
                 false,
                 {"in-flight", "delayed", "parked"}},
                {"--limit", "N", &limit_, "... at most this many of each group (default 1000)"},
                {"--timeout", "MS", &timeout_ms_, "Ignored: there is no rebalance to wait for"},
                {"--verbose", "", &verbose_, "Add the counts of records, or the group's settings"},
                format_.flag(),
                {"--topic", "NAME[:0,1]", &topics_,
                 "What to reset, forget, list, retry or discard; may repeat"},
                {"--offset", "N", &offset_, "List, retry or discard only this offset"},
            },
            reset_.flags()),
        .details = kShareGroupsDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    for (const std::string& topic : topics_) {
      INLOG_ASSIGN_OR_RETURN(selections_.emplace_back(), ParseTopicSelection(topic));
    }
    const bool chooses_records = records_ || retry_ || discard_;
    const bool names_partitions = std::ranges::any_of(
        selections_, [](const OffsetReset& each) { return !each.partitions.empty(); });
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {CountGiven(list_, describe_, reset_offsets_, delete_, delete_offsets_, retry_, discard_) !=
             1,
         "give exactly one of --list, --describe, --reset-offsets, --delete, --delete-offsets, "
         "--retry-parked and --discard-parked"},
        {!list_ && all_groups_ != groups_.empty(), "give either --group or --all-groups"},
        {list_ && !groups_.empty(), "--list cannot go with --group"},
        {std::ranges::count(groups_, "") > 0, "--group must not be empty"},
        {CountGiven(offsets_, members_, state_, records_) > 1,
         "give at most one of --offsets, --members, --state and --records"},
        {CountGiven(offsets_, members_, records_, verbose_) > 0 && !describe_,
         "--offsets, --members, --records and --verbose need --describe"},
        {state_ && !describe_ && !list_, "--state needs --list or --describe"},
        {(only_ || limit_) && !records_, "--only and --limit need --records"},
        {delete_offsets_ && (groups_.size() != 1 || topics_.empty() || names_partitions),
         "--delete-offsets needs one --group, and --topic without partitions"},
        {discard_ && topics_.empty(), "--discard-parked needs --topic"},
        {offset_ && !(chooses_records && names_partitions),
         "--offset needs --topic NAME:PARTITION, and --records, --retry-parked or "
         "--discard-parked"},
        {!topics_.empty() && !reset_offsets_ && !delete_offsets_ && !chooses_records,
         "--topic needs --reset-offsets, --delete-offsets, --records, --retry-parked or "
         "--discard-parked"},
        {reset_.exports() && format_.json(), "--export cannot go with --format json"},
        {reset_.used() && !reset_offsets_,
         "--execute and flags such as --to-earliest need --reset-offsets"},
    }));
    return reset_offsets_ ? reset_.Prepare(selections_) : absl::OkStatus();
  }

  absl::Status Run(Session& session) override {
    const bool writes = delete_ || delete_offsets_ || retry_ || discard_ || reset_.executes();
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster,
                           writes ? target_.Open(session) : target_.OpenForReading(session));
    if (reset_offsets_) return reset_.Run(*cluster, groups_, format_);
    Admin& admin = cluster->admin();
    INLOG_ASSIGN_OR_RETURN(const ShareGroups groups, DescribeShareGroups(admin, groups_));
    // A misspelt topic must not look like a topic without records.
    for (const OffsetReset& selection : selections_) {
      INLOG_RETURN_IF_ERROR(admin.DescribeTopic(selection.topic).status());
    }
    if (list_) return List(groups);
    if (describe_) return Describe(admin, groups);
    if (delete_offsets_) return DeleteOffsets(admin);
    return delete_ ? Delete(admin, groups) : ResolveParked(admin, groups);
  }

 private:
  std::vector<ShareRecordFilter> Filters() const {
    ShareRecordFilter filter{.offset = offset_};
    using enum ShareRecordState;
    for (const ShareRecordState state : {kInFlight, kDelayed, kParked}) {
      if (only_ == StateName(state)) filter.state = state;
    }
    if (selections_.empty()) return {filter};
    std::vector<ShareRecordFilter> filters;
    for (const OffsetReset& selection : selections_) {
      filter.topic = selection.topic;
      if (selection.partitions.empty()) filters.push_back(filter);
      for (const int32_t number : selection.partitions)
        filters.emplace_back(filter).partition = number;
    }
    return filters;
  }

  absl::Status List(const ShareGroups& groups) const {
    Table table({"GROUP", "STATE"});
    std::string names;
    for (const ShareGroupDescription& group : groups) {
      table.Add({group.name, StateName(group)});
      names += OneLine(group.name) + "\n";
    }
    return state_ ? table.Print(format_) : table.PrintJsonOr(names, format_);
  }

  absl::Status Describe(Admin& admin, const ShareGroups& groups) const {
    if (state_) return ShareStateTable(groups, verbose_ || format_.json()).Print(format_);
    if (members_) return ShareMembersTable(groups).Print(format_);
    if (!records_) return ShareOffsetsTable(groups, verbose_ || format_.json()).Print(format_);
    INLOG_ASSIGN_OR_RETURN(
        const Table table,
        ShareRecordsTable(admin, groups, Filters(), static_cast<size_t>(limit_.value_or(1000))));
    return table.Print(format_);
  }

  absl::Status ResolveParked(Admin& admin, const ShareGroups& groups) const {
    const ParkedAction action = retry_ ? ParkedAction::kRetry : ParkedAction::kDiscard;
    Table table({"GROUP", retry_ ? "RETRIED" : "DISCARDED"});
    int64_t total = 0;
    for (const ShareGroupDescription& group : groups) {
      const int64_t before = total;
      for (const ShareRecordFilter& filter : Filters()) {
        INLOG_ASSIGN_OR_RETURN(const int64_t count,
                               admin.ResolveParked(group.name, filter, action));
        total += count;
      }
      table.Add({group.name, total - before});
    }
    if (offset_ && total == 0) return Invalid("no record is parked at offset %d", *offset_);
    return table.Print(format_);
  }

  absl::Status Delete(Admin& admin, const ShareGroups& groups) const {
    std::vector<std::string> names;
    for (const ShareGroupDescription& group : groups) names.push_back(group.name);
    return DeleteGroups(names, "share", format_,
                        [&](const std::string& name) { return admin.DeleteShareGroup(name); });
  }

  absl::Status DeleteOffsets(Admin& admin) const {
    Table table({"TOPIC", "STATUS"});
    for (const OffsetReset& selection : selections_) {
      INLOG_RETURN_IF_ERROR(admin.DeleteShareOffsets(groups_[0], selection.topic));
      table.Add({selection.topic, "Successful"});
    }
    return table.Print(format_);
  }

  Target target_;
  bool list_ = false;
  bool describe_ = false;
  bool reset_offsets_ = false;
  bool delete_ = false;
  bool delete_offsets_ = false;
  bool retry_ = false;
  bool discard_ = false;
  std::vector<std::string> groups_;
  bool all_groups_ = false;
  bool offsets_ = false;
  bool members_ = false;
  bool state_ = false;
  bool records_ = false;
  std::optional<std::string> only_;
  std::optional<int64_t> limit_;
  std::optional<int64_t> timeout_ms_;
  bool verbose_ = false;
  std::vector<std::string> topics_;
  std::optional<int64_t> offset_;
  Format format_;
  GroupReset reset_{GroupReset::Of::kShareGroups};

  // What --topic selects.
  std::vector<OffsetReset> selections_;
};

}  // namespace

std::unique_ptr<Command> NewShareGroupsCommand() { return std::make_unique<ShareGroupsCommand>(); }

}  // namespace inlog::cli
