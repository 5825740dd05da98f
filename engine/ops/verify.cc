#include <set>

#include "absl/cleanup/cleanup.h"
#include "base/formatted.h"
#include "log/file_names.h"
#include "ops/difference.h"
#include "ops/salvage.h"
#include "ops/segment_check.h"
#include "ops/store_check.h"
#include "ops/unknown_logs.h"
#include "snapshot/log_view.h"

namespace inlog::internal {
namespace {

// Whether the finding may be temporary. An owner causes such findings briefly while it removes a
// segment, writes an index, elects a leader or creates a topic.
bool MayPass(const Finding& finding) {
  using enum Finding::Kind;
  return finding.partition && (finding.kind == kDerivedFile || finding.kind == kUnavailable ||
                               finding.kind == kUnknownLog);
}

class Verification {
 public:
  Verification(OperationContext& operation, const VerifyOptions& options)
      : operation_(operation),
        options_(options),
        progress_(*operation.env.scheduler, options.on_progress) {}

  absl::StatusOr<VerifyReport> Run() {
    INLOG_ASSIGN_OR_RETURN(const ClusterSnapshot snapshot, operation_.take_snapshot());
    INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionSnapshot> partitions,
                           snapshot.Partitions(options_.topic));
    uint64_t bytes = 0;
    for (const PartitionSnapshot& partition : partitions) {
      for (const ReplicaSnapshot& replica : partition.replicas) bytes += replica.SizeBytes();
    }
    progress_.Expect(bytes);
    const std::vector<BrokerDescription> brokers = snapshot.Brokers();
    for (const BrokerDescription& broker : brokers) {
      if (broker.status.ok()) continue;
      const std::string message =
          Formatted("broker %d is not running, so its replicas were not checked: %s", broker.id,
                    broker.status.message());
      if (ReasonOf(broker.status) == Reason::kClosed) {
        report_.notes.push_back(message);
      } else {
        report_.findings.push_back(
            {.kind = Finding::Kind::kUnavailable, .broker = broker.id, .message = message});
      }
    }
    for (const PartitionSnapshot& partition : partitions)
      INLOG_RETURN_IF_ERROR(CheckPartition(snapshot, partition, brokers));
    INLOG_ASSIGN_OR_RETURN(const std::vector<Finding> unknown, FindUnknownLogs(snapshot, brokers));
    report_.findings.insert(report_.findings.end(), unknown.begin(), unknown.end());
    if (options_.topic.empty()) INLOG_RETURN_IF_ERROR(CheckStores(operation_, snapshot, report_));
    if (!snapshot.live) AddWhatRecoveryFound(snapshot);
    if (InUse(snapshot) && std::ranges::any_of(report_.findings, MayPass))
      INLOG_RETURN_IF_ERROR(DropWhatHasPassed());
    INLOG_RETURN_IF_ERROR(progress_.Finish());
    return std::move(report_);
  }

 private:
  bool InUse(const ClusterSnapshot& snapshot) const { return snapshot.live && !operation_.alone; }

  static void CheckPresence(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition,
                            const std::vector<BrokerDescription>& brokers, VerifyReport& report) {
    if (partition.replicas.empty()) {
      report.findings.push_back({.kind = Finding::Kind::kUnavailable,
                                 .partition = partition.name,
                                 .message = std::string(MessageOf(partition.offline_reason))});
      return;
    }
    const std::string name = partition.name.ToString();
    for (const BrokerId id : partition.state.All()) {
      const bool running =
          id <= std::ssize(brokers) && brokers[static_cast<size_t>(id - 1)].status.ok();
      if (!running || std::ranges::count(partition.replicas, id, &ReplicaSnapshot::broker) > 0)
        continue;
      if (snapshot.live && !Contains(partition.state.replicas, id)) {
        report.notes.push_back(
            Formatted("%s: a move has yet to make the replica on broker %d", name, id));
        continue;
      }
      report.findings.push_back(
          {.kind = Finding::Kind::kUnavailable,
           .partition = partition.name,
           .broker = id,
           .message = Formatted("%s: the replica on broker %d could not be opened", name, id)});
    }
  }

