// An election that loses records, in a topic of its own. The old leader gives up exactly what the
// new one lacks, and records that a consumer holds do not change.
#include "base/errors.h"
#include "inlog/testing/read_topic.h"
#include "simulation/feature.h"
#include "simulation/replica_files.h"

namespace inlog::scenario {
namespace {

constexpr const char* kTopic = "unclean";

class UncleanElections final : public Feature {
 public:
  using Feature::Feature;

  void Finish() override {
    if (sim().engine().DescribeBrokers().size() < 2 || !rng().OneIn(5)) return;
    run().weather().unclean_election = true;
    if (run().Ok(Play(), "an unclean election")) return;
    // The disk budget can refuse a write while brokers are stopped. Later features need them all.
    for (const BrokerId broker : {1, 2}) run().Ok(sim().engine().StartBroker(broker), "a restart");
    run().Ok(sim().engine().AwaitInSync(absl::Seconds(20)), "catching up");
  }

 private:
  using Values = std::vector<std::string>;

  absl::Status Play() {
    Engine& engine = sim().engine();
    INLOG_RETURN_IF_ERROR(engine.admin().CreateTopic({
        .name = kTopic,
        .durability = run().OneOf({Durability::kPowerLoss, Durability::kProcessCrash}),
        .settings = {{"segment.bytes", run().OneOf({"64", "200", "100000"})}},
        .replica_assignment = {{1, 2}},
    }));
    Values kept;
    INLOG_RETURN_IF_ERROR(AppendSome(kept));
    INLOG_RETURN_IF_ERROR(engine.StopBroker(2));
    Values lost = kept;
    INLOG_RETURN_IF_ERROR(AppendSome(lost));
    INLOG_ASSIGN_OR_RETURN(const Records held, testing::ReadTopic(engine, kTopic));
    INLOG_RETURN_IF_ERROR(engine.StopBroker(1));
    INLOG_RETURN_IF_ERROR(engine.StartBroker(2));
    INLOG_RETURN_IF_ERROR(engine.admin().ElectUncleanLeader({kTopic, 0}));
    INLOG_RETURN_IF_ERROR(AppendSome(kept));
    INLOG_RETURN_IF_ERROR(engine.StartBroker(1));
    INLOG_RETURN_IF_ERROR(engine.AwaitInSync(absl::Seconds(20)));
    INLOG_RETURN_IF_ERROR(engine.admin().ElectLeader({kTopic, 0}, 1));

    INLOG_ASSIGN_OR_RETURN(const Records found, testing::ReadTopic(engine, kTopic));
    run().Require(ValuesOf(found) == kept, "an unclean election left the wrong records");
    run().Require(ValuesOf(held) == lost, "an unclean election changed records in hand");
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, engine.admin().DescribeTopic(kTopic));
    const auto disagreement = FindDisagreement(sim().disk(), kTopic, topic.partitions.front());
    run().Require(!disagreement, "%s", disagreement.value_or(""));
    return absl::OkStatus();
  }

  absl::Status AppendSome(Values& values) {
    INLOG_ASSIGN_OR_RETURN(const auto producer, sim().engine().NewProducer());
    for (int64_t left = rng().Between(0, 4); left > 0; --left) {
      const std::string& value = values.emplace_back(std::to_string(rng().Next()));
      INLOG_RETURN_IF_ERROR(producer->Append({.topic = kTopic, .value = value}).status());
    }
    return absl::OkStatus();
  }

  static Values ValuesOf(const Records& records) {
    Values values;
    for (const RecordView& record : records) values.emplace_back(record.value.value_or(""));
    return values;
  }
};

}  // namespace

std::unique_ptr<Feature> NewUncleanElections(Run& run) {
  return std::make_unique<UncleanElections>(run);
}

}  // namespace inlog::scenario
