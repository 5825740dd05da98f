// Signals, terminals, and standard streams that stall, fill up or close.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <optional>
#include <thread>

#include "absl/time/clock.h"
#include "cli/fixture.h"

namespace inlog::test {
namespace {

using namespace std::string_literals;
using ::testing::EndsWith;

MATCHER(EndsQuietlyWithSigpipe, "") { return arg.code == 128 + SIGPIPE && arg.err.empty(); }

std::string WholeLines(const std::string& text) { return text.substr(0, text.rfind('\n') + 1); }

// The topic holds far more than a pipe does.
class CliOutput : public CliTest {
 protected:
  void SetUp() override {
    CreateTopic();
    ASSERT_THAT(Produce(lines_), Succeeds());
  }

  Process StartGroup(int output) const {
    return {Command("consume --topic t --group g --from-beginning"), Process::kClosed, output};
  }

  void ExpectGroupResumesAfter(const std::string& seen) const {
    EXPECT_TRUE(lines_.starts_with(seen));
    EXPECT_THAT(ConsumeAll("--group g"), Prints(lines_.substr(seen.size())));
  }

  const std::string lines_ = NumberedLines(30'000);
};

TEST_F(CliOutput, InterruptEndsOnAWholeRecordAndCommitsIt) {
  Pipe pipe = Pipe::Open();
  Process consumer = StartGroup(pipe.writer.number());
  pipe.writer.Close();
  std::string seen = pipe.reader.Read(50'000);
  consumer.Signal(SIGINT);
  seen += pipe.reader.Read();
  EXPECT_THAT(consumer.Wait(), Exits(128 + SIGINT, "Processed a total of"));
  EXPECT_THAT(seen, EndsWith("\n"));
  ExpectGroupResumesAfter(seen);
}

TEST_F(CliOutput, InterruptWorksWhileNobodyReads) {
  Pipe pipe = Pipe::Open();
  Process consumer = StartGroup(pipe.writer.number());
  pipe.writer.Close();
  const std::string first = pipe.reader.Read(50'000);
  consumer.Signal(SIGTERM);
  EXPECT_THAT(consumer.Wait(), Exits(128 + SIGTERM, "Processed a total of"));
  ExpectGroupResumesAfter(WholeLines(first + pipe.reader.Read()));
}

TEST_F(CliOutput, FileThatFillsUpCommitsItsWholeRecords) {
  const Descriptor file = Descriptor::Holding(std::string(65536, ' '));
  ASSERT_EQ(fcntl(file.number(), F_ADD_SEALS, F_SEAL_GROW), 0);
  EXPECT_THAT(StartGroup(file.number()).Wait(), Exits(1, "cannot write to standard output"));
  const std::string written = file.Written();
  EXPECT_FALSE(written.empty());
  ExpectGroupResumesAfter(WholeLines(written));
}

TEST_F(CliOutput, NothingIsCommittedIfNothingCanBeWritten) {
  const Descriptor full(open("/dev/full", O_WRONLY | O_CLOEXEC));
  EXPECT_THAT(StartGroup(full.number()).Wait(), Exits(1, "No space left"));
  Pipe pipe = Pipe::Open();
  pipe.reader.Close();
  EXPECT_THAT(StartGroup(pipe.writer.number()).Wait(), EndsQuietlyWithSigpipe());
  EXPECT_THAT(StartGroup(Process::kClosed).Wait(), Exits(1, "Bad file descriptor"));
  ExpectGroupResumesAfter("");
}

TEST_F(CliOutput, IdleConsumerNoticesThatItsReaderLeft) {
  Pipe pipe = Pipe::Open();
  ASSERT_EQ(fcntl(pipe.writer.number(), F_SETFL, O_NONBLOCK), 0);  // As some parents leave it.
  Process consumer = StartGroup(pipe.writer.number());
  pipe.writer.Close();
  const std::string seen = pipe.reader.Read(lines_.size());
  pipe.reader.Close();
  EXPECT_THAT(consumer.Wait(), EndsQuietlyWithSigpipe());
  ExpectGroupResumesAfter(seen);
}

TEST_F(CliOutput, EveryCommandIsQuietWhenItsReaderLeaves) {
  Pipe pipe = Pipe::Open();
  pipe.reader.Close();
  const Descriptor script = Descriptor::Holding("topics --list\n");
  for (const Arguments& arguments :
       {Command("topics --describe"), Command("consume --topic t --last 9 --format csv"),
        Command("shell --echo"),
        Arguments{"dump", directory_ + "/broker-1/t-0/00000000000000000000.log"}}) {
    EXPECT_THAT(Process(arguments, script.number(), pipe.writer.number()).Wait(),
                EndsQuietlyWithSigpipe())
        << arguments[0];
  }
}

using CliTerminal = CliTest;

TEST_F(CliTerminal, RecordsStayText) {
  CreateTopic();
  ASSERT_THAT(Produce("\x1b[2J\a\r\0\x7f \xc2\x9b \x9b\xc3 grüß\t日本\n"s), Succeeds());
  const Terminal terminal;
  ASSERT_THAT(Process(Command("consume --topic t --from-beginning --max-messages 1"),
                      Process::kClosed, terminal.device.number())
                  .Wait(),
              Succeeds());
  EXPECT_EQ(terminal.ReadThrough("\n"), R"(\x1b[2J\x07\x0d\x00\x7f \xc2\x9b \x9b\xc3 grüß)"
                                        "\t日本\r\n");
}

TEST_F(CliTerminal, ProducePromptsForEachLine) {
  CreateTopic();
  const Terminal terminal;
  const int device = terminal.device.number();
  Process producer(Command("produce --topic t"), device, Process::kClosed, device);
  EXPECT_THAT(terminal.ReadThrough("> "), ::testing::HasSubstr("Ctrl-D"));
  terminal.screen.Write("typed\n");
  EXPECT_EQ(terminal.ReadThrough("> "), "typed\r\n> ");
  terminal.screen.Write("\x04");
  EXPECT_THAT(producer.Wait(), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("typed\n"));
  EXPECT_EQ(Produce("piped\n").err, "");
}

TEST_F(CliTerminal, ProgressMakesWayForAnError) {
  CreateTopic();
  const Terminal terminal;
  const Descriptor input = Descriptor::Holding("nonsense");
  Process(Command("produce --topic t --format jsonl"), input.number(), Process::kClosed,
          terminal.device.number())
      .Wait();
  const std::string shown = terminal.ReadThrough("line 1");
  EXPECT_THAT(shown, ::testing::ContainsRegex("Writing \\[ +\\] +0% 0 B of 8 B"));
  EXPECT_THAT(shown, EndsWith("\r\x1b[Kinlog: line 1"));
}

// Leaves a producer waiting for the rest of its second line.
class CliInput : public CliTest {
 protected:
  void SetUp() override {
    CreateTopic();
    ASSERT_GT(fcntl(pipe_.writer.number(), F_SETPIPE_SZ, 1), 0);
    producer_.emplace(Command("produce --topic t"), pipe_.reader.number(), Process::kClosed);
    pipe_.reader.Close();
    // More than the pipe holds twice over, so the producer has come back for a second helping.
    pipe_.writer.Write("whole\n" + std::string(200'000, 'x'));
  }

  Pipe pipe_ = Pipe::Open();
  std::optional<Process> producer_;
};

TEST_F(CliInput, InterruptKeepsWholeLinesOnly) {
  producer_->Signal(SIGTERM);
  EXPECT_THAT(producer_->Wait(), Exits(128 + SIGTERM, "Lines written: 1."));
  EXPECT_THAT(ConsumeAll(), Prints("whole\n"));
}

TEST_F(CliInput, LineIsStoredWithoutWaitingForMore) {
  const std::string log = directory_ + "/broker-1/t-0/00000000000000000000.log";
  const auto stored = [&log] {
    std::string start(4096, '\0');
    std::ifstream(log).read(start.data(), std::ssize(start));
    return start.find("whole") != std::string::npos;
  };
  const absl::Time deadline = absl::Now() + absl::Seconds(60);
  while (!stored()) {
    ASSERT_LT(absl::Now(), deadline);
    std::this_thread::yield();
  }
  pipe_.writer.Close();
  EXPECT_THAT(producer_->Wait(), Succeeds());
}

using CliClosedInput = CliTest;

TEST_F(CliClosedInput, IsAnError) {
  CreateTopic();
  EXPECT_THAT(Process(Command("produce --topic t"), Process::kClosed, Process::kClosed).Wait(),
              Exits(1, "cannot read standard input"));
}

}  // namespace
}  // namespace inlog::test
