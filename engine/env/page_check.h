// Touching a mapped page raises SIGBUS if the disk cannot read the page, or if the file has been
// shortened. MADV_POPULATE_READ takes the same page faults, but returns an error. So pages are
// checked with it before a reader gets them. Linux has it since 5.14; before that nothing is
// checked.
#pragma once

#include <cstdint>

#include "env/disk.h"

namespace inlog::internal {

// Makes the checked range of `cache` cover the bytes from `position` to `needed_end`, and for a
// sequential reader more, up to `data_end`. Returns false if a page cannot be read.
bool CheckPages(ViewCache& cache, uint64_t position, uint64_t needed_end, uint64_t data_end);

// As File::RecheckView. It makes a system call only for a reader that has paused.
bool RecheckPages(ViewCache& cache, bool holds_view);

}  // namespace inlog::internal
