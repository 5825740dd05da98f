// How a run knows that what was consumed is what was produced.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace inlog::load {

// SplitMix64's last step.
inline uint64_t Scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// A digest of records that does not depend on their order. It covers the length and both ends of
// each key and value. Hashing every byte would cost as much as the engine's own work, which
// checksums every byte.
struct Tally {
  // For a Record or a RecordView that has a value.
  template <typename AnyRecord>
  void Add(const AnyRecord& record) {
    const uint64_t key = record.key ? Scramble(Ends(*record.key)) : 0;
    ++records;
    bytes += static_cast<int64_t>(record.value->size());
    digest += Scramble(Ends(*record.value) + key + (uint64_t{record.headers.size()} << 32));
  }

  void Merge(const Tally& other) {
    records += other.records;
    bytes += other.bytes;
    digest += other.digest;
  }

  // What has been added since this tally was `earlier`.
  Tally Since(const Tally& earlier) const {
    return {records - earlier.records, bytes - earlier.bytes, digest - earlier.digest};
  }

  static uint64_t Ends(std::string_view text) {
    uint64_t first = 0;
    uint64_t last = 0;
    if (text.size() >= sizeof first) {
      std::memcpy(&first, text.data(), sizeof first);
      std::memcpy(&last, text.data() + text.size() - sizeof last, sizeof last);
    } else {
      for (const char byte : text) first = first << 8 | static_cast<unsigned char>(byte);
    }
    return (first * 0x9E3779B97F4A7C15 + last) * 0x9E3779B97F4A7C15 + text.size();
  }

  friend bool operator==(const Tally&, const Tally&) = default;

  int64_t records = 0;
  // The total size of the values.
  int64_t bytes = 0;
  uint64_t digest = 0;
};

}  // namespace inlog::load
