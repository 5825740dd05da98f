#include "cli/fixture.h"
#include "inlog/engine.h"
#include "support/status.h"

namespace inlog::test {
namespace {

using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

using CliConsume = CliTest;

std::vector<std::string> SortedLines(const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  std::ranges::sort(lines);
  return lines;
}

TEST_F(CliConsume, StartsAtTheEndUnlessAsked) {
  CreateTopic();
  ASSERT_THAT(Produce("a\nb\n"), Succeeds());
  EXPECT_THAT(Inlog("consume --topic t --timeout-ms 1"), Prints(""));
  const Outcome all = ConsumeAll();
  EXPECT_THAT(all, Prints("a\nb\n"));
  EXPECT_EQ(all.err, "Processed a total of 2 messages\n");
}

TEST_F(CliConsume, NamesWhatWasDeletedAndGoesOn) {
  CreateTopic();
  ASSERT_THAT(Produce("a\nb\nc\n", "--compression-codec zstd"), Succeeds());
  EXPECT_THAT(ConsumeAll("--group g --max-messages 1"), Prints("a\n"));
  ASSERT_OK(Engine::Open({.directory = directory_}).value()->admin().DeleteRecords({"t", 0}, 2));
  const Outcome rest = ConsumeAll("--group g");
  EXPECT_THAT(rest, Prints("c\n"));
  EXPECT_THAT(rest.err, ::testing::HasSubstr("offsets 1 to 1 were deleted"));
}

TEST_F(CliConsume, NewGroupKeepsThePlaceWhereItStarted) {
  CreateTopic();
  ASSERT_THAT(Produce("before\n"), Succeeds());
  EXPECT_THAT(Inlog("consume --topic t --group g --timeout-ms 0"), Prints(""));
  ASSERT_THAT(Produce("after\n"), Succeeds());
  EXPECT_THAT(Inlog("consume --topic t --group g --timeout-ms 0"), Prints("after\n"));
}

TEST_F(CliConsume, GroupNeitherSkipsNorRepeats) {
  CreateTopic("--partitions 4");
  const std::string lines = NumberedLines(5000);
  std::string keyed;
  for (const std::string& line : SortedLines(lines)) keyed += line + "\t" + line + "\n";
  ASSERT_THAT(Produce(keyed, "--property parse.key=true"), Succeeds());

  std::string seen;
  for (const size_t count : {0, 1, 7, 2000, 2500}) {
    const Outcome part = ConsumeAll("--group g --max-messages " + std::to_string(count));
    EXPECT_THAT(part, Succeeds());
    EXPECT_EQ(SortedLines(part.out).size(), count);
    seen += part.out;
  }
  EXPECT_EQ(SortedLines(seen + ConsumeAll("--group g").out), SortedLines(lines));
  EXPECT_THAT(ConsumeAll("--group g"), Prints(""));
  EXPECT_EQ(SortedLines(ConsumeAll("--group other").out), SortedLines(lines));
}

TEST_F(CliConsume, ReadsOnePartitionFromAnOffset) {
  CreateTopic();
  ASSERT_THAT(Produce("a\nb\nc\n"), Succeeds());
  const std::string consume = "consume --topic t --timeout-ms 0 ";
  EXPECT_THAT(Inlog(consume + "--partition 0 --offset 1"), Prints("b\nc\n"));
  EXPECT_THAT(Inlog(consume + "--partition 0 --offset earliest"), Prints("a\nb\nc\n"));
  EXPECT_THAT(Inlog(consume + "--partition 0 --offset latest"), Prints(""));
  EXPECT_THAT(Inlog(consume + "--partition 0 --offset 99"), Exits(1, "99"));
  EXPECT_THAT(Inlog(consume + "--partition 7"), Exits(1, "7"));
  EXPECT_THAT(Inlog("consume --topic absent --group g"), Exits(1, "absent"));
}

TEST_F(CliConsume, ReadsTopicsByPatternAndLeavesNoGroup) {
  for (const std::string topic : {"app-1", "app-2", "my-app-3"}) {
    ASSERT_THAT(Inlog("topics --create --topic " + topic), Succeeds());
    ASSERT_THAT(Inlog("produce --topic " + topic, topic), Succeeds());
  }
  // A look-ahead can take exponential time.
  EXPECT_THAT(Inlog("consume --include (?=a).* --timeout-ms 0").err, HasSubstr("is invalid"));
  EXPECT_THAT(SortedLines(Inlog("consume --include app-.* --from-beginning --timeout-ms 0").out),
              UnorderedElementsAre("app-1", "app-2"));
  ASSERT_OK_AND_ASSIGN(auto engine, Engine::Open({.directory = directory_}));
  ASSERT_OK_AND_ASSIGN(auto groups, engine->admin().ListGroups());
  EXPECT_TRUE(groups.empty());
}

TEST_F(CliConsume, PrintsFieldsInKafkasOrder) {
  CreateTopic();
  {
    ASSERT_OK_AND_ASSIGN(auto engine, Engine::Open({.directory = directory_}));
    ASSERT_OK_AND_ASSIGN(auto producer, engine->NewProducer());
    ASSERT_OK(producer->Append(
        {.topic = "t", .key = "k", .headers = {{"h", "1"}, {"i", "2"}}, .timestamp_ms = 5}));
  }
  const std::string all =
      "--property print.key=true --property print.headers=true --property print.offset=true "
      "--property print.partition=true --property print.timestamp=true ";
  EXPECT_THAT(ConsumeAll(all), Prints("CreateTime:5\tPartition:0\tOffset:0\th:1,i:2\tk\tnull\n"));
  EXPECT_THAT(ConsumeAll(all + "--property key.separator=| --property headers.separator=; "
                               "--formatter-property null.literal=-"),
              Prints("CreateTime:5|Partition:0|Offset:0|h:1;i:2|k|-\n"));
  EXPECT_THAT(ConsumeAll("--property print.key=true --property print.value=false"), Prints("k\n"));
}

TEST_F(CliConsume, LabelsAppendTimes) {
  CreateTopic("--config message.timestamp.type=LogAppendTime");
  ASSERT_THAT(Produce("a\n"), Succeeds());
  EXPECT_THAT(ConsumeAll("--property print.timestamp=true").out, StartsWith("LogAppendTime:"));
}

using CliDamage = CliTest;

TEST_F(CliDamage, IsNamedOnceAndCanBeSkipped) {
  CreateTopic();
  ASSERT_THAT(Produce("first\nsecond\nthird\n", "--sync"), Succeeds());
  std::fstream log(directory_ + "/broker-1/t-0/00000000000000000000.log");
  const std::string bytes(std::istreambuf_iterator<char>(log), {});
  log.seekp(static_cast<std::streamoff>(bytes.find("second"))).put('X').flush();

  const Outcome stopped = ConsumeAll();
  const Outcome skipped = ConsumeAll("--skip-message-on-error");
  EXPECT_EQ(stopped.code, 1);
  EXPECT_EQ(stopped.out, "first\n");
  EXPECT_THAT(skipped, Prints("first\nthird\n"));
  for (const std::string& errors : {stopped.err, skipped.err}) {
    EXPECT_THAT(errors, ::testing::HasSubstr("t-0"));
    EXPECT_EQ(errors.find("inlog:"), errors.rfind("inlog:")) << errors;
  }
}

}  // namespace
}  // namespace inlog::test
