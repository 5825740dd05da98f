#include "absl/strings/str_replace.h"
#include "cli/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::string Line(int offset, const std::string& key, const std::string& value,
                 const std::string& headers = "", int partition = 0) {
  return absl::StrFormat(R"({"topic":"t","partition":%d,"offset":%d,"timestamp":%d,)"
                         R"("key":%s,"value":%s,"headers":[%s]})"
                         "\n",
                         partition, offset, 1000 + offset, key, value, headers);
}

using CliJsonLines = CliTest;

TEST_F(CliJsonLines, ReadsBackWhatItWrites) {
  CreateTopic("--partitions 2");
  const std::string lines =
      Line(0, "null", "null", "", 1) + Line(1, R"("")", R"("")", "", 1) +
      Line(2, R"("k")", R"("\"grüß\\ 😀\n\u0000\u001b")",
           R"({"key":"a","value":null},{"key":"a","value":""},{"key":"","value":"1"})", 1);
  EXPECT_THAT(Produce(lines, "--format jsonl"), Succeeds());
  EXPECT_THAT(ConsumeAll("--format jsonl"), Prints(lines));
}

TEST_F(CliJsonLines, CarriesNoTimestampBesideTheGreatest) {
  CreateTopic("--config message.timestamp.after.max.ms=9223372036854775807");
  std::string lines;
  for (int offset = 0; offset < 4; ++offset) {
    lines += absl::StrReplaceAll(
        Line(offset, "null", "null"),
        {{std::to_string(1000 + offset), std::to_string(offset % 3 == 0 ? -1 : INT64_MAX - 1)}});
  }
  EXPECT_THAT(Produce(lines, "--format jsonl"), Succeeds());
  EXPECT_THAT(ConsumeAll("--format jsonl"), Prints(lines));
}

