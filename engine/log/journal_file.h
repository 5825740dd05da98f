// A broker's journal: copies of the newest batches of many logs, in one file, so that one sync
// makes them all durable. A file is removed once those logs are synced themselves, so there is none
// after a clean stop. log/journal_format.h describes the bytes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/partition_id.h"
#include "log/journal_format.h"
#include "log/log.h"

namespace inlog::internal {

// One thread at a time.
class JournalFile {
 public:
  // A log's batches must be replayed in order, so a later file needs a greater number.
  static absl::StatusOr<std::unique_ptr<JournalFile>> Create(const Env& env,
                                                             const std::string& directory,
                                                             int64_t number);

  const std::string& path() const { return path_; }
  uint64_t size_bytes() const { return encoder_.taken_bytes(); }

  // Adds to the next Write. False if the batches are not sound.
  bool Add(const PartitionId& log, std::string_view batches);
  // Call these three in turn. After an error nothing more may be written.
  absl::Status Write() { return appender_->Append(encoder_.Take()); }
  absl::Status Sync() { return file_->Sync(); }
  // Records that the sync succeeded, so that damage to what it covered is not taken for a torn end.
  absl::Status WriteSyncedSize();

 private:
  JournalFile(std::string path, std::unique_ptr<File> file, uint64_t salt);

  const std::string path_;
  const std::unique_ptr<File> file_;
  const std::unique_ptr<Appender> appender_;
  JournalEncoder encoder_;
};

// What an unclean stop left.
class FoundJournal {
 public:
  absl::Status Read(Disk& disk, const std::string& directory);
  // Appends to a recovered log the batches that go on from its end.
  absl::Status Replay(Log& log);
  // Whether it has batches of a log that was not replayed.
  bool has_leftovers() const { return !entries_.empty(); }
  // Whether it has batches that a log did not reach, since damage took those before them.
  bool has_strays() const { return has_strays_; }

  // kCorruption if bytes that were synced are bad. The sound entries are still replayed.
  const absl::Status& damage() const { return damage_; }

  // One of these is due once the logs are synced, and then a sync of the directory.
  absl::Status Remove(Disk& disk) const;
  absl::Status KeepAside(const Env& env, Reporter& reporter) const;

 private:
  struct FoundFile {
    std::string path;
    std::string contents;
  };

  std::vector<FoundFile> files_;
  std::map<PartitionId, std::vector<std::string_view>> entries_;
  bool has_strays_ = false;
  absl::Status damage_;
};

}  // namespace inlog::internal
