#include "keys/key_file.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "base/check.h"
#include "base/errors.h"
#include "log/batch_scanner.h"

namespace inlog::internal {
namespace {

constexpr uint64_t kKeyFileFormat = 0x696e6c6f'676b6901;
constexpr uint64_t kKeyHeaderBytes = 128;
constexpr size_t kEntriesPerBucket = 8;
constexpr size_t kKeyBufferBytes = size_t{128} << 10;

// After the last bucket comes one more, which only says where the entries end.
struct Bucket {
  uint64_t filter = 0;
  uint32_t first_entry = 0;
  uint32_t checksum = 0;
};

// The number is odd, so that the entries start at a multiple of their size.
uint32_t BucketsFor(size_t entries) {
  return static_cast<uint32_t>(entries / kEntriesPerBucket) | 1;
}

// The high bits of a hash choose its bucket, and the low bits its part of the filter.
uint32_t BucketOf(uint64_t hash, uint32_t buckets) {
  return static_cast<uint32_t>(((hash >> 8) * buckets) >> (kKeyHashBits - 8));
}
uint64_t FilterBitsOf(uint64_t hash) {
  return (uint64_t{1} << (hash & 63)) | (uint64_t{1} << ((hash >> 6) & 63)) |
         (uint64_t{1} << ((hash >> 12) & 63));
}

uint64_t BucketPosition(uint64_t bucket) { return kKeyHeaderBytes + (bucket * sizeof(Bucket)); }
uint64_t EntryPosition(uint32_t buckets, uint64_t entry) {
  return BucketPosition(uint64_t{buckets} + 1) + (entry * sizeof(KeyEntry));
}

template <typename Item>
uint32_t ItemChecksum(const char* bytes, uint64_t file_id, uint64_t position) {
  static_assert(offsetof(Item, checksum) + sizeof(uint32_t) == sizeof(Item));
  return Crc32c({bytes, offsetof(Item, checksum)}) ^ static_cast<uint32_t>(file_id + position);
}

// Returns false if the item fails its checksum.
template <typename Item>
bool LoadItem(const char* bytes, uint64_t file_id, uint64_t position, Item& item) {
  std::memmove(&item, bytes, sizeof item);
  return item.checksum == ItemChecksum<Item>(bytes, file_id, position);
}

}  // namespace

// Reads the entries of one bucket in any order. A key with many records makes its bucket large, so
// only a block of it is loaded at a time.
class KeyFile::BucketReader {
 public:
  BucketReader(const KeyFile& file, size_t first, size_t end)
      : file_(file), first_(first), end_(end) {}

  absl::Status Read(size_t number, KeyEntry& entry) {
    constexpr size_t kBlockEntries = 64;
    INLOG_DCHECK(number >= first_ && number < end_);
    const size_t block = number - ((number - first_) % kBlockEntries);
    const uint64_t position = EntryPosition(file_.header_.buckets, block);
    if (block != loaded_block_) {
      const size_t size = std::min(kBlockEntries, end_ - block) * sizeof(KeyEntry);
      INLOG_ASSIGN_OR_RETURN(bytes_, file_.file_->ViewPiece(position, size, file_.size_bytes_));
      loaded_block_ = block;
      // Each step of the search would otherwise wait for its own cache line.
      for (size_t line = 0; line < std::min<size_t>(size, 1024); line += kCacheLineBytes)
        Prefetch(reinterpret_cast<uintptr_t>(bytes_.data.data()) + line);
    }
    const size_t at = (number - block) * sizeof(KeyEntry);
    return LoadItem(bytes_.data.data() + at, file_.header_.file_id, position + at, entry)
               ? absl::OkStatus()
               : file_.Damage();
  }

