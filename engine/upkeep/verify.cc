#include <array>
#include <set>

#include "log/cursor.h"
#include "upkeep/segment_check.h"
#include "view/log_view.h"

namespace inlog::internal {
namespace {

// The first offsets at which two sound logs hold different records. Compaction takes records out of
// each replica in its own time, so only batches that it has left alike are compared.
std::optional<OffsetRange> FindDifference(const LogView& one, const LogView& other,
                                          OffsetRange range) {
  std::array cursors{Cursor(one.contents(), range.start), Cursor(other.contents(), range.start)};
  std::array<std::string, 2> batches;
  while (std::max(cursors[0].offset(), cursors[1].offset()) < range.end) {
    const bool level = cursors[0].offset() == cursors[1].offset();
    const size_t behind = cursors[0].offset() < cursors[1].offset() ? 0 : 1;
    for (size_t i = 0; i < 2; ++i) {
      if (!level && i != behind) continue;
      batches[i].clear();
      // The range can start within a batch.
      const absl::Status read = cursors[i].CopyBatches(range.end, 1, batches[i]);
      if (read.ok()) continue;
      if (!UnreadableRange(read)) return std::nullopt;
      cursors[i] = Cursor(cursors[i].log(), UnreadableRange(read)->end);
    }
    if (!level || batches[0].empty() || batches[1].empty()) continue;
    const BatchView a(batches[0].data());
    const BatchView b(batches[1].data());
    const auto is_whole = [](BatchView batch) {
      return batch.count() == batch.last_offset_delta() + 1 && !batch.has(kDeleteHorizonBit);
    };
    if (is_whole(a) && is_whole(b) && a.crc() != b.crc())
      return OffsetRange{a.base_offset(), std::max(a.end_offset(), b.end_offset())};
  }
  return std::nullopt;
}

class Verification {
 public:
  Verification(Work& work, const VerifyOptions& options)
      : work_(work), options_(options), progress_(*work.env.scheduler, options.on_progress) {}

  absl::StatusOr<VerifyReport> Run() {
    INLOG_ASSIGN_OR_RETURN(const Picture picture, work_.take_picture());
    INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionPicture> partitions,
                           picture.Partitions(options_.topic));
    uint64_t bytes = 0;
    for (const PartitionPicture& partition : partitions) {
      for (const ReplicaPicture& replica : partition.replicas) bytes += replica.SizeBytes();
    }
    progress_.Expect(bytes);
    const std::vector<BrokerDescription> brokers = picture.Brokers();
    for (const BrokerDescription& broker : brokers) {
      if (broker.status.ok()) continue;
      const std::string message =
          absl::StrFormat("broker %d is not running, so its replicas were not checked: %s",
                          broker.id, broker.status.message());
      if (ReasonOf(broker.status) == Reason::kClosed) {
        report_.notes.push_back(message);
      } else {
        report_.findings.push_back(
            {.kind = Finding::Kind::kUnavailable, .broker = broker.id, .message = message});
      }
    }
    for (const PartitionPicture& partition : partitions)
      INLOG_RETURN_IF_ERROR(CheckPartition(picture, partition, brokers));
    if (!picture.live) AddWhatRecoveryFound(picture);
    INLOG_RETURN_IF_ERROR(progress_.Finish());
    return std::move(report_);
  }

 private:
  absl::Status CheckPartition(const Picture& picture, const PartitionPicture& partition,
                              const std::vector<BrokerDescription>& brokers) {
    if (partition.replicas.empty()) {
      report_.findings.push_back({.kind = Finding::Kind::kUnavailable,
                                  .partition = partition.name,
                                  .message = std::string(MessageOf(partition.absence))});
      return absl::OkStatus();
    }
    ++report_.partitions;
    for (const BrokerId id : partition.state.All()) {
      const bool running =
          id <= std::ssize(brokers) && brokers[static_cast<size_t>(id - 1)].status.ok();
      if (!running || std::ranges::count(partition.replicas, id, &ReplicaPicture::broker) > 0)
        continue;
      report_.findings.push_back(
          {.kind = Finding::Kind::kUnavailable,
           .partition = partition.name,
           .broker = id,
           .message = absl::StrFormat("%s: the replica on broker %d could not be opened",
                                      partition.name.ToString(), id)});
    }
    OffsetRange shared{partition.state.start_offset, partition.high_watermark};
    for (const ReplicaPicture& replica : partition.replicas)
      shared.end = std::min(shared.end, replica.end());

    const size_t first_finding = report_.findings.size();
    std::vector<uint64_t> digests;
    for (const ReplicaPicture& replica : partition.replicas) {
      ++report_.replicas;
      INLOG_RETURN_IF_ERROR(CheckReplica(picture, partition, replica, {shared.start, replica.end()},
                                         shared, digests.emplace_back()));
    }
    JudgeRepairs(partition, std::span(report_.findings).subspan(first_finding));
    for (size_t i = 1; i < digests.size(); ++i) {
      if (digests[i] != digests[0]) Compare(picture, partition, partition.replicas[i], shared);
    }
    return absl::OkStatus();
  }

