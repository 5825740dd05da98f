// Makes small writes to many replicas and to the metadata durable with one sync, instead of one
// sync for each. log/journal_format.h has the format.
#pragma once

#include <functional>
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
  // Makes the broker's copy of the metadata independent of the journal.
  using FlushMetadata = std::function<absl::Status()>;

  SharedJournal(const Env& env, DiskHealth& health, std::string directory,
                FlushMetadata flush_metadata);
  ~SharedJournal();

  // Above this size, writing the bytes a second time costs about as much as the sync that it saves.
  static constexpr uint32_t kEntryBytesMax = uint32_t{32} << 10;
  // The error of a Write that wrote nothing.
  static absl::Status Refusal();

  // Copies the unsynced batches of `replicas` into the journal, with `metadata` unless that is
  // empty, and syncs the journal. Removes from `replicas` those that this has made durable. The
  // result is about `metadata`.
  absl::Status Write(Replicas& replicas, std::string_view metadata);

  // Syncs the open replicas and the metadata that rely on the journal, and then durably removes the
  // journal's files.
  absl::Status Empty();
  // Before the journal of an earlier run is removed.
  absl::Status FlushMetadataNow() { return flush_metadata_(); }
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

  absl::Status WriteLocked(const std::vector<Copy>& copies, std::string_view metadata);
  absl::Status EmptyIf(absl::FunctionRef<bool()> needed);

  const Env& env_;
  DiskHealth& health_;
  const std::string directory_;
  const FlushMetadata flush_metadata_;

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
