#include <algorithm>

#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/console.h"
#include "cli/group_command.h"
#include "cli/group_tables.h"
#include "cli/share_tables.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

constexpr char kShareGroupsDetails[] = R"(Examples:
  inlog share-groups --dir data --describe --group workers --verbose
  inlog share-groups --dir data --describe --group workers --records --only parked
  inlog share-groups --dir data --retry-parked --group workers
  inlog share-groups --dir data --discard-parked --group workers --topic jobs:0 --offset 17
  inlog share-groups --dir data --reset-offsets --group workers --topic jobs --to-latest --execute)";

class ShareGroupsCommand final : public GroupCommand {
 public:
  ShareGroupsCommand() : GroupCommand(GroupReset::Of::kShareGroups) {}

  Usage usage() override {
    return {
        .name = "share-groups",
        .summary = "List, describe, reset or delete share groups, and retry parked records",
        .flags = FlagsWith(
            {
                {"--retry-parked", "", &retry_, "Give parked records all their attempts again"},
                {"--discard-parked", "", &discard_, "Finish parked records without handling them"},
            },
            {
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
                {"--topic", "NAME[:0,1]", &topics_,
                 "What to reset, forget, list, retry or discard; may repeat"},
                {"--offset", "N", &offset_, "List, retry or discard only this offset"},
            }),
        .details = kShareGroupsDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(ReadTopics());
    const bool chooses_records = records_ || retry_ || discard_;
    const bool names_partitions = std::ranges::any_of(
        selections_, [](const OffsetReset& each) { return !each.partitions.empty(); });
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {CountSharedActions() + CountGiven(retry_, discard_) != 1,
         "give exactly one of --list, --describe, --reset-offsets, --delete, --delete-offsets, "
         "--retry-parked and --discard-parked"},
        {CountGiven(offsets_, members_, state_, records_) > 1,
         "give at most one of --offsets, --members, --state and --records"},
        {CountGiven(offsets_, members_, records_, verbose_) > 0 && !describe_,
         "--offsets, --members, --records and --verbose need --describe"},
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
    }));
    return PrepareSharedFlags();
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, Open(session, retry_ || discard_));
    if (reset_offsets_) return reset_.Run(*cluster, groups_, format_);
    Admin& admin = cluster->admin();
    INLOG_ASSIGN_OR_RETURN(const ShareGroups groups, DescribeShareGroups(admin, groups_));
    // A misspelt topic must not look like a topic without records.
    for (const OffsetReset& selection : selections_) {
      INLOG_RETURN_IF_ERROR(admin.DescribeTopic(selection.topic).status());
    }
    if (list_) return List(Listed(groups));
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

  static std::vector<ListedGroup> Listed(const ShareGroups& groups) {
    std::vector<ListedGroup> listed;
    for (const ShareGroupDescription& group : groups)
      listed.push_back({group.name, StateName(group)});
    return listed;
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

  bool retry_ = false;
  bool discard_ = false;
  bool records_ = false;
  std::optional<std::string> only_;
  std::optional<int64_t> limit_;
  std::optional<int64_t> timeout_ms_;
};

}  // namespace

std::unique_ptr<Command> NewShareGroupsCommand() { return std::make_unique<ShareGroupsCommand>(); }

}  // namespace inlog::cli
