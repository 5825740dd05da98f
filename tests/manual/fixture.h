// What the manual's snippets take for granted. None of it is in the namespace inlog, so a snippet
// compiles only with the names that an application has.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlog/inlog.h"
#include "inlog/json.h"
#include "inlog/testing/gtest.h"
#include "inlog/testing/simulation.h"
#include "manual/commands.h"
#include "support/must.h"
#include "support/status.h"
#include "support/temp_directory.h"

namespace manual {

using inlog::test::Must;
using inlog::testing::ValuesAre;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

using Strings = std::vector<std::string>;

struct Order {
  std::string user;
  std::string item;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, user, item)

// Throws if the condition is still false after a minute.
void Until(const std::function<bool()>& condition);

// Each test has an empty working directory.
class Manual : public ::testing::Test {
 protected:
  Manual();
  ~Manual() override;

  // These two set `engine` and `producer`, and create topics of one partition.
  // Opens the directory `data`, as a service that allows attaching.
  void Open(const Strings& topics = {}, int32_t brokers = 0);
  void Simulate(const Strings& topics = {});
  void Close();

  // One batch for each value.
  void Append(const std::string& topic, const Strings& values, int32_t partition = 0);
  void Put(const std::string& topic, const std::string& key, const std::string& value,
           std::optional<int64_t> timestamp_ms = {});
  // Each record as "key=value", or as its value if it has no key.
  Strings Read(const std::string& topic);
  // Reads the topic to its end as the group, and commits.
  void Consume(const std::string& group, const std::string& topic);
  // In the group's first partition. -1 if there is none.
  inlog::Offset Committed(const std::string& group);
  // Damages the second of the one-byte records in a broker's closed replica of orders-0.
  static void Damage(inlog::BrokerId broker);

  // Starts the listener `billing` on `orders`, which fails at the value "poison".
  std::unique_ptr<inlog::Listener> StartBilling();
  // Waits until that listener has failed so often, and operators can see it paused.
  void AwaitPause(const inlog::Listener& billing, uint64_t failures);
  // Makes a dead letter in `orders-dead` from a new record of `orders`.
  void MakeDeadLetter(const std::string& error);

  std::optional<inlog::testing::Simulation> sim;
  inlog::Engine* engine = nullptr;
  std::unique_ptr<inlog::Producer> producer;

 private:
  void Prepare(inlog::Engine& opened, const Strings& topics);

  const std::filesystem::path previous_ = std::filesystem::current_path();
  inlog::test::TempDirectory directory_;
  std::unique_ptr<inlog::Engine> opened_;
};

}  // namespace manual

template <>
struct inlog::DefaultSerde<manual::Order> {
  static Serde<manual::Order> Get() { return JsonSerde<manual::Order>(); }
};
