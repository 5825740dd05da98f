// Commands that write, beside a service and beside one another.
#include <algorithm>
#include <csignal>
#include <deque>
#include <thread>

#include "cli/fixture.h"
#include "cli/running.h"
#include "inlog/engine.h"
#include "support/must.h"
#include "support/status.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

class CliAttaching : public CliTest {
 protected:
  std::unique_ptr<Engine> OpenService(EngineOptions options = {.allow_attaching = true}) const {
    options.directory = directory_;
    return Must(Engine::Open(std::move(options)));
  }
  Running Member(const std::string& flags = "") const {
    return Running(Command("consume --topic t --group g --from-beginning " + flags));
  }
  void AwaitMembers(int count) const {
    ExpectSoon("groups --describe --group g --state",
               ContainsRegex(absl::StrFormat("Stable +%d\n", count)));
  }
  // Writes `value` and the partition's number to each of two partitions.
  void WriteToBoth(const std::string& value) const {
    ASSERT_THAT(Produce(absl::StrFormat(R"({"partition":0,"value":"%1$s0"}
                                           {"partition":1,"value":"%1$s1"})",
                                        value),
                        "--format jsonl"),
                Succeeds());
  }
  static std::vector<std::string> SortedLines(const std::string& text) {
    std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
    std::ranges::sort(lines);
    return lines;
  }
  // Before that, a signal would end the command whatever it does about signals.
  static void AwaitSignalHandlers(const Running& command) {
    const auto catches_hangup = [&] {
      std::ifstream status(absl::StrFormat("/proc/%d/status", command.process().pid()));
      std::string word;
      while (status >> word && word != "SigCgt:") continue;
      uint64_t caught = 0;
      return status >> std::hex >> caught && (caught & (1U << (SIGHUP - 1))) != 0;
    };
    const absl::Time deadline = absl::Now() + absl::Seconds(60);
    while (!catches_hangup()) {
      ASSERT_LT(absl::Now(), deadline);
      std::this_thread::yield();
    }
  }
};

TEST_F(CliAttaching, ATransactionIsWrittenAgainWhenTheHolderChanges) {
  CreateTopic();
  Running first_holder(Command("shell"));
  first_holder.Write("topics --list\n");
  first_holder.Expect("t\n");
  Running producer(Command("produce --topic t --format csv --transactional-id x"));
  const std::string uncommitted =
      "consume --topic t --from-beginning --timeout-ms 0 --isolation-level read_uncommitted";
  producer.Write("value\na\n");
  ExpectSoon(uncommitted, HasSubstr("a"));
  EXPECT_THAT(first_holder.EndInput(), Succeeds());
  producer.Write("b\n");
  ExpectSoon(uncommitted, HasSubstr("b"));
  const auto service = OpenService();
  producer.Write("c\n");
  EXPECT_THAT(producer.EndInput(), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("a\nb\nc\n"));
}

TEST_F(CliAttaching, OffsetsAreSavedWhileTheirGroupHasMembers) {
  CreateTopic();
  ASSERT_THAT(Produce("a\n"), Succeeds());
  ASSERT_THAT(ConsumeAll("--group g"), Prints("a\n"));
  const Running member = Member();
  AwaitMembers(1);
  EXPECT_THAT(Inlog("groups --reset-offsets --all-groups --all-topics --to-current --export"),
              Prints("\"g\",t,0,1\n"));
}

TEST_F(CliAttaching, EightProducersWriteAtOnce) {
  CreateTopic();
  std::deque<Running> producers;
  std::string all;
  for (int i = 0; i < 8; ++i) producers.emplace_back(Command("produce --topic t"));
  for (int i = 0; i < 8; ++i) {
    std::string lines;
    for (int line = 0; line < 500; ++line) absl::StrAppendFormat(&lines, "%d %d\n", i, line);
    producers[i].Write(lines);
    all += lines;
  }
  for (Running& producer : producers) EXPECT_THAT(producer.EndInput(), Succeeds());
  EXPECT_EQ(SortedLines(ConsumeAll().out), SortedLines(all));
}

