// What the features of one scenario share.
#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inlog/testing/simulation.h"
#include "simulation/log_model.h"
#include "simulation/verdict.h"

namespace inlog::scenario {

// What was done to the present process, and so which errors it may give.
struct Weather {
  bool disk_fails = false;
  bool disk_full = false;
  bool disk_slow = false;
  // So a Poll can stall for long enough that its member is evicted.
  bool reads_hang = false;
  bool loses_acknowledgements = false;
  bool damaged = false;
  bool closing = false;
  // A broker has crashed or lost its disk.
  bool broker_failed = false;
  // More brokers have been away than the replicas can make up for.
  bool unavailable = false;
  bool unclean_election = false;
};

// A client that is started again whenever it has been killed.
struct Service {
  std::string name;
  std::function<void(Cluster& cluster)> body;
  testing::Client* client = nullptr;
};

class Run : public Verdict {
 public:
  explicit Run(uint64_t seed);

  // Opens the engine.
  void Begin(testing::SimulationOptions options);
  // Forgets the weather and the services of the last process.
  void BeginProcess();

  testing::Simulation& sim() { return *sim_; }
  Rng& rng() { return rng_; }
  LogModel& logs() { return logs_; }
  Weather& weather() { return weather_; }
  std::vector<Service>& services() { return services_; }
  // At most: an addition may have failed.
  int32_t brokers() const { return brokers_; }
  void NoteBrokerAdded() { ++brokers_; }
  // Every topic is created with this, and never has fewer replicas.
  int32_t replication_factor() const { return replication_factor_; }

  // Whether `status` is OK. An error fails the run unless it is `expected` or a fault explains it.
  bool Ok(const absl::Status& status, std::string_view call,
          std::initializer_list<Reason> expected = {});

  void StartService(std::string name, std::function<void(Cluster& cluster)> body);
  void Launch(Service& service);
  // Writes `count` new records in one call, and tells the model.
  absl::StatusOr<Receipt> Append(Producer& producer, const TopicPartition& partition, int writer,
                                 size_t count, const AppendOptions& options = {});

  // How long a healthy engine may take to sync a write, and to store the mark past it.
  absl::Duration SyncLagMax() {
    return 2 * sim().engine_options().sync_interval + absl::Milliseconds(300);
  }

  void JumpWallClock(absl::Duration by) {
    latest_wall_time_ = latest_wall_time();
    sim().JumpWallClock(by);
  }
  // The clock may have been set back since.
  absl::Time latest_wall_time() { return std::max(latest_wall_time_, sim().WallTime()); }

  // Mostly much shorter than `most`, and often zero.
  absl::Duration DrawPause(absl::Duration most);
  template <typename Items>
  auto& Pick(Items& items) {
    return items[rng_.Below(std::size(items))];
  }
  template <typename T>
  T OneOf(std::initializer_list<T> items) {
    return items.begin()[rng_.Below(items.size())];
  }

  // As Env::RarePath, for the workload's own.
  void RarePath(std::string_view name) { ++rare_paths_[std::string(name)]; }
  // With the simulation's.
  std::map<std::string, int64_t> rare_paths();

 private:
  bool Explained(Reason reason);
  void OnEvent(const Event& event);

  Rng rng_;
  int32_t brokers_ = OneOf({1, 1, 1, 2, 3, 3, 3, 4});
  const int32_t replication_factor_ = std::min(brokers_, OneOf({1, 2, 2, 3, 3, 3}));
  LogModel logs_;
  Weather weather_;
  absl::Time latest_wall_time_;
  std::vector<Service> services_;
  std::map<std::string, int64_t> rare_paths_;
  std::optional<testing::Simulation> sim_;
};

}  // namespace inlog::scenario
