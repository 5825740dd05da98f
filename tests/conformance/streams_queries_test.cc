// Prefix and FetchAll give what prefixScan, fetchAll and findSessions of Kafka Streams gave.
// StreamsQueries.java has the same topology and the format. tools/conformance runs that, and names
// its output in INLOG_STREAMS_QUERIES; otherwise a shorter recording is used.
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_split.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

Topology Queried() {
  constexpr absl::Duration kMs = absl::Milliseconds(1);
  constexpr absl::Duration kRetention = absl::Hours(1);
  Topology topology;
  const auto in = topology.ReadStream(TypedTopic<std::string, Text>("in"));
  in.ToTable({"latest"});
  const auto grouped = in.GroupByKey();
  grouped.WindowedBy(streams::TimeWindows{10 * kMs, {}, 8 * kMs, kRetention}).Count({"tumbling"});
  grouped.WindowedBy(streams::TimeWindows{10 * kMs, 4 * kMs, 8 * kMs, kRetention})
      .Count({"hopping"});
  grouped.WindowedBy(streams::SessionWindows{6 * kMs, 8 * kMs, kRetention}).Count({"sessions"});
  return topology;
}

// `query` is the store and the arguments.
Strings Answer(const Application& application, const Strings& query) {
  Strings rows;
  if (query.at(0) == "latest") {
    const auto reader = Must(application.QueryStore<std::string, std::string>("latest"));
    for (const auto& [key, value] : Must(reader.Prefix(query.at(1))))
      rows.push_back(absl::StrCat(key, "=", value));
    return rows;
  }
  const auto reader = Must(application.QueryWindows<std::string, int64_t>(query.at(0)));
  for (const auto& [at, count] :
       Must(reader.FetchAll(std::stoll(query.at(1)), std::stoll(query.at(2)))))
    rows.push_back(
        absl::StrCat(at.key, "@", at.window.start_ms, "/", at.window.end_ms, "=", count));
  std::ranges::sort(rows);
  return rows;
}

TEST(ConformanceQueries, GiveWhatKafkaStreamsGives) {
  const char* const given = std::getenv("INLOG_STREAMS_QUERIES");
  std::ifstream file(given != nullptr ? given : RECORDED_QUERIES);
  std::optional<testing::Simulation> sim;
  std::unique_ptr<Application> application;
  std::set<std::string> with_rows;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("case ")) {
      application.reset();
      sim.emplace(testing::SimulationOptions{.seed = std::stoul(line.substr(5))});
      // Kafka's driver has one partition, and the answers must not depend on that.
      Must(sim->engine().admin().CreateTopic({.name = "in", .partitions = 3}));
    } else if (line.starts_with("> ")) {
      Feed(sim->engine(), "in", {line.substr(2)});
    } else {
      if (sim->Random(10) == 0) application.reset();
      if (application == nullptr) application = Start(sim->engine(), Queried());
      ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
      const std::pair<std::string, std::string> halves = absl::StrSplit(line.substr(2), " :");
      const Strings query = absl::StrSplit(halves.first, ' ');
      const Strings rows = absl::StrSplit(halves.second, ' ', absl::SkipEmpty());
      ASSERT_EQ(Answer(*application, query), rows) << line;
      if (!rows.empty()) with_rows.insert(query[0]);
    }
  }
  EXPECT_EQ(with_rows.size(), 4U);
}

}  // namespace
}  // namespace inlog::test
