#include <csignal>

#include "cli/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::StartsWith;

class CliTransactions : public CliTest {
 protected:
  void SetUp() override { CreateTopic(); }

  Outcome Uncommitted() const { return ConsumeAll("--isolation-level read_uncommitted"); }

  // Signals a load that has sent many lines and waits for more.
  Outcome StopALoad(int signal) const {
    Pipe pipe = Pipe::Open();
    Process producer(Command("produce --topic t --transactional-id load"), pipe.reader.number(),
                     Process::kClosed);
    // The producer waits for acknowledgements after each 8 MiB, before it reads on.
    pipe.writer.Write(NumberedLines(1000) + std::string(10 << 20, 'x'));
    producer.Signal(signal);
    return producer.Wait();
  }
};

TEST_F(CliTransactions, TheWholeInputIsWrittenOrNone) {
  const std::string flags = "--transactional-id load --property parse.key=true --sync";
  EXPECT_THAT(
      Produce("a\t1\nb\t2\nc 3\n", flags),
      AllOf(Exits(1, "line 3: "), Exits(1, "The transaction was aborted. Lines written: 0.")));
  EXPECT_THAT(Produce("a\t4\nb\t5\n", flags), Succeeds());
  EXPECT_THAT(Produce("", flags), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("4\n5\n"));
  EXPECT_THAT(Uncommitted(), Prints("1\n2\n4\n5\n"));
  EXPECT_THAT(ConsumeAll("--group g --consumer-property isolation.level=read_uncommitted"),
              Prints("1\n2\n4\n5\n"));
  EXPECT_THAT(ConsumeAll("--isolation-level dirty"), Exits(2, "read_committed or"));
}

TEST_F(CliTransactions, AnInterruptAborts) {
  EXPECT_THAT(StopALoad(SIGINT), Exits(128 + SIGINT, "aborted. Lines written: 0."));
  EXPECT_THAT(Uncommitted(), Prints(NumberedLines(1000)));
  EXPECT_THAT(ConsumeAll(), Prints(""));
}

TEST_F(CliTransactions, AKilledLoadLeavesNothingAndHoldsUpNobody) {
  StopALoad(SIGKILL);
  EXPECT_THAT(ConsumeAll(), Prints(""));
  ASSERT_THAT(Produce("after\n"), Succeeds());
  EXPECT_THAT(Uncommitted(), Prints(NumberedLines(1000) + "after\n"));
  EXPECT_THAT(ConsumeAll(), Prints("after\n"));
  EXPECT_THAT(Inlog("transactions --list --format json"), Prints("[]\n"));
}

TEST_F(CliTransactions, AbortingAKilledLoadSucceedsOnce) {
  StopALoad(SIGKILL);
  EXPECT_THAT(Inlog("transactions --abort --transactional-id load"), Succeeds());
  EXPECT_THAT(Inlog("transactions --abort --transactional-id load"), Exits(1, "no open"));
}

TEST_F(CliTransactions, AnOpenOneHoldsUpReadersUntilItEnds) {
  const Outcome ran = Inlog("shell", R"(transactions --begin --transactional-id a
! transactions --begin --transactional-id a
transactions --begin --transactional-id b
produce --topic t --transactional-id a <<END
of a
END
produce --topic t --transactional-id b <<END
of b
END
consume --topic t --from-beginning
transactions --describe --transactional-id a
transactions --commit --transactional-id b
consume --topic t --from-beginning
transactions --list
transactions --abort --transactional-id a
! transactions --commit --transactional-id a
consume --topic t --from-beginning
transactions --begin --transactional-id c
produce --topic t --transactional-id c <<END
never committed
END)");
  EXPECT_THAT(ran, Succeeds());
  EXPECT_THAT(ran.out, AllOf(StartsWith("TRANSACTIONAL-ID "),
                             ContainsRegex("PARTITIONS\na +[0-9]+ +Ongoing .* t-0\n"
                                           "TRANSACTIONAL-ID +PRODUCER-ID +STATE\n"
                                           "a +[0-9]+ +Ongoing\nof b\n$")));
  EXPECT_THAT(ConsumeAll(), Prints("of b\n"));
  EXPECT_THAT(Inlog("transactions --describe --transactional-id a"), Exits(1, "no open"));
  EXPECT_THAT(Inlog("transactions --begin --transactional-id a"), Exits(1, "inlog shell"));
}

}  // namespace
}  // namespace inlog::test
