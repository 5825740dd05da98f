// Commands that only read, beside a process that holds the directory.
#include <csignal>

#include "cli/fixture.h"
#include "cli/running.h"

namespace inlog::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class CliLive : public CliTest {
 protected:
  void SetUp() override {
    CreateTopic();
    ASSERT_THAT(Produce("old\n"), Succeeds());
  }

  Running Follow(const std::string& flags = "--topic t") const {
    return Running(Command("consume --from-beginning " + flags));
  }
};

TEST_F(CliLive, ConsumersFollowProducersStartedInAnyOrder) {
  Running early = Follow();
  early.Expect("old\n");

  Running producer(Command("produce --topic t"));
  producer.Write("one\n");
  early.Expect("one\n");
  Running late = Follow();
  late.Expect("old\none\n");
  producer.Write("two\n");
  for (const Running* consumer : {&early, &late}) consumer->Expect("two\n");

  producer.Stop(SIGKILL);
  const std::string many = NumberedLines(50'000);
  ASSERT_THAT(Produce(many), Succeeds());
  for (Running* consumer : {&early, &late}) {
    consumer->Expect(many);
    const Outcome stopped = consumer->Stop(SIGINT);
    EXPECT_THAT(stopped, Exits(128 + SIGINT, "total of 50003 messages"));
    EXPECT_EQ(stopped.out, "");
  }
}

TEST_F(CliLive, AConsumerTakesInNewPartitionsAndTopics) {
  Running one = Follow();
  Running all = Follow("--include t.*");
  for (const Running* consumer : {&one, &all}) consumer->Expect("old\n");
  ASSERT_THAT(Inlog("topics --alter --topic t --partitions 2"), Succeeds());
  ASSERT_THAT(Produce(R"({"partition":1,"value":"wider"})", "--format jsonl"), Succeeds());
  for (const Running* consumer : {&one, &all}) consumer->Expect("wider\n");

  ASSERT_THAT(Inlog("topics --delete --topic t"), Succeeds());
  EXPECT_THAT(one.EndInput(), Exits(1, "topic"));
  for (const std::string topic : {"other", "t", "t2"}) {
    ASSERT_THAT(Inlog("topics --create --topic " + topic), Succeeds());
    ASSERT_THAT(Inlog("produce --topic " + topic, topic), Succeeds());
    if (topic != "other") all.Expect(topic + "\n");
  }
}

TEST_F(CliLive, ReadingAndWritingWorkBesideTheOwner) {
  Running owner(Command("shell"));
  owner.Write("consumer --start reader --group g --topic t\nconsumer --poll reader\n");
  owner.Expect("old\n");
  owner.Write("produce --topic t <<END\nnew\nEND\n");

  ExpectSoon("groups --describe --group g", ContainsRegex("g +t +0 +1 +2 +1 +\\S+ +- +reader\n"));
  EXPECT_THAT(ConsumeAll(), Prints("old\nnew\n"));
  EXPECT_THAT(Inlog("offsets"), Prints("t:0:2\n"));
  EXPECT_THAT(Inlog("topics --list"), Prints("t\n"));
  EXPECT_THAT(Inlog("groups --reset-offsets --group h --topic t --to-latest --export"),
              Prints("t,0,2\n"));
  EXPECT_THAT(RunIn(temp_ / "", "inlog report --dir data --output page && cat page").out,
              HasSubstr(R"("value":"new")"));
  for (const char* reads : {"configs --describe", "brokers --list", "reassign-partitions --list"}) {
    EXPECT_THAT(Inlog(reads), Succeeds());
  }
  EXPECT_THAT(Produce("more\n"), Succeeds());
  EXPECT_THAT(ConsumeAll("--group h"), Prints("old\nnew\nmore\n"));
  EXPECT_THAT(Inlog("groups --delete --group g"), Exits(1, "member"));
  EXPECT_THAT(Inlog("groups --delete --group h"), Succeeds());
  EXPECT_THAT(Inlog("topics --delete --topic t"), Succeeds());
  EXPECT_THAT(owner.EndInput(), Succeeds());
}

TEST_F(CliLive, AnOpenTransactionIsListedAndHiddenUntilItCommits) {
  Running owner(Command("shell"));
  Running committed = Follow();
  Running uncommitted = Follow("--topic t --isolation-level read_uncommitted");
  const auto load = [&owner](const std::string& value) {
    owner.Write(
        "transactions --begin --transactional-id load\n"
        "produce --topic t --transactional-id load <<END\n" +
        value + "\nEND\n");
  };
  load("dropped");
  uncommitted.Expect("old\ndropped\n");
  ExpectSoon("transactions --describe", ContainsRegex("\nload +[0-9]+ +Ongoing .* t-0\n"));
  EXPECT_THAT(ConsumeAll(), Prints("old\n"));
  owner.Write("transactions --abort --transactional-id load\n");
  load("kept");
  owner.Write("transactions --commit --transactional-id load\n");
  committed.Expect("old\nkept\n");
}

}  // namespace
}  // namespace inlog::test
