#include "bench/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class BenchWorkloadFile : public BenchProgram {
 protected:
  // Of each result: "NAME: FLAGS: BYTES".
  std::vector<std::string> Ran(const std::string& flags) const {
    std::vector<std::string> lines;
    for (const nlohmann::json& result : Results(flags)) {
      lines.push_back(absl::StrFormat("%s: %s: %d", result.at("name").get<std::string>(),
                                      result.at("flags").get<std::string>(),
                                      result.at("figures").at("produced_bytes").get<int64_t>()));
    }
    return lines;
  }
};

TEST_F(BenchWorkloadFile, MayBeSavedInAnyWay) {
  for (const char* text : {
           "a: --record-size 3 --records 2\nb c: --record-size 1k --acks 1 --records 1\n",
           "\xEF\xBB\xBF# Two\r\n\r\n a :\t--record-size=3 # Small\r\n  --records 2 \r\n"
           "b c:\r\n--record-size \"1k\" --producer-props acks=1 --num-records 1",
       }) {
    Save("file", text);
    EXPECT_THAT(Ran("--workloads file"),
                ElementsAre("a: --record-size 3: 6", "b c: --record-size 1024 --acks 1: 1024"));
  }
}

TEST_F(BenchWorkloadFile, TheCommandLineChoosesAndOverrides) {
  Save("file", "a: --record-size 3 --keys 2 --duration 1h --warmup 1h\nb: --consumers 9\n");
  EXPECT_THAT(Ran("--workloads file --workload a --record-size 5 --records 4 --warmup-records 1"),
              ElementsAre("a: --record-size 5 --keys 2 --warmup-records 1: 20"));
  EXPECT_THAT(Ran("--workload durable-append --records 2 --record-size 4"),
              ElementsAre("durable-append: --record-size 4 --append 1: 8"));
  ExpectRefusal("--workloads file --workload c", 1, "file has no workload 'c'; it has a, b");
  ExpectRefusal("--workload c", 2, "the standard set has no workload 'c'");
}

TEST_F(BenchWorkloadFile, APayloadFileIsBesideIt) {
  Shell("mkdir set");
  Save("set/my values", "four\n");
  Save("set/file", "a: --payload-file \"my values\" --records 3\n");
  EXPECT_THAT(Ran("--workloads set/file"), ElementsAre("a: --payload-file set/my values: 12"));
}

TEST_F(BenchWorkloadFile, AMistakeIsFoundBeforeAnythingRuns) {
  const std::string slow = "slow: --rate 1 --duration 1h\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"# Nothing\n", "file has no workload"},
           {"--rate 5\n", "line 1 of file: a workload starts with its name"},
           {slow + "a --record-sizes 1:2\n", "line 2 of file: a workload starts with its name"},
           {slow + slow, "line 2 of file: an earlier workload is also named 'slow'"},
           {slow + "a: --payload-file \"x\n", "line 2 of file: a quotation mark is not closed"},
           {slow + "\na: --json x\n", "at line 3 of file: unknown argument '--json'"},
           {slow + "a: --help\n", "at line 2 of file: --help is not a workload"},
           {slow + "a: --consumers 2\n", "workload 'a' of file: --consumers is at most"},
           {slow + "a: --payload-file absent\n", "cannot read absent"},
           {slow + "a: --config colour=red\n", "colour"},
       }) {
    Save("file", text);
    ExpectRefusal("--workloads file", 1, message);
  }
}

TEST_F(BenchWorkloadFile, AFailureKeepsTheEarlierResults) {
  Save("file", "good: --record-size 1\nbad: --config max.message.bytes=50\n");
  const Outcome outcome = Bench("--workloads file --records 1 --json saved");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("inlog-bench: bad: "));
  EXPECT_THAT(Shell("cat saved").out, HasSubstr(R"("name":"good")"));
}

TEST_F(BenchWorkloadFile, TheManualHasEveryFlagAndAFileThatRuns) {
  EXPECT_THAT(Shell("for flag in $({ inlog-bench run --help; inlog-bench compare --help; } | "
                    "grep -o -- '--[a-z][a-z.-]*[a-z]'); do "
                    "grep -q -- \"$flag[^a-z-]\" '" INLOG_BENCH_MANUAL "' || echo $flag; done"),
              Prints(""));
  Shell("sed -n '/^# workloads.txt/,/^```/p' '" INLOG_BENCH_MANUAL "' | sed '$d' >file");
  EXPECT_EQ(Ran("--workloads file --records 5 --warmup 0").size(), 3);
}

}  // namespace
}  // namespace inlog::test
