#include "cli/group_reset.h"

#include <algorithm>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cli/cluster_view.h"
#include "cli/console.h"
#include "cli/offsets_file.h"
#include "cli/properties.h"
#include "cli/text.h"
#include "cli/times.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

using To = OffsetReset::To;

// Says so where a reset did not arrive at the offset or the time that was asked for.
absl::Status WarnIfClamped(Admin& admin, const OffsetReset& reset,
                           const std::vector<CommittedOffset>& results,
                           const std::map<TopicPartition, Offset>& old_offsets) {
  TopicDescription topic;
  if (reset.to == To::kTime) {
    INLOG_ASSIGN_OR_RETURN(topic, admin.DescribeTopic(reset.topic));
  }
  for (const CommittedOffset& result : results) {
    const auto warn = [&](const char* cause) {
      PrintNote(absl::StrFormat("inlog: warning: %s %s, so the new offset is %d",
                                result.partition.ToString(), cause, result.offset));
    };
    const auto old = old_offsets.find(result.partition);
    const auto number = static_cast<size_t>(result.partition.partition);
    if (reset.to == To::kOffset || (reset.to == To::kShift && old != old_offsets.end())) {
      const int64_t reached = result.offset - (reset.to == To::kShift ? old->second : 0);
      if (reached < reset.offset) warn("ends before the offset that was asked for");
      if (reached > reset.offset) warn("starts after the offset that was asked for");
    } else if (number < topic.partitions.size() &&
               result.offset >= topic.partitions[number].offsets.end) {
      warn("has no record at or after that time");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OffsetReset> ParseTopicSelection(const std::string& text) {
  const size_t colon = text.find(':');
  OffsetReset selection = {.topic = text.substr(0, colon)};
  if (colon != std::string::npos) {
    INLOG_ASSIGN_OR_RETURN(selection.partitions, ParseNumbers("--topic", text.substr(colon + 1)));
  }
  return selection;
}

std::vector<Flag> GroupReset::flags() {
  return {
      {"--all-topics", "", &all_topics_, "Reset every partition that the group has committed in"},
      {"--to-earliest", "", &to_earliest_, "... to the first offset"},
      {"--to-latest", "", &to_latest_, "... to the end"},
      {"--to-current", "", &to_current_, "... to what is committed, or else the end"},
      {"--to-offset", "N", &to_offset_, "... to this offset"},
      {"--shift-by", "N", &shift_by_, "... by this many records; negative goes back"},
      {"--to-datetime", "TIME", &to_datetime_, "... to the first record from this time on"},
      {"--by-duration", "DURATION", &by_duration_, "... to this long ago: 90min, 7d or PT1H30M"},
      {"--from-file", "FILE", &file_, "... as the CSV file says: topic,partition,offset"},
      {"--execute", "", &execute_, "Store the new offsets"},
      {"--dry-run", "", &dry_run_, "Only print them (default)"},
      {"--export", "", &export_, "Print them as CSV for --from-file"},
  };
}

int GroupReset::CountTargets() const {
  return CountGiven(to_earliest_, to_latest_, to_current_, to_offset_, shift_by_, to_datetime_,
                    by_duration_, file_);
}

bool GroupReset::used() const {
  return CountTargets() + CountGiven(all_topics_, execute_, dry_run_, export_) > 0;
}

absl::Status GroupReset::Prepare(const std::vector<OffsetReset>& topics) {
  INLOG_RETURN_IF_ERROR(FirstMistake({
      {CountTargets() != 1,
       "give exactly one of --to-earliest, --to-latest, --to-current, --to-offset, --shift-by, "
       "--to-datetime, --by-duration and --from-file"},
      {!file_ && all_topics_ != topics.empty(), "give either --topic or --all-topics"},
      {file_ && !topics.empty(), "--from-file takes the place of --topic"},
      {execute_ && dry_run_, "--execute cannot go with --dry-run"},
      {shift_by_ && !absl::SimpleAtoi(*shift_by_, &target_.offset),
       "--shift-by takes a whole number"},
  }));
  selections_ = topics;
  if (to_latest_ || to_current_) target_.to = To::kLatest;
  if (shift_by_) target_.to = To::kShift;
  if (to_offset_) target_ = {.to = To::kOffset, .offset = *to_offset_};
  if (to_datetime_) {
    INLOG_ASSIGN_OR_RETURN(const absl::Time time, ParseTime(*to_datetime_));
    target_ = {.to = To::kTime, .time = time};
  }
  if (by_duration_) target_ = {.to = To::kTime, .time = absl::Now() - *by_duration_};
  return absl::OkStatus();
}

absl::Status GroupReset::Run(Cluster& cluster, const std::vector<std::string>& groups,
                             const Format& format) {
  INLOG_ASSIGN_OR_RETURN(std::vector<Plan> plans,
                         file_ ? PlanFromFile(groups) : PlanFromFlags(cluster.admin(), groups));
  for (Plan& plan : plans) INLOG_RETURN_IF_ERROR(Resolve(cluster.admin(), plan));
  if (execute_) {
    for (const Plan& plan : plans) INLOG_RETURN_IF_ERROR(Store(cluster, plan));
  } else if (!dry_run_ && !export_) {
    PrintNote("This is a dry run. Add --execute to store these offsets.");
  }
  return Show(plans, /*names_groups=*/groups.size() != 1, format);
}

absl::StatusOr<std::map<TopicPartition, std::optional<Offset>>> GroupReset::OffsetsOf(
    Admin& admin, const std::string& group) const {
  std::map<TopicPartition, std::optional<Offset>> offsets;
  if (shared_) {
    INLOG_ASSIGN_OR_RETURN(const ShareGroupDescription found, admin.DescribeShareGroup(group));
    for (const auto& each : found.partitions) offsets[each.partition] = each.start_offset;
  } else {
    INLOG_ASSIGN_OR_RETURN(const GroupDescription found, admin.DescribeGroup(group));
    for (const auto& each : found.partitions) offsets[each.partition] = each.committed;
  }
  return offsets;
}

absl::Status GroupReset::Store(Cluster& cluster, const Plan& plan) const {
  if (!shared_) {
    // One commit moves all of a group's topics, or none.
    INLOG_ASSIGN_OR_RETURN(const auto consumer, cluster.NewConsumer({.group = plan.group}));
    return consumer->Commit(plan.offsets);
  }
  std::map<std::pair<std::string, Offset>, std::vector<int32_t>> alike;
  for (const CommittedOffset& each : plan.offsets)
    alike[{each.partition.topic, each.offset}].push_back(each.partition.partition);
  for (const auto& [where, partitions] : alike) {
    const OffsetReset reset{where.first, partitions, To::kOffset, where.second};
    INLOG_RETURN_IF_ERROR(cluster.admin().ResetShareOffsets(plan.group, reset).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<GroupReset::Plan>> GroupReset::PlanFromFlags(
    Admin& admin, const std::vector<std::string>& groups) const {
  const auto list = shared_ ? &Admin::ListShareGroups : &Admin::ListGroups;
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                         groups.empty() ? (admin.*list)() : groups);
  std::vector<Plan> plans;
  for (const std::string& name : names) {
    Plan plan = {.group = name, .resets = selections_};
    if (all_topics_) {
      INLOG_ASSIGN_OR_RETURN(const auto offsets, OffsetsOf(admin, name));
      for (const auto& [partition, offset] : offsets)
        plan.resets.push_back({partition.topic, {partition.partition}});
    }
    for (OffsetReset& reset : plan.resets) {
      reset = {reset.topic, reset.partitions, target_.to, target_.offset, target_.time};
    }
    plans.push_back(std::move(plan));
  }
  return plans;
}

absl::StatusOr<std::vector<GroupReset::Plan>> GroupReset::PlanFromFile(
    const std::vector<std::string>& groups) const {
  INLOG_ASSIGN_OR_RETURN(const std::vector<OffsetRow> rows, ReadOffsetsFile(*file_));
  if (!rows[0].group && groups.size() != 1) {
    return Invalid("%s names no groups, so give exactly one --group", *file_);
  }
  std::map<std::string, std::vector<OffsetReset>> resets;
  for (const OffsetRow& row : rows) {
    resets[row.group ? *row.group : groups[0]].push_back(
        {row.partition.topic, {row.partition.partition}, To::kOffset, row.offset});
  }
  for (const std::string& group : groups) {
    if (!resets.contains(group)) return Invalid("%s has no line for group %s", *file_, group);
  }
  std::vector<Plan> plans;
  for (auto& [group, its_resets] : resets) {
    if (groups.empty() || std::ranges::count(groups, group) > 0) {
      plans.push_back({group, std::move(its_resets)});
    }
  }
  return plans;
}

absl::Status GroupReset::Resolve(Admin& admin, Plan& plan) const {
  if (const auto old = OffsetsOf(admin, plan.group); old.ok()) {
    for (const auto& [partition, offset] : *old) {
      if (offset) plan.old_offsets[partition] = *offset;
    }
  } else if (ReasonOf(old.status()) != Reason::kUnknownGroup) {
    return old.status();
  }
  // Saving the offsets changes nothing, so it must work while the group has members.
  if (to_current_ && all_topics_ && !execute_) {
    for (const auto& [partition, offset] : plan.old_offsets)
      plan.offsets.push_back({partition, offset});
    return absl::OkStatus();
  }
  if (plan.old_offsets.empty()) {
    PrintNote(absl::StrFormat(
        "inlog: warning: there is no group '%s' with offsets, so this reset makes a new one",
        OneLine(plan.group)));
  }
  std::map<TopicPartition, Offset> offsets;
  for (OffsetReset& reset : plan.resets) {
    reset.dry_run = true;
    INLOG_ASSIGN_OR_RETURN(const auto results, shared_ ? admin.ResetShareOffsets(plan.group, reset)
                                                       : admin.ResetOffsets(plan.group, reset));
    INLOG_RETURN_IF_ERROR(WarnIfClamped(admin, reset, results, plan.old_offsets));
    for (const CommittedOffset& result : results) offsets[result.partition] = result.offset;
  }
  if (to_current_) {
    for (auto& [partition, offset] : offsets) {
      if (plan.old_offsets.contains(partition)) offset = plan.old_offsets.at(partition);
    }
  }
  for (const auto& [partition, offset] : offsets) plan.offsets.push_back({partition, offset});
  return absl::OkStatus();
}

absl::Status GroupReset::Show(const std::vector<Plan>& plans, bool names_groups,
                              const Format& format) const {
  // The text table has only Kafka's columns, which scripts expect. So the old offsets are a note.
  std::vector<std::string> headings = {"GROUP", "TOPIC", "PARTITION", "NEW-OFFSET"};
  if (format.json()) headings.emplace_back("OLD-OFFSET");
  Table table(headings);
  std::string csv;
  for (const Plan& plan : plans) {
    std::vector<std::string> notes;
    for (const CommittedOffset& each : plan.offsets) {
      const auto old = plan.old_offsets.find(each.partition);
      const bool had_one = old != plan.old_offsets.end();
      if (had_one)
        notes.push_back(absl::StrFormat("%d in %s", old->second, each.partition.ToString()));
      std::vector<Cell> row = {plan.group, each.partition.topic, each.partition.partition,
                               each.offset};
      if (format.json()) row.emplace_back();
      if (format.json() && had_one) row.back() = old->second;
      table.Add(std::move(row));
      csv += FormatOffsetRow(
          {names_groups ? std::optional(plan.group) : std::nullopt, each.partition, each.offset});
    }
    if (!notes.empty() && !format.json() && (execute_ || !export_)) {
      PrintNote(absl::StrFormat("Old offsets of '%s': %s.", OneLine(plan.group),
                                absl::StrJoin(notes, ", ")));
    }
  }
  return export_ ? table.PrintJsonOr(csv, format) : table.Print(format);
}

}  // namespace inlog::cli
