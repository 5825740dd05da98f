// A consumer with no group, which keeps its positions outside the engine, across all crashes.
#include "base/errors.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

class Readers final : public Feature {
 public:
  explicit Readers(Run& run) : Feature(run), enabled_(!rng().OneIn(3)) {}

  void Start() override {
    if (!enabled_) return;
    run().StartService("reader", [this](Cluster& cluster) {
      while (!absl::IsCancelled(Attempt(cluster))) {
        if (!cluster.runtime().Sleep(absl::Milliseconds(100)).ok()) return;
      }
    });
  }

  std::optional<std::string> Unfinished() override {
    for (const TopicPartition& partition : logs().partitions()) {
      if (enabled_ && places_[partition].position.offset < logs().KnownEnd(partition)) {
        return "the reader lags in " + partition.ToString();
      }
    }
    return std::nullopt;
  }

 private:
  struct Place {
    Position position{};
    std::optional<RecordId> last_read{};
  };

  absl::Status Attempt(Cluster& cluster) {
    absl::Status status = Read(cluster);
    run().Ok(status, "the reader");
    return status;
  }

  absl::Status Read(Cluster& cluster) {
    INLOG_ASSIGN_OR_RETURN(
        const std::unique_ptr<Consumer> consumer,
        cluster.NewConsumer({.max_poll_records = run().OneOf<size_t>({2, 500})}));
    INLOG_RETURN_IF_ERROR(consumer->Assign(logs().partitions()));
    for (const TopicPartition& partition : logs().partitions()) {
      INLOG_RETURN_IF_ERROR(Resume(*consumer, partition));
    }
    while (true) {
      // Only a wake-up, never this timeout, can bring records in time for the scenario's end.
      INLOG_ASSIGN_OR_RETURN(const Records records, consumer->Poll(absl::Hours(1)));
      for (const RecordView& record : records) Take(record);

      const TopicPartition& partition = run().Pick(logs().partitions());
      const Offset known = logs().KnownEnd(partition);
      INLOG_ASSIGN_OR_RETURN(const OffsetRange visible, consumer->Offsets(partition));
      run().Require(visible.end >= known, "the end of %s went back from %d to %d",
                    partition.ToString(), known, visible.end);
    }
  }

  // A kept position is accepted exactly if the record before it is still the one that was read.
  absl::Status Resume(Consumer& consumer, const TopicPartition& partition) {
    Place& place = places_[partition];
    if (!place.last_read) return absl::OkStatus();
    const bool intact = logs().At(partition, place.position.offset - 1) == place.last_read;
    absl::Status sought = consumer.Seek(partition, place.position);
    if (intact) return sought;
    run().Require(!sought.ok(), "a position in a lost tail of %s was accepted",
                  partition.ToString());
    if (ReasonOf(sought) != Reason::kStalePosition) return sought;
    run().RarePath("stale position refused");
    place = {};
    return consumer.SeekToBeginning(partition);
  }

  void Take(const RecordView& record) {
    const TopicPartition partition = record.topic_partition();
    Place& place = places_[partition];
    run().Require(record.offset == place.position.offset, "the reader got %s@%d, not %d",
                  partition.ToString(), record.offset, place.position.offset);
    logs().Saw(record);
    place = {record.next_position(), logs().At(partition, record.offset)};
  }

  const bool enabled_;
  std::map<TopicPartition, Place> places_;
};

}  // namespace

std::unique_ptr<Feature> NewReaders(Run& run) { return std::make_unique<Readers>(run); }

}  // namespace inlog::scenario