  absl::StatusOr<std::vector<Finding>> FindUnknownLogs(
      const ClusterSnapshot& snapshot, const std::vector<BrokerDescription>& brokers) const {
    Homes homes;
    for (const BrokerDescription& broker : brokers) {
      if (broker.status.ok()) homes[broker.id] = broker.directory;
    }
    INLOG_ASSIGN_OR_RETURN(const auto logs, ListUnknownLogs(*snapshot.disk, homes, snapshot.rows));
    std::vector<Finding> findings;
    for (const LogDirectory& log : logs) {
      if (!options_.topic.empty() && log.name.topic != options_.topic) continue;
      // Reassignments can remove a replica and bring it back between any two checks.
      const PartitionRow key{log.topic_id.value_or(TopicId()), log.name.partition};
      const std::optional<TopicRow> topic = FindRow(snapshot.rows, TopicRow{log.name.topic});
      if (InUse(snapshot) && topic && topic->id == key.topic_id && FindRow(snapshot.rows, key))
        continue;
      findings.push_back(
          {.kind = Finding::Kind::kUnknownLog,
           .partition = log.name,
           .broker = log.broker,
           .message = Formatted("%s: %s (topic id %s) is no replica that the metadata knows; "
                                "move it away, and import it if it is wanted",
                                log.name.ToString(), log.path,
                                log.topic_id ? log.topic_id->ToString() : "unknown")});
    }
    return findings;
  }

  absl::Status CheckPartition(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition,
                              const std::vector<BrokerDescription>& brokers) {
    CheckPresence(snapshot, partition, brokers, report_);
    if (partition.replicas.empty()) return absl::OkStatus();
    ++report_.partitions;
    OffsetRange shared{partition.state.start_offset, partition.high_watermark};
    for (const ReplicaSnapshot& replica : partition.replicas)
      shared.end = std::min(shared.end, replica.end());

    const size_t first_finding = report_.findings.size();
    std::vector<uint64_t> digests;
    for (const ReplicaSnapshot& replica : partition.replicas) {
      ++report_.replicas;
      INLOG_RETURN_IF_ERROR(CheckReplica(snapshot, partition, replica,
                                         {shared.start, replica.end()}, shared,
                                         digests.emplace_back()));
    }
    JudgeRepairs(partition, std::span(report_.findings).subspan(first_finding));
    for (size_t i = 1; i < digests.size(); ++i) {
      if (digests[i] != digests[0]) Compare(snapshot, partition, partition.replicas[i], shared);
    }
    return absl::OkStatus();
  }