TEST_F(CliAttaching, AGroupIsPipedIntoTheSameDirectory) {
  CreateTopic();
  ASSERT_THAT(Inlog("topics --create --topic in"), Succeeds());
  const std::string lines = NumberedLines(20'000);
  ASSERT_THAT(Inlog("produce --topic in", lines), Succeeds());
  for (const std::string count : {"20000", "0"}) {
    EXPECT_THAT(RunIn(temp_ / "",
                      "inlog consume --dir data --topic in --group replay --from-beginning "
                      "--timeout-ms 0 | inlog produce --dir data --topic t"),
                Prints("Processed a total of " + count + " messages\n"));
  }
  EXPECT_THAT(ConsumeAll(), Prints(lines));
}

TEST_F(CliAttaching, EveryChangeWorksBesideAServiceAndIsSeenAtOnce) {
  const auto service = OpenService({.brokers = 2, .allow_attaching = true});
  CreateTopic("--replication-factor 2 --config cleanup.policy=compact");
  EXPECT_THAT(Inlog("topics --list"), Prints("t\n"));
  ASSERT_THAT(Produce("k\told\nk\tnew\n", "--property parse.key=true"), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("old\nnew\n"));
  EXPECT_THAT(Inlog("topics --clean"), Succeeds());
  EXPECT_THAT(ConsumeAll("--group g"), Prints("new\n"));

  EXPECT_THAT(Inlog("brokers --stop 1").out, ContainsRegex("\n1 +offline"));
  EXPECT_FALSE(service->DescribeBrokers()[0].status.ok());
  EXPECT_THAT(
      Inlog("status --timeout 1min"),
      AllOf(Exits(3, ""), ::testing::Field(&Outcome::out, HasSubstr("t-0 is under-replicated"))));
  EXPECT_THAT(Inlog("brokers --start 1").out, ContainsRegex("\n1 +running"));

  const auto producer = Must(service->NewProducer({.transactional_id = "load"}));
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Append({.topic = "t", .key = "k", .value = "open"}).status());
  EXPECT_THAT(Inlog("transactions --list").out, HasSubstr("load"));
  EXPECT_THAT(Inlog("transactions --abort --transactional-id load"), Succeeds());
  EXPECT_THAT(Inlog("transactions --abort --transactional-id load"), Exits(1, "load"));
  EXPECT_FALSE(producer->CommitTransaction().ok());

  EXPECT_THAT(
      RunIn(temp_ / "", "inlog mirror --from data --to data --topic t --target-topic u --once"),
      Prints("Copied 1 records.\n"));
  EXPECT_THAT(Inlog("shell", "consume --topic u --from-beginning\n"), Prints("new\n"));
  EXPECT_THAT(Inlog("init --broker-dir " + temp_ / "a"), Exits(1, "to itself"));
  EXPECT_THAT(Inlog("repair"),
              AllOf(Exits(1, "needs the directory to itself"), Not(Exits(1, "Engine"))));
}

