// Makes small writes to many replicas durable with one sync, instead of one sync for each replica.
// log/journal_format.h has the format.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/partition_id.h"
#include "broker/disk_health.h"
#include "broker/replica.h"

namespace inlog::internal {

class JournalFile;

// One broker's journal. It relies on the Checkpointer to empty it regularly, and on the Broker to
// empty it before a log is truncated or removed. Safe to call from any thread. Every call may wait.
class SharedJournal {
 public:
  SharedJournal(const Env& env, DiskHealth& health, std::string directory);
  ~SharedJournal();

  // Copies the unsynced batches of `replicas` into the journal, and syncs it. Returns the replicas
  // that this did not make durable; they need syncs of their own.
  Replicas Cover(Replicas replicas);

  // Syncs the open replicas that rely on the journal, and then durably removes the journal's files.
  absl::Status Empty();
  // As Empty, but only if the journal holds batches of `replica`. Call it before the log is
  // truncated, or a replay could bring back the truncated records.
  absl::Status Release(const Replica& replica);

 private:
  // Weak, because a replica owns its broker's services, which include this journal.
  using Dependents = std::map<PartitionId, std::weak_ptr<Replica>>;
  struct Copy {
    std::shared_ptr<Replica> replica;
    LogTail tail;
  };

  absl::Status WriteLocked(const std::vector<Copy>& copies);
  absl::Status EmptyIf(absl::FunctionRef<bool()> needed);

  const Env& env_;
  DiskHealth& health_;
  const std::string directory_;

  // Taken before writing_. Guards the files that are no longer written, and the replicas that rely
  // on those files.
  Mutex emptying_;
  std::vector<std::string> old_paths_;
  Dependents old_dependents_;

  Mutex writing_;
  std::unique_ptr<JournalFile> file_;
  Dependents dependents_;
  int64_t files_ = 0;
  // A write failed, so the journal takes nothing more until it is emptied.
  bool spent_ = false;
};

}  // namespace inlog::internal
