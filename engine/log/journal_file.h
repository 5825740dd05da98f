// A broker's journal holds copies of the newest batches of many logs, and the newest changes to the
// metadata, so that one sync makes them all durable. A journal file is removed once those logs and
// the metadata are synced, so there is none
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

// Writes one journal file. One thread at a time.
class JournalFile {
 public:
  // A log's batches must be replayed in order, so a later file needs a greater number.
  static absl::StatusOr<std::unique_ptr<JournalFile>> Create(const Env& env,
                                                             const std::string& directory,
                                                             int64_t number);

  const std::string& path() const { return path_; }
  uint64_t size_bytes() const { return encoder_.taken_bytes(); }

  // Adds `batches` to the next Write. Returns false, and adds nothing, if they are not sound.
  bool Add(const PartitionId& log, std::string_view batches);
  void AddMetadata(std::string_view change) { encoder_.Add({kMetadataJournalKey, change}); }
  // Call Write, Sync and WriteSyncedSize in that order. After an error nothing more may be written.
  absl::Status Write() { return appender_->Append(encoder_.Take()); }
  absl::Status Sync() { return file_->Sync(); }
  // Records that the sync succeeded, so that damage to the synced bytes is not mistaken for a torn
  // write.
  absl::Status WriteSyncedSize();

 private:
  JournalFile(std::string path, std::unique_ptr<File> file, uint64_t salt);

  const std::string path_;
  const std::unique_ptr<File> file_;
  const std::unique_ptr<Appender> appender_;
  JournalEncoder encoder_;
};

// The journal files that an unclean stop left. Read them, recover each log, and then Replay it.
class FoundJournal {
 public:
  absl::Status Read(Disk& disk, const std::string& directory);
  // The changes to the metadata, oldest first. They point into this object.
  const std::vector<std::string_view>& metadata() const { return metadata_; }
  // Appends to a recovered log the batches that continue from its end.
  absl::Status Replay(Log& log);
  // Whether the journal has batches of a log that was not replayed.
  bool has_leftovers() const { return !entries_.empty(); }
  // Whether some batches could not be replayed because damage destroyed the batches before them.
  bool has_strays() const { return has_strays_; }

  // kCorruption if bytes that were synced are bad. The sound entries are still replayed.
  const absl::Status& damage() const { return damage_; }

  // Once the logs are synced, call one of these two, and then sync the directory.
  absl::Status Remove(Disk& disk) const;
  absl::Status KeepAside(const Env& env, Reporter& reporter) const;

 private:
  struct FoundFile {
    std::string path;
    std::string contents;
  };

  std::vector<FoundFile> files_;
  std::map<PartitionId, std::vector<std::string_view>> entries_;
  std::vector<std::string_view> metadata_;
  bool has_strays_ = false;
  absl::Status damage_;
};

}  // namespace inlog::internal
