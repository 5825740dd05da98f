// The commands that look after a directory, run beside an engine in this process.
#include <unistd.h>

#include "cli/fixture.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::Field;
using ::testing::HasSubstr;

auto Says(const std::string& words) { return Field(&Outcome::out, HasSubstr(words)); }

using CliOperations = CliTest;

TEST_F(CliOperations, ReadersWorkBesideTheOwnerAndWritersNameIt) {
  CreateTopic();
  ASSERT_THAT(Produce(NumberedLines(5)), Succeeds());
  const auto owner = Must(Engine::Open({.directory = directory_}));
  EXPECT_THAT(Inlog("verify"), AllOf(Succeeds(), Says("5 records"), Says("All is sound.")));
  EXPECT_THAT(Inlog("metrics"),
              Says("\ninlog_partition_end_offset{topic=\"t\",partition=\"0\"} 5\n"));
  EXPECT_THAT(Inlog("backup --to " + temp_ / "copy"), Succeeds());
  EXPECT_THAT(Inlog("backup --to " + temp_ / "copy"), Succeeds());
  EXPECT_THAT(Inlog("backup --to " + temp_.path()), Exits(1, "is not empty"));
  EXPECT_THAT(Inlog("export --topic t " + temp_ / "t-0"), Says("Exported 5 records"));
  const std::string holder = absl::StrFormat("process %d (inlog_tests)", getpid());
  EXPECT_THAT(Inlog("repair"), Exits(1, holder));
  EXPECT_THAT(Inlog("import --topic u " + temp_ / "t-0"), Exits(1, holder));

  directory_ = temp_ / "copy";
  EXPECT_THAT(ConsumeAll(), Prints(NumberedLines(5)));
  directory_ = temp_ / "new";
  EXPECT_THAT(Inlog("import --format json --topic t --partition 1 " + temp_ / "t-0"),
              Says("\"records\""));
  EXPECT_THAT(ConsumeAll(), Prints(NumberedLines(5)));
}

TEST_F(CliOperations, DamageIsFoundShownAndGivenUp) {
  CreateTopic();
  for (const char* line : {"a\n", "b\n", "c\n"}) ASSERT_THAT(Produce(line), Succeeds());
  const std::string log = directory_ + "/broker-1/t-0/00000000000000000000.log";
  EXPECT_THAT(RunInlog({"dump", "--files", log, "--print-data-log"}),
              AllOf(Succeeds(), Says("payload: c\n")));
  const std::string index = log.substr(0, log.size() - 3) + "index";
  EXPECT_THAT(RunInlog({"dump", index, log, "--deep-iteration"}),
              AllOf(Succeeds(), Says("Dumping " + index), Says("| offset: 2")));
  FlipByte(log, 69 + 30);
  EXPECT_THAT(RunInlog({"dump", log}), AllOf(Exits(1, "byte 69 of"), Says("isvalid: false")));
  EXPECT_THAT(RunInlog({"dump"}), Exits(2, "--files"));
  EXPECT_THAT(Inlog("verify"),
              AllOf(Exits(1, "found 1 problem;"), Says("offsets 1 to 1 are damaged")));
  EXPECT_THAT(Inlog("verify --format json"), AllOf(Exits(1, "problem"), Says("\"first_offset\"")));
  EXPECT_THAT(Inlog("repair"), Exits(1, "--give-up"));
  EXPECT_THAT(Inlog("repair --give-up"), Prints("Gave up offsets 1 to 1 of t-0\nAll is sound.\n"));

  std::filesystem::remove_all(directory_ + "/broker-1/metadata");
  for (const char* command : {"verify", "topics --list", "produce --topic t"})
    EXPECT_THAT(Inlog(command), Exits(1, "inlog repair"));
  EXPECT_THAT(Inlog("repair"), AllOf(Succeeds(), Says("recovered topic t")));
  EXPECT_THAT(ConsumeAll(), Prints("a\nc\n"));
}

TEST_F(CliOperations, LongWorkEndsByTheSignalThatStopsIt) {
  CreateTopic();
  ASSERT_THAT(Produce("a\n"), Succeeds());
  // A command waits for an owner that has yet to publish, and by then it catches signals.
  auto owner = Must(Engine::Open({.directory = directory_}));
  std::filesystem::remove(directory_ + "/inlog.live");
  for (const std::string& command : Arguments{"verify", "backup --to " + temp_ / "copy"}) {
    Process process(Command(command), Process::kClosed, Process::kClosed);
    const std::string status = absl::StrFormat("/proc/%d/task", process.pid());
    ASSERT_TRUE(Eventually([&] { return std::filesystem::hard_link_count(status) > 3; }));
    process.Signal(SIGTERM);
    owner.reset();
    EXPECT_THAT(process.Wait(), Exits(128 + SIGTERM, "interrupted"));
    owner = Must(Engine::Open({.directory = directory_}));
    std::filesystem::remove(directory_ + "/inlog.live");
  }
  EXPECT_FALSE(std::filesystem::exists(temp_ / "copy"));
}

}  // namespace
}  // namespace inlog::test
