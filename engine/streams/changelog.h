// Keeps a store and its changelog consistent.
//
// Each commit writes a stamp to the changelog (a random number under the key 's'), and then the
// rows that have changed. After the commit has succeeded, the rows go into the local store in one
// write, with a checkpoint: the stamp, its offset, and the offset after the rows. So a local store
// is never ahead of a commit, and its checkpoint decides whether it can be used:
//
//   no checkpoint                       missing, or its rebuilding was cut short: rebuilt
//   the changelog ends before it        ahead of the log: rebuilt
//   another record is at that offset    of another history, or compaction has passed it and may
//                                       have removed tombstones that it needs: rebuilt
//   the stamp is there                  valid: only what follows is read
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "streams/local_store.h"
#include "streams/state_store.h"
#include "streams/writer.h"

namespace inlog::streams::internal {

struct Checkpoint {
  int64_t stamp = 0;
  // From the stamp up to the end of what the local store has.
  OffsetRange offsets{};
};

// One store's part in a commit.
class StoreCommit {
 public:
  StoreCommit(StateStore& store, LocalStore& local)
      : local_(&local), writes_(store.TakeChanges()) {}

  // Call Log before the transaction commits, and StartSaving after it has committed.
  absl::Status Log(const TopicPartition& changelog, Writer& writer, Runtime& runtime);
  absl::Status StartSaving();

 private:
  LocalStore* local_;
  std::vector<StoreWrite> writes_;
  // The producer's callback fills in the offset.
  std::shared_ptr<Checkpoint> checkpoint_ = std::make_shared<Checkpoint>();
};

// Causes the store to be rebuilt when it is next opened. Has no effect if the store cannot be
// written.
void Disown(Store& store);

// Opens local stores and brings them up to date from their changelogs, with its own consumers.
class Restorer {
 public:
  struct Restored {
    std::shared_ptr<Store> store;
    bool is_empty;
  };

  explicit Restorer(ApplicationContext& shared) : shared_(shared) {}

  // Waits for any transaction that a former owner has left open. Returns early if the application
  // stops.
  absl::StatusOr<Restored> Restore(const StoreSpec& spec, int32_t partition);

 private:
  absl::StatusOr<OffsetRange> AwaitStable();
  // Returns false if `from` has turned out not to be valid.
  absl::StatusOr<bool> Replay(Restored& restored, OffsetRange log, std::optional<Checkpoint> from);
  absl::Status CheckNotStopping() const;

  ApplicationContext& shared_;
  // What is being restored.
  std::string store_;
  TopicPartition changelog_;
  std::unique_ptr<Consumer> reader_;
  // Finds the real end of the log, including records that are not yet committed.
  std::unique_ptr<Consumer> uncommitted_reader_;
};

}  // namespace inlog::streams::internal
