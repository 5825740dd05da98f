#include "cli/browser.h"
#include "cli/fixture.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class CliReport : public CliTest {
 protected:
  std::string Report(const std::string& flags = "") const {
    EXPECT_THAT(Inlog("report --output " + page_ + " " + flags), Succeeds());
    std::ifstream file(page_);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  const std::string page_ = temp_ / "page.html";
};

TEST_F(CliReport, HoldsTheLatestRecordsAcrossGaps) {
  CreateTopic("--config cleanup.policy=compact");
  std::string lines = "a\toldest\nb\tolder\n";
  for (int i = 0; i < 500; ++i) lines += "c\tnewest\n";
  ASSERT_THAT(Produce(lines, "--property parse.key=true"), Succeeds());
  ASSERT_THAT(Inlog("topics --clean"), Succeeds());
  EXPECT_THAT(Report("--records 2"),
              AllOf(ContainsRegex("\"newest\".*\"older\""), Not(HasSubstr("\"oldest\""))));
  EXPECT_THAT(Report("--records 0"), Not(HasSubstr("\"newest\"")));
}

TEST_F(CliReport, HoldsThousandsOfRecords) {
  CreateTopic();
  std::string lines;
  for (int i = 0; i < 5000; ++i) lines += "value-" + std::to_string(i) + "\n";
  ASSERT_THAT(Produce(lines), Succeeds());
  EXPECT_THAT(Report("--records 5000"),
              AllOf(HasSubstr("\"value-0\""), HasSubstr("\"value-4999\"")));
}

TEST_F(CliReport, ShortensALargeRecord) {
  CreateTopic();
  ASSERT_THAT(Produce(std::string(1 << 20, 'x')), Succeeds());
  const std::string page = Report();
  EXPECT_LT(page.size(), 64 << 10);
  EXPECT_THAT(page, HasSubstr(R"("cut":true)"));
}

TEST_F(CliReport, SaysWhyItCannotWrite) {
  CreateTopic();
  EXPECT_THAT(Inlog("report --output /dev/full"), Exits(1, "No space left"));
  EXPECT_THAT(Inlog("report --output " + temp_ / "absent/page.html"), Exits(1, "No such file"));
  EXPECT_THAT(Inlog("report --output " + directory_ + "/inlog.format"), Exits(1, "left alone"));
  EXPECT_THAT(Inlog("report --output " + directory_ + "/broker-1/t-0/new.log"),
              Exits(1, "left alone"));
  EXPECT_THAT(Inlog("report --output -").out, HasSubstr("</html>"));
}

class CliPage : public CliReport {
 protected:
  void SetUp() override {
    if (!HasChromium()) GTEST_SKIP() << "no chromium on PATH";
  }

  std::string View(const std::string& address) const {
    return DrawnView(temp_ / "", page_ + "#" + address);
  }
};

TEST_F(CliPage, RecordsAndNamesStayText) {
  CreateTopic();
  const std::string markup = "</script><!--<script><u>SNAPSHOT</u>";
  const std::string shown = "&lt;/script&gt;&lt;!--&lt;script&gt;&lt;u&gt;SNAPSHOT&lt;/u&gt;";
  ASSERT_THAT(Produce(absl::StrFormat("h:%1$s1\t%1$s2\t%1$s3\n\tk\t\xff\x1b\n", markup) + "\tk\t" +
                          R"({"id":12345678901234567890,"tags":["<u>",{}]})",
                      "--property parse.headers=true --property parse.key=true"),
              Succeeds());
  ASSERT_THAT(ConsumeAll("--group " + markup + "4"), Succeeds());
  Report();
  EXPECT_THAT(View(""),
              AllOf(Not(HasSubstr("<u>")), HasSubstr(shown + "1"), HasSubstr(shown + "2"),
                    HasSubstr(shown + "3"), HasSubstr(shown + "4"), HasSubstr("\\xff\\x1b"),
                    HasSubstr("<pre>{\n  <span class=\"name\">\"id\"</span>: "
                              "<span class=\"literal\">12345678901234567890</span>,\n")));
}

TEST_F(CliPage, ShowsAFailoverLagAndSearchResults) {
  ASSERT_THAT(Inlog("shell --brokers 3", R"(topics --create --topic t --replica-assignment 1:2,2:3
produce --topic t --format jsonl <<END
{"partition":0,"value":"Apple"}
{"partition":0,"value":"Pear"}
{"partition":1,"value":"Plum"}
END
groups --reset-offsets --group g --topic t --to-earliest --execute
consumer --start reader --group g --topic t
brokers --stop 1
report --output )" + page_),
              Succeeds());
  EXPECT_THAT(View(""), AllOf(HasSubstr("Degraded"), HasSubstr("broker 1 was stopped"),
                              HasSubstr("1 out of sync"), HasSubstr("Apple")));
  EXPECT_THAT(View("topic=t&q=pEaR"),
              AllOf(HasSubstr("Pear"), Not(HasSubstr("Apple")),
                    HasSubstr(R"(<td>2</td><td><span class="chip bad">1</span>)")));
  EXPECT_THAT(View("group=g"),
              AllOf(HasSubstr("reader"), ContainsRegex("width: 100%.*width: 50%")));
}

TEST_F(CliPage, ShowsAShareGroupAndItsParkedRecords) {
  CreateTopic();
  ASSERT_THAT(Produce("a\nb\n"), Succeeds());
  ASSERT_THAT(Inlog("share-consume --topic t --group <u> --max-messages 1 --reject"), Succeeds());
  Report();
  EXPECT_THAT(View("group=%3Cu%3E"), AllOf(Not(HasSubstr("<u>")), HasSubstr("has 1 parked records"),
                                           HasSubstr("<td>it was rejected</td>")));
}

TEST_F(CliPage, DamageIsOnTheFrontAndHidesNoOtherRecord) {
  CreateTopic();
  ASSERT_THAT(Produce("a\nb\nc\nd\ne\nf\n", "--sync"), Succeeds());
  for (const size_t offset : {1, 3, 5})
    FlipByte(directory_ + "/broker-1/t-0/00000000000000000000.log", (offset * 69) + 67);
  Report();
  EXPECT_THAT(View(""), AllOf(HasSubstr("Degraded"), HasSubstr("are damaged"),
                              ContainsRegex("offset 4<.*offset 2<.*offset 0<")));
}

TEST_F(CliPage, LagThatIsNotKnownIsNotShownAsNone) {
  ASSERT_THAT(Inlog("shell --brokers 3", R"(topics --create --topic t --replica-assignment 1,2
groups --reset-offsets --group some --topic t --to-earliest --execute
groups --reset-offsets --group none --topic t:1 --to-earliest --execute
brokers --stop 2
report --output )" + page_),
              Succeeds());
  EXPECT_THAT(View(""), ContainsRegex(">none<.*>–<.*>some<.*>≥ 0<"));
}

TEST_F(CliPage, DrawsOnlyTheFirstOfManyPartitions) {
  CreateTopic("--partitions 300");
  Report();
  EXPECT_THAT(View("topic=t"),
              AllOf(HasSubstr(">49<"), Not(HasSubstr(">50<")), HasSubstr("Show more (250 left)")));
}

}  // namespace
}  // namespace inlog::test