  absl::Status CheckReplica(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition,
                            const ReplicaSnapshot& replica, OffsetRange left, OffsetRange shared,
                            uint64_t& digest) {
    const LogView view(operation_.env, operation_.reporter, snapshot.disk, partition, replica);
    const LogContents& log = *view.contents();
    left.start = std::max(left.start, partition.state.start_offset);
    for (const SegmentSpan& span : replica.segments) {
      const bool is_last = &span == &replica.segments.back();
      if ((span.end <= left.start && !is_last) || span.base > left.end) continue;
      const SegmentCheck check{left.start, partition.replicas.size() > 1 ? shared : OffsetRange(),
                               options_.decode};
      const absl::Cleanup close = [&] { log.Find(span.base).holder->Close(); };
      INLOG_ASSIGN_OR_RETURN(SegmentResult result, CheckSpan(snapshot, log, span, is_last, check));
      if (span.base > left.start) {
        result.findings.insert(
            result.findings.begin(),
            DamageFinding(log.context().Damage({left.start, span.base}, replica.directory,
                                               "a segment is missing")));
      }
      if (!result.findings.empty()) {
        INLOG_ASSIGN_OR_RETURN(const std::optional<ClusterSnapshot> later,
                               operation_.FindChange(snapshot, partition, replica, span));
        if (later) return CheckRest(*later, partition, replica.broker, left, shared, digest);
      }
      left.start = std::max(left.start, span.end);
      digest += result.tally.digest;
      report_.batches += result.tally.batches;
      report_.records += result.tally.records;
      report_.bytes += result.tally.bytes;
      for (Finding& finding : result.findings) {
        finding.broker = replica.broker;
        if (finding.kind == Finding::Kind::kRecords)
          finding.repairable = !Restamp(log, *finding.offsets).value_or("").empty();
        report_.findings.push_back(std::move(finding));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<SegmentResult> CheckSpan(const ClusterSnapshot& snapshot, const LogContents& log,
                                          const SegmentSpan& span, bool is_last,
                                          SegmentCheck check) {
    const std::shared_ptr<Segment> segment = log.Find(span.base).holder;
    // If recovery would rewrite or truncate the segment, its indexes cannot be checked yet.
    const auto real = operation_.source->Open(segment->path(), OpenMode::kExisting);
    const std::string replacing = SegmentPath(log.context().directory, span.base, kReplacingSuffix);
    const bool at_rest = real.ok() && (*real)->Size().value_or(0) == span.size_bytes &&
                         !operation_.source->Open(replacing, OpenMode::kExisting).ok();
    if (span.size_bytes > 0 && (InUse(snapshot) || at_rest))
      check.index_disk = operation_.source.get();
    check.growing = InUse(snapshot) && is_last;
    return CheckSegment(log, segment, check, progress_);
  }

  absl::Status DropWhatHasPassed() {
    INLOG_RETURN_IF_ERROR(operation_.env.scheduler->Sleep(operation_.lag));
    INLOG_ASSIGN_OR_RETURN(const ClusterSnapshot later, operation_.take_snapshot());
    const std::vector<BrokerDescription> brokers = later.Brokers();
    std::set<std::string> unknown;
    INLOG_ASSIGN_OR_RETURN(const std::vector<Finding> again, FindUnknownLogs(later, brokers));
    for (const Finding& finding : again) unknown.insert(finding.message);
    for (Finding& finding : std::exchange(report_.findings, {})) {
      absl::StatusOr<bool> stands = true;
      if (finding.kind == Finding::Kind::kUnknownLog) {
        stands = unknown.contains(finding.message);
      } else if (MayPass(finding)) {
        stands = Recurs(finding, later, brokers);
      }
      INLOG_RETURN_IF_ERROR(stands.status());
      if (*stands) report_.findings.push_back(std::move(finding));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Recurs(const Finding& finding, const ClusterSnapshot& snapshot,
                              const std::vector<BrokerDescription>& brokers) {
    const auto& [name, number] = *finding.partition;
    const std::optional<TopicRow> topic = FindRow(snapshot.rows, TopicRow{name});
    if (!topic || number >= topic->partitions) return false;
    const PartitionSnapshot partition = snapshot.PartitionOf(*topic, number, brokers);
    if (finding.kind == Finding::Kind::kUnavailable) {
      VerifyReport again;
      CheckPresence(snapshot, partition, brokers, again);
      return std::ranges::count(again.findings, finding.broker, &Finding::broker) > 0;
    }
    const auto replica =
        std::ranges::find(partition.replicas, finding.broker, &ReplicaSnapshot::broker);
    if (replica == partition.replicas.end()) return false;
    const auto span =
        std::ranges::find(replica->segments, finding.offsets->start, &SegmentSpan::base);
    if (span == replica->segments.end()) return false;
    INLOG_ASSIGN_OR_RETURN(
        const SegmentResult again,
        CheckSpan(snapshot, *operation_.Look(snapshot, partition, *replica, *span).contents(),
                  *span, span + 1 == replica->segments.end(), {}));
    return std::ranges::count(again.findings, finding.message, &Finding::message) > 0;
  }

  // Checks the rest of a replica from a later snapshot, after the owner replaced or dropped the
  // next segment.
  absl::Status CheckRest(const ClusterSnapshot& later, const PartitionSnapshot& partition,
                         BrokerId broker, OffsetRange left, OffsetRange shared, uint64_t& digest) {
    const std::optional<PartitionSnapshot> now = FindAgain(later, partition);
    if (!now || now->state.start_offset >= left.end) return absl::OkStatus();
    const auto replica = std::ranges::find(now->replicas, broker, &ReplicaSnapshot::broker);
    if (replica != now->replicas.end())
      return CheckReplica(later, *now, *replica, left, shared, digest);
    report_.notes.push_back(
        Formatted("%s: the replica on broker %d went while it was being checked",
                  partition.name.ToString(), broker));
    return absl::OkStatus();
  }

  static void JudgeRepairs(const PartitionSnapshot& partition, std::span<Finding> findings) {
    // The findings that their own replica cannot repair.
    std::vector<Finding*> holes;
    for (Finding& finding : findings) {
      if (finding.kind == Finding::Kind::kRecords && !finding.repairable) holes.push_back(&finding);
    }
    for (Finding* finding : holes) {
      // How far the log can be read from the start of the damage, using any replica for each part.
      Offset reached = finding->offsets->start;
      for (Offset before = -1; reached > std::exchange(before, reached);) {
        for (const ReplicaSnapshot& replica : partition.replicas) {
          Offset sound_end = replica.end();
          for (const Finding* other : holes) {
            if (other->broker == replica.broker && other->offsets->end > reached)
              sound_end = std::min(sound_end, other->offsets->start);
          }
          reached = std::max(reached, sound_end);
        }
      }
      finding->repairable = reached >= finding->offsets->end;
    }
  }

  void Compare(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition,
               const ReplicaSnapshot& follower, OffsetRange shared) {
    const ReplicaSnapshot& leader = partition.replicas.front();
    const std::optional<OffsetRange> differs = FindDifference(
        LogView(operation_.env, operation_.reporter, snapshot.disk, partition, leader),
        LogView(operation_.env, operation_.reporter, snapshot.disk, partition, follower), shared);
    if (!differs) return;
    report_.findings.push_back(
        {.kind = Finding::Kind::kReplicasDiffer,
         .partition = partition.name,
         .broker = follower.broker,
         .offsets = differs,
         .message = Formatted(
             "%s: broker %d and the leader, broker %d, hold different records at offsets %d to %d",
             partition.name.ToString(), follower.broker, leader.broker, differs->start,
             differs->end - 1)});
  }

  // The snapshot shows the directory after recovery, so it hides what recovery repaired. This adds
  // those repairs to the report.
  void AddWhatRecoveryFound(const ClusterSnapshot& snapshot) {
    std::set<TopicPartition> with_findings;
    for (const Finding& finding : report_.findings) {
      if (finding.kind == Finding::Kind::kDerivedFile) with_findings.insert(*finding.partition);
    }
    const HealthRow health = FindRow(snapshot.rows, HealthRow()).value_or(HealthRow());
    for (const HealthRow::EventField& event : health.events) {
      using enum Event::Kind;
      const std::string& topic = event.partition.topic;
      if (!topic.empty() && !options_.topic.empty() && topic != options_.topic) continue;
      const std::string message = "the next open will report: " + event.message;
      if (event.kind == kRebuilt && !with_findings.contains(event.partition)) {
        report_.findings.push_back(
            {.kind = Finding::Kind::kDerivedFile,
             .partition = topic.empty() ? std::nullopt : std::optional(event.partition),
             .repairable = true,
             .message = message});
      } else if (event.kind == kDamage && topic.empty()) {
        report_.findings.push_back({.kind = Finding::Kind::kStore, .message = message});
      } else if (event.kind == kRestored || event.kind == kTailCut ||
                 event.kind == kOffsetPulledBack || event.kind == kUncleanElection ||
                 event.kind == kTransactionAborted) {
        report_.notes.push_back(message);
      }
    }
  }

  OperationContext& operation_;
  const VerifyOptions& options_;
  Progress progress_;
  VerifyReport report_;
};

}  // namespace

absl::StatusOr<VerifyReport> Verify(OperationContext& operation, const VerifyOptions& options) {
  return Verification(operation, options).Run();
}

}  // namespace inlog::internal
