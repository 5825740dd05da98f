#include "streams/fixture.h"

#include "inlog/testing/read_topic.h"

namespace inlog::test {

void Feed(Cluster& cluster, const std::string& topic, const Strings& records) {
  const std::unique_ptr<Producer> producer = Must(cluster.NewProducer());
  for (const std::string& text : records) {
    Record record{.topic = topic};
    const size_t at = text.find('@');
    if (at != std::string::npos) record.timestamp_ms = std::stoll(text.substr(at + 1));
    const std::string_view pair = std::string_view(text).substr(0, at);
    record.key = pair.substr(0, pair.find('='));
    if (record.key != pair) record.value = pair.substr(record.key->size() + 1);
    Must(producer->Send(record));
  }
  Must(producer->Flush());
}

Strings Written(Cluster& cluster, const std::string& topic) {
  Strings all;
  for (const RecordView& record : Must(testing::ReadTopic(cluster, topic))) {
    all.emplace_back(record.key.value_or("(null)"));
    if (record.value) all.back() += "=" + std::string(*record.value);
  }
  return all;
}

Topology Counting(streams::Storage storage) {
  Topology topology;
  topology.ReadStream(kIn)
      .GroupByKey()
      .Count({"counts", storage})
      .MapValues([](int64_t count) { return std::to_string(count); })
      .To(kOut);
  return topology;
}

std::unique_ptr<Application> Start(Cluster& cluster, const Topology& topology,
                                   ApplicationOptions options) {
  if (options.id.empty()) options.id = "app";
  return Must(Application::Start(cluster, topology, std::move(options)));
}

void RunToEnd(Cluster& cluster, const Topology& topology, ApplicationOptions options) {
  const std::unique_ptr<Application> application = Start(cluster, topology, std::move(options));
  Must(application->WaitUntilCaughtUp(kAWhile));
  Must(application->Stop(kAWhile));
}

int64_t CountOf(const Application& application, const std::string& key) {
  return Must(Must(application.QueryStore<std::string, int64_t>("counts")).Get(key)).value_or(0);
}

SimulatedStreams::SimulatedStreams() : sim_({.seed = static_cast<uint64_t>(GetParam())}) {
  for (const char* topic : {"in", "out", "dead"})
    Must(engine().admin().CreateTopic({.name = topic}));
}

Offset SimulatedStreams::Committed(const TopicPartition& partition) {
  return Must(Must(engine().NewConsumer({.group = "app"}))->Committed(partition))
      .value_or(CommittedOffset())
      .offset;
}

}  // namespace inlog::test
