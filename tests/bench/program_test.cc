// Runs the real `inlog-bench`. Nothing here depends on how fast it is.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/browser.h"
#include "cli/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class BenchProgram : public ::testing::Test {
 protected:
  Outcome Shell(const std::string& line) const { return RunIn(temp_ / "", line); }
  Outcome Bench(const std::string& flags) const { return Shell("inlog-bench " + flags); }
  void Save(const std::string& name, std::string_view text) const {
    std::ofstream(temp_ / name) << text;
  }

  nlohmann::json Results(const std::string& flags) const {
    const Outcome outcome = Bench(flags + " --format json");
    EXPECT_EQ(outcome.code, 0) << outcome.out;
    return nlohmann::json::parse(outcome.out).at("results");
  }
  nlohmann::json Figures(const std::string& flags) const {
    return Results(flags).at(0).at("figures");
  }

  void ExpectRefusal(const std::string& flags, int code, const std::string& message) const {
    const Outcome outcome = Bench(flags);
    EXPECT_EQ(outcome.code, code) << flags;
    EXPECT_THAT(outcome.out, AllOf(::testing::StartsWith("inlog-bench: "), HasSubstr(message)));
  }

  TempDirectory temp_;
};

TEST_F(BenchProgram, RunsAStandardSetAndLeavesTheDirectoryAsItWas) {
  Shell("mkdir inlog-bench-theirs; touch inlog-bench-theirs/file");
  const Outcome outcome = Bench("--records 50");
  EXPECT_EQ(outcome.code, 0);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("SUSTAINED"), HasSubstr("P99.99"), HasSubstr("END TO END"),
                    ContainsRegex("durable-append [^\n]* 50 +50\n"),
                    HasSubstr("fast-append: --durability process-crash --append 1\n")));
  EXPECT_EQ(Shell("find . -mindepth 1").out, "./inlog-bench-theirs\n./inlog-bench-theirs/file\n");
}

TEST_F(BenchProgram, EveryGroupConsumesEveryShape) {
  for (const char* shape : {
           "--record-size 0",
           "--record-size 10 --headers 50",
           "--keys 100 --skew 1.2 --partitions 5 --consumers 3",
           "--producers 8 --append 1",
           "--producers 3 --share-producer --linger-ms 1 --batch-bytes 500",
           "--append 7 --keys 5 --partitions 3 --codec zstd",
           "--replicas 3 --config segment.bytes=4096",
           "--transaction 30 --producers 2 --max-lag 0",
           "--transaction 10 --append 7 --rate 100000",
           "--commit record --durability process-crash",
           "--commit poll --poll-records 9 --spin",
           "--replay --partitions 2 --consumers 2",
       }) {
    const nlohmann::json figures = Figures(std::string(shape) + " --groups 2 --records 101");
    EXPECT_EQ(figures.at("produced_records"), 101) << shape;
    EXPECT_EQ(figures.at("consumed_records"), 202) << shape;
    EXPECT_GT(figures.at("ack_samples"), 0) << shape;
  }
}

TEST_F(BenchProgram, RunsAttached) {
  for (const char* shape : {"--append 1 --replicas 3", "--partitions 2 --consumers 2",
                            "--transaction 30 --producers 2"}) {
    const nlohmann::json figures = Figures(std::string(shape) + " --attached --records 101");
    EXPECT_EQ(figures.at("produced_records"), 101) << shape;
    EXPECT_EQ(figures.at("consumed_records"), 101) << shape;
  }
  EXPECT_THAT(Bench("--attached --append 1 --records 1").out, HasSubstr(", attached, in "));
  EXPECT_EQ(Shell("find . -mindepth 1").out, "");
  ExpectRefusal("--attached --bootstrap-server localhost:1", 2, "--attached does not go with");
}

TEST_F(BenchProgram, AttachedRunHasAHolderThatEndsWithIt) {
  const Outcome outcome = Shell(
      "{ inlog-bench --attached --rate 100 --duration 1m & "
      "until [ -S inlog-bench-*/inlog.sock ] || ! kill -0 $!; do sleep 0.01; done; "
      "grep -ls \"^PPid:.$!\\$\" /proc/*/status | wc -l; kill $!; wait $!; echo $?; }");
  EXPECT_THAT(outcome.out, AllOf(::testing::StartsWith("1\n"), ::testing::EndsWith("143\n")));
  EXPECT_EQ(Shell("find . -mindepth 1").out, "");
}

