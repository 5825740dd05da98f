#include "cli/fixture.h"
#include "inlog/inlog.h"
#include "support/must.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class CliShare : public CliTest {
 protected:
  void SetUp() override {
    CreateTopic();
    ASSERT_THAT(Produce("a\nb\nc\n"), Succeeds());
  }
  Outcome Consume(const std::string& flags = "") const {
    return Inlog("share-consume --topic t --group g --timeout-ms 0 " + flags);
  }
  Outcome Groups(const std::string& flags) const { return Inlog("share-groups " + flags); }
};

TEST_F(CliShare, AcceptsReleasesAndRejects) {
  EXPECT_THAT(Consume("--max-messages 1"), AllOf(Prints("a\n"), Exits(0, "total of 1 messages")));
  EXPECT_THAT(Consume("--max-messages 1 --reject"), Prints("b\n"));
  EXPECT_THAT(Groups("--describe --group g"),
              Prints("GROUP  TOPIC  PARTITION  START-OFFSET  LAG\ng      t      0          1       "
                     "      1\n"));
  EXPECT_THAT(Consume("--release"), Prints("c\nc\nc\nc\nc\n"));
  EXPECT_THAT(Groups("--describe --group g --records --only parked").out,
              ContainsRegex("0 +1 +parked +1 .*it was rejected\n.*0 +2 +parked +5 .*released"));
  EXPECT_THAT(Inlog("status"),
              AllOf(Exits(3, ""), ::testing::Field(&Outcome::out, HasSubstr("2 parked"))));
  EXPECT_THAT(Inlog("report --output -").out, HasSubstr(R"("state":"parked")"));

  EXPECT_THAT(Groups("--discard-parked --group g --topic t:0 --offset 0"),
              Exits(1, "no record is parked"));
  EXPECT_THAT(Groups("--discard-parked --group g --topic t:0 --offset 1"), Succeeds());
  EXPECT_THAT(Groups("--retry-parked --group g"), Prints("GROUP  RETRIED\ng      1\n"));
  EXPECT_THAT(Consume(), Prints("c\n"));
}

TEST_F(CliShare, ARecordThatCannotBePrintedIsKeptOrRejected) {
  EXPECT_EQ(Consume("--value-deserializer long").code, 1);
  EXPECT_THAT(Groups("--describe --group g --records --format json"), Prints("[]\n"));
  EXPECT_THAT(Consume("--value-deserializer long --reject-message-on-error"),
              Exits(0, "total of 3"));
  EXPECT_THAT(Groups("--describe --group g --format json").out, HasSubstr(R"("parked":3)"));
}

TEST_F(CliShare, ListsResetsAndDeletes) {
  EXPECT_THAT(Consume(), Prints("a\nb\nc\n"));
  EXPECT_THAT(Groups("--list --state"), Prints("GROUP  STATE\ng      Empty\n"));
  EXPECT_THAT(Inlog("groups --list"), Prints(""));
  EXPECT_THAT(Groups("--reset-offsets --group g --all-topics --to-earliest"), Exits(0, "dry run"));
  EXPECT_THAT(Groups("--reset-offsets --group g --topic t --to-offset 2 --execute"), Succeeds());
  EXPECT_THAT(Consume(), Prints("c\n"));
  EXPECT_THAT(Groups("--delete-offsets --group g --topic t"), Succeeds());
  EXPECT_THAT(Groups("--delete --group g"),
              Prints("Deletion of requested share groups ('g') was successful.\n"));
  EXPECT_THAT(Groups("--describe --group g"), Exits(1, "unknown share group"));
  EXPECT_THAT(Groups("--discard-parked --group g"), Exits(2, "needs --topic"));
}

TEST_F(CliShare, SeesARunningServiceAndKeepsItsSettings) {
  for (const bool attachable : {true, false}) {
    const auto engine =
        Must(Engine::Open({.directory = directory_, .allow_attaching = attachable}));
    const auto member = Must(engine->NewShareConsumer(
        {"g", {.order_by_key = true, .lock_duration = absl::Hours(1)}, "worker"}));
    Must(member->Subscribe({"t"}));
    EXPECT_EQ(Must(member->Poll(absl::ZeroDuration())).size(), 1);
    ExpectSoon("share-groups --describe --group g --records", ContainsRegex("0 +0 +in-flight"));
    ExpectSoon("share-groups --describe --group g --members", ContainsRegex("worker +t:0"));
    if (attachable) EXPECT_THAT(Consume(), Prints("b\nc\n"));
    EXPECT_THAT(Groups("--describe --group g --state --verbose").out,
                ContainsRegex("Stable +1 +key +1h"));
  }
}

}  // namespace
}  // namespace inlog::test
