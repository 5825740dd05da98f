#include <filesystem>

#include "bench/fixture.h"
#include "cli/browser.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

TEST_F(BenchProgram, ThePageHasPlotsAndKeepsNamesAsText) {
  if (!HasChromium()) GTEST_SKIP() << "no chromium on PATH";
  std::filesystem::create_directory(temp_ / "<u><");
  Save("<u></script>", "line");
  ASSERT_THAT(Bench("--records 10 --payload-file '<u></script>' --html page.html"), Succeeds());
  EXPECT_THAT(DrawnView(temp_ / "", temp_ / "page.html"),
              AllOf(HasSubstr("&lt;u&gt;&lt;/script&gt;"), Not(HasSubstr("<u>")),
                    ContainsRegex("(<polyline.*){4}"), HasSubstr("Lag over time"),
                    HasSubstr("Until acknowledged, over time"), HasSubstr("End to end, over time"),
                    Not(HasSubstr("NaN"))));
}

TEST_F(BenchProgram, ThePageDrawsEveryKindOfWorkload) {
  if (!HasChromium()) GTEST_SKIP() << "no chromium on PATH";
  Save("all",
       "alone: --groups 0 --records 1\n"
       "backlog: --backlog 50 --records 10\n"
       "keys: --keys 5 --key-index --key-readers 1 --records 10\n"
       "search: --latency-bound 1ns --rate 1 --duration 10ms\n");
  ASSERT_THAT(Bench("--workloads all --repeat 2 --html page.html"), Succeeds());
  EXPECT_THAT(DrawnView(temp_ / "", temp_ / "page.html"),
              AllOf(HasSubstr("Drained in"), HasSubstr("Reading by key, over time"),
                    HasSubstr("Highest records/s"), HasSubstr("Medians of 2 runs"),
                    Not(HasSubstr("NaN")), Not(HasSubstr("undefined"))));
}

TEST_F(BenchProgram, TheComparisonIsAPageToo) {
  if (!HasChromium()) GTEST_SKIP() << "no chromium on PATH";
  const auto save = [&](const char* file, const std::string& rate) {
    Save(file, R"({"format":1,"setting":{"machine":"<u>"},"results":[{"name":"</script><u>",)"
               R"("flags":"<u>","ack_curve_ns":[5,70],"figures":{"<u>":0,"records_per_second":)" +
                   rate + "}}]}");
  };
  save("<u>", "800");
  save("after", "200");
  ASSERT_EQ(Bench("compare '<u>' after --threshold 10 --html page.html").code, 3);
  EXPECT_THAT(DrawnView(temp_ / "", temp_ / "page.html"),
              AllOf(HasSubstr("Fails the threshold of 10%"), HasSubstr(">0.25<"),
                    HasSubstr("&lt;/script&gt;&lt;u&gt;"), Not(HasSubstr("<u>")),
                    ContainsRegex("(<polyline.*){2}"), Not(HasSubstr("NaN"))));
}

}  // namespace
}  // namespace inlog::test
