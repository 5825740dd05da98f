// The file in which an engine publishes its snapshot to other processes. The file is never synced,
// and is out of date once its writer has unlocked the directory.
//
//   i64 the writer's DirectoryHolder::token   i64 edition   frames
//   a frame: u32 size, u32 CRC-32C, then writes that take effect together
//
// The first frame is a whole snapshot. When the later frames have outgrown the first, the writer
// replaces the file with the next edition.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "env/disk.h"
#include "env/store_rows.h"

namespace inlog::internal {

inline constexpr std::string_view kLiveFileName = "inlog.live";

// Appends a frame for each change, and starts new editions. One thread at a time.
class LiveWriter {
 public:
  LiveWriter(Disk& disk, const std::string& directory, int64_t token);

  // `rows` is the whole snapshot, with `writes` already applied. After an error, the next call also
  // publishes the changes of the failed call.
  absl::Status Write(const std::vector<StoreWrite>& writes, const StoreRows& rows);
  void Close() { file_.reset(); }

 private:
  absl::Status StartEdition(const StoreRows& rows);

  Disk& disk_;
  const std::string path_;
  const int64_t token_;
  int64_t edition_ = 0;
  std::unique_ptr<File> file_;
  uint64_t size_ = 0;
  uint64_t size_max_ = 0;
};

// Reads the frames that were added since its last call. One thread at a time.
class LiveReader {
 public:
  LiveReader(Disk& disk, const std::string& directory);

  // The token of the file's last writer, or 0.
  int64_t LastWriter();
  // Returns whether the file's writer has `token`. If so, updates `rows` from the file, and adds
  // the keys of the affected rows to `changed`.
  absl::StatusOr<bool> Follow(int64_t token, StoreRows& rows, std::vector<std::string>& changed);
  // Makes the next Follow read the whole file. Call this after changing `rows` in any other way.
  void Rewind() { followed_ = {}; }

 private:
  Disk& disk_;
  const std::string path_;
  // The token and the edition.
  std::pair<int64_t, int64_t> followed_;
  uint64_t position_ = 0;
};

}  // namespace inlog::internal
