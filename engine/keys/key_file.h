// One file of a key index: an entry for each record with a key in a range of offsets. A file never
// changes, and a lookup needs nothing of it on the heap.
//
//   header      a KeyFileHeader, padded to 128 bytes
//   buckets     16 bytes for each range of hashes: a Bloom filter, and the number of its first
//   entry entries     KeyEntry, sorted by hash and then by offset
//
// Each of these items ends in its own checksum, which also covers its place and the file's random
// id. So a lookup checks only the few items that it reads. Numbers are in the machine's byte order:
// on another kind of machine the header fails its check, and the index is rebuilt.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keys/key_entry.h"
#include "log/log_contents.h"

namespace inlog::internal {

// The part of a log that a file was built from.
struct KeyFileOrigin {
  OffsetRange offsets;
  // The leader epoch of the last offset. A log that has this epoch has the same records up to
  // there.
  int64_t last_epoch = kNoEpoch;
  // Changes whenever the log is compacted. See CompactionStamp.
  uint64_t compaction_stamp = 0;
};

struct KeyFileHeader {
  uint64_t format = 0;
  TopicId topic_id;
  int64_t partition = 0;
  uint64_t file_id = 0;
  KeyFileOrigin origin;
  uint32_t buckets = 0;
  uint32_t entries = 0;
  uint32_t unused = 0;
  uint32_t checksum = 0;
};

// Safe to call from any thread. Damage gives kCorruption.
class KeyFile {
 public:
  static constexpr size_t kEntriesMax = size_t{1} << 27;

  // A file that belongs to another partition counts as damaged.
  static absl::StatusOr<std::shared_ptr<const KeyFile>> Open(const LogContext& log,
                                                             std::string path);
  // The size of a file with so many entries.
  static uint64_t SizeFor(size_t entries);

  KeyFile(std::string path, std::unique_ptr<File> file, const KeyFileHeader& header,
          std::shared_ptr<BudgetCharge> charge);

  const std::string& path() const { return path_; }
  const KeyFileOrigin& origin() const { return header_.origin; }
  size_t entries() const { return header_.entries; }

  absl::Status Find(const KeyLookup& lookup, KeyEntries& found) const;
  // Replaces `entries` with the next ones from number `first` on. None at the end of the file.
  absl::Status ReadEntries(size_t first, std::vector<KeyEntry>& entries) const;

 private:
  class BucketReader;

  absl::Status Damage() const;

  const std::string path_;
  const std::unique_ptr<File> file_;
  const KeyFileHeader header_;
  const uint64_t size_bytes_;
  const std::shared_ptr<BudgetCharge> charge_;
};

// Writes a KeyFile in one pass, with a fixed amount of memory. Belongs to one thread.
class KeyFileWriter {
 public:
  // `file` must outlive the writer.
  KeyFileWriter(File& file, const LogContext& log, const KeyFileOrigin& origin, size_t entries_max);

  // In the order of the file.
  absl::Status Add(KeyEntry entry);
  // Does not sync.
  absl::Status Finish();

 private:
  // Bytes on their way to one region of the file.
  struct Region {
    uint64_t position = 0;
    std::string buffer{};
  };

  template <typename Item>
  absl::Status Append(Region& region, Item item);
  absl::Status Flush(Region& region);
  absl::Status EndBucketsBefore(uint32_t bucket);

  File& file_;
  KeyFileHeader header_;
  Region buckets_;
  Region entries_;
  // The bucket that is being filled.
  uint32_t bucket_ = 0;
  uint32_t first_entry_ = 0;
  uint64_t filter_ = 0;
};

}  // namespace inlog::internal