TEST_F(BenchProgram, FlagsReachTheLog) {
  Save("lines", std::string(1000, 'x'));
  const auto stored = [&](const std::string& flags) -> int64_t {
    return Figures("--records 100 --append 100 --payload-file lines " + flags).at("disk_bytes");
  };
  const int64_t plain = stored("");
  EXPECT_NEAR(plain, 101'000, 1000);
  EXPECT_NEAR(stored("--replicas 3"), 3 * plain, 100);
  EXPECT_NEAR(stored("--headers 10"), plain + 100 * 10 * 20, 100);
  EXPECT_LT(stored("--codec lz4"), plain / 10);
}

TEST_F(BenchProgram, OnlyABurstIsFasterThanWhatTheDiskSustains) {
  const nlohmann::json synced = Figures("--records 100");
  EXPECT_EQ(synced.at("sustained_bytes_per_second"), synced.at("bytes_per_second"));
  const nlohmann::json burst = Figures("--duration 10ms --durability process-crash --groups 0");
  EXPECT_LE(burst.at("sustained_bytes_per_second"), burst.at("bytes_per_second"));
  EXPECT_FALSE(burst.contains("end_to_end_p50_ns"));
  const nlohmann::json large =
      Figures("--records 2 --record-size 4194304 --durability process-crash");
  EXPECT_LT(large.at("sustained_bytes_per_second"), large.at("bytes_per_second"));
}

TEST_F(BenchProgram, AShortPacedRunIsNoFasterThanItsSchedule) {
  const nlohmann::json figures = Figures("--rate 100 --records 3");
  EXPECT_LE(figures.at("records_per_second"), 100);
  EXPECT_LE(figures.at("consumed_records_per_second"), 100);
}

TEST_F(BenchProgram, APayloadFileMayBeSavedInAnyWay) {
  for (const char* text : {"a\nbcd\n", "a\r\nbcd\r\n", "\xEF\xBB\xBF\x61\n\nbcd"}) {
    Save("lines", text);
    EXPECT_EQ(Figures("--payload-file lines --records 5").at("produced_bytes"), 9);
  }
}

TEST_F(BenchProgram, SaysWhatIsWrong) {
  Save("empty", "\n");
  ExpectRefusal("--partitions 0", 2, "--partitions is from 1");
  ExpectRefusal("--consumers 2", 2, "at most --partitions");
  ExpectRefusal("--keys 5 --skew nan", 2, "--skew is a number");
  ExpectRefusal("--duration 5", 2, "not a duration");
  ExpectRefusal("--batch-bytes 2000000000", 2, "--batch-bytes is from 1");
  ExpectRefusal("--partitons 2", 2, "unknown argument '--partitons'\nSee 'inlog-bench run --help'");
  ExpectRefusal("--payload-file empty", 1, "empty has no line");
  ExpectRefusal("--dir absent", 1, "cannot make a directory in absent");
  ExpectRefusal("--json absent/out.json", 1, "cannot write absent/out.json");
  ExpectRefusal("--config colour=red", 1, "colour");
  ExpectRefusal("--config max.message.bytes=50", 1, "max.message.bytes");
  EXPECT_EQ(Shell("ls").out, "empty\n");
}

TEST_F(BenchProgram, RemovesItsDirectoryWhenItIsTerminated) {
  EXPECT_THAT(Shell("{ inlog-bench --rate 1 --duration 1m & } && "
                    "until ls -d inlog-bench-*/broker-1/inlog-* >/dev/null 2>&1; do kill -0 $! || "
                    "exit; done; "
                    "kill $!; wait $! 2>/dev/null; echo $?; ls"),
              Prints("143\n"));
}

TEST_F(BenchProgram, ComparesTwoResults) {
  ASSERT_THAT(Bench("--records 10 --record-size 7 --json a.json"), Succeeds());
  ASSERT_THAT(Bench("--records 25 --record-size 9 --json b.json"), Succeeds());
  const Outcome clean = Bench("compare a.json b.json");
  EXPECT_THAT(clean.out, AllOf(ContainsRegex("custom +produced_records +10 +25 +2.50\n"),
                               HasSubstr("'--record-size 7' before")));
  Shell(R"sh(printf '\357\273\277%s\r\n' "$(cat a.json)" >windows.json)sh");
  EXPECT_THAT(Bench("compare windows.json b.json"), Prints(clean.out));
  EXPECT_THAT(Bench("compare a.json b.json --format json").out,
              HasSubstr(R"("figure":"produced_bytes","before":70,"after":225)"));

  Save("other.json", R"({"format":1,"results":[{"name":"\u001b[2J","flags":"","figures":{}}]})");
  EXPECT_THAT(Bench("compare a.json other.json").out,
              AllOf(HasSubstr("\\x1b[2J is only in other.json"), HasSubstr("share no workload")));
  Save("other.json", "[]");
  ExpectRefusal("compare a.json other.json", 1, "other.json is not a result");
  Save("other.json", "{");
  ExpectRefusal("compare a.json other.json", 1, "other.json is not JSON");
}

TEST_F(BenchProgram, ThePageHasPlotsAndKeepsNamesAsText) {
  if (!HasChromium()) GTEST_SKIP() << "no chromium on PATH";
  std::filesystem::create_directory(temp_ / "<u><");
  Save("<u></script>", "line");
  ASSERT_THAT(Bench("--records 10 --payload-file '<u></script>' --html page.html"), Succeeds());
  EXPECT_THAT(DrawnView(temp_ / "", temp_ / "page.html"),
              AllOf(HasSubstr("&lt;u&gt;&lt;/script&gt;"), Not(HasSubstr("<u>")),
                    ContainsRegex("(<polyline.*){4}"), Not(HasSubstr("NaN"))));
}

}  // namespace
}  // namespace inlog::test
