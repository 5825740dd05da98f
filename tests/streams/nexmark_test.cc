#include "nexmark.h"

#include "streams/fixture.h"

namespace inlog::nexmark {

void PrintTo(const Event& event, std::ostream* out) {
  *out << event.id << " " << event.person << " " << event.number << " @" << event.time_ms;
}

namespace {

class StreamsNexmark : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, StreamsNexmark, ::testing::ValuesIn(kQueries),
                         ::testing::PrintToStringParamName());

TEST_P(StreamsNexmark, AgreesWithSqlite) {
  for (const int seed : {1, 2}) {
    SCOPED_TRACE(seed);
    const Shape shape{.seed = static_cast<uint64_t>(seed), .events = 3000, .events_per_second = 40};
    const Input input = Generate(GetParam(), shape);
    testing::Simulation simulation({.seed = shape.seed});
    // Query 5 has windows after a processor, which would need a grace with several partitions.
    Load(simulation.engine(), input, seed == 1 && GetParam() != 5 ? 3 : 1);
    // The small cache makes the operators read rows back from their stores.
    test::RunToEnd(simulation.engine(), TopologyOf(GetParam()),
                   {.cache_bytes = seed == 1 ? size_t{64} << 20 : size_t{16} << 10});
    const Events expected = Expected(GetParam(), input);
    EXPECT_GT(expected.size(), 3U);
    EXPECT_EQ(Written(simulation.engine()), expected);
  }
}

}  // namespace
}  // namespace inlog::nexmark
