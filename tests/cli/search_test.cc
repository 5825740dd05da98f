// Finding records with `consume`, and printing numbers.
#include "cli/fixture.h"

namespace inlog::test {
namespace {

class CliSearch : public CliTest {
 protected:
  void SetUp() override { CreateTopic("--partitions 2"); }

  // Each record's value is its day in January 2020.
  void WriteDays(int partition, std::initializer_list<int> days,
                 const std::string& flags = "") const {
    std::string lines;
    for (const int day : days) {
      absl::StrAppendFormat(&lines, R"({"partition":%d,"timestamp":"2020-01-%02d","value":"%d"}%c)",
                            partition, day, day, '\n');
    }
    ASSERT_THAT(Produce(lines, "--format jsonl " + flags), Succeeds());
  }

  // Sorted, because partitions take turns.
  std::string Found(const std::string& flags) const {
    const Outcome outcome = Inlog("consume --topic t " + flags);
    EXPECT_THAT(outcome, Succeeds());
    std::string days = outcome.out;
    std::erase(days, '\n');
    std::ranges::sort(days);
    return days;
  }

  void WriteHex(const std::string& key, const std::string& value) const {
    ASSERT_THAT(Produce(absl::StrFormat(R"({"partition":0,"key":"%s","value":"%s"})", key, value),
                        "--format jsonl --encoding hex"),
                Succeeds());
  }
};

TEST_F(CliSearch, ATimeRangeFindsRecordsThatAreOutOfOrder) {
  WriteDays(0, {1, 3, 9, 2, 4});
  WriteDays(1, {5, 6});
  EXPECT_EQ(Found("--from-time 2020-01-03 --to-time 2020-01-06"), "345");
  EXPECT_EQ(Found("--to-time 2020-01-03"), "12");
  EXPECT_EQ(Found("--from-time 2020-01-05 --timeout-ms 0"), "569");
  EXPECT_EQ(Found("--from-time 2020-01-03 --to-time 1h --partition 0 --max-messages 2"), "39");
  EXPECT_EQ(Found("--partition 0 --offset 2 --to-time 2020-01-05"), "24");
  EXPECT_EQ(Found("--from-time 30min --timeout-ms 0"), "");
}

TEST_F(CliSearch, TheLastRecordsAreCountedOverAllPartitionsAndPastGaps) {
  EXPECT_EQ(Found("--last 3"), "");
  WriteDays(0, {1, 4});
  WriteDays(1, {2, 3, 5});
  WriteDays(0, {6}, "--transactional-id x");
  std::string aborted;
  for (int i = 0; i < 100; ++i) aborted += "{\"partition\":0,\"value\":\"x\"}\n";
  ASSERT_THAT(Produce(aborted + "bad\n", "--format jsonl --sync --transactional-id x"),
              Exits(1, "aborted"));
  EXPECT_EQ(Found("--last 0"), "");
  EXPECT_EQ(Found("--last 3"), "456");
  EXPECT_EQ(Found("--last 99"), "123456");
  EXPECT_EQ(Found("--last 2 --partition 1"), "35");
  EXPECT_EQ(Found("--last 2 --to-time 2020-01-05"), "34");
}

TEST_F(CliSearch, RefusesFlagsThatContradict) {
  EXPECT_THAT(ConsumeAll("--last 1 --group g"), Exits(2, "cannot go with --group"));
  EXPECT_THAT(ConsumeAll("--from-time 1h --to-time 2h"), Exits(2, "must be before"));
  EXPECT_THAT(ConsumeAll("--from-time 31/01/2025"), Exits(2, "year first"));
  EXPECT_THAT(ConsumeAll("--value-deserializer avro"), Exits(2, "unknown deserializer"));
}

TEST_F(CliSearch, PrintsNumbersAsKafkaWritesThem) {
  WriteHex("fffffffe", "3ff8000000000000");
  WriteHex("3dcccccd", "fff0000000000000");
  const std::string keys = "--property print.key=true ";
  EXPECT_THAT(ConsumeAll(keys + "--key-deserializer int --value-deserializer "
                                "org.apache.kafka.common.serialization.DoubleDeserializer"),
              Prints("-2\t1.5\n1036831949\t-Infinity\n"));
  EXPECT_THAT(
      ConsumeAll(
          keys +
          "--property key.deserializer=FloatDeserializer --property value.deserializer=long"),
      Prints("NaN\t4609434218613702656\n0.1\t-4503599627370496\n"));
  EXPECT_THAT(ConsumeAll("--format jsonl --key-deserializer float --value-deserializer double").out,
              ::testing::HasSubstr(R"("key":"NaN","value":1.5,)"));
}

TEST_F(CliSearch, StopsAtANumberOfTheWrongSizeAndCommitsThoseBefore) {
  for (const char* value : {"8000", "000001", "0002"}) WriteHex("", value);
  const std::string flags = "--group g --property print.offset=true --value-deserializer short";
  const Outcome stopped = ConsumeAll(flags);
  EXPECT_THAT(stopped, Exits(1, "the value of t-0 at offset 1 has 3 bytes"));
  EXPECT_EQ(stopped.out, "Offset:0\t-32768\n");
  EXPECT_THAT(ConsumeAll(flags + " --skip-message-on-error"), Prints("Offset:2\t2\n"));
}

TEST_F(CliSearch, AKeyIsFoundWithAndWithoutAnIndex) {
  std::string lines;
  for (int i = 0; i < 2400; ++i)
    absl::StrAppendFormat(&lines, "%c\t%d\n", i < 9 ? 'a' + (i % 3) : 'z', i);
  ASSERT_THAT(Produce(lines, "--property parse.key=true"), Succeeds());
  for (const char* indexed : {"false", "true"}) {
    ASSERT_THAT(Inlog(std::string("configs --topic t --alter --add-config key.index=") + indexed),
                Succeeds());
    EXPECT_THAT(Inlog("consume --topic t --key b"), Prints("1\n4\n7\n"));
    EXPECT_THAT(Inlog("consume --topic t --key b --last 2"), Prints("4\n7\n"));
    EXPECT_THAT(Inlog("consume --topic t --key b --max-messages 1 --timeout-ms 1m"), Prints("1\n"));
    EXPECT_THAT(Inlog("consume --topic t --key absent"), Prints(""));
    EXPECT_THAT(Inlog("consume --topic t --key z"), Exits(0, "a total of 2391 messages"));
  }
  EXPECT_THAT(Inlog("consume --topic t --key b --group g"), Exits(2, "cannot go with --group"));
}

TEST_F(CliSearch, AKeyIsFoundWhicheverPartitionerHasPlacedIt) {
  ASSERT_THAT(Inlog("topics --create --topic wide --partitions 12"), Succeeds());
  for (const std::string partitioner : {"consistent_random", "murmur2_random"}) {
    ASSERT_THAT(
        Inlog("produce --topic wide --property parse.key=true --producer-property partitioner=" +
                  partitioner,
              "a\t" + partitioner + "\n"),
        Succeeds());
  }
  for (const char* indexed : {"false", "true"}) {
    ASSERT_THAT(
        Inlog(std::string("configs --topic wide --alter --add-config key.index=") + indexed),
        Succeeds());
    EXPECT_THAT(Inlog("consume --topic wide --key a --property print.partition=true"),
                Prints("Partition:3\tconsistent_random\nPartition:4\tmurmur2_random\n"));
  }
}

TEST_F(CliSearch, AKeyIsSpeltAsItIsPrinted) {
  WriteHex("fffe", "6869");
  EXPECT_THAT(Inlog("consume --topic t --partition 0 --key=-2 --key-deserializer short"),
              Prints("hi\n"));
  EXPECT_THAT(Inlog("consume --topic t --partition 0 --key fffe --format jsonl --encoding hex"),
              Exits(0, "a total of 1 messages"));
  EXPECT_THAT(Inlog("consume --topic t --key x --key-deserializer long"), Exits(2, "not a number"));
}

}  // namespace
}  // namespace inlog::test
