// A topology rekeys votes and counts them in windows. After any kill, each closed window has one
// final result, with all its votes.
#include <gtest/gtest.h>

#include <map>

#include "crash/workload.h"
#include "inlog/streams.h"
#include "inlog/testing/read_topic.h"
#include "support/must.h"

namespace inlog::test {
namespace {

using Round = streams::Windowed<std::string>;

const TypedTopic<std::string, std::string> kVotes("votes");
const TypedTopic<Round, int64_t> kResults("results");
constexpr int64_t kRoundMs = 8;

std::unique_ptr<streams::Application> StartCounting(Engine& engine) {
  for (const std::string& topic : {kVotes.name(), kResults.name()})
    Must(engine.admin().CreateTopicIfAbsent(
        {.name = topic, .partitions = 2, .durability = Durability::kProcessCrash}));
  streams::Topology topology;
  topology.ReadStream(kVotes)
      .GroupBy([](const std::string& /*voter*/, const std::string& name) { return name; })
      .WindowedBy(streams::TimeWindows{absl::Milliseconds(kRoundMs)})
      .Count()
      .FinalResults()
      .To(kResults);
  return Must(streams::Application::Start(engine, topology,
                                          {.id = "app",
                                           .threads = 2,
                                           .commit_interval = absl::Milliseconds(1),
                                           .purge_interval = absl::Milliseconds(5),
                                           .max_idle = absl::Milliseconds(1)}));
}

class StreamsWorkload final : public Workload {
 public:
  void Start(Life& life) override {
    Engine& engine = life.engine();
    const std::shared_ptr<streams::Application> application = StartCounting(engine);
    const std::shared_ptr<Producer> producer = Must(engine.NewProducer());
    // A vote's time is its number.
    int64_t time_ms = std::ssize(Must(testing::ReadTopic(engine, kVotes.name())));
    life.Repeat([=](Rng& rng) mutable {
      for (int i = 0; i < 5; ++i) {
        Must(producer->Append({kVotes.name(),
                               {},
                               std::to_string(rng.Below(9)),
                               std::to_string(rng.Below(4)),
                               {},
                               ++time_ms}));
      }
      if (rng.OneIn(4)) Must(application->WaitUntilCaughtUp(absl::Minutes(1)));
    });
  }

  void Hear(const std::string& /*what*/, const std::vector<int64_t>& /*numbers*/) override {}

  void Check(Engine& engine) override {
    Must(StartCounting(engine)->WaitUntilCaughtUp(absl::Minutes(1)));
    const Records votes = Must(testing::ReadTopic(engine, kVotes.name()));
    std::map<std::pair<std::string, int64_t>, int64_t> cast;
    for (const RecordView& vote : votes) {
      const int64_t round = vote.timestamp_ms / kRoundMs;
      if (round < std::ssize(votes) / kRoundMs) ++cast[{std::string(*vote.value), round}];
    }
    decltype(cast) counted;
    for (const RecordView& record : Must(testing::ReadTopic(engine, kResults.name()))) {
      const auto result = Must(kResults.Decode(record));
      const int64_t round = result.key.window.start_ms / kRoundMs;
      Require(counted.emplace(std::pair(result.key.key, round), result.value).second,
              "round %d has two results for %s", round, result.key.key);
    }
    Require(counted == cast, "the %d results differ from the %d that the votes give",
            counted.size(), cast.size());
    results_checked += counted.size();
  }

  static inline size_t results_checked = 0;
};

TEST(Kill, LeavesEachRekeyedWindowWithOneFinalResult) {
  KillRepeatedly(std::make_unique<StreamsWorkload>);
  EXPECT_GT(StreamsWorkload::results_checked, 0U);
}

}  // namespace
}  // namespace inlog::test