TEST_F(CliAttaching, AFullDiskGivesTheCountOfThisCommandsLinesAlone) {
  const auto service = OpenService({.disk_budget_bytes = 1 << 20, .allow_attaching = true});
  CreateTopic();
  Running producer(Command("produce --topic t --batch-size 16k"));
  producer.Write("first\n");
  ExpectSoon("offsets", "t:0:1\n");
  ASSERT_THAT(Produce("of\nanother\ncommand\n"), Succeeds());
  const auto filler = Must(service->NewProducer());
  int64_t others = 3;
  while (filler->Append({.topic = "t", .value = std::string(20'000, 'f')}).ok()) ++others;
  // Less than a pipe holds, so that the write ends even if the command does.
  std::string lines;
  for (int i = 0; i < 120; ++i) lines += std::string(500, 'x') + "\n";
  producer.Write(lines);
  const Outcome outcome = producer.EndInput();
  const Offset end = Must(service->admin().DescribeTopic("t")).partitions[0].offsets.end;
  EXPECT_THAT(outcome, Exits(1, absl::StrFormat("Lines written: %d.\n", end - others)));
}

TEST_F(CliAttaching, MembersNeitherLoseNorRepeatWhenPartitionsAndTheDirectoryMove) {
  CreateTopic("--partitions 2");
  Running first = Member();
  // The second pair comes after the member's first commit, so only the rebalance commits it.
  for (const std::string value : {"x", "y"}) {
    WriteToBoth(value);
    EXPECT_THAT((std::vector{first.ReadLine(), first.ReadLine()}),
                UnorderedElementsAre(value + "0", value + "1"));
  }
  Running second = Member();
  AwaitMembers(2);
  WriteToBoth("b");
  first.Expect("b0\n");
  second.Expect("b1\n");

  // One of the two holds the directory, and gives it to the service.
  auto service = OpenService();
  WriteToBoth("c");
  first.Expect("c0\n");
  second.Expect("c1\n");
  ASSERT_OK(service->Close());
  const Outcome stopped = first.Stop(SIGINT);
  EXPECT_EQ(stopped.err, "Processed a total of 6 messages\n");
  EXPECT_EQ(stopped.out, "");
  WriteToBoth("d");
  EXPECT_THAT((std::vector{second.ReadLine(), second.ReadLine()}),
              UnorderedElementsAre("d0", "d1"));
  EXPECT_EQ(second.Stop(SIGINT).err, "Processed a total of 4 messages\n");
  EXPECT_THAT(ConsumeAll("--group g"), Prints(""));
}

TEST_F(CliAttaching, AMemberOutlivesAKilledHolder) {
  CreateTopic();
  Running holder(Command("shell"));
  holder.Write("topics --list\n");
  holder.Expect("t\n");
  Running member = Member();
  ASSERT_THAT(Produce("before\n"), Succeeds());
  member.Expect("before\n");
  ExpectSoon("groups --describe --group g", ContainsRegex("g +t +0 +1 +1 +0 "));
  holder.Stop(SIGKILL);
  ASSERT_THAT(Produce("after\n"), Succeeds());
  member.Expect("after\n");
  EXPECT_THAT(member.Stop(SIGINT), Exits(128 + SIGINT, "total of 2 messages"));
  EXPECT_THAT(ConsumeAll("--group g"), Prints(""));
}

TEST_F(CliAttaching, ATimeoutOfZeroWaitsForTheRebalance) {
  CreateTopic("--partitions 2");
  WriteToBoth("a");
  const auto service = OpenService();
  const auto other = Must(service->NewConsumer({.group = "g"}));
  bool revoked = false;
  ASSERT_OK(other->Subscribe({"t"}, {.on_revoked = [&](const auto&) { revoked = true; }}));
  while (other->assignment().size() < 2) ASSERT_OK(other->Poll(absl::Milliseconds(10)).status());
  EXPECT_THAT(ConsumeAll("--group g --wait 50ms"), Exits(1, "still rebalancing"));

  Running member = Member("--timeout-ms 0");
  ExpectSoon("groups --describe --group g --state", ContainsRegex("Reconciling +2\n"));
  while (!revoked) ASSERT_OK(other->Poll(absl::Milliseconds(10)).status());
  EXPECT_THAT(member.EndInput(), Prints("a1\n"));
}

TEST_F(CliAttaching, ACommandCanWaitForAServiceThatDoesNotShare) {
  CreateTopic();
  const auto service = OpenService({});
  EXPECT_THAT(Produce("a\n"), AllOf(Exits(1, absl::StrFormat("process %d", getpid())),
                                    Exits(1, "allow_attaching"), Exits(1, "--wait")));
  EXPECT_THAT(Inlog("repair --wait 20ms"), Exits(1, "needs the directory to itself"));
  EXPECT_THAT(Inlog("status").out, HasSubstr("not-attachable"));

  Running impatient(Command("produce --topic t --wait 1h"));
  Running patient(Command("produce --topic t --wait 1h"));
  patient.Write("b\n");
  AwaitSignalHandlers(impatient);
  EXPECT_EQ(impatient.Stop(SIGINT).code, 128 + SIGINT);
  ASSERT_OK(service->Close());
  EXPECT_THAT(patient.EndInput(), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("b\n"));
}

TEST_F(CliAttaching, RepairWaitsForACommandToHandTheDirectoryOver) {
  CreateTopic();
  Running holder(Command("shell"));
  holder.Write("topics --list\n");
  holder.Expect("t\n");
  EXPECT_THAT(Inlog("repair --wait 1min"), Prints("All is sound.\n"));
}

TEST_F(CliAttaching, ASignalEndsAMemberWhoseHolderIsFrozen) {
  CreateTopic();
  ASSERT_THAT(Produce("a\n"), Succeeds());
  Running holder(Command("shell"));
  holder.Write("topics --list\n");
  holder.Expect("t\n");
  Running member = Member();
  member.Expect("a\n");
  holder.process().Freeze();
  EXPECT_THAT(member.Stop(SIGINT), Exits(128 + SIGINT, "does not answer"));
}

}  // namespace
}  // namespace inlog::test
