// Reads a segment that Kafka wrote. Its offsets may have gaps, and it may end in zeros or in part
// of a batch. This only finds where each batch is. The caller must check checksums and offsets.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "env/disk.h"
#include "format/batch.h"

namespace inlog::internal {

// Belongs to one thread.
class KafkaSegment {
 public:
  // What follows the last batch.
  enum class Tail : uint8_t { kNothing, kZeros, kPartOfABatch, kGarbage };

  static absl::StatusOr<KafkaSegment> Open(Disk& disk, const std::string& path);

  // Returns the next batch, which is valid until the next call, or nothing after the last batch. A
  // message of an older format fails with kUnsupportedFormat.
  absl::StatusOr<std::optional<BatchView>> Next();
  // The file position of the batch that Next will return.
  uint64_t position() const { return position_; }
  uint64_t size() const { return size_; }
  // Call this after Next has returned nothing.
  absl::StatusOr<Tail> JudgeTail();

 private:
  KafkaSegment(std::string path, std::unique_ptr<File> file, uint64_t size)
      : path_(std::move(path)), file_(std::move(file)), size_(size) {}
  absl::Status Load(size_t size);

  std::string path_;
  std::unique_ptr<File> file_;
  uint64_t size_;
  uint64_t position_ = 0;
  // The bytes that are loaded, starting at `position_`.
  Bytes ahead_;
  ViewCache cache_;
};

}  // namespace inlog::internal
