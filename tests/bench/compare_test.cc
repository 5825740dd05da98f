#include "bench/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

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

class BenchThreshold : public BenchProgram {
 protected:
  // In the form of release 0.1.0. `more` are further fields of the result.
  void SaveResult(const std::string& file, const std::string& figures,
                  const std::string& flags = "", const std::string& more = "") const {
    Save(file, R"({"format":1,"results":[{"name":"w","flags":")" + flags + R"(","figures":{)" +
                   figures + "}" + more + "}]}");
  }
  Outcome Compare(const std::string& flags) const { return Bench("compare a b " + flags); }
};

TEST_F(BenchThreshold, ARateMayFallByTheThresholdAndNoMore) {
  SaveResult("a", R"("records_per_second":1000,"ack_p50_ns":10)");
  SaveResult("b", R"("records_per_second":900,"ack_p50_ns":500)");
  EXPECT_THAT(Compare(""), Succeeds());
  EXPECT_THAT(Compare("--threshold 10"), Succeeds());
  const Outcome failed = Compare("--threshold 9.9%");
  EXPECT_EQ(failed.code, 3);
  EXPECT_THAT(failed.out, HasSubstr("w: records_per_second went from 1.00 k to 900\n"));
  EXPECT_THAT(Compare("--threshold 5 --format json").out,
              HasSubstr(R"("before":1000,"after":900,"verdict":"worse")"));
  EXPECT_THAT(Bench("compare b a --threshold 0"), Succeeds());
}

TEST_F(BenchThreshold, LatencyIsJudgedAtAGivenRateOrByName) {
  SaveResult("a", R"("ack_p50_ns":100,"ack_p99_ns":200)", "--rate 5");
  SaveResult("b", R"("ack_p50_ns":120,"ack_p99_ns":400)", "--rate 5");
  EXPECT_EQ(Compare("--threshold 20").code, 0);
  EXPECT_EQ(Compare("--threshold 19").code, 3);
  EXPECT_EQ(Compare("--threshold 99 --figure ack_p99_ns").code, 3);
  EXPECT_EQ(Compare("--threshold 100 --figure ack_p99_ns").code, 0);
}

TEST_F(BenchThreshold, ASearchIsJudgedByItsHighestRate) {
  SaveResult("a", R"("highest_records_per_second":50,"records_per_second":50)");
  SaveResult("b", R"("highest_records_per_second":0,"records_per_second":50)");
  EXPECT_EQ(Compare("--threshold 50").code, 3);
  ExpectRefusal("compare b a --threshold 50", 1, "in b, the search of w found no rate");
}

TEST_F(BenchThreshold, WhatWasNotMeasuredDoesNotPass) {
  SaveResult("a", R"("records_per_second":10,"consumed_records_per_second":10)");
  SaveResult("b", R"("records_per_second":10)");
  EXPECT_THAT(Compare("--threshold 5").out, HasSubstr("consumed_records_per_second is missing"));
  EXPECT_EQ(Compare("--threshold 5").code, 3);
  SaveResult("a", R"("records_per_second":10)");
  SaveResult("b", R"("records_per_second":10)", "", R"(,"interrupted":true)");
  EXPECT_EQ(Compare("--threshold 5").code, 3);
  SaveResult("a", R"("records_per_second":10)", "", R"(},{"name":"x","flags":"","figures":{})");
  SaveResult("b", R"("records_per_second":10)");
  EXPECT_EQ(Compare("--threshold 5").code, 3);
  EXPECT_EQ(Bench("compare b a --threshold 5").code, 0);

  ExpectRefusal("compare a b --threshold 5 --figure ack_p98_ns", 1, "has the figure ack_p98_ns");
  ExpectRefusal("compare a b --threshold 5 --figure ack_samples", 2, "not 'ack_samples'");
  ExpectRefusal("compare a b --threshold nan", 2, "--threshold is a percentage");
  SaveResult("a", R"("disk_bytes":10)");
  ExpectRefusal("compare a b --threshold 5", 1, "a has no figure to judge");
}

TEST_F(BenchThreshold, ShowsTheSpreadAndDropsAnOldPercentileOfTooFewSamples) {
  const std::string figures = R"("ack_p99_ns":200,"ack_p99_99_ns":900,"ack_samples":2000)";
  SaveResult("a", figures);
  SaveResult("b", figures, "", R"(,"runs":[{"ack_p99_ns":150},{"ack_p99_ns":220}])");
  EXPECT_THAT(Compare("").out,
              AllOf(ContainsRegex("ack_p99_ns +200 ns +200 ns ±25%"), Not(HasSubstr("p99_99"))));
}

}  // namespace
}  // namespace inlog::test
