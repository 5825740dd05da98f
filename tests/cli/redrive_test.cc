#include <csignal>
#include <set>
#include <thread>

#include "absl/time/clock.h"
#include "cli/fixture.h"
#include "cli/running.h"
#include "inlog/engine.h"
#include "inlog/listener.h"
#include "support/must.h"
#include "support/status.h"

namespace inlog::test {
namespace {

class CliRedrive : public CliTest {
 protected:
  void SetUp() override {
    CreateTopic("--partitions 2");
    ASSERT_THAT(Inlog("topics --create --topic dead"), Succeeds());
  }

  // Letter N has the key "kN", the value "N", and the error "even" or "odd".
  void WriteLetters(int first, int end, const std::string& topic = "t") const {
    const auto engine = Must(Engine::Open({.directory = directory_}));
    const auto producer = Must(engine->NewProducer());
    for (int i = first; i < end; ++i) {
      const std::string value = std::to_string(i);
      const std::string key = "k" + value;
      std::vector<std::string> texts;
      std::vector<Header> headers =
          internal::DeadLetterHeaders({.topic = topic, .partition = 1, .offset = 100 + i}, "g",
                                      i % 2 == 0 ? "UNKNOWN: even" : "UNKNOWN: odd", texts);
      headers.insert(headers.begin(), {"own", "h"});
      ASSERT_OK(producer->Send({.topic = "dead", .key = key, .value = value, .headers = headers}));
    }
    ASSERT_OK(producer->Flush());
  }

