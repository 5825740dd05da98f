// Queries by prefix and over all keys, with several partitions, limits and closed windows.
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

class StreamsQuery : public EngineFixture {
 protected:
  void SetUp() override {
    EngineFixture::SetUp();
    Must(admin().CreateTopic({.name = "in", .partitions = 3}));
    Create("out");
  }

  void Run(const Topology& topology, const Strings& records) {
    Feed(engine(), "in", records);
    application_ = Start(engine(), topology);
    Must(application_->WaitUntilCaughtUp(kAWhile));
  }
  template <typename Windows>
  void CountIn(const Windows& windows, const Strings& records) {
    Topology topology;
    topology.ReadStream(kIn).GroupByKey().WindowedBy(windows).Count({"counts"});
    Run(topology, records);
  }
  Strings All(int64_t from_ms, int64_t to_ms, size_t limit = SIZE_MAX) {
    const auto reader = Must(application_->QueryWindows<std::string, int64_t>("counts"));
    Strings rows;
    for (const auto& [at, count] : Must(reader.FetchAll(from_ms, to_ms, limit)))
      rows.push_back(
          absl::StrCat(at.key, "@", at.window.start_ms, "/", at.window.end_ms, "=", count));
    return rows;
  }

  std::unique_ptr<Application> application_;
};
INSTANTIATE_TEST_SUITE_P(, StreamsQuery, ::testing::Values(World::kReal, World::kSimulated));

TEST_P(StreamsQuery, ByPrefixMergesThePartitions) {
  Run(Counting(), {"a=", "ab=", "ab=", "ac=", "ad=", "b=", "\xff=", "\xff\xff="});
  const auto counts = Must(application_->QueryStore<std::string, int64_t>("counts"));
  EXPECT_THAT(Must(counts.Prefix("a")),
              ElementsAre(Pair("a", 1), Pair("ab", 2), Pair("ac", 1), Pair("ad", 1)));
  EXPECT_THAT(Must(counts.Prefix("a", 2)), ElementsAre(Pair("a", 1), Pair("ab", 2)));
  EXPECT_THAT(Must(counts.Prefix("a", 0)), IsEmpty());
  EXPECT_THAT(Must(counts.Prefix("abc")), IsEmpty());
  EXPECT_THAT(Must(counts.Prefix("\xff")), ElementsAre(Pair("\xff", 1), Pair("\xff\xff", 1)));
  EXPECT_EQ(Must(counts.Prefix("")), Must(counts.Range({}, {})));
  Must(application_->Stop(kAWhile));
  EXPECT_THAT(counts.Prefix("a"), FailsWith(Reason::kNotAssigned, "partition 0"));
}

TEST_P(StreamsQuery, AProcessorsPrefixSeesUncommittedChanges) {
  using std::string;
  Topology topology;
  topology.AddStore<string, string>({"paths"});
  topology.ReadStream(kIn)
      .ProcessValues<string>(
          [](const string& /*key*/, const string& path, streams::ValueContext<string>& context) {
            const auto paths = context.Store<string, string>("paths");
            paths.Get(path) ? paths.Delete(path) : paths.Put(path, "");
            string found;
            for (const auto& [key, value] : paths.Prefix("b/", 2)) found += key;
            context.Forward(found);
          },
          {"paths"})
      .To(kOut);
  Run(topology, {"k=b/2", "k=a", "k=c"});
  application_.reset();
  Run(topology, {"k=b/3", "k=b/1", "k=b/2"});
  EXPECT_THAT(Written(engine()),
              ElementsAre("k=b/2", "k=b/2", "k=b/2", "k=b/2b/3", "k=b/1b/2", "k=b/1b/3"));
}

TEST_P(StreamsQuery, AllKeysOfOpenAndRetainedTimeWindows) {
  CountIn(streams::TimeWindows{.size = absl::Milliseconds(10), .retention = absl::Hours(1)},
          {"d=@1", "a=@2", "a=@9", "b=@10", "a=@15", "c=@25", "a=@29"});
  EXPECT_THAT(All(INT64_MIN, INT64_MAX), ElementsAre("a@0/10=2", "d@0/10=1", "a@10/20=1",
                                                     "b@10/20=1", "a@20/30=1", "c@20/30=1"));
  EXPECT_THAT(All(10, 19), ElementsAre("a@10/20=1", "b@10/20=1"));
  EXPECT_THAT(All(9, 20, 3), ElementsAre("a@0/10=2", "d@0/10=1", "a@10/20=1"));
  EXPECT_THAT(All(0, 30, 0), IsEmpty());
  EXPECT_THAT(All(5, 4), IsEmpty());
  EXPECT_THAT(All(INT64_MAX, INT64_MAX), IsEmpty());
}

TEST_P(StreamsQuery, AllKeysOfSessions) {
  CountIn(streams::SessionWindows{.gap = absl::Milliseconds(10), .retention = absl::Hours(1)},
          {"a=@1", "a=@8", "b=@12", "a=@16", "c=@40", "a=@50"});
  EXPECT_THAT(All(0, 100), ElementsAre("b@12/12=1", "a@1/16=3", "c@40/40=1", "a@50/50=1"));
  EXPECT_THAT(All(0, 5, 1), ElementsAre("a@1/16=3"));
  EXPECT_THAT(All(16, 40), ElementsAre("a@1/16=3", "c@40/40=1"));
  EXPECT_THAT(All(17, 39), IsEmpty());
}

}  // namespace
}  // namespace inlog::test
