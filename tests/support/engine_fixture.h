// A fixture that runs one test on real files and RocksDB, and again in the simulator.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "inlog/inlog.h"
#include "inlog/testing/gtest.h"
#include "inlog/testing/simulation.h"
#include "support/must.h"
#include "support/status.h"
#include "support/temp_directory.h"

namespace inlog::test {

using Strings = std::vector<std::string>;

inline const TopicPartition kT0{"t", 0};
inline const TopicPartition kT1{"t", 1};

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// A status with this reason, whose message has `words` in it.
MATCHER_P2(FailsWith, reason, words,
           "fails with " + std::string(ReasonName(reason)) + ": " + words) {
  const absl::Status& status = test::StatusOf(arg);
  *result_listener << "which is " << status;
  return ReasonOf(status) == reason && status.ToString().find(words) != std::string::npos;
}

Strings Values(const Records& records);
// "0", "1", ... from `first` up to `end`.
Strings Numbers(int first, int end);
// Polls until there is nothing more to be had at once.
Strings Drain(Consumer& consumer);

enum class World : uint8_t { kReal, kSimulated };

class EngineFixture : public ::testing::TestWithParam<World> {
 protected:
  explicit EngineFixture(int32_t brokers = 1) { options_.brokers = brokers; }
  void SetUp() override;

  Engine& engine() { return sim_ != nullptr ? sim_->engine() : *engine_; }
  Admin& admin() { return engine().admin(); }
  Runtime& runtime() { return engine().runtime(); }
  // For the next Reopen.
  EngineOptions& options() { return sim_ != nullptr ? sim_->engine_options() : options_; }
  void Close();
  absl::Status TryReopen();
  void Reopen() { Must(TryReopen()); }

  void Create(const std::string& topic, int32_t partitions = 1, Settings settings = {});
  std::unique_ptr<Producer> NewProducer(ProducerOptions options = {});
  std::unique_ptr<Consumer> NewConsumer(ConsumerOptions options = {});
  std::unique_ptr<Consumer> Subscribed(ConsumerOptions options, Strings topics = {"t"});
  std::unique_ptr<Consumer> Assigned(std::vector<TopicPartition> partitions,
                                     ConsumerOptions options = {});
  // One batch for each value.
  void Append(const TopicPartition& partition, const Strings& values);
  Strings ReadAll(const TopicPartition& partition);
  // Joined when the result is dropped.
  [[nodiscard]] std::shared_ptr<Task> Spawn(std::function<void()> body);
  int CountEvents(Event::Kind kind);

  // The engine's files, by paths relative to its directory.
  Strings FileNames(const std::string& directory, const std::string& suffix = "");
  std::string ReadFile(const std::string& path);
  void WriteFile(const std::string& path, const std::string& contents);
  void RemoveFile(const std::string& path);

 private:
  std::optional<TempDirectory> directory_;
  EngineOptions options_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<testing::Simulation> sim_;
};

#define INLOG_TEST_IN_BOTH_WORLDS(suite)                                                         \
  using suite = ::inlog::test::EngineFixture;                                                    \
  INSTANTIATE_TEST_SUITE_P(                                                                      \
      , suite, ::testing::Values(::inlog::test::World::kReal, ::inlog::test::World::kSimulated), \
      [](const auto& row) { return row.index == 0 ? "Real" : "Simulated"; })

}  // namespace inlog::test