  Outcome Redrive(const std::string& flags = "") const {
    return Inlog("redrive --topic dead " + flags);
  }
  // Returns once a run has written the letter with this key, though perhaps not committed it.
  void AwaitWritten(const std::string& key) const {
    const auto has_written = [&] {
      std::ifstream file(directory_ + "/broker-1/t-1/00000000000000000000.log");
      return std::string(std::istreambuf_iterator<char>(file), {}).find(key) != std::string::npos;
    };
    const absl::Time deadline = absl::Now() + absl::Seconds(60);
    while (!has_written()) {
      ASSERT_LT(absl::Now(), deadline);
      std::this_thread::yield();
    }
  }
  void ExpectEachOnce(size_t letters) const {
    const std::vector<std::string> values =
        absl::StrSplit(ConsumeAll().out, '\n', absl::SkipEmpty());
    EXPECT_EQ(values.size(), letters);
    EXPECT_EQ(std::set(values.begin(), values.end()).size(), letters);
  }
  static auto SendsBack(int count) {
    return Prints(absl::StrFormat("Letters sent back: %d.\n", count));
  }
};

TEST_F(CliRedrive, RestoresTheOriginalRecordOnce) {
  WriteLetters(0, 2);
  const Outcome listed = Redrive("--dry-run --key k1 --format json");
  EXPECT_THAT(listed.out,
              ::testing::StartsWith(
                  "[\n"
                  R"({"partition":0,"offset":1,"original_topic":"t","original_partition":1,)"
                  R"("original_offset":101,"group":"g","key":"k1","error":")"));
  EXPECT_THAT(Redrive(), SendsBack(2));
  EXPECT_THAT(Redrive(), SendsBack(0));
  EXPECT_THAT(Redrive("--dry-run --format json"), Prints("[]\n"));
  EXPECT_THAT(ConsumeAll("--partition 1 --property print.key=true --property print.headers=true"),
              Prints("own:h\tk0\t0\nown:h\tk1\t1\n"));
  EXPECT_THAT(Inlog("topics --list"), Prints("dead\nt\n"));
}

TEST_F(CliRedrive, LettersCanGoToATopicThatOnlyTheirGroupReads) {
  WriteLetters(0, 2);
  EXPECT_THAT(Redrive("--to-topic dead"), Exits(2, "must not be the dead-letter topic"));
  EXPECT_THAT(Redrive("--to-topic again"), Exits(1, "of topic again"));
  ASSERT_THAT(Inlog("topics --create --topic again"), Succeeds());
  EXPECT_THAT(Redrive("--to-topic again"), SendsBack(2));
  EXPECT_THAT(Redrive(), SendsBack(0));
  EXPECT_THAT(Inlog("consume --topic again --from-beginning --timeout-ms 0"), Prints("0\n1\n"));
  EXPECT_THAT(ConsumeAll(""), Prints(""));
}

TEST_F(CliRedrive, ALetterThatOneFilterPassedOverWaitsForAnother) {
  WriteLetters(0, 6);
  EXPECT_THAT(Redrive("--group other"), SendsBack(0));
  EXPECT_THAT(Redrive("--original-topic other"), SendsBack(0));
  EXPECT_THAT(Redrive("--to-time 1d"), SendsBack(0));
  EXPECT_THAT(Redrive("--error odd --from-time 1d --group g --original-topic t"), SendsBack(3));
  EXPECT_THAT(Redrive("--key k3"), SendsBack(0));
  EXPECT_THAT(Redrive("--partition 0 --offset 4"), SendsBack(1));
  EXPECT_THAT(Redrive("--key k0"), SendsBack(1));
  ASSERT_THAT(Inlog("topics --clean --topic dead.redriven"), Succeeds());
  WriteLetters(6, 7);
  EXPECT_THAT(Redrive(), SendsBack(2));
  EXPECT_THAT(Redrive(), SendsBack(0));
  EXPECT_THAT(ConsumeAll(), Prints("1\n3\n5\n4\n0\n2\n6\n"));
}

TEST_F(CliRedrive, ATopicThatIsCreatedAgainStartsAfresh) {
  WriteLetters(0, 2);
  EXPECT_THAT(Redrive("--error odd"), SendsBack(1));
  ASSERT_THAT(Inlog("topics --delete --topic dead"), Succeeds());
  ASSERT_THAT(Inlog("topics --create --topic dead"), Succeeds());
  WriteLetters(2, 4);
  EXPECT_THAT(Redrive(), SendsBack(2));
}

TEST_F(CliRedrive, ALetterThatCannotBeSentWaitsAndHoldsUpNoOther) {
  WriteLetters(0, 1, "gone");
  ASSERT_THAT(Inlog("produce --topic dead", "not a letter\n"), Succeeds());
  WriteLetters(1, 2);
  const Outcome first = Redrive();
  EXPECT_THAT(first, Exits(1, "offset 0 of dead-0: there is no partition 1 of topic gone"));
  EXPECT_THAT(first, Exits(1, "offset 1 of dead-0: it lacks the header"));
  EXPECT_EQ(first.out, "Letters sent back: 1.\n");
  ASSERT_THAT(Inlog("topics --create --topic gone --partitions 2 --config max.message.bytes=1"),
              Succeeds());
  EXPECT_THAT(Redrive("--group g"), Exits(1, "larger than the max.message.bytes"));
  ASSERT_THAT(Inlog("topics --alter --topic gone --delete-config max.message.bytes"), Succeeds());
  EXPECT_THAT(Redrive("--group g"), SendsBack(1));
  EXPECT_THAT(ConsumeAll(), Prints("1\n"));
}

TEST_F(CliRedrive, RunsThatAreKilledNeitherLoseNorRepeat) {
  constexpr int kLetters = 12'000;
  WriteLetters(0, kLetters);
  for (const auto& [flags, key] : {std::pair("--error odd", "k2001"),
                                   std::pair("--error odd", "k5001"), std::pair("", "k3000")}) {
    const Descriptor out = Descriptor::Holding("");
    const Process killed(Command(std::string("redrive --topic dead ") + flags), Process::kClosed,
                         out.number());
    ASSERT_NO_FATAL_FAILURE(AwaitWritten(key));
    killed.Signal(SIGKILL);
  }
  EXPECT_THAT(Redrive(), Succeeds());
  ExpectEachOnce(kLetters);
}

TEST_F(CliRedrive, OutlastsAHolderThatClosesOrIsKilled) {
  constexpr int kLetters = 8'000;
  int written = 0;
  for (const int signal : {SIGTERM, SIGKILL}) {
    WriteLetters(written, written + kLetters);
    Running holder(Command("shell"));
    holder.Write("topics --list\n");
    holder.Expect("dead\nt\n");
    Running redrive(Command("redrive --topic dead"));
    ASSERT_NO_FATAL_FAILURE(AwaitWritten("k" + std::to_string(written + 1500)));
    holder.Stop(signal);
    EXPECT_THAT(redrive.EndInput(), SendsBack(kLetters));
    written += kLetters;
  }
  ExpectEachOnce(written);
}

}  // namespace
}  // namespace inlog::test
