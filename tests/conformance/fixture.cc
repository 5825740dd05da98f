#include "conformance/fixture.h"

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "inlog/kafka.h"

namespace inlog::test {

Settings KafkaSettings(Settings more) {
  const char* const brokers = std::getenv("INLOG_KAFKA");
  for (const absl::string_view broker : absl::StrSplit(brokers, ','))
    Require(absl::StartsWith(broker, "127.0.0.1:") || absl::StartsWith(broker, "inlog:///"),
            "INLOG_KAFKA must be on loopback, or a directory of the drop-in");
  more.insert({{"bootstrap.servers", brokers},
               {"heartbeat.interval.ms", "100"},
               {"topic.metadata.refresh.interval.ms", "500"}});
  const char* const lines = std::getenv("INLOG_KAFKA_SETTINGS");
  for (const absl::string_view line :
       absl::StrSplit(absl::NullSafeStringView(lines), '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> setting =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    more.insert(setting);
  }
  return more;
}

void ConformanceOnKafka::SetUp() {
  if (std::getenv("INLOG_KAFKA") == nullptr) GTEST_SKIP() << "tools/conformance runs this";
  Conformance::SetUp();
}

bool Conformance::on_drop_in() {
  return absl::StartsWith(absl::NullSafeStringView(std::getenv("INLOG_KAFKA")), "inlog://");
}

Strings Conformance::Nodes() {
  const char* const nodes = std::getenv("INLOG_KAFKA_NODES");
  Require(nodes != nullptr, "INLOG_KAFKA_NODES is not set");
  return absl::StrSplit(nodes, ':');
}

void Conformance::SetUp() {
  if (std::getenv("INLOG_KAFKA") != nullptr) {
#ifdef INLOG_HAS_KAFKA
    cluster_ = Must(kafka::Connect(KafkaSettings(), {.stores_directory = directory_ / "stores"}));
#endif
    Require(cluster_ != nullptr, "inlog was built without librdkafka");
  } else {
    const bool attached = std::getenv("INLOG_ATTACHED") != nullptr;
    const EngineOptions options{.directory = directory_ / "data", .allow_attaching = attached};
    std::unique_ptr<Engine> engine = Must(Engine::Open(options));
    if (attached) {
      holder_ = std::exchange(engine, Must(Engine::OpenOrAttach(options, {.timeout = kPatience})));
    }
    engine_ = engine.get();
    cluster_ = std::move(engine);
  }
  prefix_ = absl::StrFormat("c%x-", cluster_->runtime().Random());
  topic_ = Name("topic");
  group_ = Name("group");
}

void Conformance::Create(int32_t partitions, Settings settings) {
  Must(admin().CreateTopic(
      {.name = topic_, .partitions = partitions, .settings = std::move(settings)}));
}

std::unique_ptr<Consumer> Conformance::Member(ConsumerOptions options,
                                              RebalanceCallbacks callbacks) {
  if (options.group.empty()) options.group = group_;
  std::unique_ptr<Consumer> consumer = NewConsumer(options);
  Must(consumer->Subscribe({topic_}, std::move(callbacks)));
  return consumer;
}

std::unique_ptr<Consumer> Conformance::Assigned(std::vector<TopicPartition> partitions,
                                                ConsumerOptions options) {
  std::unique_ptr<Consumer> consumer = NewConsumer(std::move(options));
  Must(consumer->Assign(std::move(partitions)));
  return consumer;
}

void Conformance::Append(const TopicPartition& partition, const Strings& values) {
  const std::unique_ptr<Producer> producer = NewProducer();
  for (const std::string& value : values)
    Must(producer->Send(
        {.topic = partition.topic, .partition = partition.partition, .value = value}));
  Must(producer->Flush());
}

Records Conformance::ReadAll(const TopicPartition& partition, Isolation isolation) {
  return Must(NewConsumer({.isolation = isolation})->Read(partition, {0, INT64_MAX}));
}

Strings Conformance::Take(Consumer& consumer, size_t count) {
  Strings values;
  while (values.size() < count) {
    const Strings more = Values(Must(consumer.Poll(kPatience)));
    Require(!more.empty(), "only %d of %d records came", values.size(), count);
    values.insert(values.end(), more.begin(), more.end());
  }
  return values;
}

Strings Conformance::PollUntil(const std::vector<Consumer*>& consumers,
                               const std::function<bool()>& done) {
  Strings values;
  for (const Instant deadline = cluster_->runtime().Now() + kPatience; !done();) {
    Require(cluster_->runtime().Now() < deadline, "it never came about");
    for (Consumer* consumer : consumers) {
      for (std::string& value : Values(Must(consumer->Poll(absl::Milliseconds(10)))))
        values.push_back(std::move(value));
    }
  }
  return values;
}

void Conformance::Eventually(const std::function<bool()>& done) {
  if (!on_kafka()) return Require(done(), "the engine has answered before it was so");
  PollUntil({}, done);
}

void Conformance::CompactUntil(const std::function<bool()>& done) {
  const std::unique_ptr<Producer> producer = NewProducer();
  PollUntil({}, [&] {
    // Kafka leaves the last segment alone, and starts another only for a record.
    Must(producer->Append({.topic = topic_, .key = "~", .value = "~"}));
    if (engine_ != nullptr) Must(engine_->Clean(topic_));
    return done();
  });
}

}  // namespace inlog::test
