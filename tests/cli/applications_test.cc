// `inlog streams`.
#include "cli/fixture.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class CliApplications : public CliTest {
 protected:
  void SetUp() override {
    engine_ = Must(Engine::Open({.directory = directory_, .allow_attaching = true}));
    Must(engine_->admin().CreateTopic({.name = "in"}));
    Feed(*engine_, "in", {"a=@1000", "a=@1700000000123"});
    Topology topology;
    topology.ReadStream(kIn).Named("\x1b[2J").GroupByKey().Count({"counts"});
    application_ = Start(*engine_, topology);
    Must(application_->WaitUntilCaughtUp(kAWhile));
  }

  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Application> application_;
};

TEST_F(CliApplications, AreListedAndDescribedBesideTheirServiceAndWithoutIt) {
  for (const bool running : {true, false}) {
    EXPECT_THAT(Inlog("streams --list"), Prints("app\n"));
    EXPECT_THAT(Inlog("streams --list --format json"),
                Prints("[\n{\"application_id\":\"app\"}\n]\n"));
    const Outcome text = Inlog("streams --describe --application-id app");
    EXPECT_THAT(text.out,
                AllOf(HasSubstr("sub-topology 0\n  \\x1b[2J reads in"), Not(HasSubstr("\x1b")),
                      ContainsRegex("counts +in-use +rocksdb +app-counts-changelog +1 +[1-9][0-9]+ "
                                    "+std::string +int64_t +count +topic \"in\"\n"),
                      ContainsRegex("in +0 +2 +2 +0 +2023-11-14T22:13:20.123Z")));
    EXPECT_EQ(text.out.find("ASSIGNMENT") != std::string::npos, running);
    EXPECT_THAT(text, Exits(0, running ? "" : "no active members"));
    EXPECT_THAT(
        Inlog("streams --describe --application-id app --format json").out,
        AllOf(::testing::StartsWith(R"({"application_id":"app","topology":"sub-topology 0)"),
              HasSubstr(R"("stores":[{"store":"counts","state":"in-use")"),
              HasSubstr(R"("lag":0,"stream_time":"2023-11-14T22:13:20.123Z")"),
              HasSubstr(running ? R"("assignment":["in-0"]}]})" : R"("members":[]})")));
    application_.reset();
    engine_.reset();
  }
}

TEST_F(CliApplications, AreResetOnlyWithExecuteAndWhenStopped) {
  const std::string reset = "streams --reset --application-id app";
  const std::string table =
      "KIND   NAME                  ACTION\n"
      "group  app                   delete\n"
      "topic  app-counts-changelog  delete\n"
      "topic  app-streams-topology  delete\n"
      "store  app-counts-0          empty\n";
  EXPECT_THAT(Inlog(reset + " --execute"), Exits(1, "stop every instance"));
  application_.reset();
  EXPECT_THAT(Inlog(reset), AllOf(Prints(table), Exits(0, "Nothing was changed")));
  EXPECT_THAT(Inlog(reset + " --execute"), Prints(table));
  EXPECT_THAT(Inlog("topics --list"), Prints("in\n"));
  EXPECT_THAT(Inlog(reset + " --execute"), Exits(1, "no streams application \"app\""));
}

TEST_F(CliApplications, NeedOneActionAndAnId) {
  EXPECT_THAT(Inlog("streams"), Exits(2, "exactly one of"));
  EXPECT_THAT(Inlog("streams --reset"), Exits(2, "need --application-id"));
  EXPECT_THAT(Inlog("streams --list --application-id app"), Exits(2, "cannot go with"));
  EXPECT_THAT(Inlog("streams --list --execute"), Exits(2, "needs --reset"));
}

}  // namespace
}  // namespace inlog::test
