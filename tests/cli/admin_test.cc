// configs, offsets, delete-records, reassign-partitions, leader-election and brokers.
#include <filesystem>

#include "cli/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

using CliAdmin = CliTest;

TEST_F(CliAdmin, ConfigsAreSetShownAndUnset) {
  CreateTopic("--config segment.ms=5");
  EXPECT_THAT(
      Inlog("configs --entity-type topics --entity-name t --alter --delete-config segment.ms"
            " --add-config retention.ms=7,cleanup.policy=[compact,delete]"),
      Prints("Completed updating config for topic t.\n"));
  EXPECT_THAT(Inlog("configs --topic t --alter --add-config retention.ms=8,colour=red"),
              Exits(1, "colour"));
  EXPECT_THAT(Inlog("configs --describe"),
              Prints("Dynamic configs for topic t are:\n"
                     "  cleanup.policy=compact,delete sensitive=false "
                     "synonyms={DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete}\n"
                     "  retention.ms=7 sensitive=false "
                     "synonyms={DYNAMIC_TOPIC_CONFIG:retention.ms=7}\n"));
  EXPECT_THAT(Inlog("configs --describe --all --format json").out,
              HasSubstr(R"({"topic":"t","name":"segment.ms","value":"604800000","default":true})"));
  EXPECT_THAT(Inlog("configs --topic t --alter --add-config a=[b"), Exits(2, "lacks a ']'"));
  EXPECT_THAT(Inlog("configs --entity-type users --describe"), Exits(2, "one of topics"));
}

TEST_F(CliAdmin, OffsetsAreFoundByEndAndByTime) {
  CreateTopic("--partitions 3");
  ASSERT_THAT(Produce(R"({"partition":1,"timestamp":1000}
                         {"partition":1,"timestamp":1700000000000}
                         {"partition":1,"timestamp":2000})",
                      "--format jsonl"),
              Succeeds());
  EXPECT_THAT(Inlog("offsets"), Prints("t:0:0\nt:1:3\nt:2:0\n"));
  EXPECT_THAT(Inlog("offsets --topic t --partitions 1 --time -2"), Prints("t:1:0\n"));
  EXPECT_THAT(Inlog("offsets --topic-partitions t:1-2,:0"), Prints("t:0:0\nt:1:3\n"));
  EXPECT_THAT(Inlog("offsets --topic-partitions t:1-"), Prints("t:1:3\nt:2:0\n"));
  for (const std::string time : {"1001", "max-timestamp", "2020-01-01"}) {
    EXPECT_THAT(Inlog("offsets --time " + time), Prints("t:1:1\n"));
  }
  EXPECT_THAT(Inlog("offsets --time 2099-01-01 --format json"), Prints("[]\n"));
  EXPECT_THAT(Inlog("offsets --topic t --partitions 3"), Exits(1, "no partition 3"));
  EXPECT_THAT(Inlog("offsets --topic-partitions t:x"), Exits(2, "not 't:x'"));
}

TEST_F(CliAdmin, RecordsAreDeletedOnlyIfTheWholeFileIsRight) {
  CreateTopic();
  ASSERT_THAT(Produce(NumberedLines(4)), Succeeds());
  const auto with_file = [this](const std::string& entries) {
    return Inlog("delete-records --offset-json-file " +
                 File("\xEF\xBB\xBF{\"version\":1,\r\n\"partitions\":[" + entries + "]}"));
  };
  const std::string all = R"({"topic":"t","partition":0,"offset":-1})";
  EXPECT_THAT(with_file(all + R"(,{"topic":"t","partition":1,"offset":0})"),
              Exits(1, "no partition 1"));
  EXPECT_THAT(with_file(all + "," + all), Exits(1, "t-0 twice"));
  EXPECT_THAT(with_file(all + R"(,{"topic":"t"})"), Exits(1, "entry 2: its \"partition\""));
  EXPECT_THAT(with_file(R"({"topic":"t","partition":0})"), Exits(1, "needs an \"offset\""));
  EXPECT_THAT(with_file(all + ","), Exits(1, "is not JSON"));
  EXPECT_THAT(Inlog("delete-records --topic t --partition 0 --offset 5"), Exits(1, "past the end"));
  EXPECT_THAT(Inlog("delete-records --topic t --partition 0 --offset 2"),
              Prints("Records delete operation completed:\npartition: t-0\tlow_watermark: 2\n"));
  EXPECT_THAT(ConsumeAll(), Prints("line 2\nline 3\n"));
  EXPECT_THAT(with_file(all).out, HasSubstr("low_watermark: 4"));
  EXPECT_THAT(ConsumeAll(), Prints(""));
}