TEST_F(CliJsonLines, CarriesEveryByteInHexAndBase64) {
  CreateTopic();
  std::string hex = "\"";
  for (int byte = 0; byte < 256; ++byte) absl::StrAppendFormat(&hex, "%02x", byte);
  hex += '"';
  const std::string header = R"({"key":"h","value":"ff"},{"key":"i","value":"fe"})";
  ASSERT_THAT(Produce(Line(0, R"("fffe")", hex, header), "--format jsonl --encoding hex"),
              Succeeds());
  const std::string base64 = ConsumeAll("--format jsonl --encoding base64").out;
  EXPECT_THAT(base64, HasSubstr(R"("key":"//4=","value":"AAECAwQF)"));
  ASSERT_THAT(Inlog("topics --create --topic u"), Succeeds());
  ASSERT_THAT(Inlog("produce --topic u --format jsonl --encoding base64", base64), Succeeds());
  EXPECT_THAT(
      Inlog("consume --topic u --from-beginning --timeout-ms 0 --format jsonl --encoding hex"),
      Prints(absl::StrReplaceAll(Line(0, R"("fffe")", hex, header), {{R"("t")", R"("u")"}})));
}

TEST_F(CliJsonLines, StopsAtBytesThatAreNotUtf8AndCommitsThoseBefore) {
  CreateTopic();
  ASSERT_THAT(Produce(Line(0, "null", R"("61")") + Line(1, "null", R"("eda080")") +
                          Line(2, "null", R"("62")"),
                      "--format jsonl --encoding hex"),
              Succeeds());
  const Outcome stopped = ConsumeAll("--format jsonl --group g");
  EXPECT_THAT(stopped, Exits(1, "the value of t-0 at offset 1 is not UTF-8; use --encoding"));
  EXPECT_EQ(stopped.out, Line(0, "null", R"("a")"));
  EXPECT_THAT(ConsumeAll("--format jsonl --group g --skip-message-on-error"),
              AllOf(Prints(Line(2, "null", R"("b")")), Exits(0, "offset 1 is not UTF-8")));
}

TEST_F(CliJsonLines, TakesAFileAsItIsSaved) {
  CreateTopic();
  EXPECT_THAT(
      Produce("\xEF\xBB\xBF{\"value\":\"a\",\"timestamp\":\"1970-01-01T01:00:01+01:00\"}\r\n"
              "\r\n \t\n"
              R"( { "timestamp": 1001.0, "value": "\u00fc", "headers": null })"
              "\n"
              R"({"key":"k","timestamp":"1002","partition":"0"})",
              "--format jsonl"),
      Succeeds());
  EXPECT_THAT(
      ConsumeAll("--format jsonl"),
      Prints(Line(0, "null", R"("a")") + Line(1, "null", R"("ü")") + Line(2, R"("k")", "null")));
}

TEST_F(CliJsonLines, NamesABadLineAndCountsTheRecordsBeforeIt) {
  CreateTopic();
  const std::map<std::string, std::string> causes = {
      {R"({"value":"00")", "not one JSON object"},
      {R"({"value":"00"}{"value":"00"})", "not one JSON object"},
      {R"({"value":"\udc00"})", "not one JSON object"},
      {std::string(5000, '['), "not one JSON object"},
      {"[]", "must be a JSON object"},
      {"{}", "has no fields"},
      {R"({"valeu":"00"})", "unknown field 'valeu'"},
      {R"({"value":"00","value":"01"})", "comes twice"},
      {R"({"value":{"id":1}})", "the value must be a string or null"},
      {R"({"key":"0g"})", "the key is not hex"},
      {R"({"key":"000"})", "the key is not hex"},
      {R"({"headers":{"a":"00"}})", "must be a list"},
      {R"({"headers":[{"value":"00"}]})", "a header's key must be a string"},
      {R"({"value":"00","partition":4294967296})", "partition must be"},
      {R"({"value":"00","partition":3})", "partition 3"},
      {R"({"value":"00","timestamp":1.5})", "whole milliseconds"},
      {R"({"value":"00","timestamp":"01/02/2024"})", "year first"},
  };
  for (const auto& [line, cause] : causes) {
    EXPECT_THAT(Produce("{\"value\":\"61\"}\n\n" + line + "\n{\"value\":\"62\"}\n",
                        "--format jsonl --encoding hex"),
                AllOf(Exits(1, "line 3: "), Exits(1, cause), Exits(1, "Records written: 1.\n")));
  }
  EXPECT_THAT(Produce(R"({"value":"a*"})", "--format jsonl --encoding base64"),
              Exits(1, "not base64"));
  EXPECT_THAT(ConsumeAll("--property line.separator="), Prints(std::string(causes.size(), 'a')));
}

TEST_F(CliJsonLines, LinesNameTheirTopicsUnlessTheFlagDoes) {
  CreateTopic();
  ASSERT_THAT(Inlog("topics --create --topic u"), Succeeds());
  EXPECT_THAT(Inlog("produce --format jsonl", R"({"topic":"u","value":"1"}
                                                 {"topic":"t","value":"2"}
                                                 {"value":"3"})"),
              Exits(1, "line 3: it names no topic"));
  EXPECT_THAT(ConsumeAll(), Prints("2\n"));
  EXPECT_THAT(Inlog("offsets"), Prints("t:0:1\nu:0:1\n"));
}

TEST_F(CliJsonLines, StoresAnObjectAsItsTextAndCanPrintItSo) {
  CreateTopic();
  const std::string object = R"({"price":1.10,"id":18446744073709551615,"to":["a b\u00fc",null]})";
  ASSERT_THAT(
      Produce(
          R"({"headers":[{"key":"value"}], "value": { "price": 1.10, "id": 18446744073709551615, "to": ["a b\u00fc", null] } , "key":"k"}
{"\u0076alue":[]}
{"value":"{plain"})",
          "--format jsonl"),
      Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints(object + "\n[]\n{plain\n"));
  EXPECT_THAT(ConsumeAll("--format jsonl --value-deserializer json").out,
              AllOf(HasSubstr(R"("value":)" + object + ","), HasSubstr(R"("value":"{plain")")));
  EXPECT_THAT(Produce(R"({"value":7})", "--format jsonl"), Exits(1, "must be a string"));
}

TEST_F(CliJsonLines, ANumberThatIsNotMillisecondsNeedsItsUnit) {
  CreateTopic();
  const auto produce = [&](const std::string& time, const std::string& flags = "") {
    return Produce(R"({"value":"v","timestamp":)" + time + "}", "--format jsonl " + flags);
  };
  const std::map<std::string, std::string> causes = {
      {"1738315800", "looks like seconds; if so, give --timestamp-unit s"},
      {"1738315800000000", "--timestamp-unit us"},
      {"1738315800000000000", "--timestamp-unit ns"},
      {"1738315800.25", "--timestamp-unit s"},
      {"20250131", "looks like a date"},
      {"202501310930", "looks like a date"},
      {"20250131093000", "looks like a date"},
  };
  for (const auto& [time, cause] : causes) {
    EXPECT_THAT(produce(time), Exits(1, cause));
    EXPECT_THAT(produce('"' + time + '"'), Exits(1, cause));
    EXPECT_THAT(Inlog("offsets --time " + time), Exits(2, cause));
    EXPECT_THAT(ConsumeAll("--to-time " + time), Exits(2, cause));
  }
  EXPECT_THAT(produce("20250131", "--timestamp-unit ms"), Succeeds());
  EXPECT_THAT(produce("1738315800", "--timestamp-unit s"), Succeeds());
  EXPECT_THAT(produce("1738315800.25", "--timestamp-unit s"), Succeeds());
  EXPECT_THAT(produce("1738315801000999", "--timestamp-unit us"), Succeeds());
  EXPECT_THAT(ConsumeAll("--property print.timestamp=true --property print.value=false"),
              Prints("CreateTime:20250131\nCreateTime:1738315800000\nCreateTime:"
                     "1738315800250\nCreateTime:1738315801000\n"));
  EXPECT_THAT(Inlog("offsets --time 1738315801 --timestamp-unit s"), Prints("t:0:3\n"));
}

TEST_F(CliJsonLines, RefusesFlagsOfTheOtherFormat) {
  EXPECT_THAT(Produce("", "--encoding hex"), Exits(2, "needs --format jsonl"));
  EXPECT_THAT(ConsumeAll("--format jsonl --property print.key=true"), Exits(2, "cannot go with"));
  EXPECT_THAT(ConsumeAll("--format json"), Exits(2, "one of text, jsonl"));
}

}  // namespace
}  // namespace inlog::test
