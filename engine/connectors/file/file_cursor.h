#pragma once

#include <cstdint>
#include <string>

#include "connectors/file/plain_file.h"

namespace inlog::connect {

// How far one file has been read. It is the value of one of the source's positions.
struct FileCursor {
  static absl::StatusOr<FileCursor> Parse(const std::string& position);
  std::string ToPosition() const;

  // Where the file was seen last, and where it was before any rotation.
  std::string path{};
  std::string origin{};
  FileId id{};
  // The file's size and time when it was last read.
  uint64_t size = 0;
  int64_t modified_ns = 0;

  // Always at the end of a record.
  uint64_t offset = 0;
  int64_t lines = 0;
  Fingerprint fingerprint{};
};

}  // namespace inlog::connect
