#include <filesystem>
#include <fstream>

#include "cli/fixture.h"
#include "inlog/engine.h"
#include "support/status.h"

namespace inlog::test {
namespace {

using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

using CliTopics = CliTest;

TEST_F(CliTopics, CreatesListsAndDeletes) {
  EXPECT_THAT(Inlog("topics --create --topic b"), Prints("Created topic b.\n"));
  EXPECT_THAT(Inlog("topics --create --topic a"), Succeeds());
  EXPECT_THAT(Inlog("topics --list"), Prints("a\nb\n"));
  EXPECT_THAT(Inlog("topics --list --topic b"), Prints("b\n"));
  EXPECT_THAT(Inlog("topics --delete --topic a"), Prints(""));
  EXPECT_THAT(Inlog("topics --list"), Prints("b\n"));
}

TEST_F(CliTopics, DescribesAsKafkaDoes) {
  CreateTopic("--partitions 2 --config segment.bytes=1048576");
  EXPECT_THAT(
      Inlog("topics --describe").out,
      MatchesRegex(
          "Topic: t\tTopicId: [-_A-Za-z0-9]{22}\tPartitionCount: 2\tReplicationFactor: 1"
          "\tConfigs: segment.bytes=1048576\n"
          "\tTopic: t\tPartition: 0\tLeader: 1\tReplicas: 1\tIsr: 1\tElr: \tLastKnownElr: \n"
          "\tTopic: t\tPartition: 1\tLeader: 1\tReplicas: 1\tIsr: 1\tElr: \tLastKnownElr: \n"));
  EXPECT_THAT(Inlog("topics --describe --under-replicated-partitions"), Prints(""));
}

TEST_F(CliTopics, Alters) {
  CreateTopic("--config segment.bytes=1048576");
  EXPECT_THAT(Inlog("topics --alter --topic t --partitions 010 --config durability=process-crash "
                    "--delete-config segment.bytes"),
              Succeeds());
  EXPECT_THAT(Inlog("topics --alter --topic t --partitions 11 --config colour=red"),
              Exits(1, "colour"));
  EXPECT_THAT(Inlog("topics --describe --topic t").out,
              HasSubstr("Count: 10\tReplicationFactor: 1\tConfigs: durability=process-crash\n"));
}

TEST_F(CliTopics, ForgivesOnlyWhenAsked) {
  CreateTopic();
  EXPECT_THAT(Inlog("topics --create --topic t"), Exits(1, "exists"));
  EXPECT_THAT(Inlog("topics --create --topic t --if-not-exists"), Prints(""));
  for (const std::string action : {"--describe", "--delete", "--alter --partitions 2"}) {
    EXPECT_THAT(Inlog("topics --topic absent " + action), Exits(1, "absent"));
    EXPECT_THAT(Inlog("topics --topic absent --if-exists " + action), Prints(""));
  }
}

TEST_F(CliTopics, RefusesBadNames) {
  ASSERT_THAT(Inlog("init"), Succeeds());
  EXPECT_THAT(Inlog("topics --create --topic ../x"), Exits(1, "../x"));
  EXPECT_THAT(Inlog("topics --create --topic " + std::string(250, 'x')), Exits(1, "249"));
  EXPECT_THAT(RunInlog({"topics", "--dir", directory_, "--create", "--topic", ""}),
              Exits(2, "--topic must not be empty"));
  EXPECT_THAT(Inlog("topics --create --topic \x1b[2J").err, Not(HasSubstr("\x1b")));
  EXPECT_THAT(Inlog("topics --list"), Prints(""));
}

using CliDirectory = CliTest;

TEST_F(CliDirectory, IsMadeOnlyByCreate) {
  for (const char* words :
       {"topics --list", "topics --delete --topic t", "produce --topic t", "consume --topic t"}) {
    EXPECT_THAT(Inlog(words), Exits(1, directory_));
  }
  EXPECT_FALSE(std::filesystem::exists(directory_));
}

TEST_F(CliDirectory, IsRefusedWhileHeld) {
  ASSERT_OK_AND_ASSIGN(auto engine, Engine::Open({.directory = directory_}));
  EXPECT_THAT(Inlog("topics --create --topic t"), Exits(1, "process"));
}

TEST_F(CliDirectory, IsRefusedWhenSomeoneElses) {
  std::filesystem::create_directory(directory_);
  std::ofstream(directory_ + "/letter.txt") << "Dear all";
  EXPECT_THAT(Inlog("topics --create --topic t"), Exits(1, directory_));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory_), {}), 1);
}

using CliUsage = CliTest;

TEST_F(CliUsage, HelpHasAnExample) {
  EXPECT_THAT(RunInlog({"--help"}).out, HasSubstr("  inlog topics --dir"));
  for (const std::string command : {"topics", "produce", "consume"}) {
    const Outcome help = RunInlog({command, "--help"});
    EXPECT_THAT(help, Succeeds());
    EXPECT_THAT(help.out, HasSubstr("  inlog " + command + " --dir"));
  }
}

TEST_F(CliUsage, MistakesAreNamedBeforeAnythingIsDone) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"topic --list", "unknown argument 'topic'"},
      {"topics", "exactly one of"},
      {"topics --create --delete --topic t", "exactly one of"},
      {"topics --create", "--topic is required"},
      {"topics --create --topic t --partitions four", "not 'four'"},
      {"topics --create --topic t --partitions 4294967297", "too large for --partitions"},
      {"topics --create --topic t --config durability", "not NAME=VALUE"},
      {"topics --delete --topic t --partitions 1", "--partitions needs"},
      {"topics --delete --topic t --topic u", "--topic"},
      {"produce", "--topic is required"},
      {"produce --topic t --broker-list x", "unknown argument '--broker-list'"},
      {"produce --topic t --bootstrap-server x", "takes the place of --dir"},
      {"produce --topic t --property parse.keys=true", "unknown property 'parse.keys'"},
      {"produce --topic t --property parse.key=maybe", "true or false"},
      {"produce --topic t --property key.separator=", "must not be empty"},
      {"consume", "exactly one of --topic and --include"},
      {"consume --topic t --max-messages -1", "whole number"},
      {"consume --topic t --offset 3", "--offset needs --partition"},
      {"consume --topic t --partition 0 --offset soon", "earliest, latest"},
      {"consume --topic t --partition 0 --group g", "cannot go with --group"},
  };
  for (const auto& [words, error] : mistakes) EXPECT_THAT(Inlog(words), Exits(2, error)) << words;
  EXPECT_THAT(RunInlog({}), Exits(2, "--help"));
  EXPECT_FALSE(std::filesystem::exists(directory_));
}

TEST_F(CliTopics, ATopicThatIsRefusedLeavesNoDirectory) {
  EXPECT_THAT(Inlog("topics --create --topic ../x"), Exits(1, "topic name"));
  EXPECT_THAT(Inlog("topics --create --topic t --config colour=red"), Exits(1, "colour"));
  EXPECT_THAT(Inlog("topics --create --topic t --replication-factor 3"), Exits(1, "inlog init"));
  EXPECT_FALSE(std::filesystem::exists(directory_));
}

}  // namespace
}  // namespace inlog::test
