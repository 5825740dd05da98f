// One suite for any Cluster. It runs on an embedded engine or, if INLOG_KAFKA names a broker on
// loopback, on that. If INLOG_ATTACHED is set, it attaches to an engine through its socket. Tests
// share the broker, so each has names of its own.
#pragma once

#include "support/engine_fixture.h"

namespace inlog::test {

class Conformance : public ::testing::Test {
 protected:
  // For what is sure to happen.
  static constexpr absl::Duration kPatience = absl::Seconds(60);

  void SetUp() override;

  // Each use marks a difference that docs/kafka.md lists.
  bool on_kafka() const { return engine_ == nullptr; }
  // INLOG_KAFKA is an address of the drop-in for librdkafka. docs/librdkafka.md lists each use.
  static bool on_drop_in();
  // The directories of Kafka's nodes, for tests/conformance/node.
  static Strings Nodes();
  int32_t Brokers() const { return on_kafka() ? static_cast<int32_t>(Nodes().size()) : 1; }
  Cluster& cluster() { return *cluster_; }
  Admin& admin() { return cluster_->admin(); }
  std::string Name(const std::string& suffix) const { return prefix_ + suffix; }
  TopicPartition At(int32_t partition) const { return {topic_, partition}; }

  void Create(int32_t partitions = 1, Settings settings = {});
  std::unique_ptr<Producer> NewProducer(ProducerOptions options = {}) {
    return Must(cluster_->NewProducer(std::move(options)));
  }
  std::unique_ptr<Consumer> NewConsumer(ConsumerOptions options = {}) {
    return Must(cluster_->NewConsumer(std::move(options)));
  }
  // In group_, subscribed to topic_.
  std::unique_ptr<Consumer> Member(ConsumerOptions options = {}, RebalanceCallbacks callbacks = {});
  std::unique_ptr<Consumer> Assigned(std::vector<TopicPartition> partitions,
                                     ConsumerOptions options = {});
  void Append(const TopicPartition& partition, const Strings& values);
  Records ReadAll(const TopicPartition& partition, Isolation isolation = Isolation::kReadCommitted);
  // Polls until it has at least `count` values.
  Strings Take(Consumer& consumer, size_t count);
  // Polls each in turn until `done`, and returns the values that came meanwhile.
  Strings PollUntil(const std::vector<Consumer*>& consumers, const std::function<bool()>& done);
  // Kafka does some things a moment after it has answered. Calls `done` until it says true.
  void Eventually(const std::function<bool()>& done);
  // Has the topic compacted until `done`.
  void CompactUntil(const std::function<bool()>& done);

  std::string topic_;
  std::string group_;

 private:
  TempDirectory directory_;
  std::unique_ptr<Engine> holder_;
  std::unique_ptr<Cluster> cluster_;
  Engine* engine_ = nullptr;
  std::string prefix_;
};

// For what only Kafka has. These tests are skipped without a broker.
class ConformanceOnKafka : public Conformance {
 protected:
  void SetUp() override;
};

// What the suite gives to Connect, with `more` on top. INLOG_KAFKA_SETTINGS adds NAME=VALUE lines.
Settings KafkaSettings(Settings more = {});

}  // namespace inlog::test
