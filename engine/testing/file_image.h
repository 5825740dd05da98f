// One file's bytes: what the page cache shows, what the disk holds, and the changes in between.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "inlog/testing/disk.h"
#include "testing/rng.h"

namespace inlog::internal {

// Decides what survives a power cut. Of n unsynced changes to one sector, or to a file's size, the
// first `Draw(n)` survive.
class Survival {
 public:
  Survival(testing::Unsynced unsynced, Rng& rng);
  size_t Draw(size_t changes);

 private:
  Rng& rng_;
  // Chances out of 8: that all changes survive, and that a random number of them do.
  uint64_t all_ = 0;
  uint64_t some_ = 0;
};

class FileImage {
 public:
  static constexpr uint64_t kSectorBytes = 512;

  std::string_view cached() const { return cached_; }
  void Write(uint64_t position, std::string_view bytes);
  void Resize(uint64_t size);

  // A sync covers the changes that were made before it began, and no later one.
  uint64_t BeginSync() const { return settled_ + changes_.size(); }
  // If the sync failed, the changes' sizes are stored but their sectors never will be, as in Linux.
  void EndSync(uint64_t begun, bool failed);
  // Returns whether the file is left in a state that it never had in the cache.
  bool PowerCut(Survival survival);

  // These two act on the disk and the cache alike.
  void Replace(std::string_view contents);
  void FlipBit(uint64_t bit);

 private:
  // Whole sectors from `position`, as the cache held them, and the file's size at that moment.
  struct Change {
    uint64_t position = 0;
    std::string sectors;
    uint64_t size = 0;
  };

  std::string cached_;
  std::string durable_;
  std::deque<Change> changes_;
  uint64_t settled_ = 0;  // How many changes have left changes_.
};

}  // namespace inlog::internal
