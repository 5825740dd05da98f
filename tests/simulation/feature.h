// One part of the workload, with its own model and faults. To add one, write a file in features/
// and list its factory below. The hooks are in the order in which a scenario calls them.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "simulation/run.h"

namespace inlog::scenario {

using Fault = std::function<void()>;

inline constexpr const char* kCleanedTopic = "cleaned";
// The bank's, which is cleaned too.
inline constexpr const char* kJournalTopic = "journal";
// The share group's, whose first records are sometimes deleted.
inline constexpr const char* kJobsTopic = "jobs";
// The streams application, whose own topics begin with this and are cleaned too.
inline constexpr const char* kStreamsId = "election";
// The source connector's, which is cleaned too.
inline constexpr const char* kPositionsTopic = "connect-source-positions";
// The topics that are checked in backups begin with this, and are cleaned too.
inline constexpr const char* kBackedUpPrefix = "backed-up-";
// The one with a key index, which may be cleaned too.
inline constexpr const char* kIndexedTopic = "indexed";
// The only one that is ever deleted.
inline constexpr const char* kScratchTopic = "scratch";

// The hooks run on the test's thread. A feature outlives the tasks that it starts.
class Feature {
 public:
  explicit Feature(Run& run) : run_(run) {}
  virtual ~Feature() = default;

  // Once, before there is a simulation.
  virtual void Configure(testing::SimulationOptions& /*options*/) {}

  // Then, for each process:
  //
  // Before it opens the engine.
  virtual void BeforeOpen() {}
  // Checks what survived, while nothing else writes. Returns the error of a call that failed.
  virtual absl::Status Recover() { return absl::OkStatus(); }
  // Only if every feature has recovered.
  virtual void Start() {}
  // What may be done to the running process.
  virtual std::vector<Fault> Faults() { return {}; }

  // In the last process, which meets no fault: the work that is still to be done, if any.
  virtual std::optional<std::string> Unfinished() { return std::nullopt; }
  // Once all is done, closed and recovered again.
  virtual void Finish() {}

 protected:
  Run& run() const { return run_; }
  Rng& rng() const { return run_.rng(); }
  testing::Simulation& sim() const { return run_.sim(); }
  LogModel& logs() const { return run_.logs(); }

 private:
  Run& run_;
};

std::unique_ptr<Feature> NewBrokers(Run& run);
std::unique_ptr<Feature> NewTopics(Run& run);
std::unique_ptr<Feature> NewCutTails(Run& run);
std::unique_ptr<Feature> NewWriters(Run& run);
std::unique_ptr<Feature> NewReaders(Run& run);
std::unique_ptr<Feature> NewGroups(Run& run);
std::unique_ptr<Feature> NewListeners(Run& run);
std::unique_ptr<Feature> NewShareGroups(Run& run);
std::unique_ptr<Feature> NewAdmin(Run& run);
std::unique_ptr<Feature> NewCleaning(Run& run);
std::unique_ptr<Feature> NewBank(Run& run);
std::unique_ptr<Feature> NewStreams(Run& run);
std::unique_ptr<Feature> NewConnectors(Run& run);
std::unique_ptr<Feature> NewBackups(Run& run);
std::unique_ptr<Feature> NewKeyIndex(Run& run);
std::unique_ptr<Feature> NewUncleanElections(Run& run);
std::unique_ptr<Feature> NewClientFaults(Run& run);
std::unique_ptr<Feature> NewDiskFaults(Run& run);
std::unique_ptr<Feature> NewDamage(Run& run);

// Brokers comes first, since it lets the replicas settle, and then Topics, since the others rely on
// its audit. Damage comes last, since it ruins a log.
inline constexpr std::array kFeatures = {
    NewBrokers,    NewTopics,      NewCutTails, NewWriters,          NewReaders,      NewGroups,
    NewListeners,  NewShareGroups, NewAdmin,    NewCleaning,         NewBank,         NewStreams,
    NewConnectors, NewBackups,     NewKeyIndex, NewUncleanElections, NewClientFaults, NewDiskFaults,
    NewDamage,
};

}  // namespace inlog::scenario
