// A simulated cluster with the topics "t" and "dead", and a real directory. A connector works only
// while the test waits, so no test races with it.
#pragma once

#include "connect/files.h"
#include "inlog/connect.h"
#include "inlog/testing/read_topic.h"
#include "support/engine_fixture.h"

namespace inlog::test {

class ConnectTest : public ::testing::Test {
 protected:
  static constexpr absl::Duration kPatience = absl::Minutes(5);

  void SetUp() override {
    for (const char* topic : {"t", "dead"}) Must(engine().admin().CreateTopic({.name = topic}));
    source_options_.on_failure = sink_options_.on_failure = [this](const ListenerFailure& failure) {
      failures_.emplace_back(failure.error.message());
    };
  }

  Engine& engine() { return sim_.engine(); }
  Strings Read(const std::string& topic = "t") {
    return Values(Must(testing::ReadTopic(engine(), topic)));
  }
  void Write(const std::vector<Record>& records) {
    Must(Must(engine().NewProducer())->AppendBatch(records));
  }
  void WriteValues(const Strings& values) {
    std::vector<Record> records;
    for (const std::string& value : values) records.push_back({.topic = "t", .value = value});
    Write(records);
  }

  // These two replace the connector, and return once it has caught up or failed.
  absl::Status Start(std::unique_ptr<connect::Source> source) {
    connector_ = nullptr;
    return Await(connect::StartSource(engine(), std::move(source), source_options_));
  }
  absl::Status Start(std::unique_ptr<connect::Sink> sink) {
    connector_ = nullptr;
    return Await(connect::StartSink(engine(), std::move(sink), sink_options_));
  }
  absl::Status CatchUp() { return connector_->WaitUntilCaughtUp(kPatience); }

  TempDirectory temp_;
  testing::Simulation sim_;
  connect::SourceOptions source_options_{.name = "in"};
  connect::SinkOptions sink_options_{.name = "out", .topics = {"t"}};
  Strings failures_;
  std::unique_ptr<connect::Connector> connector_;

 private:
  absl::Status Await(absl::StatusOr<std::unique_ptr<connect::Connector>> started) {
    if (!started.ok()) return started.status();
    connector_ = *std::move(started);
    return CatchUp();
  }
};

MATCHER_P(FailsSaying, words, "") {
  *result_listener << "which is " << StatusOf(arg);
  return !StatusOf(arg).ok() &&
         std::string(StatusOf(arg).message()).find(words) != std::string::npos;
}

}  // namespace inlog::test
