// Touching a mapped page raises SIGBUS if the disk cannot read the page, or if the file has been
// shortened. MADV_POPULATE_READ takes the same page faults, but returns an error. So pages are
// checked with it before a reader gets them. Linux has it since 5.14; before that nothing is
// checked.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "env/disk.h"

namespace inlog::internal {

// Makes the checked range of `cache` cover the bytes from `position` to `needed_end`, and for a
// sequential reader more, up to `data_end`. Returns false if a page cannot be read.
bool CheckPages(ViewCache& cache, uint64_t position, uint64_t needed_end, uint64_t data_end);

// As File::RecheckView. It makes a system call only for a reader that has paused.
bool RecheckPages(ViewCache& cache, bool holds_view);

// Remembers which parts of one mapping were checked, for readers of small pieces. A system call for
// each piece would be most of their cost. Safe to call from any thread.
class CheckedPages {
 public:
  explicit CheckedPages(std::string_view mapped);

  // Returns false if a page between `position` and `end` cannot be read. The file has at least
  // `data_end` bytes.
  bool Check(uint64_t position, uint64_t end, uint64_t data_end);

 private:
  // Forgets the checks if the file has been shortened, or if they are so old that the pages may
  // have left memory.
  void Expire(uint64_t now, uint64_t data_end);

  const std::string_view mapped_;
  // A bit for each chunk that was checked whole.
  std::vector<std::atomic<uint64_t>> chunks_;
  // The data ends within a chunk, which was checked up to here.
  std::atomic<uint64_t> partial_end_{0};
  std::atomic<uint64_t> size_checked_at_{0};
  std::atomic<uint64_t> forgotten_at_{0};
};

}  // namespace inlog::internal
