#include "testing/file_image.h"

#include <algorithm>
#include <map>

namespace inlog::internal {

Survival::Survival(testing::Unsynced unsynced, Rng& rng) : rng_(rng) {
  if (unsynced == testing::Unsynced::kKept) all_ = 8;
  if (unsynced != testing::Unsynced::kTorn || rng.OneIn(4)) return;
  all_ = rng.Below(9);
  some_ = rng.Below(9 - all_);
}

size_t Survival::Draw(size_t changes) {
  const uint64_t draw = rng_.Below(8);
  if (draw < all_) return changes;
  return draw < all_ + some_ ? rng_.Below(changes + 1) : 0;
}

void FileImage::Write(uint64_t position, std::string_view bytes) {
  if (bytes.empty()) return;
  const uint64_t end = position + bytes.size();
  if (end > cached_.size()) cached_.resize(end);
  cached_.replace(position, bytes.size(), bytes);
  const uint64_t first = position / kSectorBytes * kSectorBytes;
  const uint64_t past = (end + kSectorBytes - 1) / kSectorBytes * kSectorBytes;
  changes_.push_back({first, cached_.substr(first, past - first), cached_.size()});
}

void FileImage::Resize(uint64_t size) {
  if (size == cached_.size()) return;
  cached_.resize(size);
  changes_.push_back({0, {}, size});
}

void FileImage::EndSync(uint64_t begun, bool failed) {
  for (; settled_ < begun; ++settled_, changes_.pop_front()) {
    const Change& change = changes_.front();
    durable_.resize(change.size);
    if (!failed) durable_.replace(change.position, change.sectors.size(), change.sectors);
  }
}

bool FileImage::PowerCut(Survival survival) {
  const size_t count = changes_.size();
  const size_t sizes_kept = survival.Draw(count);
  const uint64_t final_size = sizes_kept == 0 ? durable_.size() : changes_[sizes_kept - 1].size;
  std::map<uint64_t, size_t> kept_by_sector;
  bool lost_one = false;
  bool reordered = false;
  // Copies the range [from, to) of change `index` to those sectors in which the change survives.
  // Writes zeros if `bytes` is empty.
  const auto land = [&](size_t index, uint64_t from, uint64_t to, std::string_view bytes) {
    for (uint64_t at = from, next = 0; at < std::min(to, final_size); at = next) {
      next = std::min({((at / kSectorBytes) + 1) * kSectorBytes, to, final_size});
      const auto [kept, is_new] = kept_by_sector.try_emplace(at / kSectorBytes);
      if (is_new) kept->second = survival.Draw(count);
      if (index >= kept->second) {
        lost_one = true;
      } else if (bytes.empty()) {
        durable_.replace(at, next - at, next - at, '\0');
      } else {
        reordered |= lost_one;
        durable_.replace(at, next - at, bytes.substr(at - from, next - at));
      }
    }
  };

  uint64_t size = durable_.size();
  durable_.resize(final_size);
  for (size_t i = 0; i < count; ++i) {
    const Change& change = changes_[i];
    // A truncation that is not on the disk has freed no block.
    if (i < sizes_kept) land(i, change.size, size, {});
    land(i, change.position, change.position + change.sectors.size(), change.sectors);
    size = change.size;
  }
  Replace(std::string(durable_));
  return reordered;
}

void FileImage::Replace(std::string_view contents) {
  cached_ = contents;
  durable_ = contents;
  settled_ += changes_.size();
  changes_.clear();
}

void FileImage::FlipBit(uint64_t bit) {
  const auto flip = [bit](std::string& bytes, uint64_t start) {
    if (bit / 8 < start || bit / 8 - start >= bytes.size()) return;
    char& byte = bytes[(bit / 8) - start];
    byte = static_cast<char>(static_cast<unsigned char>(byte) ^ (1U << (bit % 8)));
  };
  flip(cached_, 0);
  flip(durable_, 0);
  for (Change& change : changes_) flip(change.sectors, change.position);
}

}  // namespace inlog::internal
