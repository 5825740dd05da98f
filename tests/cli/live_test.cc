// Commands that only read, beside a process that holds the directory.
#include <csignal>

#include "absl/time/clock.h"
#include "cli/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// A command that runs on, with pipes to and from it.
class Running {
 public:
  explicit Running(const Arguments& arguments)
      : process_(arguments, input_.reader.number(), output_.writer.number()) {
    input_.reader.Close();
    output_.writer.Close();
  }

  pid_t pid() const { return process_.pid(); }
  void Write(std::string_view text) const { input_.writer.Write(text); }
  void Expect(std::string_view text) const { EXPECT_EQ(output_.reader.Read(text.size()), text); }
  Outcome EndInput() {
    input_.writer.Close();
    return process_.Wait();
  }
  // With the rest of the output.
  Outcome Stop(int signal) {
    process_.Signal(signal);
    Outcome outcome = process_.Wait();
    outcome.out = output_.reader.Read();
    return outcome;
  }

 private:
  Pipe input_ = Pipe::Open();
  Pipe output_ = Pipe::Open();
  Process process_;
};

class CliLive : public CliTest {
 protected:
  void SetUp() override {
    CreateTopic();
    ASSERT_THAT(Produce("old\n"), Succeeds());
  }

  Running Follow(const std::string& flags = "--topic t") const {
    return Running(Command("consume --from-beginning " + flags));
  }

  // What the owner has done shows a moment later.
  void ExpectSoon(const std::string& words, const ::testing::Matcher<std::string>& output) const {
    const absl::Time deadline = absl::Now() + absl::Seconds(60);
    Outcome outcome = Inlog(words);
    while (!output.Matches(outcome.out) && absl::Now() < deadline) outcome = Inlog(words);
    EXPECT_THAT(outcome.out, output) << outcome;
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

TEST_F(CliLive, ReadingWorksBesideTheOwnerAndWritingNamesIt) {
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
  for (const char* writes : {"produce --topic t", "consume --topic t --group h",
                             "topics --delete --topic t", "groups --delete --group g"}) {
    EXPECT_THAT(Inlog(writes), Exits(1, absl::StrFormat("process %d", owner.pid())));
  }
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
