#include "client/share/share_description.h"

#include <algorithm>

#include "client/group_description.h"
#include "share/share_group.h"

namespace inlog::internal {
namespace {

using PartitionState = ShareGroupState::PartitionState;

std::string MemberId(MemberToken token) { return Formatted("member-%016x", token); }

// Nothing for records that only wait for a member.
std::optional<ShareRecordState> PublicStateOf(const UnfinishedRange& range) {
  using enum UnfinishedRange::State;
  if (range.state == kParked) return ShareRecordState::kParked;
  if (range.state == kAcquired || range.is_dead_letter) return ShareRecordState::kInFlight;
  return range.state == kDelayed ? std::optional(ShareRecordState::kDelayed) : std::nullopt;
}

// The partitions that still exist, by name.
using NamedPartitions =
    std::map<TopicPartition, std::pair<std::shared_ptr<ReadablePartition>, const PartitionState*>>;

NamedPartitions PartitionsOf(const ClusterReader& cluster, const ShareGroupState& group) {
  NamedPartitions partitions;
  for (const auto& [id, state] : group.partitions) {
    if (const auto partition = cluster.FindPartitionById(id))
      partitions[partition->name()] = {partition, &state};
  }
  return partitions;
}

SharePartitionDescription DescribePartition(const std::shared_ptr<ReadablePartition>& partition,
                                            const PartitionState& state,
                                            const ShareGroupSettings& settings, absl::Time now) {
  // The group learns of a deletion only at its next poll, so allow for that here.
  const Offset log_start = partition->start_offset();
  const Offset read =
      partition->DivergenceOffset(state.row.position()).value_or(state.row.next_offset);
  const Offset next = std::max(read, log_start);
  SharePartitionDescription one{
      .partition = partition->name(), .start_offset = next, .lost = state.row.lost + next - read};
  int64_t unfinished = 0;
  Offset first_waiting = next;
  for (const UnfinishedRange& range : state.unfinished) {
    const std::optional<ShareRecordState> shown = PublicStateOf(range);
    const Offset first = range.state == UnfinishedRange::State::kAcquired
                             ? range.offsets.start
                             : std::clamp(log_start, range.offsets.start, range.offsets.end);
    const int64_t count = std::max<int64_t>(std::min(range.offsets.end, read) - first, 0);
    one.lost += range.size() - count;
    if (count == 0) continue;
    unfinished += count;
    one.start_offset = std::min(one.start_offset, first);
    if (shown == ShareRecordState::kDelayed) {
      one.delayed += count;
    } else if (shown == ShareRecordState::kParked) {
      one.parked += count;
    } else {
      one.in_flight += shown ? count : 0;
      first_waiting = std::min(first_waiting, first);
    }
  }
  one.at_limit = unfinished >= settings.max_unfinished_records;
  for (const DelayedRange& range : state.delayed) {
    if (range.offsets.end <= log_start || range.offsets.start >= read) {
      one.lost += range.count;
      continue;
    }
    unfinished += range.count;
    one.delayed += range.count;
    one.start_offset = std::min(one.start_offset, std::max(range.offsets.start, log_start));
  }
  if (partition->leader().ok()) {
    one.lag = unfinished - one.parked + std::max<int64_t>(partition->high_watermark() - next, 0);
    one.time_lag = TimeLag(partition, first_waiting, now);
  }
  return one;
}

// Each of these two adds up to `limit` records of one partition.
void ListUnfinished(const ReadablePartition& partition, const PartitionState& state,
                    const ShareRecordFilter& filter, size_t limit,
                    std::vector<ShareRecordDescription>& records) {
  const OffsetRange wanted = OffsetsOf(filter);
  for (const UnfinishedRange& range : state.unfinished) {
    const std::optional<ShareRecordState> shown = PublicStateOf(range);
    if (!shown || !Matches(filter, partition.name(), *shown)) continue;
    ShareRecordDescription record{.partition = partition.name(),
                                  .state = *shown,
                                  .delivery_count = range.attempts,
                                  .error = range.error};
    if (range.owner != 0 && !range.is_dead_letter) record.member_id = MemberId(range.owner);
    if (range.wait_ms > 0) record.until = absl::FromUnixMillis(range.until_ms);
    const Offset kept = record.member_id.empty() ? partition.start_offset() : 0;
    record.offset = std::max({range.offsets.start, wanted.start, kept});
    for (; record.offset < std::min(range.offsets.end, wanted.end); ++record.offset) {
      if (limit-- == 0) return;
      records.push_back(record);
    }
  }
}

absl::Status ListNotDue(const std::shared_ptr<ReadablePartition>& partition,
                        const PartitionState& state, Isolation isolation, OffsetRange wanted,
                        size_t limit, std::vector<ShareRecordDescription>& records) {
  for (const DelayedRange& range : state.delayed) {
    const OffsetRange offsets{std::max(range.offsets.start, wanted.start),
                              std::min(range.offsets.end, wanted.end)};
    if (offsets.start >= offsets.end) continue;
    const auto fetched = LogReader(partition, isolation, offsets.start).Read({.end = offsets.end});
    INLOG_RETURN_IF_ERROR(fetched->status);
    for (const RecordView& record : fetched->views) {
      const std::optional<int64_t> time_ms = WaitsUntil(range, record);
      if (!time_ms) continue;
      if (limit-- == 0) return absl::OkStatus();
      records.push_back({.partition = partition->name(),
                         .offset = record.offset,
                         .state = ShareRecordState::kDelayed,
                         .until = absl::FromUnixMillis(*time_ms)});
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ShareGroupDescription> DescribeShareGroup(const ClusterReader& cluster,
                                                         std::string_view name, absl::Time now) {
  const std::optional<ShareGroupState> group = cluster.FindShareGroup(name);
  if (!group) return UnknownShareGroup(name);
  ShareGroupDescription description{group->row.name, group->row.settings};
  for (const ShareMemberRow& member : group->members)
    description.members.push_back({MemberId(member.token), member.client_id, member.topics});
  std::ranges::sort(description.members, {}, &ShareMemberDescription::member_id);
  for (const auto& [partition_name, found] : PartitionsOf(cluster, *group)) {
    description.partitions.push_back(
        DescribePartition(found.first, *found.second, group->row.settings, now));
  }
  return description;
}

absl::StatusOr<std::vector<ShareRecordDescription>> ListShareRecords(
    const ClusterReader& cluster, std::string_view name, const ShareRecordFilter& filter,
    size_t limit) {
  constexpr size_t kLimitMax = 100'000;
  if (limit > kLimitMax)
    return Error(Reason::kInvalidArgument, "at most %d records can be listed at once", kLimitMax);
  std::optional<ShareGroupState> group = cluster.FindShareGroup(name);
  if (!group) return UnknownShareGroup(name);
  // The rows' keys are not in the order of their offsets.
  const auto first_offset = [](const auto& range) { return range.offsets.start; };
  for (auto& [id, state] : group->partitions) {
    std::ranges::sort(state.unfinished, {}, first_offset);
    std::ranges::sort(state.delayed, {}, first_offset);
  }
  std::vector<ShareRecordDescription> records;
  for (const auto& [partition_name, found] : PartitionsOf(cluster, *group)) {
    const auto& [partition, state] = found;
    const auto before = std::ssize(records);
    const size_t left = limit - records.size();
    if (left == 0) break;
    ListUnfinished(*partition, *state, filter, left, records);
    if (Matches(filter, partition_name, ShareRecordState::kDelayed)) {
      INLOG_RETURN_IF_ERROR(ListNotDue(partition, *state, group->row.settings.isolation,
                                       OffsetsOf(filter), left, records));
    }
    std::ranges::sort(records.begin() + before, records.end(), {}, &ShareRecordDescription::offset);
    records.resize(std::min(records.size(), limit));
  }
  return records;
}

}  // namespace inlog::internal
