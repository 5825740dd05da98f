// The compression of a batch's records, in the framings that Kafka's Java client reads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "inlog/types.h"

namespace inlog::internal {

// The limit on the decompressed size of a batch's records. A larger batch is stored uncompressed.
inline constexpr size_t kExpandedBytesMax = size_t{64} << 20;

// A buffer that grows without zeroing its new bytes.
class ByteBuffer {
 public:
  char* data() const { return data_.get(); }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  std::string_view view() const { return {data(), size_}; }

  void Reserve(size_t capacity);
  // Returns room for `bytes` more bytes. Call Resize after filling it.
  char* Room(size_t bytes) {
    if (size_ + bytes > capacity_) Reserve(std::max(size_ + bytes, 2 * capacity_));
    return data() + size_;
  }
  void Resize(size_t size) { size_ = size; }
  void Append(std::string_view bytes);

 private:
  std::unique_ptr<char[]> data_;  // NOLINT(modernize-avoid-c-arrays): not zeroed.
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Appends to `out`. `codec` is not kNone, and `records` is within kExpandedBytesMax.
void Compress(Compression codec, std::string_view records, ByteBuffer& out);
// `out` must be empty, and its capacity is a guess at the size. `codec` is the batch's three codec
// bits. Safe on any bytes: fails with kCorruption and a short description.
absl::Status Decompress(unsigned codec, std::string_view compressed, ByteBuffer& out);

}  // namespace inlog::internal
