// The file through which an engine shows other processes its picture. It is never synced, and means
// nothing once its writer has let go of the directory.
//
//   i64 the writer's DirectoryHolder::token   i64 edition   frames
//   a frame: u32 size, u32 CRC-32C, then writes that take effect together
//
// The first frame is a whole picture. When the rest has outgrown it, the next edition takes the
// place of the file.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "env/disk.h"
#include "env/store_rows.h"

namespace inlog::internal {

inline constexpr std::string_view kLiveFileName = "inlog.live";

// One thread at a time.
class LiveWriter {
 public:
  LiveWriter(Disk& disk, const std::string& directory, int64_t token);

  // `rows` is the whole picture, with `writes` in it. After an error, the next call makes up for
  // this one.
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

// One thread at a time.
class LiveReader {
 public:
  LiveReader(Disk& disk, const std::string& directory);

  // The token of whoever wrote the file last, or 0.
  int64_t LastWriter();
  // If the file is that writer's, brings `rows` up to date with it and adds to `changed` the keys
  // that this touched. Returns whether it is.
  absl::StatusOr<bool> Follow(int64_t token, StoreRows& rows, std::vector<std::string>& changed);
  // `rows` have been changed by other means.
  void Rewind() { followed_ = {}; }

 private:
  Disk& disk_;
  const std::string path_;
  // The token and the edition.
  std::pair<int64_t, int64_t> followed_;
  uint64_t position_ = 0;
};

}  // namespace inlog::internal
