// How much of each of a store's append-only files is known to be synced. Without this, a file that
// was shortened, replaced or deleted looks the same as a file whose last write was torn.
//
// The lengths are in the file SYNCED in the store's directory. It is one sector, rewritten in
// place:
//
//   u32 CRC-32C of the rest; a count; for each file its name and the two lengths; zeros
//
// A length is written after each sync and before the write is acknowledged, but is not synced
// itself. So the lengths are exact after the death of a process, and can be too low after a power
// cut. They are never too high.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "env/disk.h"

namespace inlog::internal {

inline constexpr std::string_view kSyncedLengthsFileName = "SYNCED";

struct SyncedLength {
  uint64_t bytes = 0;
  uint64_t bytes_before_last_write = 0;
};

// What reading one of those files from its start has found.
struct RecordScan {
  // Where the last whole record ends, before any bad one.
  uint64_t sound_bytes = 0;
  // A sound record starts after the bad record. Each record is synced before the next is written,
  // so the bad record cannot be a torn write.
  bool has_later_record = false;

  // OK if all that follows the sound records is a torn write. Otherwise kCorruption.
  absl::Status Check(const std::string& path, SyncedLength synced) const;
  // If this is true, the store still opens, as it does after a torn write, and reports the loss.
  bool LacksOnlyLastWrite(SyncedLength synced) const {
    return !has_later_record && sound_bytes >= synced.bytes_before_last_write;
  }
};

// Reads and writes one store's SYNCED file. One thread at a time.
class SyncedLengths {
 public:
  // By the file's name.
  using Files = std::map<std::string, SyncedLength, std::less<>>;

  // Nothing if SYNCED is missing, as in a store of format 1, or damaged.
  static absl::StatusOr<std::optional<Files>> Read(Disk& disk, const std::string& directory);
  // Replaces the contents of SYNCED with `files`. The file is synced, but its directory is not.
  static absl::StatusOr<SyncedLengths> Create(Disk& disk, const std::string& directory,
                                              Files files);
  // Continues from `files`, which Read has returned.
  static absl::StatusOr<SyncedLengths> Resume(Disk& disk, const std::string& directory,
                                              Files files);

  // Records that the file's first `bytes` bytes, and its entry in the directory, are synced.
  absl::Status Note(const std::string& name, uint64_t bytes);
  // Must succeed before the file is removed. Durable on return.
  absl::Status Forget(const std::string& name);

 private:
  SyncedLengths(std::unique_ptr<File> file, Files files)
      : file_(std::move(file)), files_(std::move(files)) {}

  absl::Status Write();

  std::unique_ptr<File> file_;
  Files files_;
};

// Lets the store in `directory` open although the end of its write-ahead log is lost.
absl::Status AcceptLostWrites(Disk& disk, const std::string& directory);

}  // namespace inlog::internal
