#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "inlog/cluster.h"
#include "inlog/store.h"

namespace inlog::streams::internal {

struct ApplicationContext;

// The local store of one copy. The instances that share a directory number their copies from zero.
std::string GlobalStoreName(const std::string& id, const std::string& table, int number);

// One instance's copies of the global tables, which a thread of their own keeps up to date. A
// table's topic is its only lasting state, so each start reads all of it.
class GlobalTables {
 public:
  explicit GlobalTables(ApplicationContext& shared) : shared_(shared) {}

  // Call this before any thread starts, and Close after all have ended.
  absl::Status Open();
  void Close() { tables_.clear(); }
  // The body of the tables' thread, whose number is `thread`. Returns OK once the application has
  // stopped. After an error, another call goes on from the same offsets.
  absl::Status Run(size_t thread);

  // The rest is safe to call from any thread.
  //
  // Waits until the stores have all that is in the topics now, or the application stops.
  absl::Status CatchUp();
  // The same in two parts. ApplicationState::changed is notified when the answer changes.
  uint64_t RequestCatchUp();
  bool HasCaughtUp(uint64_t request) const { return answered_ >= request; }
  // Its rows have the key-value layout.
  Store& StoreOf(const std::string& name) const { return *tables_.at(name); }

 private:
  // Assigns all partitions, and returns the ends that the stores must reach.
  absl::StatusOr<std::map<TopicPartition, Offset>> FindEnds(Consumer& consumer);
  absl::Status Apply(const Records& records);

  ApplicationContext& shared_;
  // By the name of the store.
  std::map<std::string, std::shared_ptr<Store>> tables_;
  // For the tables' thread. Where to go on in each partition.
  std::map<TopicPartition, Offset> applied_;
  std::atomic<uint64_t> requested_{0};
  std::atomic<uint64_t> answered_{0};
};

}  // namespace inlog::streams::internal
