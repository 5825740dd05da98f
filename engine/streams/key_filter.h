#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace inlog::streams::internal {

// A Bloom filter of the hashes of keys. It grows with them, by adding parts, up to 16 MiB. Beyond
// 10 million keys it gives ever more false positives.
class KeyFilter {
 public:
  explicit KeyFilter(size_t keys_expected = 0)
      : first_blocks_(std::max<size_t>(keys_expected / kKeysPerBlock, 128)) {}

  bool MayHave(uint64_t hash) const {
    const Block bits = BitsOf(hash);
    return std::ranges::any_of(parts_, [&](const Part& part) {
      const Block& block = part[PlaceOf(hash, part)];
      uint64_t missing = 0;
      for (size_t i = 0; i < kWords; ++i) missing |= bits.words[i] & ~block.words[i];
      return missing == 0;
    });
  }
  void Prefetch(uint64_t hash) const {
    for (const Part& part : parts_) __builtin_prefetch(&part[PlaceOf(hash, part)]);
  }

  void Add(uint64_t hash) {
    if (MayHave(hash)) return;
    if (keys_ >= blocks_ * kKeysPerBlock && blocks_ < kBlocksMax) AddPart();
    const Block bits = BitsOf(hash);
    Block& block = parts_.back()[PlaceOf(hash, parts_.back())];
    for (size_t i = 0; i < kWords; ++i) block.words[i] |= bits.words[i];
    ++keys_;
  }

  size_t keys() const { return keys_; }

 private:
  static constexpr size_t kWords = 4;
  // A key has two bits in each word of one block, so testing a part reads one cache line.
  struct alignas(kWords * sizeof(uint64_t)) Block {
    std::array<uint64_t, kWords> words{};
  };
  using Part = std::vector<Block>;

  static constexpr size_t kBlocksMax = (size_t{16} << 20) / sizeof(Block);
  // A full part gives about 0.5% of false positives.
  static constexpr size_t kKeysPerBlock = 20;

  static size_t PlaceOf(uint64_t hash, const Part& part) {
    return ((hash >> 32) * part.size()) >> 32;
  }
  static Block BitsOf(uint64_t hash) {
    // The product's high bits depend on the whole hash, and not only on those that chose the block.
    uint64_t rest = (hash * 0x9e3779b97f4a7c15) >> 16;
    Block bits;
    for (uint64_t& word : bits.words) {
      word = uint64_t{1} << (rest & 63) | uint64_t{1} << ((rest >> 6) & 63);
      rest >>= 12;
    }
    return bits;
  }

  void AddPart() {
    const size_t blocks = std::min(std::max(2 * blocks_, first_blocks_), kBlocksMax - blocks_);
    parts_.emplace_back(blocks);
    blocks_ += blocks;
  }

  size_t first_blocks_;
  std::vector<Part> parts_;
  size_t blocks_ = 0;
  size_t keys_ = 0;
};

}  // namespace inlog::streams::internal
