// The promise of event time: a drawn topology gives what a batch evaluation gives, whatever the
// threads, instances, commits and faults, and whether its input is live or a backlog.
// INLOG_DRAWN_QUERIES sets the number of seeds.
#include <cstdlib>

#include "streams/drawn_query.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

testing::Seeds DrawnSeeds(uint64_t count) {
  const char* const given = std::getenv("INLOG_DRAWN_QUERIES");
  return {.count = given != nullptr ? std::stoul(given) : count};
}

ApplicationOptions DrawOptions(internal::Rng& rng) {
  const auto on_failure = [](const streams::Failure& failure) {
    EXPECT_EQ(failure.outcome, streams::Failure::Outcome::kRetrying) << failure.ToString();
  };
  return {.id = "app",
          .threads = static_cast<int32_t>(rng.Between(1, 3)),
          .commit_interval = absl::Milliseconds(std::array{0, 7, 100}.at(rng.Below(3))),
          .on_failure = on_failure,
          .cache_bytes = rng.OneIn(3) ? 2000U : 1U << 20,
          .purge_interval = absl::Milliseconds(30),
          .max_idle = absl::Milliseconds(rng.Below(3) * 10)};
}

// Writes a query's input, and disturbs the application between two records.
class FaultyRun {
 public:
  FaultyRun(const DrawnQuery& query, uint64_t seed)
      : query_(query), rng_(~seed), sim_({.seed = seed, .brokers = brokers_}) {}

  void Run() {
    query_.CreateTopics(sim_.engine().admin(), brokers_);
    const size_t backlog =
        rng_.OneIn(3) ? query_.inputs().size() : rng_.Below(query_.inputs().size());
    size_t written = 0;
    for (const DrawnQuery::Input& input : query_.inputs()) {
      Must(DrawnQuery::Write(*Must(sim_.engine().NewProducer()), input));
      if (++written >= backlog) Disturb();
    }
    for (int64_t left = rng_.Between(0, 30); left > 0; --left) Disturb();
    ASSERT_OK(instances_.front()->WaitUntilCaughtUp(kAWhile));
    query_.ExpectResults(sim_.engine());
  }

 private:
  void Disturb() {
    const uint64_t choice = rng_.Below(60);
    if (choice < 2) {
      choice == 0 ? sim_.PowerCut() : sim_.KillProcess();
      instances_.clear();
      sim_.Reopen();
    } else if (choice == 2 && !instances_.empty()) {
      instances_.erase(instances_.begin());
    } else if (choice == 3 && instances_.size() < 2) {
      instances_.push_back(Start(sim_.engine(), query_.topology(), DrawOptions(rng_)));
    } else if (choice == 4 && brokers_ > 1) {
      const Strings topics = Must(sim_.engine().admin().ListTopics());
      sim_.MoveLeader({topics[rng_.Below(topics.size())], 0}).IgnoreError();
    }
    if (instances_.empty())
      instances_.push_back(Start(sim_.engine(), query_.topology(), DrawOptions(rng_)));
    if (rng_.OneIn(3)) sim_.RunFor(absl::Microseconds(rng_.Below(rng_.OneIn(5) ? 200'000 : 5000)));
  }

  const DrawnQuery& query_;
  internal::Rng rng_;
  const int32_t brokers_ = rng_.OneIn(6) ? 3 : 1;
  testing::Simulation sim_;
  std::vector<std::unique_ptr<Application>> instances_;
};

TEST(StreamsProperty, ResultsAreThoseOfABatchDespiteFaults) {
  testing::ForEachSeed(DrawnSeeds(40), [](uint64_t seed) {
    const DrawnQuery query(seed);
    SCOPED_TRACE(query.topology().Describe());
    FaultyRun(query, seed).Run();
  });
}

TEST(StreamsProperty, ResultsAreThoseOfABatchOnRealThreadsAndStores) {
  testing::ForEachSeed(DrawnSeeds(4), [](uint64_t seed) {
    const DrawnQuery query(seed + 1000);
    SCOPED_TRACE(query.topology().Describe());
    internal::Rng rng(seed);
    const TempDirectory directory;
    const std::unique_ptr<Engine> engine = Must(Engine::Open({.directory = directory.path()}));
    query.CreateTopics(engine->admin());
    const std::unique_ptr<Producer> producer = Must(engine->NewProducer());
    std::unique_ptr<Application> application;
    for (const DrawnQuery::Input& input : query.inputs()) {
      Must(DrawnQuery::Write(*producer, input));
      if (!rng.OneIn(50)) continue;
      application.reset();
      application = Start(*engine, query.topology(), DrawOptions(rng));
    }
    if (application == nullptr) application = Start(*engine, query.topology(), DrawOptions(rng));
    ASSERT_OK(application->WaitUntilCaughtUp(absl::Minutes(2)));
    query.ExpectResults(*engine);
  });
}

}  // namespace
}  // namespace inlog::test