  // The number of the first entry that is not before this hash and offset.
  absl::StatusOr<size_t> LowerBound(uint64_t hash, Offset offset) {
    size_t low = first_;
    for (size_t high = end_; low < high;) {
      const size_t middle = low + ((high - low) / 2);
      KeyEntry entry;
      INLOG_RETURN_IF_ERROR(Read(middle, entry));
      if (entry.hash < hash || (entry.hash == hash && entry.offset < offset)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 private:
  const KeyFile& file_;
  const size_t first_;
  const size_t end_;
  size_t loaded_block_ = SIZE_MAX;
  Bytes bytes_;
};

absl::StatusOr<std::shared_ptr<const KeyFile>> KeyFile::Open(const LogContext& log,
                                                             std::string path) {
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, log.env.disk->Open(path, OpenMode::kExisting));
  std::array<char, sizeof(KeyFileHeader)> bytes{};
  INLOG_RETURN_IF_ERROR(file->Read(0, bytes).status());
  INLOG_ASSIGN_OR_RETURN(const uint64_t size, file->Size());
  KeyFileHeader header;
  if (!LoadItem(bytes.data(), 0, 0, header) || header.format != kKeyFileFormat ||
      header.topic_id != log.topic_id || header.partition != log.name.partition ||
      size != EntryPosition(header.buckets, header.entries)) {
    return Error(Reason::kCorruption, "%s has a bad header or size", path);
  }
  std::shared_ptr<BudgetCharge> charge = BudgetCharge::For(log.env.disk->budget, size);
  if (charge != nullptr) file->HoldWithViews(charge);
  return std::make_shared<const KeyFile>(std::move(path), std::move(file), header,
                                         std::move(charge));
}

uint64_t KeyFile::SizeFor(size_t entries) { return EntryPosition(BucketsFor(entries), entries); }

KeyFile::KeyFile(std::string path, std::unique_ptr<File> file, const KeyFileHeader& header,
                 std::shared_ptr<BudgetCharge> charge)
    : path_(std::move(path)),
      file_(std::move(file)),
      header_(header),
      size_bytes_(EntryPosition(header.buckets, header.entries)),
      charge_(std::move(charge)) {}

absl::Status KeyFile::Damage() const {
  return Error(Reason::kCorruption, "%s fails a checksum", path_);
}

absl::Status KeyFile::Find(const KeyLookup& lookup, KeyEntries& found) const {
  const uint64_t position = BucketPosition(BucketOf(lookup.hash, header_.buckets));
  INLOG_ASSIGN_OR_RETURN(const Bytes bytes,
                         file_->ViewPiece(position, 2 * sizeof(Bucket), size_bytes_));
  Bucket bucket;
  if (!LoadItem(bytes.data.data(), header_.file_id, position, bucket)) return Damage();
  if ((~bucket.filter & FilterBitsOf(lookup.hash)) != 0) return absl::OkStatus();
  Bucket next;
  if (!LoadItem(bytes.data.data() + sizeof next, header_.file_id, position + sizeof next, next) ||
      next.first_entry > header_.entries)
    return Damage();

  BucketReader reader(*this, bucket.first_entry, next.first_entry);
  const bool forward = lookup.forward();
  INLOG_ASSIGN_OR_RETURN(
      size_t number,
      reader.LowerBound(lookup.hash, forward ? lookup.offsets.start : lookup.offsets.end));
  while (found.size() < lookup.count &&
         (forward ? number < next.first_entry : number > bucket.first_entry)) {
    KeyEntry entry;
    INLOG_RETURN_IF_ERROR(reader.Read(forward ? number++ : --number, entry));
    if (entry.hash != lookup.hash || entry.offset < lookup.offsets.start ||
        entry.offset >= lookup.offsets.end)
      break;
    found.push_back(entry);
  }
  return absl::OkStatus();
}

absl::Status KeyFile::ReadEntries(size_t first, std::vector<KeyEntry>& entries) const {
  INLOG_CHECK(first <= header_.entries);
  entries.resize(std::min(header_.entries - first, kKeyBufferBytes / sizeof(KeyEntry)));
  if (entries.empty()) return absl::OkStatus();
  uint64_t position = EntryPosition(header_.buckets, first);
  const std::span bytes(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(KeyEntry));
  INLOG_ASSIGN_OR_RETURN(const size_t read, file_->Read(position, bytes));
  if (read < bytes.size()) return Damage();
  for (KeyEntry& entry : entries) {
    if (!LoadItem(reinterpret_cast<const char*>(&entry), header_.file_id, position, entry))
      return Damage();
    position += sizeof entry;
  }
  return absl::OkStatus();
}

KeyFileWriter::KeyFileWriter(File& file, const LogContext& log, const KeyFileOrigin& origin,
                             size_t entries_max)
    : file_(file),
      header_{.format = kKeyFileFormat,
              .topic_id = log.topic_id,
              .partition = log.name.partition,
              .file_id = log.env.scheduler->Random(),
              .origin = origin,
              .buckets = BucketsFor(entries_max)},
      buckets_{BucketPosition(0)},
      entries_{EntryPosition(header_.buckets, 0)} {
  INLOG_CHECK(entries_max <= KeyFile::kEntriesMax);
}

template <typename Item>
absl::Status KeyFileWriter::Append(Region& region, Item item) {
  const char* const bytes = reinterpret_cast<const char*>(&item);
  item.checksum =
      ItemChecksum<Item>(bytes, header_.file_id, region.position + region.buffer.size());
  region.buffer.append(bytes, sizeof item);
  return region.buffer.size() < kKeyBufferBytes ? absl::OkStatus() : Flush(region);
}

absl::Status KeyFileWriter::Flush(Region& region) {
  if (region.buffer.empty()) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(file_.Write(region.position, region.buffer));
  region.position += region.buffer.size();
  region.buffer.clear();
  return absl::OkStatus();
}

absl::Status KeyFileWriter::EndBucketsBefore(uint32_t bucket) {
  INLOG_DCHECK(bucket >= bucket_);
  for (; bucket_ < bucket; ++bucket_) {
    INLOG_RETURN_IF_ERROR(Append(
        buckets_, Bucket{std::exchange(filter_, 0), std::exchange(first_entry_, header_.entries)}));
  }
  return absl::OkStatus();
}

absl::Status KeyFileWriter::Add(KeyEntry entry) {
  INLOG_DCHECK(entry.offset >= header_.origin.offsets.start &&
               entry.offset < header_.origin.offsets.end);
  INLOG_RETURN_IF_ERROR(EndBucketsBefore(BucketOf(entry.hash, header_.buckets)));
  filter_ |= FilterBitsOf(entry.hash);
  ++header_.entries;
  return Append(entries_, entry);
}

absl::Status KeyFileWriter::Finish() {
  INLOG_RETURN_IF_ERROR(EndBucketsBefore(header_.buckets + 1));
  INLOG_RETURN_IF_ERROR(Flush(buckets_));
  INLOG_RETURN_IF_ERROR(Flush(entries_));
  INLOG_RETURN_IF_ERROR(file_.Truncate(entries_.position));
  const char* const bytes = reinterpret_cast<const char*>(&header_);
  header_.checksum = ItemChecksum<KeyFileHeader>(bytes, 0, 0);
  return file_.Write(0, {bytes, sizeof header_});
}

}  // namespace inlog::internal
