#include <filesystem>

#include "cli/fixture.h"

namespace inlog::test {
namespace {

using CliMirror = CliTest;

TEST_F(CliMirror, CopiesToANewDirectoryAndResumesWithTheGroupsOffsets) {
  CreateTopic();
  const std::string copy = temp_ / "copy";
  const auto mirror = [&] {
    return RunInlog(
        {"mirror", "--from", directory_, "--to", copy, "--topic", "t", "--once", "--group", "g"},
        "");
  };
  ASSERT_THAT(Produce("a\nb\n"), Succeeds());
  EXPECT_THAT(mirror(), Prints("Copied 2 records.\n"));
  ASSERT_THAT(Produce("c\n"), Succeeds());
  ASSERT_THAT(ConsumeAll("--group g --max-messages 1"), Prints("a\n"));
  EXPECT_THAT(mirror(), Prints("Copied 1 records.\n"));
  directory_ = copy;
  EXPECT_THAT(ConsumeAll("--group g"), Prints("b\nc\n"));
}

TEST_F(CliMirror, GrowsOnlyATopicThatItCreated) {
  CreateTopic("--partitions 2");
  ASSERT_THAT(Inlog("topics --create --topic small"), Succeeds());
  ASSERT_THAT(Inlog("topics --create --topic same --partitions 2"), Succeeds());
  const auto mirror = [&](const std::string& target) {
    return RunInlog({"mirror", "--from", directory_, "--to", directory_, "--topic", "t",
                     "--target-topic", target, "--once"});
  };
  EXPECT_THAT(mirror("idle"), Succeeds());
  ASSERT_THAT(Produce(R"({"partition":0,"value":"a"})", "--format jsonl"), Succeeds());
  EXPECT_THAT(mirror("small"), Exits(1, "small has only 1"));
  EXPECT_THAT(mirror("same"), Succeeds());
  EXPECT_THAT(mirror("own"), Succeeds());
  ASSERT_THAT(Inlog("topics --alter --topic t --partitions 3"), Succeeds());
  EXPECT_THAT(mirror("same"), Exits(1, "same has only 2"));
  EXPECT_THAT(mirror("own"), Prints("Copied 0 records.\n"));
  EXPECT_THAT(mirror("idle"), Prints("Copied 1 records.\n"));
  EXPECT_THAT(Inlog("offsets --topic-partitions :1-"),
              Prints("idle:1:0\nidle:2:0\nown:1:0\nown:2:0\nsame:1:0\nt:1:0\nt:2:0\n"));
}

TEST_F(CliMirror, RefusesWhatMakesNoSenseAndMakesNoDirectory) {
  CreateTopic();
  const auto mirror = [&](const std::string& to, const std::string& topic) {
    return RunInlog({"mirror", "--from", directory_, "--to", to, "--topic", topic}, "");
  };
  EXPECT_THAT(mirror(temp_ / "copy", "none"), Exits(1, "none"));
  EXPECT_FALSE(std::filesystem::exists(temp_ / "copy"));
  EXPECT_THAT(mirror(directory_ + "/", "t"), Exits(2, "--target-topic"));
  EXPECT_THAT(mirror("kafka://", "t"), Exits(2, "HOST:PORT"));
  EXPECT_THAT(Inlog("topics --list --bootstrap-server 127.0.0.1:1"), Exits(2, "place of --dir"));
}

}  // namespace
}  // namespace inlog::test
