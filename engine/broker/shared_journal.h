// Makes small writes to many replicas durable with one sync, where each would take its own.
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
using Replicas = std::vector<std::shared_ptr<Replica>>;

// Safe to call from any thread. Every call may wait.
class SharedJournal {
 public:
  SharedJournal(const Env& env, DiskHealth& health, std::string directory);
  ~SharedJournal();

  // Returns the replicas that it has not made durable. They need syncs of their own.
  Replicas Cover(Replicas replicas);

  // Syncs the open replicas that rely on it, and durably removes what it holds.
  absl::Status Empty();
  // The same, if it holds anything of this replica's. Due before the log is cut, or a replay could
  // bring back what was cut.
  absl::Status Release(const Replica& replica);

 private:
  // Weak, because a replica holds its broker's services, and so this journal.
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

  // Taken first. It guards the files that are no longer written, and who relies on those.
  Mutex emptying_;
  std::vector<std::string> old_paths_;
  Dependents old_dependents_;

  Mutex writing_;
  std::unique_ptr<JournalFile> file_;
  Dependents dependents_;
  int64_t files_ = 0;
  // Nothing more goes into this file.
  bool spent_ = false;
};

}  // namespace inlog::internal
