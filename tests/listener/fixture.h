// A simulated service, so that the tests of listeners can tell exactly what happens when.
#pragma once

#include "inlog/listener.h"
#include "support/engine_fixture.h"

namespace inlog::test {

inline constexpr absl::Duration kLong = absl::Minutes(1);

// Has the topics "t", of two partitions, and "dead". Each test runs with several seeds.
class ListenerFixture : public ::testing::TestWithParam<int> {
 protected:
  explicit ListenerFixture(int32_t brokers = 1)
      : sim_({.seed = static_cast<uint64_t>(GetParam()), .brokers = brokers}) {
    Must(admin().CreateTopic({.name = "t", .partitions = 2}));
    Must(admin().CreateTopic({.name = "dead"}));
  }

  Admin& admin() { return sim_.engine().admin(); }
  Runtime& runtime() { return sim_.engine().runtime(); }

  void Append(const TopicPartition& partition, const Strings& values) {
    std::vector<Record> batch;
    for (const std::string& value : values) {
      batch.push_back({.topic = partition.topic, .partition = partition.partition, .value = value});
    }
    Must(Must(sim_.engine().NewProducer())->AppendBatch(batch));
  }

  // Fills in what is unset: the group "g", the topic "t", Handle, and noting failures.
  std::unique_ptr<Listener> Start(ListenerOptions options = {}, Cluster* cluster = nullptr) {
    options.group = "g";
    if (options.topic_pattern.empty()) options.topics = {"t"};
    if (!options.on_batch && !options.on_record) {
      options.on_record = [this](const RecordView& record) { return Handle(record); };
    }
    if (!options.on_failure) {
      options.on_failure = [this](const ListenerFailure& failure) {
        failures_.push_back(failure.ToString());
      };
    }
    return Must(Listener::Start(cluster != nullptr ? *cluster : sim_.engine(), std::move(options)));
  }

  // Does what the value says, for as long as `broken_`.
  absl::Status Handle(const RecordView& record) {
    const std::string_view value = *record.value;
    calls_.emplace_back(value);
    if (!broken_) return absl::OkStatus();
    if (value == "fail") return absl::UnavailableError("no luck");
    if (value == "throw") throw std::runtime_error("no luck");
    if (value == "slow") return runtime().Sleep(absl::Hours(1));
    return absl::OkStatus();
  }

  Offset Committed(const TopicPartition& partition) {
    const auto committed =
        Must(Must(sim_.engine().NewConsumer({.group = "g"}))->Committed(partition));
    return committed ? committed->offset : 0;
  }
  Records DeadLetters() {
    return Must(Must(sim_.engine().NewConsumer())->Read({"dead", 0}, {0, 99}));
  }

  Strings calls_;
  Strings failures_;
  bool broken_ = true;
  testing::Simulation sim_;
};

#define INLOG_LISTENER_SUITE(suite) \
  using suite = ListenerFixture;    \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Range(1, 5))

}  // namespace inlog::test
