#include "inlog/units.h"

#include "cli/fixture.h"
#include "inlog/engine.h"
#include "support/engine_fixture.h"
#include "support/must.h"
#include "support/status.h"

namespace inlog::test {
namespace {

TEST(Units, DurationsAreReadAsPeopleTypeThem) {
  const std::map<std::string, int64_t> values = {
      {"0", 0},
      {"1500", 1500},
      {"7d", 604'800'000},
      {"1W", 604'800'000},
      {"30min", 1'800'000},
      {" 1.5 Hours ", 5'400'000},
      {"26h30m", 95'400'000},
      {"1h 30m", 5'400'000},
      {".5s", 500},
      {"P1DT2H30M", 95'400'000},
      {"PT1M", 60'000},
      {"9223372036854775807", INT64_MAX},
  };
  for (const auto& [text, ms] : values) EXPECT_EQ(Must(ParseMilliseconds(text)), ms) << text;
  const std::map<std::string, std::string> causes = {
      {"", "write"},
      {"1M", "minutes, months"},
      {"P1M", "vary"},
      {"1y", "vary"},
      {"1,5h", "comma"},
      {"1h30", "no unit"},
      {"1.000", "no unit"},
      {"-5s", "negative"},
      {"16k", "'k' is unknown"},
      {"1500us", "whole milliseconds"},
      {"9223372036854775808", "too large"},
      {std::string(22, '9') + "w", "too large"},
      {std::string(99, '9'), "too many digits"},
  };
  for (const auto& [text, cause] : causes)
    EXPECT_THAT(ParseMilliseconds(text), FailsWith(Reason::kInvalidArgument, cause)) << text;
  EXPECT_EQ(Must(ParseDuration("1500us")), absl::Microseconds(1500));
  EXPECT_EQ(Must(ParseDuration("0")), absl::ZeroDuration());
  EXPECT_THAT(ParseDuration("5"), FailsWith(Reason::kInvalidArgument, "no unit"));
}

TEST(Units, SizesAreReadAsPeopleTypeThem) {
  const std::map<std::string, int64_t> values = {
      {"010", 10},        {"16k", 16'384},        {"16 KiB", 16'384},
      {"16kB", 16'000},   {"1GB", 1'000'000'000}, {"1g", 1 << 30},
      {"1.5Mi", 3 << 19}, {"1.1k", 1126},         {"7 bytes", 7},
  };
  for (const auto& [text, bytes] : values) EXPECT_EQ(Must(ParseBytes(text)), bytes) << text;
  const std::map<std::string, std::string> causes = {
      {"1,024", "comma"},       {"1.5", "no unit"},          {"1 024", "write"},
      {"7d", "'d' is unknown"}, {"9999999TiB", "too large"},
  };
  for (const auto& [text, cause] : causes)
    EXPECT_THAT(ParseBytes(text), FailsWith(Reason::kInvalidArgument, cause)) << text;
}

using CliUnits = CliTest;

TEST_F(CliUnits, SettingsAreStoredAsPlainNumbers) {
  CreateTopic("--config retention.ms=7d --config segment.bytes=16k --config retention.bytes=-1");
  EXPECT_THAT(
      Inlog("configs --topic t --alter --add-config segment.ms=30min,max.message.bytes=1MB"),
      Succeeds());
  EXPECT_THAT(Inlog("configs --topic t --alter --add-config segment.ms=1s,retention.ms=1M"),
              Exits(1, "retention.ms is invalid"));
  EXPECT_THAT(Inlog("configs --topic t --alter --add-config segment.bytes=4GB"),
              Exits(1, "to 2147483647"));
  const auto engine = Must(Engine::Open({.directory = directory_}));
  EXPECT_EQ(Must(engine->admin().DescribeTopic("t")).settings,
            (Settings{{"max.message.bytes", "1000000"},
                      {"retention.bytes", "-1"},
                      {"retention.ms", "604800000"},
                      {"segment.bytes", "16384"},
                      {"segment.ms", "1800000"}}));
  EXPECT_OK(engine->admin().CreateTopicIfAbsent({.name = "t", .settings = {{"retention.ms", "1w"}}},
                                                IfDifferent::kFail));
}

TEST_F(CliUnits, FlagsAndPropertiesTakeThem) {
  CreateTopic();
  EXPECT_THAT(Produce("a\n",
                      "--batch-size 16k --producer-property linger.ms=0.01s --producer-property "
                      "buffer.memory=1MB"),
              Succeeds());
  EXPECT_THAT(Inlog("consume --topic t --from-beginning --timeout-ms 0.01s"), Prints("a\n"));
  EXPECT_THAT(Produce("", "--batch-size 16,384"),
              Exits(2, "--batch-size: \"16,384\" is not a size"));
  EXPECT_THAT(ConsumeAll("--max-messages 1k"), Exits(2, "whole number"));
  EXPECT_THAT(
      RunInlog({"dump", directory_ + "/broker-1/t-0/00000000000000000000.log", "--max-bytes", "1k"})
          .out,
      ::testing::HasSubstr("baseOffset: 0"));
}

}  // namespace
}  // namespace inlog::test