  absl::Status CheckReplica(const Picture& picture, const PartitionPicture& partition,
                            const ReplicaPicture& replica, OffsetRange left, OffsetRange shared,
                            uint64_t& digest) {
    const LogView view(work_.env, work_.reporter, picture.disk, partition, replica);
    const LogContents& log = *view.contents();
    left.start = std::max(left.start, partition.state.start_offset);
    for (const SegmentSpan& span : replica.segments) {
      const bool is_last = &span == &replica.segments.back();
      if ((span.end <= left.start && !is_last) || span.base > left.end) continue;
      const std::shared_ptr<Segment> segment = log.Find(span.base).holder;
      // What recovery would rewrite or cut is not yet as its indexes will be.
      const auto real = work_.source->Open(segment->path(), OpenMode::kExisting);
      const bool in_use = picture.live && !work_.alone;
      const bool at_rest = real.ok() && (*real)->Size().value_or(0) == span.size_bytes;
      const SegmentCheck check{
          left.start, partition.replicas.size() > 1 ? shared : OffsetRange(), options_.decode,
          span.size_bytes > 0 && (in_use || at_rest) ? work_.source.get() : nullptr,
          in_use && is_last};
      INLOG_ASSIGN_OR_RETURN(SegmentResult result, CheckSegment(log, segment, check, progress_));
      segment->Close();
      if (span.base > left.start) {
        result.findings.insert(
            result.findings.begin(),
            DamageFinding(log.context().Damage({left.start, span.base}, replica.directory,
                                               "a segment is missing")));
      }
      if (!result.findings.empty()) {
        INLOG_ASSIGN_OR_RETURN(const std::optional<Picture> later,
                               work_.FindChange(picture, partition, replica, span));
        if (later) return CheckRest(*later, partition, replica.broker, left, shared, digest);
      }
      left.start = std::max(left.start, span.end);
      digest += result.tally.digest;
      report_.batches += result.tally.batches;
      report_.records += result.tally.records;
      report_.bytes += result.tally.bytes;
      for (Finding& finding : result.findings) {
        finding.broker = replica.broker;
        report_.findings.push_back(std::move(finding));
      }
    }
    return absl::OkStatus();
  }

  // After the owner has replaced or dropped the segment that came next.
  absl::Status CheckRest(const Picture& later, const PartitionPicture& partition, BrokerId broker,
                         OffsetRange left, OffsetRange shared, uint64_t& digest) {
    const std::optional<PartitionPicture> now = FindAgain(later, partition);
    if (!now || now->state.start_offset >= left.end) return absl::OkStatus();
    const auto replica = std::ranges::find(now->replicas, broker, &ReplicaPicture::broker);
    if (replica != now->replicas.end())
      return CheckReplica(later, *now, *replica, left, shared, digest);
    report_.notes.push_back(
        absl::StrFormat("%s: the replica on broker %d went while it was being checked",
                        partition.name.ToString(), broker));
    return absl::OkStatus();
  }

  static void JudgeRepairs(const PartitionPicture& partition, std::span<Finding> findings) {
    for (Finding& finding : findings) {
      if (finding.kind != Finding::Kind::kRecords) continue;
      // How far the replicas, taking turns, can be read from the start of the damage.
      Offset reached = finding.offsets->start;
      for (Offset before = -1; reached > std::exchange(before, reached);) {
        for (const ReplicaPicture& replica : partition.replicas) {
          Offset sound_end = replica.end();
          for (const Finding& other : findings) {
            if (other.kind == Finding::Kind::kRecords && other.broker == replica.broker &&
                other.offsets->end > reached) {
              sound_end = std::min(sound_end, other.offsets->start);
            }
          }
          reached = std::max(reached, sound_end);
        }
      }
      finding.repairable = reached >= finding.offsets->end;
    }
  }

  void Compare(const Picture& picture, const PartitionPicture& partition,
               const ReplicaPicture& follower, OffsetRange shared) {
    const ReplicaPicture& leader = partition.replicas.front();
    const std::optional<OffsetRange> differs = FindDifference(
        LogView(work_.env, work_.reporter, picture.disk, partition, leader),
        LogView(work_.env, work_.reporter, picture.disk, partition, follower), shared);
    if (!differs) return;
    report_.findings.push_back(
        {.kind = Finding::Kind::kReplicasDiffer,
         .partition = partition.name,
         .broker = follower.broker,
         .offsets = differs,
         .message = absl::StrFormat(
             "%s: broker %d and the leader, broker %d, hold different records at offsets %d to %d",
             partition.name.ToString(), follower.broker, leader.broker, differs->start,
             differs->end - 1)});
  }

  // The picture is of the directory as recovery leaves it, which hides what that has put right.
  void AddWhatRecoveryFound(const Picture& picture) {
    std::set<TopicPartition> with_findings;
    for (const Finding& finding : report_.findings) {
      if (finding.kind == Finding::Kind::kDerivedFile) with_findings.insert(*finding.partition);
    }
    const HealthRow health = FindRow(picture.rows, HealthRow()).value_or(HealthRow());
    for (const HealthRow::Happening& event : health.events) {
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
      } else if (event.kind == kRestored || event.kind == kTailCut ||
                 event.kind == kOffsetPulledBack || event.kind == kUncleanElection ||
                 event.kind == kTransactionAborted) {
        report_.notes.push_back(message);
      }
    }
  }

  Work& work_;
  const VerifyOptions& options_;
  Progress progress_;
  VerifyReport report_;
};

}  // namespace

absl::StatusOr<VerifyReport> Verify(Work& work, const VerifyOptions& options) {
  return Verification(work, options).Run();
}

}  // namespace inlog::internal