TEST_F(CliAdmin, TopicsAreFilteredAsKafkasAre) {
  CreateTopic("--config segment.ms=5");
  ASSERT_THAT(Inlog("topics --create --topic __consumer_offsets"), Succeeds());
  EXPECT_THAT(Inlog("topics --list --exclude-internal"), Prints("t\n"));
  EXPECT_THAT(Inlog("topics --describe --topics-with-overrides").out,
              ::testing::MatchesRegex("Topic: t\t[^\n]*segment.ms=5\n"));
}

TEST_F(CliAdmin, CleaningCompactsNow) {
  CreateTopic("--config cleanup.policy=compact");
  ASSERT_THAT(Produce("k\t1\nk\t2\n", "--property parse.key=true"), Succeeds());
  EXPECT_THAT(Inlog("topics --clean"), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("2\n"));
}

class CliCluster : public CliTest {
 protected:
  void SetUp() override {
    ASSERT_THAT(Inlog("init --brokers 3"), Succeeds());
    CreateTopic("--replica-assignment 1:2");
    ASSERT_THAT(Produce("a\n"), Succeeds());
  }

  std::string Placement() const { return Inlog("topics --describe --format json").out; }
};

TEST_F(CliCluster, APlanIsGeneratedExecutedAndVerified) {
  ASSERT_THAT(Inlog("brokers --add").out, ContainsRegex("\n4 +running +0 +0 +0 "));
  const Outcome plan =
      Inlog("reassign-partitions --generate --broker-list 4,3 --topics-to-move-json-file " +
            File(R"({"topics":[{"topic":"t"}]})"));
  EXPECT_THAT(plan, Prints(R"({"version":1,"partitions":[{"topic":"t","partition":0,)"
                           R"("replicas":[4,3]}]})"
                           "\n"));
  const std::string with_plan = "reassign-partitions --reassignment-json-file " + File(plan.out);
  EXPECT_THAT(Inlog(with_plan + " --verify"), Exits(1, "1 of 1 partitions are not where"));
  EXPECT_THAT(Inlog(with_plan + " --execute"),
              Prints("TOPIC  PARTITION  REPLICAS  TARGET  STATE\n"
                     "t      0          4,3       4,3     complete\n"));
  EXPECT_THAT(Inlog(with_plan + " --verify"), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("a\n"));
  EXPECT_THAT(Inlog("reassign-partitions --execute --topic t --replication-factor 3").out,
              ContainsRegex("4,3,[12] +complete"));
  EXPECT_THAT(Inlog("reassign-partitions --execute --topic t --partition 0 --replicas 1,5"),
              Exits(1, "broker 5"));
}

TEST_F(CliCluster, AMoveToALostBrokerEndsOnceItIsRebuilt) {
  std::filesystem::remove_all(directory_ + "/broker-3");
  EXPECT_THAT(Inlog("brokers --list").out, ContainsRegex("\n3 +offline "));
  EXPECT_THAT(Inlog("reassign-partitions --execute --topic t --partition 0 --replicas 3"),
              Exits(1, "once their brokers run"));
  EXPECT_THAT(Inlog("reassign-partitions --list").out, ContainsRegex(" 3 +moving"));
  EXPECT_THAT(Inlog("brokers --rebuild 3").out, ContainsRegex("\n3 +running +1 +1 +1 "));
  EXPECT_THAT(ConsumeAll(), Prints("a\n"));
  EXPECT_THAT(Inlog("brokers --stop 1"), Exits(1, "inlog shell"));
}

