// Topics are created, written, altered, grown and deleted. Each change is whole or absent after a
// kill, and there for good once its call has returned.
#include <gtest/gtest.h>

#include <map>

#include "absl/strings/str_format.h"
#include "crash/workload.h"
#include "support/must.h"

namespace inlog::test {
namespace {

constexpr int64_t kTopicCount = 3;
constexpr const char* kSetting = "max.message.bytes";

// All zeros while the topic does not exist.
struct State {
  int64_t partitions = 0;
  int64_t setting = 0;
  int64_t records = 0;
  // The sum of a group's offsets.
  int64_t committed = 0;

  std::string ToString() const {
    return absl::StrFormat("{%d %d %d %d}", partitions, setting, records, committed);
  }
  friend bool operator==(const State&, const State&) = default;
};

std::string NameOf(int64_t topic) { return absl::StrFormat("t%d", topic); }

void TellState(std::string_view what, int64_t topic, const State& state) {
  Tell(what, {topic, state.partitions, state.setting, state.records, state.committed});
}

State Observe(Engine& engine, int64_t topic) {
  const absl::StatusOr<TopicDescription> found = engine.admin().DescribeTopic(NameOf(topic));
  if (ReasonOf(found.status()) == Reason::kUnknownTopic) return {};
  State state{std::ssize(Must(found).partitions), std::stoll(found->settings.at(kSetting))};
  const std::unique_ptr<Consumer> consumer = Must(engine.NewConsumer({.group = found->name}));
  for (int32_t number = 0; number < state.partitions; ++number) {
    const TopicPartition partition{found->name, number};
    state.records += std::ssize(Must(consumer->Read(partition, {0, INT64_MAX})));
    state.committed += Must(consumer->Committed(partition)).value_or(CommittedOffset()).offset;
  }
  return state;
}

void Change(Engine& engine, int64_t topic, Rng& rng) {
  Admin& admin = engine.admin();
  const std::string name = NameOf(topic);
  State state = Observe(engine, topic);
  TellState("is", topic, state);
  const auto announce = [&] { TellState("will", topic, state); };

  const uint64_t choice = rng.Below(7);
  if (state.partitions == 0) {
    state = {rng.Between(1, 3), rng.Between(100, 1'000'000)};
    announce();
    Must(admin.CreateTopic(
        {.name = name,
         .partitions = static_cast<int32_t>(state.partitions),
         .durability = rng.OneIn(2) ? Durability::kPowerLoss : Durability::kProcessCrash,
         .settings = {{kSetting, std::to_string(state.setting)}, {"segment.bytes", "64"}}}));
  } else if (choice == 0) {
    state = {};
    announce();
    Must(admin.DeleteTopic(name));
  } else if (choice == 1) {
    state.partitions += rng.Between(1, 2);
    announce();
    Must(admin.AddPartitions(name, static_cast<int32_t>(state.partitions)));
  } else if (choice == 2) {
    state.setting = rng.Between(100, 1'000'000);
    announce();
    Must(admin.AlterTopic(name, {{kSetting, std::to_string(state.setting)},
                                 {"durability", rng.OneIn(2) ? "power-loss" : "process-crash"}}));
  } else if (choice == 3) {
    state.committed = state.records;
    announce();
    Must(admin.ResetOffsets(name, {.topic = name, .to = OffsetReset::To::kLatest}));
  } else {
    ++state.records;
    announce();
    Must(Must(engine.NewProducer())->Append({.topic = name, .key = std::to_string(rng.Next())}));
  }
  TellState("did", topic, state);
}

class TopicsWorkload final : public Workload {
 public:
  void Start(Life& life) override {
    for (int64_t topic = 0; topic < kTopicCount; ++topic) {
      life.Repeat([&engine = life.engine(), topic](Rng& rng) { Change(engine, topic, rng); });
    }
  }

  void Hear(const std::string& what, const std::vector<int64_t>& numbers) override {
    const int64_t topic = numbers.at(0);
    const State state{numbers.at(1), numbers.at(2), numbers.at(3), numbers.at(4)};
    if (what == "will") {
      known_[topic].under_way = state;
    } else {
      Settle(topic, state);
    }
  }

  void Check(Engine& engine) override {
    Require(std::ssize(known_) == kTopicCount, "a topic was never changed");
    for (int64_t topic = 0; topic < kTopicCount; ++topic) Settle(topic, Observe(engine, topic));
  }

 private:
  struct Known {
    State settled;
    State under_way;
  };

  void Settle(int64_t topic, const State& state) {
    Known& known = known_[topic];
    Require(state == known.settled || state == known.under_way, "%s is %s, not %s or %s",
            NameOf(topic), state.ToString(), known.settled.ToString(), known.under_way.ToString());
    known = {state, state};
  }

  std::map<int64_t, Known> known_;
};

TEST(Kill, LeavesEachChangeToATopicWholeOrAbsent) {
  KillRepeatedly(std::make_unique<TopicsWorkload>);
}

}  // namespace
}  // namespace inlog::test
