// Finds, creates and locks the brokers' directories, and opens the copies of the metadata in them.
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

// Owns the layout file, the locks on the directories and the running Brokers. It relies on its
// callers to use it from one thread at a time. While the engine serves, the cluster's lock ensures
// that.
class BrokerSet {
 public:
  BrokerSet(const Env& env, Reporter& reporter, const EngineOptions& options, MirroredStore& store)
      : env_(env), reporter_(reporter), options_(options), store_(store) {}

  // Locks the directories, creating them for a new engine, and opens the metadata. It starts no
  // broker.
  absl::Status Open();
  // Whether Open succeeded only because of open_without_majority.
  bool forced() const { return forced_; }
  // Stores the layout as Open found it. A forced open takes effect only when this succeeds.
  absl::Status FinishOpening();
  // Call it after the brokers have been closed.
  void Close();

  const TopicId& cluster_id() const { return layout_.cluster; }
  // The brokers' ids are 1 to count().
  BrokerId count() const { return static_cast<BrokerId>(slots_.size()); }
  absl::Status CheckId(BrokerId id) const;
  std::string DirectoryOf(BrokerId id) const {
    return Resolve(layout_.brokers[Index(id)].directory);
  }
  // Null unless the broker is running.
  Broker* Find(BrokerId id) const { return slots_[Index(id)].broker.get(); }
  // Why the broker is not running.
  const absl::Status& OfflineReasonOf(BrokerId id) const {
    return slots_[Index(id)].offline_reason;
  }
  BrokerIds Running() const;

  // Locks the broker's directory and attaches its copy of the metadata, if either was released.
  absl::Status Reclaim(BrokerId id);
  // Fails unless the broker's copy of the metadata is open and usable.
  absl::Status CheckClaimed(BrokerId id);
  // Releases the broker's directory and its copy of the metadata, as a crash of its machine would.
  void Release(BrokerId id);
  // These two set up an empty directory for a broker. `before_use` runs once the directory is known
  // to be usable.
  absl::StatusOr<BrokerId> Add(const std::string& directory);
  absl::Status Replace(BrokerId id, const std::string& directory,
                       absl::FunctionRef<absl::Status()> before_use);

  absl::Status OpenBroker(BrokerId id, std::function<void(const absl::Status&)> on_failure);
  // Starts the broker's threads, and lets its copy of the metadata use its journal.
  absl::Status StartBroker(BrokerId id);
  absl::Status CloseBroker(BrokerId id, const absl::Status& why);

 private:
  struct BrokerSlot {
    std::unique_ptr<DirectoryLock> lock;
    std::unique_ptr<Broker> broker;
    // The MirroredStore owns it.
    std::weak_ptr<JournaledStore> metadata;
    absl::Status offline_reason;
  };

  static size_t Index(BrokerId id) { return static_cast<size_t>(id - 1); }
  std::string Resolve(const std::string& directory) const;
  std::string StoreDirectory(const std::string& directory) const;
  // The name of `directory` in the layout. An empty `directory` means the broker's default.
  absl::StatusOr<std::string> NameInLayout(BrokerId id, const std::string& directory) const;
  absl::StatusOr<std::shared_ptr<Store>> OpenCopy(BrokerId id, OpenMode mode);
  absl::Status CreateLayout();
  absl::StatusOr<Layout> ReadLayout(const std::string& path) const;
  absl::Status FollowOptions();
  absl::Status CheckBudget(size_t brokers) const;
  // If no majority of the metadata's copies has opened, also opens the copies that have lost their
  // last writes, and accepts that loss.
  absl::Status OpenShortenedCopies(std::vector<MirroredStore::Member>& members);
  absl::Status StoreLayout(const Layout& layout);
  // Sets up the broker's directory, which must be empty, and attaches its copy of the metadata.
  absl::Status Populate(BrokerId id, const Layout& layout,
                        absl::FunctionRef<absl::Status()> before_use);
  absl::Status MakeVoter(BrokerId id, std::shared_ptr<Store> store, Layout layout);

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