TEST_F(CliCluster, AMoveThatCannotEndIsCancelled) {
  std::filesystem::remove_all(directory_ + "/broker-3");
  const std::string plan = File(R"({"partitions":[{"topic":"t","partition":0,"replicas":[3,2]}]})");
  for (const std::string& which :
       Arguments{"--topic t", "--topic t --partition 0", "--reassignment-json-file " + plan}) {
    EXPECT_THAT(Inlog("reassign-partitions --execute --reassignment-json-file " + plan),
                Exits(1, "once their brokers run"));
    EXPECT_THAT(Inlog("reassign-partitions --cancel " + which),
                Prints("TOPIC  PARTITION  REPLICAS  TARGET  STATE\n"
                       "t      0          1,2       1,2     complete\n"));
    EXPECT_THAT(Inlog("reassign-partitions --cancel " + which), Exits(0, "None of these"));
  }
  EXPECT_THAT(ConsumeAll(), Prints("a\n"));
  EXPECT_THAT(Inlog("reassign-partitions --cancel"), Exits(2, "takes either"));
  EXPECT_THAT(Inlog("reassign-partitions --cancel --topic t --partition 1"),
              Exits(1, "partition 1"));
}

TEST_F(CliCluster, AnOfflinePartitionIsNotTakenForAnEmptyOne) {
  ASSERT_THAT(Inlog("topics --create --topic u --replica-assignment 1,3"), Succeeds());
  ASSERT_THAT(Inlog("groups --reset-offsets --group g --topic u --to-earliest --execute"),
              Succeeds());
  ASSERT_THAT(Inlog("produce --topic u --format jsonl", R"({"partition":0,"value":"a"}
                                                           {"partition":1,"value":"b"})"),
              Succeeds());
  std::filesystem::remove_all(directory_ + "/broker-3");
  EXPECT_THAT(Inlog("groups --describe --group g").out,
              ContainsRegex("u +0 +0 +1 +1 .*u +1 +0 +- +- "));
  const std::string consume = "consume --topic u --from-beginning --timeout-ms 0 ";
  EXPECT_THAT(Inlog(consume + "--max-messages 1"), Prints("a\n"));
  for (const char* flags : {"", "--group g", "--partition 1"})
    EXPECT_THAT(Inlog(consume + flags), Exits(1, "are offline, such as u-1"));
  EXPECT_THAT(Inlog(consume + "--partition 0"), Prints("a\n"));
}

TEST_F(CliCluster, LeadersAreElected) {
  const std::string heading = "TOPIC  PARTITION  OLD-LEADER  LEADER\n";
  EXPECT_THAT(Inlog("leader-election --topic t --broker 2"),
              Prints(heading + "t      0          1           2\n"));
  EXPECT_THAT(Placement(), HasSubstr(R"("leader":2,"replicas":[1,2],"isr":[1,2],"elr":[],)"
                                     R"("start_offset":0,"end_offset":1,)"));
  EXPECT_THAT(Inlog("leader-election --topic t --broker 3"), Exits(1, "1 of 1 elections failed"));
  EXPECT_THAT(Inlog("leader-election --all-topic-partitions --election-type PREFERRED"),
              Prints(heading + "t      0          2           1\n"));
}

TEST_F(CliCluster, AnUncleanElectionRevivesAPartition) {
  std::filesystem::rename(directory_ + "/broker-2", temp_ / "away");
  ASSERT_THAT(Produce("b\n"), Succeeds());
  std::filesystem::rename(temp_ / "away", directory_ + "/broker-2");
  std::filesystem::remove_all(directory_ + "/broker-1");
  EXPECT_THAT(Inlog("offsets"), AllOf(Exits(1, "t-0"), Exits(1, "1 of 1 partitions")));
  EXPECT_THAT(Inlog("leader-election --election-type unclean --path-to-json-file " +
                    File(R"({"partitions":[{"topic":"t","partition":0}]})"))
                  .out,
              HasSubstr("t      0          -           2\n"));
  EXPECT_THAT(ConsumeAll(), Prints("a\n"));
}

}  // namespace
}  // namespace inlog::test
