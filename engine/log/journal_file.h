// A broker's journal: copies of the newest batches of many logs, in one file, so that one sync
// makes them all durable. A file is removed once those logs are synced themselves, so there is none
// after a clean stop.
//
// "<number>.journal" is a run of frames (format/frame.h), one for each sync. The first that is not
// sound ends it. A frame holds entries:
//
//   topic id (16 bytes), partition (4), size (varint), whole batches
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/partition_id.h"
#include "format/wire.h"
#include "log/log.h"

namespace inlog::internal {

// One thread at a time.
class JournalFile {
 public:
  // A log's batches must be replayed in order, so a later file needs a greater number.
  static absl::StatusOr<std::unique_ptr<JournalFile>> Create(Disk& disk,
                                                             const std::string& directory,
                                                             int64_t number);

  const std::string& path() const { return path_; }
  uint64_t size_bytes() const { return size_bytes_; }

  // Adds to the next frame. False if the batches are not sound.
  bool Add(const PartitionId& log, std::string_view batches);
  // After an error nothing more may be written.
  absl::Status WriteFrame();
  absl::Status Sync() { return file_->Sync(); }

 private:
  JournalFile(std::string path, std::unique_ptr<File> file);

  const std::string path_;
  const std::unique_ptr<File> file_;
  const std::unique_ptr<Appender> appender_;
  WireWriter entries_;
  uint64_t size_bytes_ = 0;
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

  // One of these is due once the logs are synced, and then a sync of the directory.
  absl::Status Remove(Disk& disk) const;
  absl::Status KeepAside(const Env& env, Reporter& reporter) const;

 private:
  struct FoundFile {
    std::string path;
    std::string contents;
  };

  void Index(std::string_view frames);

  std::vector<FoundFile> files_;
  std::map<PartitionId, std::vector<std::string_view>> entries_;
  bool has_strays_ = false;
};

}  // namespace inlog::internal
