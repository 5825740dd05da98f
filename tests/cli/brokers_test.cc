#include <filesystem>

#include "absl/strings/str_format.h"
#include "cli/fixture.h"

namespace inlog::test {
namespace {

using ::testing::HasSubstr;

using CliBrokers = CliTest;

std::string PartitionLine(int partition, const char* leader, const char* replicas,
                          const char* in_sync, const char* eligible = "") {
  return absl::StrFormat(
      "\tTopic: t\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s\tElr: %s\tLastKnownElr: \n",
      partition, leader, replicas, in_sync, eligible);
}

TEST_F(CliBrokers, InitMakesAClusterThatLaterCommandsUse) {
  EXPECT_THAT(Inlog("init --brokers 3").out,
              HasSubstr("Broker: 3\tState: running\tDirectory: " + directory_ + "/broker-3\n"));
  CreateTopic("--partitions 4 --replication-factor 3");
  const std::string described = Inlog("topics --describe").out;
  EXPECT_THAT(described, HasSubstr("PartitionCount: 4\tReplicationFactor: 3"));
  for (int partition = 0; partition < 4; ++partition) {
    EXPECT_THAT(described, HasSubstr(absl::StrFormat("Partition: %d\tLeader: %d\t", partition,
                                                     (partition % 3) + 1)));
  }
  EXPECT_THAT(Inlog("init --brokers 3"), Succeeds());
  EXPECT_THAT(Inlog("init --brokers 2"), Exits(1, "already has 3 brokers"));
  EXPECT_THAT(Inlog("init --brokers 4"), Exits(1, "3 broker"));
  EXPECT_THAT(Inlog("topics --create --topic u --replication-factor 4"), Exits(1, "3 brokers"));
}

TEST_F(CliBrokers, ServeAndDescribeWhileADirectoryIsAway) {
  ASSERT_THAT(Inlog(absl::StrFormat("init --broker-dir %s --broker-dir %s --broker-dir %s",
                                    temp_ / "a", temp_ / "b", temp_ / "c")),
              Succeeds());
  CreateTopic("--replica-assignment 2:1,1:3 --config min.insync.replicas=2");
  ASSERT_THAT(Inlog("topics --create --topic u --replica-assignment 2:3"), Succeeds());
  ASSERT_THAT(Inlog("topics --create --topic alone --replica-assignment 2"), Succeeds());
  ASSERT_THAT(Inlog("produce --topic u", "a\n"), Succeeds());
  EXPECT_THAT(Inlog("topics --describe --topic t").out,
              HasSubstr(PartitionLine(0, "2", "2,1", "2,1") + PartitionLine(1, "1", "1,3", "1,3")));

  std::filesystem::rename(temp_ / "b", temp_ / "unmounted");
  EXPECT_THAT(Inlog("produce --topic u", "b\n"), Exits(0, "broker 2 is offline"));
  EXPECT_THAT(Inlog("consume --topic u --from-beginning --timeout-ms 0"), Prints("a\nb\n"));
  for (const std::string filter : {"--under-replicated", "--under-min-isr"}) {
    EXPECT_THAT(Inlog("topics --describe --topic t " + filter + "-partitions"),
                Prints(PartitionLine(0, "1", "2,1", "1")));
  }
  EXPECT_THAT(Inlog("topics --describe --at-min-isr-partitions --topic t"),
              Prints(PartitionLine(1, "1", "1,3", "1,3")));
  EXPECT_THAT(Inlog("topics --describe --unavailable-partitions"),
              Prints("\tTopic: alone\tPartition: 0\tLeader: none\tReplicas: 2\tIsr: \tElr: 2"
                     "\tLastKnownElr: \n"));

  std::filesystem::rename(temp_ / "unmounted", temp_ / "b");
  EXPECT_THAT(Inlog("init"), Succeeds());
  EXPECT_THAT(Inlog("topics --describe --under-replicated-partitions"), Prints(""));
}

TEST_F(CliBrokers, RefusesMistakesBeforeItMakesAnything) {
  EXPECT_THAT(Inlog("init --brokers 0"), Exits(2, "at least 1"));
  EXPECT_THAT(Inlog("init --brokers 65"), Exits(1, "1 to 64"));
  EXPECT_THAT(Inlog("init --brokers 2 --broker-dir " + temp_ / "a"), Exits(2, "once for each"));
  const std::string create = "topics --create --topic t --replica-assignment ";
  for (const char* bad : {"1:", "1,,2", "a", "99999999999"}) {
    EXPECT_THAT(Inlog(create + bad), Exits(2, "broker ids"));
  }
  EXPECT_THAT(Inlog(create + "1 --partitions 1"), Exits(2, "takes the place"));
  EXPECT_THAT(Inlog("topics --list --under-min-isr-partitions"), Exits(2, "--describe"));
  EXPECT_FALSE(std::filesystem::exists(directory_));
}

}  // namespace
}  // namespace inlog::test
