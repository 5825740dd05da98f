// `inlog run`, with the shared drop-in.
#include <csignal>
#include <filesystem>

#include "cli/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class RunTest : public CliTest {
 protected:
  Outcome Shell(const std::string& line) const { return RunIn(root_, line); }

  // Lays out `folder` like an installation or a build, and returns the path of its `inlog`.
  std::string Place(const std::string& folder, const std::string& library_folder) const {
    const std::filesystem::path program = root_ / folder / "inlog";
    std::filesystem::create_directories(program.parent_path());
    std::filesystem::copy_file(INLOG_PROGRAM, program);
    if (!library_folder.empty()) {
      std::filesystem::create_directories((root_ / library_folder).parent_path());
      std::filesystem::create_directory_symlink(built_, root_ / library_folder);
    }
    return "'" + program.string() + "'";
  }

  const std::filesystem::path root_ = std::filesystem::canonical(temp_ / ".");
  const std::string built_ = std::filesystem::canonical(INLOG_PROGRAM).parent_path() / "rdkafka";
};

// A library that is built with a sanitizer cannot be preloaded into another program.
class RunProgramTest : public RunTest {
 protected:
  void SetUp() override {
    if (Shell("grep -q '__[at]san_init' '" + built_ + "/librdkafka.so.1'").code == 0)
      GTEST_SKIP() << "the drop-in is built with a sanitizer";
  }
};

TEST_F(RunProgramTest, SetsTheEnvironmentAndKeepsWhatWasThere) {
  EXPECT_THAT(
      Shell("LD_PRELOAD=libm.so.6 LD_LIBRARY_PATH=/other inlog run --dir data --config brokers=3 "
            "--config retention.ms=1h -- printenv INLOG_RUN_DIRECTORY INLOG_RUN_SETTINGS "
            "LD_PRELOAD LD_LIBRARY_PATH"),
      Prints(root_.string() + "/data\nbrokers=3&retention.ms=1h\n" + built_ +
             "/librdkafka.so.1:libm.so.6\n" + built_ + ":/other\n"));
  EXPECT_THAT(Inlog("topics --create --topic t --replication-factor 3"), Succeeds());
  EXPECT_THAT(Shell("LD_LIBRARY_PATH= inlog run --dir data -- printenv LD_LIBRARY_PATH"),
              Prints(built_ + "\n"));
}

TEST_F(RunProgramTest, PassesOnArgumentsExitCodesAndSignals) {
  EXPECT_THAT(
      Shell("inlog run --dir data -- printf '<%s>' --dir '' 'a b' -- '[x,y]' '[]' shell --help ++"),
      Prints("<--dir><><a b><--><[x,y]><[]><shell><--help><++>"));
  const auto code = [&](const std::string& script) {
    return RunInlog({"run", "--dir", directory_, "--", "sh", "-c", script}).code;
  };
  EXPECT_EQ(code("exit 42"), 42);
  EXPECT_EQ(code("kill -TERM $$"), 128 + SIGTERM);
  // The program inherits the signals that the caller ignores, and no others. The last digits leave
  // out the two signals that the C library keeps for its threads.
  const std::string ignored = "grep SigIgn /proc/self/status | tail -c 8";
  for (const std::string traps : {"", "trap '' PIPE HUP; "}) {
    EXPECT_THAT(Shell(traps + "inlog run --dir data -- " + ignored),
                Prints(Shell(traps + ignored).out));
  }
}

TEST_F(RunProgramTest, LoadsTheDropInFromAnInstallationAndFromAPathWithASpace) {
  const std::string mapped = " run --dir data -- grep -m1 -o '/.*librdkafka.*' /proc/self/maps";
  const std::string library = built_ + "/librdkafka.so.1\n";
  EXPECT_THAT(Shell(Place("my build", "my build/rdkafka") + mapped), Prints(library));
  EXPECT_THAT(Shell(Place(INLOG_BINDIR, INLOG_LIBDIR "/inlog/rdkafka") + mapped), Prints(library));
}

TEST_F(RunProgramTest, CommandsForKafkaRefuseToRunOnTheDropIn) {
  CreateTopic();
  // The address is a directory, so not even a broken check would use the network.
  const std::string kafka = "inlog://" + root_.string() + "/other";
  for (const std::string& command : {"topics --list --bootstrap-server " + kafka,
                                     "mirror --topic t --from data --to kafka://" + kafka}) {
    const Outcome outcome = Shell("inlog run --dir data -- inlog " + command);
    EXPECT_EQ(outcome.code, 1);
    EXPECT_THAT(outcome.out, HasSubstr("under 'inlog run'"));
  }
  EXPECT_THAT(Shell("inlog run --dir data -- inlog topics --dir data --list"), Prints("t\n"));
}

TEST_F(RunTest, RefusesWrongSettingsBeforeItMakesTheDirectory) {
  const auto with = [&](const std::string& config) {
    return RunInlog({"run", "--dir", directory_, "--config", config, "--", "true"});
  };
  EXPECT_THAT(with("retention.mss=1"), Exits(2, "retention.mss"));
  EXPECT_THAT(with("cleanup.policy=never"), Exits(2, "cleanup.policy"));
  EXPECT_THAT(with("num.partitions=0"), Exits(2, "num.partitions"));
  EXPECT_THAT(with("brokers"), Exits(2, "NAME=VALUE"));
  EXPECT_THAT(with("retention.groups=a&b"), Exits(2, "'&'"));
  EXPECT_THAT(Inlog("run"), Exits(2, "program"));
  EXPECT_FALSE(std::filesystem::exists(directory_));
}

TEST_F(RunTest, NamesWhatIsMissingOrInTheWay) {
  EXPECT_THAT(RunInlog({"run", "--dir", directory_, "--", "no-such-program"}),
              AllOf(Exits(1, "cannot run no-such-program"), Exits(1, "No such file")));
  EXPECT_THAT(RunInlog({"run", "--dir", root_, "--", "true"}), Exits(1, "is not empty"));
  EXPECT_THAT(Shell(Place("alone", "") + " run --dir data -- true").out,
              HasSubstr("cannot read inlog's librdkafka.so.1 in"));
  EXPECT_THAT(Shell(Place("a:b", "a:b/rdkafka") + " run --dir data -- true").out,
              HasSubstr("has a ':'"));
}

}  // namespace
}  // namespace inlog::test
