// The topics that the other features use, and the audit of their logs after every recovery.
#include <algorithm>

#include "base/errors.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

class Topics final : public Feature {
 public:
  explicit Topics(Run& run) : Feature(run) {
    for (int64_t left = rng().Between(1, 2); left > 0; --left) {
      TopicSpec spec{
          .name = absl::StrFormat("t%d", left),
          .partitions = static_cast<int32_t>(rng().Between(1, 2)),
          .replication_factor = run.replication_factor(),
          .durability = run.OneOf({Durability::kPowerLoss, Durability::kProcessCrash}),
          .settings = {{"segment.bytes", run.OneOf({"300", "1500", "6000", "1000000"})},
                       {"segment.ms", run.OneOf({"2000", "604800000", "604800000"})},
                       {"index.interval.bytes", run.OneOf({"1", "300", "4096"})}},
      };
      if (rng().OneIn(2)) {
        spec.settings["min.insync.replicas"] =
            std::to_string(rng().Between(1, std::min(2, spec.replication_factor)));
      }
      for (int32_t partition = 0; partition < spec.partitions; ++partition) {
        logs().AddPartition({spec.name, partition}, *spec.durability);
      }
      topics_.push_back({spec});
    }
  }

  absl::Status Recover() override {
    for (Topic& topic : topics_) INLOG_RETURN_IF_ERROR(Declare(topic));
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer, sim().engine().NewConsumer());
    for (const TopicPartition& partition : logs().partitions()) {
      INLOG_ASSIGN_OR_RETURN(const OffsetRange range, consumer->Offsets(partition));
      INLOG_ASSIGN_OR_RETURN(const Records records, consumer->Read(partition, range));
      run().Require(range == OffsetRange{0, static_cast<Offset>(records.size())},
                    "%s holds %d records between offsets %d and %d", partition.ToString(),
                    records.size(), range.start, range.end);
      logs().Audit(partition, records);
      if (!records.empty()) INLOG_RETURN_IF_ERROR(LookUp(*consumer, partition, records));
    }
    return absl::OkStatus();
  }

 private:
  struct Topic {
    TopicSpec spec;
    std::optional<TopicId> id{};
  };

  absl::Status Declare(Topic& topic) {
    Admin& admin = sim().engine().admin();
    if (!topic.id) INLOG_RETURN_IF_ERROR(admin.CreateTopicIfAbsent(topic.spec));
    INLOG_ASSIGN_OR_RETURN(const TopicDescription found, admin.DescribeTopic(topic.spec.name));
    if (!topic.id) topic.id = found.id;
    run().Require(found.id == topic.id && found.durability == topic.spec.durability &&
                      std::cmp_equal(found.partitions.size(), topic.spec.partitions),
                  "the topic %s has changed", found.name);
    return absl::OkStatus();
  }

  // The indexes must lead to what a scan finds.
  absl::Status LookUp(Consumer& consumer, const TopicPartition& partition, const Records& records) {
    const RecordView& target = run().Pick(records);
    INLOG_ASSIGN_OR_RETURN(const Records one,
                           consumer.Read(partition, {target.offset, target.offset + 1}));
    run().Require(one.size() == 1 && one.front().value == target.value, "%s@%d reads differently",
                  partition.ToString(), target.offset);

    const absl::Time time = target.time() + absl::Milliseconds(rng().Between(0, 1));
    const auto first = std::ranges::find_if(
        records, [&](const RecordView& record) { return record.time() >= time; });
    const Offset expected = first == records.end() ? -1 : first->offset;
    INLOG_ASSIGN_OR_RETURN(const auto found, consumer.OffsetForTime(partition, time));
    run().Require(found.value_or(-1) == expected, "in %s, time %d leads to offset %d, not %d",
                  partition.ToString(), absl::ToUnixMillis(time), found.value_or(-1), expected);
    return absl::OkStatus();
  }

  std::vector<Topic> topics_;
};

}  // namespace

std::unique_ptr<Feature> NewTopics(Run& run) { return std::make_unique<Topics>(run); }

}  // namespace inlog::scenario
