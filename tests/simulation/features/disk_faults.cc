// A disk that fails, fills up or slows down under a running engine.
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

using testing::DiskOp;

class DiskFaults final : public Feature {
 public:
  using Feature::Feature;

  std::vector<Fault> Faults() override {
    return {
        [this] { Fail(); },
        [this] { FillForAWhile(); },
        [this] {
          run().weather().disk_slow = true;
          const std::string path = DrawPath();
          sim().disk().Slow(run().DrawPause(absl::Milliseconds(30)), path);
        },
    };
  }

 private:
  // The whole disk, or one broker's.
  std::string DrawPath() {
    if (run().brokers() == 1 || rng().OneIn(3)) return "";
    return absl::StrFormat("broker-%d", rng().Between(1, run().brokers()));
  }

  void Fail() {
    run().weather().disk_fails = true;
    const testing::DiskPoint point{
        .path = DrawPath(),
        .suffix = run().OneOf({"", ".log"}),
        .op = run().OneOf({DiskOp::kSync, DiskOp::kSync, DiskOp::kWrite, DiskOp::kRead}),
        .skip = rng().Between(0, 4),
    };
    sim().disk().Fail(point, run().OneOf<int64_t>({1, 1, 3, testing::TestDisk::kForever}));
  }

  // Once there is space again, writing goes on without a restart.
  void FillForAWhile() {
    run().weather().disk_full = true;
    const auto free_bytes = run().OneOf<uint64_t>({0, 100, 3000});
    sim().disk().Fill(DrawPath(), free_bytes);
    sim().RunFor(run().DrawPause(absl::Milliseconds(60)));
    sim().disk().Heal();
    if (run().brokers() > 1 && (run().weather().unavailable || !rng().OneIn(4))) return;
    // An election that could not be stored is tried again after a second.
    sim().RunFor(absl::Milliseconds(run().brokers() > 1 ? 1100 : 1));
    const absl::StatusOr<std::unique_ptr<Producer>> producer = sim().engine().NewProducer();
    if (run().weather().disk_fails || !run().Ok(producer.status(), "NewProducer")) return;
    const TopicPartition& partition = run().Pick(logs().partitions());
    const absl::Status status = run().Append(**producer, partition, logs().NewWriter(), 1).status();
    run().Ok(status, "an Append after a full disk");
    run().Require(ReasonOf(status) != Reason::kDiskFull, "%s stays full", partition.ToString());
  }
};

}  // namespace

std::unique_ptr<Feature> NewDiskFaults(Run& run) { return std::make_unique<DiskFaults>(run); }

}  // namespace inlog::scenario
