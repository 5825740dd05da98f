#include <fcntl.h>

#include <filesystem>

#include "absl/time/clock.h"
#include "cli/fixture.h"

namespace inlog::test {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::Ge;
using ::testing::Le;

using CliProduce = CliTest;

TEST_F(CliProduce, TakesTextAsItIsSaved) {
  CreateTopic();
  EXPECT_THAT(Produce("\xEF\xBB\xBFone\r\n\r\ntwo\n\nmid\rdle\nlast"), Prints(""));
  EXPECT_THAT(Produce(""), Succeeds());
  EXPECT_THAT(Produce("\xEF\xBB\xBF"), Succeeds());
  EXPECT_THAT(ConsumeAll("--property line.separator=|"), Prints("one||two||mid\rdle|last|"));
}

TEST_F(CliProduce, KeepsEveryOtherByte) {
  CreateTopic();
  std::string input = "x\xFF\xFE";
  for (int byte = 0; byte < 256; ++byte) input += static_cast<char>(byte);
  input += "\n\xEF\xBB\xBF\n" + std::string(3 << 20, 'x') + "\n" + NumberedLines(50'000);
  EXPECT_THAT(Produce(input), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints(input));
}

TEST_F(CliProduce, StampsLinesWithTheTimeOfReading) {
  CreateTopic();
  const int64_t before = absl::ToUnixMillis(absl::Now());
  ASSERT_THAT(Produce("a\n"), Succeeds());
  const int64_t after = absl::ToUnixMillis(absl::Now());
  const std::string line = ConsumeAll("--property print.timestamp=true").out;
  EXPECT_THAT(std::stoll(line.substr(line.find(':') + 1)), AllOf(Ge(before), Le(after)));
}

TEST_F(CliProduce, RefusesUtf16) {
  CreateTopic();
  EXPECT_THAT(Produce("\xFF\xFEh\0i\0\n\0"s), Exits(1, "UTF-16"));
  EXPECT_THAT(Produce("\xFF\xFE\x1F\x04\n\0"s), Exits(1, "UTF-16"));
  EXPECT_THAT(Produce("\xFE\xFF\0h\0i\0\n"s), Exits(1, "UTF-16"));
  EXPECT_THAT(ConsumeAll(), Prints(""));
}

TEST_F(CliProduce, PartitionsKeysAsKafkaDoes) {
  CreateTopic("--partitions 3");
  std::string input;
  for (int i = 0; i < 10; ++i) absl::StrAppendFormat(&input, "key_%d\t%d\n", i, i);
  EXPECT_THAT(Produce(input, "--property parse.key=true --sync"), Succeeds());
  EXPECT_THAT(ConsumeAll("--partition 0"), Prints("2\n4\n5\n"));
  EXPECT_THAT(ConsumeAll("--partition 1"), Prints("1\n3\n"));
  EXPECT_THAT(ConsumeAll("--partition 2"), Prints("0\n6\n7\n8\n9\n"));
}

TEST_F(CliProduce, ParsesHeadersKeysAndNulls) {
  CreateTopic();
  EXPECT_THAT(Produce("a:1,b:NIL,a:x:y\tk=>v=>w\nNIL\tNIL=>NIL\n\t=>\n",
                      "--property parse.headers=true --property parse.key=true "
                      "--property key.separator==> --reader-property null.marker=NIL"),
              Succeeds());
  EXPECT_THAT(ConsumeAll("--property print.headers=true --property print.key=true"),
              Prints("a:1,b:null,a:x:y\tk\tv=>w\nNO_HEADERS\tnull\tnull\nNO_HEADERS\t\t\n"));
}

TEST_F(CliProduce, StopsAtABadLineAndSaysWhatWasWritten) {
  CreateTopic();
  EXPECT_THAT(Produce("a\t1\nb\t2\nc 3\nd\t4\n", "--property parse.key=true"),
              Exits(1, "line 3: no key.separator '\\t' found\nLines written: 2.\n"));
  EXPECT_THAT(Produce("h\tv\n", "--property parse.headers=true"),
              Exits(1, "line 1: no headers.key.separator"));
  EXPECT_THAT(ConsumeAll(), Prints("1\n2\n"));
}

TEST_F(CliProduce, SkipsABlankLineWhereASeparatorIsRequired) {
  CreateTopic();
  EXPECT_THAT(Produce("a\t1\r\n\r\n\t\nb\t2\n \n\n", "--property parse.key=true"), Succeeds());
  EXPECT_THAT(Produce("h:1\t3\n\n", "--property parse.headers=true"), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("1\n\n2\n3\n"));
}

TEST_F(CliProduce, WarnsThatCarriageReturnsDoNotEndLinesOfText) {
  CreateTopic();
  EXPECT_THAT(Produce("a\rb\r"), Exits(0, "the whole input is one record"));
  EXPECT_THAT(Produce("{\"value\":\"c\"}\r{\"value\":\"d\"}\r", "--format jsonl"), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("a\rb\r\nc\nd\n"));
}

TEST_F(CliProduce, IgnoresMissingSeparatorsWhenAsked) {
  CreateTopic();
  EXPECT_THAT(Produce("h:1\tk\tv\nh\tv\nv\n",
                      "--property parse.headers=true --property parse.key=true "
                      "--property ignore.error=true"),
              Succeeds());
  EXPECT_THAT(ConsumeAll("--property print.headers=true --property print.key=true"),
              Prints("h:1\tk\tv\nh:null\tnull\tv\nNO_HEADERS\tnull\tv\n"));
}

TEST_F(CliProduce, RefusesALineOverTheLimitByItsNumber) {
  CreateTopic("--config max.message.bytes=2000");
  for (const size_t bytes : {2001, 1 << 20}) {
    EXPECT_THAT(
        Produce("before\n" + std::string(bytes, 'x') + "\nafter\n"),
        AllOf(Exits(1, "line 2: "), Exits(1, "max.message.bytes"), Exits(1, "written: 1.")));
  }
  EXPECT_THAT(ConsumeAll(), Prints("before\nbefore\n"));
}

TEST_F(CliProduce, RefusesALineThatNeverEnds) {
  CreateTopic();
  const Descriptor zeros(open("/dev/zero", O_RDONLY | O_CLOEXEC));
  EXPECT_THAT(Process(Command("produce --topic t"), zeros.number(), Process::kClosed).Wait(),
              Exits(1, "line 1: it is longer than 16777216 bytes"));
}

TEST_F(CliProduce, RefusesAnUnknownTopicEvenWithoutInput) {
  CreateTopic();
  EXPECT_THAT(Inlog("produce --topic absent"), Exits(1, "absent"));
}

TEST_F(CliProduce, TakesKafkasProducerProperties) {
  CreateTopic();
  const std::string input = std::string(100'000, 'x') + "\n";
  EXPECT_THAT(Produce(input, "--producer-property compression.type=zstd --request-required-acks 1"),
              Succeeds());
  EXPECT_LT(std::filesystem::file_size(directory_ + "/broker-1/t-0/00000000000000000000.log"), 999);
  EXPECT_THAT(Produce("", "--producer-property linger.ms=soon"), Exits(2, "whole number"));
  EXPECT_THAT(Produce("", "--producer-property acks=2"), Exits(2, "acks must be"));
  EXPECT_THAT(ConsumeAll(), Prints(input));
}

}  // namespace
}  // namespace inlog::test
