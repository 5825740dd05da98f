// The brokers' directories: finding, making and locking them, with the metadata that they hold.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "broker/broker.h"
#include "inlog/engine.h"
#include "metadata/layout.h"
#include "metadata/mirrored_store.h"

namespace inlog::internal {

inline constexpr int32_t kBrokersMax = 64;

// One thread at a time.
class BrokerSet {
 public:
  BrokerSet(const Env& env, Reporter& reporter, const EngineOptions& options, MirroredStore& store)
      : env_(env), reporter_(reporter), options_(options), store_(store) {}

  // Locks the directories, making them for a new engine, and opens the metadata. No broker runs
  // yet.
  absl::Status Open();
  // Whether that took open_without_majority.
  bool forced() const { return forced_; }
  // Stores what Open found out about the layout. Until then a forced open has not happened.
  absl::Status FinishOpening();
  // After the brokers have been closed.
  void Close();

  // 1 to count().
  BrokerId count() const { return static_cast<BrokerId>(slots_.size()); }
  absl::Status CheckId(BrokerId id) const;
  std::string DirectoryOf(BrokerId id) const {
    return Resolve(layout_.brokers[Index(id)].directory);
  }
  // Null unless it is running.
  Broker* Find(BrokerId id) const { return slots_[Index(id)].broker.get(); }
  // Why it is not running.
  const absl::Status& OfflineReasonOf(BrokerId id) const {
    return slots_[Index(id)].offline_reason;
  }
  BrokerIds Running() const;

  // Takes up the broker's directory and its copy of the metadata, where they have been let go of.
  absl::Status Reclaim(BrokerId id);
  // Fails unless Open got both.
  absl::Status CheckClaimed(BrokerId id);
  // Lets go of both, as the death of its machine would.
  void Release(BrokerId id);
  // These two make an empty directory a broker's. `before_use` runs once it is known to be usable.
  absl::StatusOr<BrokerId> Add(const std::string& directory);
  absl::Status Replace(BrokerId id, const std::string& directory,
                       absl::FunctionRef<absl::Status()> before_use);

  absl::Status OpenBroker(BrokerId id, std::function<void(const absl::Status&)> on_failure);
  absl::Status CloseBroker(BrokerId id, const absl::Status& why);

 private:
  struct BrokerSlot {
    std::unique_ptr<DirectoryLock> lock;
    std::unique_ptr<Broker> broker;
    absl::Status offline_reason;
  };

  static size_t Index(BrokerId id) { return static_cast<size_t>(id - 1); }
  std::string Resolve(const std::string& directory) const;
  std::string StoreDirectory(const std::string& directory) const;
  // How the layout names this directory, or the default if it is empty.
  absl::StatusOr<std::string> NameInLayout(BrokerId id, const std::string& directory) const;
  absl::Status CreateLayout();
  absl::StatusOr<Layout> ReadLayout(const std::string& path) const;
  absl::Status FollowOptions();
  absl::Status CheckBudget(size_t brokers) const;
  // If too few copies have opened, opens those whose last writes are lost, as they are.
  absl::Status OpenShortenedCopies(std::vector<MirroredStore::Member>& members);
  absl::Status StoreLayout(const Layout& layout);
  // Makes the directory, which must be empty, and attaches its copy of the metadata.
  absl::Status Populate(BrokerId id, const Layout& layout,
                        absl::FunctionRef<absl::Status()> before_use);
  absl::Status MakeVoter(BrokerId id, std::unique_ptr<Store> store, Layout layout);

  const Env& env_;
  Reporter& reporter_;
  const EngineOptions& options_;
  std::unique_ptr<DirectoryLock> lock_;
  Layout layout_;
  Layout stored_layout_;
  std::vector<BrokerSlot> slots_;
  MirroredStore& store_;
  bool forced_ = false;
};

}  // namespace inlog::internal
