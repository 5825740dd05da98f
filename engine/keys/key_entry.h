// What the key index knows about one record.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "format/batch.h"
#include "format/sip_hash.h"
#include "inlog/key_query.h"

namespace inlog::internal {

inline constexpr int kKeyHashBits = 40;

// The topic's id is random, so whoever chooses the keys cannot make them collide.
inline uint64_t HashKey(const TopicId& topic_id, std::string_view key) {
  Hash128 secret{};
  std::memcpy(secret.data(), topic_id.bytes.data(), sizeof secret);
  return SipHash(secret, key)[0] >> (64 - kKeyHashBits);
}

// An entry is only a hint. Its record may have another key with the same hash, may have moved or
// may be gone, so a reader always checks the log.
struct KeyEntry {
  static constexpr size_t kRecordBytesMax = (size_t{1} << (64 - kKeyHashBits)) - 1;

  uint64_t hash : kKeyHashBits = 0;
  // Zero if the record cannot be read alone, because it is compressed or too large.
  uint64_t record_bytes : 64 - kKeyHashBits = 0;
  Offset offset = 0;
  // Where the batch starts in its segment, and the record in its batch.
  uint32_t batch_position = 0;
  uint32_t record_position = 0;
  // RecordChecksum at a time when the whole batch was sound. With it, one record of a large batch
  // can be checked without reading the others.
  uint32_t record_checksum = 0;
  // Only in a KeyFile: protects the entry itself.
  uint32_t checksum = 0;
};
static_assert(sizeof(KeyEntry) == 32);

using KeyEntries = absl::InlinedVector<KeyEntry, 16>;

inline uint32_t RecordChecksum(std::string_view batch_header, std::string_view record) {
  return Crc32c(batch_header.substr(0, kBatchHeaderBytes)) ^ Crc32c(record);
}

// Asks for the entries with one hash. They are added to a KeyEntries in the order of `direction`,
// until it has `count` of them.
struct KeyLookup {
  uint64_t hash = 0;
  OffsetRange offsets;
  Direction direction = Direction::kForward;
  size_t count = 0;

  bool forward() const { return direction == Direction::kForward; }
  // The same lookup, for only those of its offsets that lie within `part`.
  KeyLookup Within(OffsetRange part) const {
    return {hash,
            {std::max(offsets.start, part.start), std::min(offsets.end, part.end)},
            direction,
            count};
  }
};

inline bool IsEmpty(OffsetRange offsets) { return offsets.start >= offsets.end; }

}  // namespace inlog::internal
