#include "inlog/json.h"
#include "inlog/typed_topic.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using namespace std::string_view_literals;

INLOG_TEST_IN_BOTH_WORLDS(TypedTopics);

struct Item {
  std::string name;
  int count = 0;

  bool operator==(const Item&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Item, name, count)

template <typename T>
void ExpectBytes(const T& value, NullableBytes bytes,
                 const Serde<T>& serde = DefaultSerde<T>::Get()) {
  EXPECT_EQ(Must(serde.encode(value)), bytes);
  EXPECT_EQ(Must(serde.decode(bytes)), value);
}

TEST(Serdes, WriteTheBytesThatKafkasDo) {
  ExpectBytes<int16_t>(-2, "\xff\xfe");
  ExpectBytes<int32_t>(0x01020304, "\1\2\3\4");
  ExpectBytes<int32_t>(INT32_MIN, "\x80\0\0\0"sv);
  ExpectBytes<int64_t>(258, "\0\0\0\0\0\0\1\2"sv);
  ExpectBytes<int64_t>(-1, "\xff\xff\xff\xff\xff\xff\xff\xff");
  ExpectBytes<std::string>("茶", "\xe8\x8c\xb6");
  ExpectBytes<std::vector<uint8_t>>({0, 255}, "\0\xff"sv);
  EXPECT_THAT(IntegerSerde<int32_t>().decode("12345"), FailsWith(Reason::kUndecodable, "5 bytes"));
}

TEST(Serdes, NullNeedsAnOptionalTypeAndIsNotEmpty) {
  ExpectBytes<std::optional<std::string>>(std::nullopt, std::nullopt);
  ExpectBytes<std::optional<std::string>>("", "");
  EXPECT_THAT(StringSerde().decode(std::nullopt), FailsWith(Reason::kUndecodable, "null"));
  EXPECT_THAT(Nullable(IntegerSerde<int64_t>()).decode(""),
              FailsWith(Reason::kUndecodable, "0 bytes"));
}

TEST(Serdes, JsonIsCompactUtf8AndBadDocumentsAreErrors) {
  const Serde<Item> items = JsonSerde<Item>();
  ExpectBytes<Item>({"抹茶", 2}, R"({"count":2,"name":"抹茶"})", items);
  ExpectBytes<nlohmann::json>(nullptr, "null");
  EXPECT_THAT(items.encode({"\xff"}), FailsWith(Reason::kInvalidArgument, "UTF-8"));
  EXPECT_THAT(items.decode(R"({"name":"a"})"), FailsWith(Reason::kUndecodable, "count"));
  EXPECT_THAT(items.decode("{} {}"), FailsWith(Reason::kUndecodable, "parse error"));
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_OK(JsonSerde().decode(nested(kJsonDepthMax)).status());
  EXPECT_THAT(JsonSerde().decode(nested(100'000)).status(),
              FailsWith(Reason::kUndecodable, "256 deep"));
}

TEST_P(TypedTopics, ARecordThatDoesNotDecodeIsAnErrorForThatRecordAlone) {
  Create("t");
  const TypedTopic<std::optional<int32_t>, Item> topic("t", Nullable(IntegerSerde<int32_t>()),
                                                       JsonSerde<Item>());
  const auto producer = NewProducer();
  Must(topic.Send(*producer, 7, {"a", 1}));
  Must(producer->Append({.topic = "t", .value = "{"}));
  Must(producer->Append({.topic = "t", .key = "7", .value = "{}"}));
  EXPECT_THAT(topic.Append(*producer, 7, {"\xff"}), FailsWith(Reason::kInvalidArgument, "value"));
  EXPECT_EQ(Must(topic.Append(*producer, std::nullopt, {"b", 2}, {.expected_end = 3})).offset, 3);

  const Records records = Must(NewConsumer()->Read({"t", 0}, {0, 9}));
  ASSERT_EQ(records.size(), 4);
  EXPECT_EQ(Must(topic.Decode(records[0])).key, 7);
  EXPECT_THAT(topic.Decode(records[1]),
              FailsWith(Reason::kUndecodable, "value at offset 1 of t-0"));
  EXPECT_THAT(topic.Decode(records[2]), FailsWith(Reason::kUndecodable, "key at offset 2 of t-0"));
  const auto last = Must(topic.Decode(records[3]));
  EXPECT_EQ(last.key, std::nullopt);
  EXPECT_EQ(last.value, (Item{"b", 2}));
  EXPECT_EQ(last.raw.offset, 3);
}

TEST(Serdes, AnApplicationsOwnMayThrow) {
  const TypedTopic<std::string, int> topic(
      "t", StringSerde(),
      MakeSerde<int>([](int number) { return std::to_string(number); },
                     [](std::string_view text) { return std::stoi(std::string(text)); }));
  EXPECT_EQ(Must(topic.Encode("k", 12)).value, "12");
  EXPECT_THAT(topic.Decode({.topic = "t", .offset = 5, .key = "k", .value = "x"}),
              FailsWith(Reason::kUndecodable, "offset 5 of t-0: \"the serde threw: stoi"));
}

}  // namespace
}  // namespace inlog::test
