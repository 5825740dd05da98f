// Topics of text, and short ways to feed a topology and to see what it has written.
#pragma once

#include "inlog/streams.h"
#include "support/engine_fixture.h"

namespace inlog::test {

using streams::Application;
using streams::ApplicationOptions;
using streams::Topology;
using Text = std::optional<std::string>;
using TextTopic = TypedTopic<std::string, std::string>;

inline const TextTopic kIn("in");
inline const TextTopic kOut("out");
inline constexpr absl::Duration kAWhile = absl::Minutes(10);

// Each is "key=value" or "key=value@timestamp". Without the "=value", the value is null.
void Feed(Cluster& cluster, const std::string& topic, const Strings& records);
// As "key=value", partition by partition.
Strings Written(Cluster& cluster, const std::string& topic = "out");

// Counts the records of each key of "in" in the store "counts", and writes the counts to "out".
Topology Counting(streams::Storage storage = streams::Storage::kRocksDb);
// The id is "app" unless it is given.
std::unique_ptr<Application> Start(Cluster& cluster, const Topology& topology,
                                   ApplicationOptions options = {});
void RunToEnd(Cluster& cluster, const Topology& topology, ApplicationOptions options = {});
int64_t CountOf(const Application& application, const std::string& key);

// Has the topics "in", "out" and "dead", of one partition each.
class SimulatedStreams : public ::testing::TestWithParam<int> {
 protected:
  SimulatedStreams();

  Engine& engine() { return sim_.engine(); }
  Offset Committed(const TopicPartition& partition);

  testing::Simulation sim_;
};

#define INLOG_STREAMS_SUITE(suite) \
  using suite = SimulatedStreams;  \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Range(1, 4))

}  // namespace inlog::test
