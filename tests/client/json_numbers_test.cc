// JsonSerde refuses a number that the other side cannot hold, and names its field.
#include "inlog/json.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

struct Line {
  uint8_t count = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Line, count)

struct Order {
  int32_t cents = 0;
  int64_t id = 0;
  uint64_t serial = 0;
  float weight = 0;
  double price = 0;
  std::vector<Line> lines{};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Order, cents, id, serial, weight, price, lines)

absl::Status Decode(std::string_view text) { return JsonSerde<Order>().decode(text).status(); }

TEST(JsonNumbers, OneThatDoesNotFitIsRefused) {
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {R"({"cents": 5000000000})", "/cents is 5000000000"},
           {R"({"cents": 2147483648})", "/cents is 2147483648"},
           {R"({"cents": -2147483649})", "/cents is -2147483649"},
           {R"({"cents": 19.99})", "/cents is 19.99"},
           {R"({"cents": 1e30})", "/cents is 1e+30"},
           {R"({"id": 9223372036854775808})", "/id is 9223372036854775808"},
           {R"({"id": 9223372036854775808.0})", "/id is 9.2"},
           {R"({"serial": -1})", "/serial is -1"},
           {R"({"serial": 18446744073709551616})", "/serial is 1.8"},
           {R"({"weight": 1e300})", "/weight is 1e+300"},
           {R"({"lines": [{"count": -1}]})", "/lines/0/count is -1"},
           {R"({"lines": [{"count": true}]})", "/lines/0/count is true"},
           {R"({"lines": [{"count": 1}, {"count": 256}]})", "/lines/1/count is 256"},
       })
    EXPECT_THAT(Decode(text), FailsWith(Reason::kUndecodable, words)) << text;
  EXPECT_THAT(JsonSerde<uint8_t>().decode("300"),
              FailsWith(Reason::kUndecodable, "the JSON value is 300"));
}

TEST(JsonNumbers, OneThatFitsIsAccepted) {
  for (const char* text :
       {R"({"cents": -2147483648, "id": -9223372036854775808, "serial": 18446744073709551615})",
        R"({"cents": 20.0, "weight": 0.1, "price": 7})", R"({"lines": [{"count": 255}]})",
        R"({"unknown": 1e300})"})
    EXPECT_OK(Decode(text)) << text;
}

TEST(JsonNumbers, NaNAndInfinityAreNotEncoded) {
  for (const double price : {std::nan(""), HUGE_VAL, -HUGE_VAL}) {
    EXPECT_THAT(JsonSerde<Order>().encode({.price = price}),
                FailsWith(Reason::kInvalidArgument, "/price is NaN or infinite"));
  }
  EXPECT_THAT(JsonSerde().encode(nlohmann::json{{"list", {1.0, HUGE_VAL}}}),
              FailsWith(Reason::kInvalidArgument, "/list/1 is NaN"));
}

}  // namespace
}  // namespace inlog::test
