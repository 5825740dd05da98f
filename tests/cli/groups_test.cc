#include "cli/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Ten records in t-0, one a day from 2020-01-01 on, of which group g has read four.
class CliGroups : public CliTest {
 protected:
  void SetUp() override {
    CreateTopic("--partitions 2");
    std::string lines;
    for (int day = 1; day <= 10; ++day) {
      absl::StrAppendFormat(&lines, R"({"partition":0,"timestamp":"2020-01-%02d","value":"%d"}%c)",
                            day, day, '\n');
    }
    ASSERT_THAT(Produce(lines, "--format jsonl"), Succeeds());
    ASSERT_THAT(ConsumeAll("--group g --max-messages 4"), Prints("1\n2\n3\n4\n"));
  }

  Outcome Reset(const std::string& flags) const {
    return Inlog("groups --reset-offsets --group g " + flags);
  }
  Outcome Committed() const { return Reset("--all-topics --to-current --export"); }
};

TEST_F(CliGroups, ListsAndDescribes) {
  EXPECT_THAT(Inlog("groups --list"), Prints("g\n"));
  EXPECT_THAT(Inlog("groups --list --state"), Prints("GROUP  STATE\ng      Empty\n"));
  EXPECT_THAT(
      Inlog("groups --describe --group g"),
      AllOf(Exits(0, "no active members"),
            Prints("GROUP  TOPIC  PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG  CONSUMER-ID  HOST"
                   "  CLIENT-ID\n"
                   "g      t      0          4               10              6    -            -   "
                   "  -\n"
                   "g      t      1          0               0               0    -            -   "
                   "  -\n")));
  EXPECT_THAT(Inlog("groups --describe --all-groups --state --format json"),
              Prints("[\n"
                     R"({"group":"g","coordinator":null,"assignment_strategy":null,)"
                     R"("state":"Empty","members":0})"
                     "\n]\n"));
  EXPECT_THAT(Inlog("groups --describe --group g --members --format json"), Prints("[]\n"));
  EXPECT_THAT(Inlog("groups --describe --group h"), Exits(1, "unknown group"));
}

