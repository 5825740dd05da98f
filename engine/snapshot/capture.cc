#include "snapshot/capture.h"

#include "base/check.h"
#include "env/files.h"

namespace inlog::internal {
namespace {

template <typename Row>
void AddRow(Row row, StoreRows& rows) {
  StoreWrite write = PutRow(std::move(row));
  rows.insert_or_assign(std::move(write.key), *std::move(write.value));
}

SegmentSpan SpanOf(const Segment& segment) {
  const Segment::Extent extent = segment.extent();
  return {segment.base(), extent.end_offset, extent.size_bytes};
}

// The tail reaches at least to `needed`, if the log does.
EndsRow::Tail CaptureTail(const Partition::Source& source, Offset needed) {
  EndsRow::Tail tail{source.replica->broker()};
  // In a power-loss log, records that are not synced may not be in the file yet.
  const RecoveryPoint synced = source.replica->synced();
  if (source.replica->config().durability == Durability::kPowerLoss &&
      synced.end_offset >= needed) {
    tail.segment = {synced.segment_base, synced.end_offset, synced.segment_bytes};
    tail.max_timestamp_ms = synced.max_timestamp_ms;
  } else {
    const std::shared_ptr<Segment> last = source.contents->Find(INT64_MAX).holder;
    // Read the extent first, so that the timestamp and epoch that are read next cover all of it.
    tail.segment = SpanOf(*last);
    tail.max_timestamp_ms = last->max_timestamp_ms().value_or(INT64_MAX);
  }
  tail.last_epoch = source.contents->EpochAt(INT64_MAX - 1).epoch;
  return tail;
}

// Adds the rows that have changed since ends.aborted_end, and advances ends.aborted_end.
void CaptureAborted(const TransactionTable& table, EndsRow& ends, StoreRows& rows) {
  if (table.AbortedIn({ends.aborted_end, kNoMarker}).empty()) return;
  const std::vector<AbortedTransaction> aborted =
      table.AbortedIn({ends.aborted_end - (ends.aborted_end % AbortedRow::kRun), kNoMarker});
  for (auto at = aborted.begin(); at != aborted.end();) {
    AbortedRow row = AbortedRow::At(ends.topic_id, ends.partition, at->marker);
    for (const Offset run = at->marker / AbortedRow::kRun;
         at != aborted.end() && at->marker / AbortedRow::kRun == run; ++at)
      row.entries.push_back({*at});
    ends.aborted_end = row.entries.back().marker + 1;
    AddRow(std::move(row), rows);
  }
}

FilesRow::Replica CaptureFiles(const LogContents& log, Offset last_base) {
  FilesRow::Replica files{.start_offset = log.start_offset(),
                          .epochs = log.Epochs().Serialize(),
                          .heals = static_cast<int64_t>(log.heals())};
  for (const std::shared_ptr<Segment>& segment : log.Segments()) {
    if (segment->base() < last_base) files.sealed.push_back(SpanOf(*segment));
  }
  return files;
}

}  // namespace

EndsRow CapturePartition(const Partition& partition, const EndsRow* before, StoreRows& rows) {
  EndsRow ends{partition.topic_id(), partition.name().partition};
  INLOG_CHECK(before == nullptr ||
              (before->topic_id == ends.topic_id && before->partition == ends.partition));
  std::vector<Partition::Source> sources;
  // Repeat if the generation changes, because one leader's watermark is not valid for another's
  // log.
  for (Partition::Generation seen = 0; seen != partition.generation();) {
    seen = partition.generation();
    ends.leader_epoch = partition.leader_epoch();
    ends.stable_offset = partition.stable_offset();
    ends.high_watermark = partition.high_watermark();
    sources = partition.Sources();
  }
  if (sources.empty()) ends.offline_reason = StatusField::Of(partition.leader().status());
  for (const Partition::Source& source : sources)
    ends.tails.push_back(CaptureTail(source, ends.tails.empty() ? ends.high_watermark : 0));
  if (!sources.empty()) {
    // Read the open transactions before the aborted ones. Otherwise a transaction that aborts in
    // between would be in neither list.
    const TransactionTable& table = sources.front().contents->transactions();
    for (const TransactionSpan& span : table.Open()) ends.open.push_back({span});
    ends.aborted_end = before == nullptr ? 0 : before->aborted_end;
    CaptureAborted(table, ends, rows);
  }
  AddRow(ends, rows);

  const auto shape = [](const EndsRow::Tail& tail) {
    return std::tuple(tail.broker, tail.segment.base, tail.last_epoch);
  };
  if (before != nullptr && std::ranges::equal(before->tails, ends.tails, {}, shape, shape))
    return ends;
  FilesRow files{ends.topic_id, ends.partition};
  for (size_t i = 0; i < sources.size(); ++i)
    files.replicas.push_back(CaptureFiles(*sources[i].contents, ends.tails[i].segment.base));
  AddRow(std::move(files), rows);
  return ends;
}

bool CaptureGroup(const GroupCoordinator& coordinator, const std::string& name, StoreRows& rows) {
  const GroupDescription group = coordinator.DescribeMembers(name);
  if (group.members.empty()) return false;
  GroupRow row{name, group.state, group.assignor};
  for (const MemberDescription& member : group.members) {
    row.members.push_back({member});
    if (!member.stuck.empty()) row.stuck[member.member_id] = member.stuck;
    row.topics[member.member_id] = member.topics;
  }
  AddRow(std::move(row), rows);
  return true;
}

void CaptureGroups(const GroupCoordinator& coordinator, StoreRows& rows) {
  for (const std::string& name : coordinator.ListGroups()) CaptureGroup(coordinator, name, rows);
}

void CaptureTransactions(const TransactionCoordinator& coordinator, StoreRows& rows) {
  TransactionsRow row;
  for (const TransactionDescription& about : coordinator.List())
    row.entries.push_back(
        {about, absl::ToUnixMillis(about.start_time), absl::ToInt64Milliseconds(about.timeout)});
  AddRow(std::move(row), rows);
}

void CaptureHealth(Core& core, StoreRows& rows) {
  HealthRow row{StatusField::Of(core.reporter.health())};
  const std::string inside = JoinPath(core.options.directory, "");
  for (const BrokerDescription& broker : core.controller.brokers.DescribeBrokers()) {
    row.brokers.push_back(
        {broker.directory.substr(broker.directory.starts_with(inside) ? inside.size() : 0),
         StatusField::Of(broker.status)});
  }
  for (const Event& event : core.reporter.recent())
    row.events.push_back({event.kind, event.partition.value_or(TopicPartition()), event.message});
  AddRow(std::move(row), rows);
}

std::map<PartitionId, Offset> CaptureLeaderEnds(Core& core) {
  std::map<PartitionId, Offset> ends;
  for (const std::shared_ptr<Partition>& partition : core.controller.cluster.AllPartitions()) {
    const absl::StatusOr<Partition::Source> leader = partition->leader();
    if (leader.ok())
      ends[{partition->topic_id(), partition->name().partition}] = leader->replica->end();
  }
  return ends;
}

absl::StatusOr<ClusterSnapshot> CaptureSnapshot(Core& core) {
  // A caller that has found a segment's new file must get a snapshot with the new segment.
  for (const std::shared_ptr<Partition>& partition : core.controller.cluster.AllPartitions()) {
    for (const Partition::Source& source : partition->Sources())
      INLOG_RETURN_IF_ERROR(source.contents->AwaitReplacement());
  }
  // The cluster's lock ensures that no replica is partly opened, truncated or removed.
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, core.controller.cluster.Lock());
  ClusterSnapshot snapshot{
      .directory = core.options.directory, .disk = core.env.disk, .live = true};
  INLOG_RETURN_IF_ERROR(core.store.Hold([&](const StoreRows& rows) {
    snapshot.rows = rows;
    for (const std::shared_ptr<Partition>& partition : core.controller.cluster.AllPartitions())
      CapturePartition(*partition, nullptr, snapshot.rows);
  }));
  CaptureGroups(core.coordinator, snapshot.rows);
  CaptureTransactions(core.transactions, snapshot.rows);
  CaptureHealth(core, snapshot.rows);
  if (core.closing) return EngineClosed();
  return snapshot;
}

}  // namespace inlog::internal
