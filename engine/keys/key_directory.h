// The files of one log's key index, in that log's directory.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "keys/key_parts.h"
#include "keys/keyed_records.h"

namespace inlog::internal {

// Keeps the list of parts, and the directory in step with it. In a read-only engine it follows the
// files of another process. Safe to call from any thread. Only parts() and Forget never wait.
class KeyDirectory {
 public:
  // `log` must outlive this object.
  explicit KeyDirectory(const LogContents& log);

  // Empty until Load has succeeded.
  std::shared_ptr<const KeyParts> parts() const;

  // Finds the files, unless that was done before. The owner of the log removes those that it cannot
  // use. A read-only engine looks again if its last look is not recent, or after Forget.
  absl::Status Load(const ReplicaLog& log);
  bool loaded() const { return loaded_.load(std::memory_order_acquire); }
  // Stops using a file that cannot be read. Returns false if it was not in use any more.
  bool Forget(const KeyFile& file);

  // ---- For the owner of the log, after Load.

  // Writes a durable file, which then serves the offsets of `origin`. `write` adds its entries.
  absl::Status Add(Replica& replica, const KeyFileOrigin& origin, size_t entries_max,
                   absl::FunctionRef<absl::Status(KeyFileWriter&)> write);
  // Stops serving the offsets before `start`, and removes the files that are no longer used.
  absl::Status DropBefore(Offset start);
  // As LogKeyIndex::Close.
  void Close();

 private:
  using Files = std::vector<std::shared_ptr<const KeyFile>>;

  // The guard under which the directory may change. Fails once the index is closed.
  absl::StatusOr<Mutex::Guard> BeginChange();
  // These two need that guard.
  absl::Status OpenFiles(bool owns_log);
  absl::Status RemoveUnused();
  void Put(const KeyPart& part);

  const LogContents& log_;
  const LogContext& context_ = log_.context();
  Disk& disk_ = *context_.env.disk;
  std::atomic<bool> loaded_{false};
  std::atomic<Instant> next_look_{};

  Mutex changing_;
  // Guarded by `changing_`: the files in the directory, including those that are no longer used.
  Files files_;

  mutable RankedMutex<Rank::kIndex> mutex_;
  std::shared_ptr<const KeyParts> parts_ INLOG_GUARDED_BY(mutex_) =
      std::make_shared<const KeyParts>();
};

}  // namespace inlog::internal
