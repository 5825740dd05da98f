// Opening directories that are ours, are not, or are in use.
#include <sys/resource.h>

#include <filesystem>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

INLOG_TEST_IN_BOTH_WORLDS(Directory);

TEST_P(Directory, ANewerFormatIsRefused) {
  Close();
  EXPECT_THAT(ReadFile("inlog.format"), ::testing::StartsWith("inlog 2\ncrc "));
  WriteFile("inlog.format", "inlog 3\n");
  const Strings before = FileNames("");
  EXPECT_THAT(TryReopen(), FailsWith(Reason::kUnsupportedFormat, "version 3"));
  EXPECT_EQ(FileNames(""), before);
}

TEST_P(Directory, SomeoneElsesFilesAreRefused) {
  Close();
  RemoveFile("inlog.format");
  RemoveFile("cluster.layout");
  RemoveFile("broker-1");
  for (const std::string& name : FileNames("", ".live")) RemoveFile(name);
  WriteFile("thesis.tex", "years of work");
  EXPECT_THAT(TryReopen(), FailsWith(Reason::kForeignDirectory, "thesis.tex"));
  EXPECT_THAT(FileNames(""), ElementsAre("thesis.tex"));
}

TEST_P(Directory, LostMetadataIsAnErrorAndNotAFreshStart) {
  Create("t");
  Append({"t", 0}, {"a"});
  Close();
  RemoveFile("broker-1/metadata");
  EXPECT_THAT(TryReopen(), FailsWith(Reason::kNotFound, "metadata"));
  EXPECT_EQ(FileNames("broker-1/t-0", ".log").size(), 1);
}

TEST_P(Directory, AnUnknownPartitionIsReportedAndNeverOverwritten) {
  Close();
  WriteFile("broker-1/t-1/00000000000000000000.log", "precious");
  Strings told;
  options().on_event = [&](const Event& event) { told.push_back(event.message); };
  Reopen();
  EXPECT_THAT(admin().CreateTopic({.name = "t", .partitions = 2}),
              FailsWith(Reason::kForeignDirectory, "t-1"));
  Close();
  EXPECT_THAT(told, ElementsAre(::testing::HasSubstr("t-1"), ::testing::HasSubstr("is open")));
  EXPECT_EQ(ReadFile("broker-1/t-1/00000000000000000000.log"), "precious");
}

TEST(RealDirectory, IsLockedUntilItsEngineCloses) {
  const TempDirectory directory;
  const auto first = Must(Engine::Open({.directory = directory / "a/b/"}));
  EXPECT_THAT(Engine::Open({.directory = directory / "a/b"}),
              FailsWith(Reason::kDirectoryLocked, "a/b"));
  EXPECT_OK(first->Close());
  EXPECT_OK(Engine::Open({.directory = directory / "a/b"}));
}

TEST(RealDirectory, BadPathsAreNamed) {
  const TempDirectory directory;
  std::ofstream(directory / "file") << "x";
  EXPECT_THAT(Engine::Open({}), FailsWith(Reason::kInvalidArgument, "path"));
  EXPECT_THAT(Engine::Open({.directory = directory / "file"}),
              FailsWith(Reason::kIoError, "Not a directory"));
  EXPECT_THAT(Engine::Open({.directory = directory / "none", .create_if_missing = false}),
              FailsWith(Reason::kNotFound, "none"));
  EXPECT_FALSE(std::filesystem::exists(directory / "none"));
}

TEST(RealDirectory, AShortageOfDescriptorsPasses) {
  const TempDirectory directory;
  const auto engine = Must(Engine::Open({.directory = directory.path()}));
  Must(engine->admin().CreateTopic({.name = "t"}));
  const auto producer = Must(engine->NewProducer());
  Must(producer->Append({.topic = "t"}));
  Must(engine->admin().AddPartitions("t", 2));
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit none{0, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  // A log's first sync opens its directory.
  const absl::Status stalled =
      producer->Append({.topic = "t", .partition = 1}, {.timeout = absl::Milliseconds(50)})
          .status();
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
  EXPECT_THAT(stalled, FailsWith(Reason::kTimedOut, "t-1"));
  EXPECT_EQ(Must(producer->Append({.topic = "t", .partition = 1})).offset, 1);
  EXPECT_OK(engine->Health());
}

TEST(RealDirectory, HoldsMoreFilesThanTheProcessMayOpen) {
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit low{128, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  const absl::Cleanup restore = [&] { setrlimit(RLIMIT_NOFILE, &before); };

  const TempDirectory directory;
  auto engine = Must(Engine::Open({.directory = directory.path()}));
  Must(engine->admin().CreateTopic({.name = "t", .partitions = 150}));
  const auto producer = Must(engine->NewProducer());
  for (int32_t i = 0; i < 150; ++i)
    Must(producer->Send({.topic = "t", .partition = i, .value = "v"}));
  Must(producer->Flush());
  Must(engine->Close());
  engine = Must(Engine::Open({.directory = directory.path()}));
  const auto consumer = Must(engine->NewConsumer({.group = "g"}));
  Must(consumer->Subscribe({"t"}));
  EXPECT_EQ(Drain(*consumer).size(), 150);
}

}  // namespace
}  // namespace inlog::test
