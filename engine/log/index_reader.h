// Reads an index file from its start, for tools that check or show it.
#pragma once

#include <optional>
#include <string>

#include "base/errors.h"
#include "format/wire.h"
#include "log/index.h"

namespace inlog::internal {

class IndexReader {
 public:
  // `file` must outlive the reader.
  IndexReader(File& file, Index::Kind kind) : file_(file), kind_(kind) {}

  // Returns nothing after the last whole entry.
  absl::StatusOr<std::optional<IndexEntry>> Next() {
    const size_t entry_bytes = Index::EntryBytes(kind_);
    if (in_.left() < entry_bytes) {
      buffer_.resize(entry_bytes * 1024);
      INLOG_ASSIGN_OR_RETURN(const size_t read, file_.Read(position_, buffer_));
      in_ = WireReader({buffer_.data(), read});
      if (read < entry_bytes) return std::nullopt;
    }
    position_ += entry_bytes;
    return Index::Decode(in_, kind_);
  }
  // The file position of the next entry.
  uint64_t position() const { return position_; }
  // Once Next has returned nothing: whether the file ends in a partial entry.
  bool is_torn() const { return in_.left() > 0; }

 private:
  File& file_;
  const Index::Kind kind_;
  uint64_t position_ = 0;
  std::string buffer_;
  WireReader in_;
};

}  // namespace inlog::internal