TEST_F(CliGroups, NamesStayText) {
  ASSERT_THAT(ConsumeAll("--group \x1b[2J\n\"ü\xff"), Succeeds());
  EXPECT_THAT(Inlog("groups --list"), Prints("\\x1b[2J\\x0a\"ü\\xff\ng\n"));
  EXPECT_THAT(Inlog("groups --list --format json").out,
              HasSubstr(R"("group":"\\x1b[2J\n\"\u00fc\\xff")"));
}

TEST_F(CliGroups, EveryFormOfResetIsADryRunUnlessExecuted) {
  const std::map<std::string, int> offsets = {
      {"--to-earliest", 0},
      {"--to-latest", 10},
      {"--to-current", 4},
      {"--to-offset 7", 7},
      {"--to-offset 99", 10},
      {"--shift-by -1", 3},
      {"--shift-by -99", 0},
      {"--shift-by +2", 6},
      {"--to-datetime 2020-01-03T00:00:00.000", 2},
      {"--to-datetime 2020-01-03T00:00:00.001Z", 3},
      {"--to-datetime 2020-01-03T00:30+01:00", 2},
      {"--to-datetime 2020-01-05", 4},
      {"--by-duration PT1H30M", 10},
      {"--by-duration P36500DT1S", 0},
      {"--by-duration 876000h", 0},
  };
  for (const auto& [flags, offset] : offsets) {
    EXPECT_THAT(
        Reset("--topic t:0 " + flags),
        AllOf(Exits(0, "dry run"), Prints(absl::StrFormat("GROUP  TOPIC  PARTITION  NEW-OFFSET\n"
                                                          "g      t      0          %d\n",
                                                          offset))))
        << flags;
  }
  EXPECT_THAT(Committed(), Prints("t,0,4\nt,1,0\n"));
  EXPECT_THAT(Reset("--topic t --to-offset 8 --execute"), Succeeds());
  EXPECT_THAT(ConsumeAll("--group g"), Prints("9\n10\n"));
}

TEST_F(CliGroups, AMistakeInAResetChangesNothing) {
  EXPECT_THAT(Reset("--topic t --topic u --to-earliest --execute"), Exits(1, "unknown topic"));
  EXPECT_THAT(Reset("--topic t:0,2 --to-earliest --execute"), Exits(1, "partition 2"));
  EXPECT_THAT(Reset("--to-earliest --execute"), Exits(2, "--all-topics"));
  EXPECT_THAT(Reset("--all-topics --to-earliest --to-latest"), Exits(2, "exactly one"));
  for (const std::string time : {"01/02/2020", "01-02-03", "2020-02-30", "infinite-past"}) {
    EXPECT_THAT(Reset("--all-topics --execute --to-datetime " + time), Exits(2, "not a time"));
  }
  for (const std::string duration : {"P1M", "PT", "5", "-1h"}) {
    EXPECT_THAT(Reset("--all-topics --by-duration " + duration), Exits(2, "not a duration"));
  }
  EXPECT_THAT(Committed(), Prints("t,0,4\nt,1,0\n"));
}

TEST_F(CliGroups, ResetsFromAFileAsItIsSaved) {
  const std::string from = "--execute --from-file ";
  EXPECT_THAT(Reset(from + File("\xEF\xBB\xBFTopic;Partition;Offset\r\n;;\r\"t\"; 0.0 ;\"7\";")),
              Succeeds());
  EXPECT_THAT(Reset(from + File("t,0,1\nt,1,1.000\n")), Exits(1, "line 2: 't,1,1.000' is not"));
  EXPECT_THAT(Reset(from + File("t,0,1\nt,0,2\n")), Exits(1, "line 2: t-0 comes twice"));
  EXPECT_THAT(Reset(from + File("h,t,0,1\n")), Exits(1, "no line for group g"));
  EXPECT_THAT(Reset(from + File("")), Exits(1, "no offsets"));
  EXPECT_THAT(Reset(from + "/dev/zero"), Exits(1, "larger than 64 MiB"));
  EXPECT_THAT(Reset(from + temp_ / "absent"), Exits(1, "No such file"));
  EXPECT_THAT(Reset(from + directory_), Exits(1, "Is a directory"));
  EXPECT_THAT(Committed(), Prints("t,0,7\nt,1,0\n"));
}

TEST_F(CliGroups, AnExportOfAllGroupsRestoresThem) {
  ASSERT_THAT(ConsumeAll("--consumer-property group.id=a,\"b --max-messages 1"), Succeeds());
  const std::string all = "groups --reset-offsets --all-groups ";
  const std::string saved = Inlog(all + "--all-topics --to-current --export").out;
  EXPECT_THAT(saved, HasSubstr("\"a,\"\"b\",t,0,1\n"));
  ASSERT_THAT(Inlog(all + "--all-topics --to-latest --execute"), Succeeds());
  EXPECT_THAT(Committed(), Prints("t,0,10\nt,1,0\n"));
  ASSERT_THAT(Inlog(all + "--execute --from-file " + File(saved)), Succeeds());
  EXPECT_THAT(Inlog(all + "--all-topics --to-current --export"), Prints(saved));
}

TEST_F(CliGroups, AnExportStaysTextAndGivesBackEveryName) {
  const std::string all = "groups --reset-offsets --all-groups ";
  for (const std::string name :
       {"\x1b[2J", R"(\x1b[2J)", "a\nb\r", "=cmd|x", "'=cmd|x", "\xff;\\", "-1"})
    ASSERT_THAT(ConsumeAll("--max-messages 1 --group " + name), Succeeds());
  const std::string before = Inlog("groups --describe --all-groups --format json").out;
  const std::string saved = Inlog(all + "--topic t:0 --to-current --export").out;
  EXPECT_EQ(saved, R"("\x1b[2J",t,0,1
"''=cmd|x",t,0,1
"-1",t,0,1
"'=cmd|x",t,0,1
"\x5cx1b[2J",t,0,1
"a\x0ab\x0d",t,0,1
"g",t,0,4
"\xff;\",t,0,1
)");
  ASSERT_THAT(Inlog(all + "--all-topics --to-latest --execute"), Succeeds());
  ASSERT_THAT(Inlog(all + "--execute --from-file " + File(saved)), Succeeds());
  EXPECT_THAT(Inlog("groups --describe --all-groups --format json"), Prints(before));
}

TEST_F(CliGroups, AResetNamesANewGroupAClampAndTheOldOffset) {
  EXPECT_THAT(Inlog("groups --reset-offsets --group gg --topic t --to-earliest"),
              Exits(0, "there is no group 'gg'"));
  EXPECT_THAT(Reset("--topic t:0 --to-offset 11"), Exits(0, "t-0 ends before"));
  EXPECT_THAT(Reset("--topic t:0 --shift-by -5"), Exits(0, "t-0 starts after"));
  EXPECT_THAT(Reset("--topic t:0 --by-duration 7d"), Exits(0, "t-0 has no record at or after"));
  EXPECT_THAT(Reset("--from-file " + File("t,0,11")), Exits(0, "so the new offset is 10"));
  EXPECT_THAT(Reset("--topic t --to-earliest"), Exits(0, "'g': 4 in t-0, 0 in t-1."));
  const Outcome exact = Reset("--topic t:0 --to-offset 10 --execute --format json");
  EXPECT_THAT(exact.out, HasSubstr(R"("new_offset":10,"old_offset":4)"));
  EXPECT_EQ(exact.err, "");
  EXPECT_THAT(Reset("--topic t:0 --to-earliest --execute --export"),
              AllOf(Prints("t,0,0\n"), Exits(0, "Old offsets of 'g': 10 in t-0.")));
}

TEST_F(CliGroups, DeletesOffsets) {
  const std::string forget = "groups --delete-offsets --group g ";
  EXPECT_THAT(Inlog(forget), Exits(2, "needs --topic"));
  EXPECT_THAT(Inlog(forget + "--topic t --execute"), Exits(2, "need --reset-offsets"));
  EXPECT_THAT(Inlog(forget + "--topic t:0 --topic u"), Exits(1, "unknown topic"));
  EXPECT_THAT(Inlog(forget + "--topic t:1"),
              Prints("Request succeeded for deleting offsets from group g.\n\n"
                     "TOPIC  PARTITION  STATUS\nt      1          Successful\n"));
  EXPECT_THAT(Committed(), Prints("t,0,4\n"));
  EXPECT_THAT(Inlog(forget + "--topic t --format json").out,
              HasSubstr(R"({"topic":"t","partition":0,"status":"Successful"})"));
  EXPECT_THAT(Inlog(forget + "--topic t"), Exits(1, "unknown group"));
}

TEST_F(CliGroups, Deletes) {
  EXPECT_THAT(Inlog("groups --delete --group g --group h"), Exits(1, "unknown group"));
  EXPECT_THAT(Inlog("groups --delete --group g"),
              Prints("Deletion of requested consumer groups ('g') was successful.\n"));
  EXPECT_THAT(Inlog("groups --list"), Prints(""));
}

}  // namespace
}  // namespace inlog::test
