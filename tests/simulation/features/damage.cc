// Bytes that rot. In a derived file it must change no answer. In a log it must be reported, and
// cost only the records that it struck, or none if there is another replica.
#include "base/errors.h"
#include "simulation/feature.h"
#include "simulation/replica_files.h"

namespace inlog::scenario {
namespace {

class Damage final : public Feature {
 public:
  using Feature::Feature;

  void BeforeOpen() override {
    if (!rng().OneIn(6)) return;
    const std::vector<std::string> files =
        sim().disk().Files({}, run().OneOf({".index", ".timeindex", "leader-epoch-checkpoint",
                                            ".txnindex", "transaction-checkpoint"}));
    if (!files.empty()) Spoil(run().Pick(files));
  }

  void Finish() override {
    if (rng().OneIn(6)) run().Ok(LoseMarks(), "the check of lost marks");
    if (rng().OneIn(2)) run().Ok(DamageALog(), "the check of a damaged log");
  }

 private:
  // Flips a bit, shortens the file or removes it. Returns whether it was only a bit.
  bool Spoil(const std::string& path) {
    testing::TestDisk& disk = sim().disk();
    const std::string contents = disk.Read(path).value();
    const size_t used = contents.find_last_not_of('\0') + 1;  // Zeros may be a reservation.
    const uint64_t how = used == 0 ? 0 : rng().Below(6);
    run().Ok(how == 0   ? disk.Remove(path)
             : how == 1 ? disk.Write(path, contents.substr(0, rng().Below(used)))
                        : disk.FlipBit(path, rng().Below(used * 8)),
             "spoiling a file");
    return how > 1;
  }

  // Ends the process once all that it wrote is synced and marked, which takes a bounded time.
  absl::Status WriteAndStop(const TopicPartition& partition) {
    INLOG_RETURN_IF_ERROR(Append(partition));
    sim().RunFor(run().SyncLagMax());
    run().weather().closing = true;
    if (rng().OneIn(3)) sim().Stop();
    sim().PowerCut();
    sim().Stop();
    run().BeginProcess();
    return absl::OkStatus();
  }

  absl::Status LoseMarks() {
    const TopicPartition& partition = run().Pick(logs().partitions());
    INLOG_RETURN_IF_ERROR(WriteAndStop(partition));
    Spoil("broker-1/synced-marks");
    INLOG_RETURN_IF_ERROR(sim().TryReopen());
    INLOG_ASSIGN_OR_RETURN(const std::vector<OffsetRange> holes, ReadAround(partition));
    run().Require(holes.empty(), "lost marks made a hole in %s", partition.ToString());
    return absl::OkStatus();
  }

  absl::Status DamageALog() {
    const TopicPartition& partition = run().Pick(logs().partitions());
    INLOG_ASSIGN_OR_RETURN(const PartitionDescription placed, Describe(partition));
    INLOG_RETURN_IF_ERROR(WriteAndStop(partition));
    run().weather().damaged = true;
    const std::vector<std::string> files =
        sim().disk().Files(ReplicaDirectory(run().Pick(placed.replicas), partition), ".log");
    const bool only_a_bit = Spoil(rng().OneIn(2) ? files.back() : run().Pick(files));
    INLOG_RETURN_IF_ERROR(sim().TryReopen());
    INLOG_RETURN_IF_ERROR(Append(partition));
    INLOG_ASSIGN_OR_RETURN(const std::vector<OffsetRange> holes, ReadAround(partition));
    if (placed.replicas.size() > 1) {
      run().Require(holes.empty(), "%s has a hole, though a replica is sound",
                    partition.ToString());
      return HealForGood(partition);
    }
    run().Require(!only_a_bit || holes.size() == 1, "one bit made %d holes in %s", holes.size(),
                  partition.ToString());
    return absl::OkStatus();
  }

  absl::Status HealForGood(const TopicPartition& partition) {
    INLOG_RETURN_IF_ERROR(sim().engine().AwaitInSync(absl::Seconds(20)));
    INLOG_RETURN_IF_ERROR(sim().engine().Scrub());
    INLOG_ASSIGN_OR_RETURN(const PartitionDescription placed, Describe(partition));
    sim().RunFor(run().SyncLagMax());
    sim().PowerCut();
    const auto found = FindDisagreement(sim().disk(), partition.topic, placed);
    run().Require(!found, "after healing, %s", found.value_or(""));
    return absl::OkStatus();
  }

  absl::StatusOr<PartitionDescription> Describe(const TopicPartition& partition) {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           sim().engine().admin().DescribeTopic(partition.topic));
    return topic.partitions.at(static_cast<size_t>(partition.partition));
  }

  // It must get the next offset: none is ever given out twice.
  absl::Status Append(const TopicPartition& partition) {
    INLOG_ASSIGN_OR_RETURN(const auto producer, sim().engine().NewProducer());
    const AppendOptions at_the_end{.expected_end = logs().KnownEnd(partition)};
    return run().Append(*producer, partition, logs().NewWriter(), 1, at_the_end).status();
  }

  // Every offset gives its record, or lies in a range that an error names.
  absl::StatusOr<std::vector<OffsetRange>> ReadAround(const TopicPartition& partition) {
    INLOG_ASSIGN_OR_RETURN(const auto consumer, sim().engine().NewConsumer());
    INLOG_RETURN_IF_ERROR(consumer->Assign({partition}));
    std::vector<OffsetRange> holes;
    const Offset end = logs().KnownEnd(partition);
    for (Offset next = 0; next < end && !run().failure();) {
      const absl::StatusOr<Records> records = consumer->Poll(absl::Seconds(1));
      if (const std::optional<OffsetRange> hole = UnreadableRange(records.status())) {
        run().Require(hole->start == next && next < hole->end && hole->end < end,
                      "at %s@%d, offsets %d to %d are said to be unreadable", partition.ToString(),
                      next, hole->start, hole->end);
        holes.push_back(*hole);
        next = hole->end;
        INLOG_RETURN_IF_ERROR(consumer->Seek(partition, next));
        continue;
      }
      INLOG_RETURN_IF_ERROR(records.status());
      run().Require(!records->empty() && records->front().offset == next, "%s@%d is silently gone",
                    partition.ToString(), next);
      for (const RecordView& record : *records) logs().Saw(record);
      next += static_cast<Offset>(records->size());
    }
    return holes;
  }
};

}  // namespace

std::unique_ptr<Feature> NewDamage(Run& run) { return std::make_unique<Damage>(run); }

}  // namespace inlog::scenario
