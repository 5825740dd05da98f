#include <inlog/testing/gtest.h>
#include <inlog/testing/simulation.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "bookkeeper.h"
#include "database.h"
#include "notifications.h"

namespace shop {
namespace {

namespace fs = std::filesystem;
using inlog::testing::IsOk;

class OrdersExample : public testing::Test {
 protected:
  OrdersExample() {
    std::string name = testing::TempDir() + "orders-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
    directory_ = name;
  }
  ~OrdersExample() override { fs::remove_all(directory_); }

  std::map<std::string, std::string> Mails() const {
    std::map<std::string, std::string> mails;
    for (const fs::path& path : fs::directory_iterator(directory_ / "mail")) {
      std::ifstream file(path);
      mails[path.filename()] = {std::istreambuf_iterator<char>(file), {}};
    }
    return mails;
  }
  std::string database_path() const { return directory_ / "orders.db"; }
  std::vector<Database::Row> Select(const char* sql) { return Database(database_path()).Run(sql); }

  fs::path directory_;
};

// Two bookkeepers and the notifications, each of which can die alone.
class Consumers {
 public:
  Consumers(inlog::testing::Simulation& sim, fs::path directory)
      : sim_(sim), directory_(std::move(directory)) {}

  void RestartTheDead() {
    for (size_t i = 0; i < clients_.size(); ++i) {
      if (clients_[i] != nullptr && clients_[i]->alive()) continue;
      inlog::testing::Client& client = *(clients_[i] = &sim_.NewClient());
      if (i == 0) {
        notifications_ = StartNotifications(client, directory_ / "mail").value();
        continue;
      }
      client.Spawn([&client, path = directory_ / "orders.db"] {
        const absl::Status ended = RunBookkeeper(client, path);
        EXPECT_TRUE(absl::IsCancelled(ended)) << ended;
      });
    }
  }
  inlog::testing::Client& Any() { return *clients_[sim_.Random(clients_.size())]; }

 private:
  inlog::testing::Simulation& sim_;
  const fs::path directory_;
  std::array<inlog::testing::Client*, 3> clients_{};
  std::unique_ptr<inlog::Listener> notifications_;
};

TEST_F(OrdersExample, EachOrderIsMailedAndStoredOnceThoughConsumersAreKilled) {
  inlog::testing::ForEachSeed({.count = 2}, [&](uint64_t seed) {
    fs::remove_all(directory_);
    fs::create_directories(directory_ / "mail");
    inlog::testing::Simulation sim({.seed = seed});
    ASSERT_THAT(DeclareOrderEvents(sim.engine().admin()), IsOk());
    Consumers consumers(sim, directory_);

    std::vector<Database::Row> rows;
    std::map<std::string, std::string> mails;
    for (int32_t id = 0; id < 24; ++id) {
      consumers.RestartTheDead();
      // After the work is done and before the group hears of it, or anywhere.
      consumers.Any().KillAt({id % 2 == 0 ? inlog::testing::kBeforeCommit : ""});
      const CustomerId customer = id % 4 == 0 ? CustomerId() : id % 5;
      const auto producer = sim.engine().NewProducer().value();
      ASSERT_THAT(OrderEvents().Append(*producer, customer, {id, "抹茶", 2}), IsOk());
      rows.push_back({id, customer ? Database::Value(*customer) : Database::Value(), "抹茶", 2});
      mails["order-" + std::to_string(id) + ".txt"] =
          (customer ? "To: customer " + std::to_string(*customer) : "To: guest") +
          "\n\nThank you for ordering 2 x 抹茶.\n";
      sim.RunFor(absl::Seconds(sim.Random(60)));
      if (id % 8 != 7) continue;
      sim.PowerCut();
      sim.Reopen();
    }
    consumers.RestartTheDead();
    ASSERT_THAT(sim.RunUntilIdle(), IsOk());
    EXPECT_EQ(Select("SELECT * FROM orders ORDER BY id"), rows);
    EXPECT_EQ(Mails(), mails);
  });
}

TEST_F(OrdersExample, TheDatabaseOfADeletedTopicIsRefused) {
  inlog::testing::Simulation sim;
  inlog::Engine& engine = sim.engine();
  ASSERT_THAT(DeclareOrderEvents(engine.admin()), IsOk());
  absl::Status ended;
  sim.Spawn([&] { ended = RunBookkeeper(engine, database_path()); });
  ASSERT_THAT(OrderEvents().Append(*engine.NewProducer().value(), 7, {1, "抹茶", 2}), IsOk());
  ASSERT_THAT(sim.RunUntilIdle(), IsOk());
  ASSERT_THAT(engine.admin().DeleteTopic(OrderEvents().name()), IsOk());
  ASSERT_THAT(DeclareOrderEvents(engine.admin()), IsOk());
  ASSERT_THAT(sim.RunUntilIdle(), IsOk());
  EXPECT_EQ(inlog::ReasonOf(ended), inlog::Reason::kStalePosition) << ended;
}

TEST_F(OrdersExample, TheProgramGoesOnWhereItLeftOff) {
  const std::string command = "'" ORDERS_PROGRAM "' '" + directory_.string() + "'";
  // NOLINTNEXTLINE(bugprone-command-processor)
  for (int run = 0; run < 2; ++run) ASSERT_EQ(std::system(command.c_str()), 0);
  EXPECT_EQ(Mails().size(), 6);
  EXPECT_EQ(Select("SELECT count(*) FROM orders WHERE product = 'どら焼き' AND customer IS NULL"),
            std::vector<Database::Row>{{2}});
}

}  // namespace
}  // namespace shop
