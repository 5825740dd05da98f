// One topic that is created, written, grown, altered and deleted, over and over under one name.
// Each change is all or nothing, and no record outlives its topic.
#include "base/errors.h"
#include "inlog/testing/read_topic.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

constexpr const char* kSetting = "segment.bytes";

class AdminChanges final : public Feature {
 public:
  explicit AdminChanges(Run& run) : Feature(run), enabled_(rng().OneIn(2)) {}

  absl::Status Recover() override {
    INLOG_ASSIGN_OR_RETURN(const State found, Observe());
    run().Require(found == settled_ || found == attempted_, "%s is %s: neither %s nor %s",
                  kScratchTopic, found.ToString(), settled_.ToString(), attempted_.ToString());
    settled_ = attempted_ = found;
    return absl::OkStatus();
  }

  void Start() override {
    working_ = enabled_;
    if (!enabled_) return;
    sim().Spawn("admin", [this] {
      for (int64_t left = rng().Between(1, 8); left > 0; --left) {
        if (!sim().engine().runtime().Sleep(run().DrawPause(absl::Milliseconds(20))).ok()) return;
        // After an error, only the next recovery tells whether the change was made.
        const absl::Status changed = Change();
        // Replicas cannot be made on a broker just as it crashes.
        if (run().weather().broker_failed && ReasonOf(changed) == Reason::kIoError) return;
        if (!run().Ok(changed, "a change to the scratch topic")) return;
        settled_ = attempted_;
      }
      working_ = false;
    });
  }

  std::optional<std::string> Unfinished() override {
    if (!working_) return std::nullopt;
    return "a change to the scratch topic is stuck";
  }

 private:
  struct State {
    int32_t partitions = 0;  // Zero if there is no topic.
    std::string setting{};
    std::string values{};  // Of partition 0, end to end.

    std::string ToString() const {
      return absl::StrFormat("{%d partitions, %s, [%s]}", partitions, setting, values);
    }
    bool operator==(const State&) const = default;
  };

  absl::StatusOr<State> Observe() {
    absl::StatusOr<TopicDescription> topic = sim().engine().admin().DescribeTopic(kScratchTopic);
    if (ReasonOf(topic.status()) == Reason::kUnknownTopic) return State{};
    INLOG_RETURN_IF_ERROR(topic.status());
    State state{static_cast<int32_t>(topic->partitions.size()), topic->settings[kSetting]};
    INLOG_ASSIGN_OR_RETURN(const Records records,
                           testing::ReadTopic(sim().engine(), kScratchTopic));
    for (const RecordView& record : records) state.values += record.value.value_or("");
    return state;
  }

  absl::Status Change() {
    Admin& admin = sim().engine().admin();
    const std::string fresh = std::to_string(1000 + ++changes_);
    if (settled_.partitions == 0) {
      attempted_ = {1, fresh};
      return admin.CreateTopic({.name = kScratchTopic,
                                .replication_factor = run().replication_factor(),
                                .settings = {{kSetting, fresh}}});
    }
    switch (rng().Below(5)) {
      case 0:
        attempted_ = {};
        return admin.DeleteTopic(kScratchTopic);
      case 1:
        return admin.AddPartitions(kScratchTopic, ++attempted_.partitions);
      case 2:
        attempted_.setting = fresh;
        return admin.AlterTopic(kScratchTopic, {{kSetting, fresh}});
      default:
        attempted_.values += fresh;
        INLOG_ASSIGN_OR_RETURN(const auto producer, sim().engine().NewProducer());
        return producer->Append({.topic = kScratchTopic, .partition = 0, .value = fresh}).status();
    }
  }

  const bool enabled_;
  bool working_ = false;
  int changes_ = 0;
  State settled_;
  State attempted_;
};

}  // namespace

std::unique_ptr<Feature> NewAdmin(Run& run) { return std::make_unique<AdminChanges>(run); }

}  // namespace inlog::scenario
