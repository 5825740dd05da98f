// Reads all that can be read of a RocksDB store that is damaged.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "env/disk.h"

namespace inlog::internal {

// Ordered from the smallest loss to the greatest.
enum class SalvageLoss : uint8_t {
  kNothing,
  kLastWrites,  // The rows are as they were after some earlier write.
  kSomeRows,    // Any row may be missing, or have an earlier value.
};

// Writes the rows to `into`, and changes nothing in `directory`, which nobody may have open. Fails
// with kNotFound if it has no store.
absl::StatusOr<SalvageLoss> SalvageRocksDbStore(const std::shared_ptr<Disk>& disk,
                                                const std::string& directory, Store& into);

}  // namespace inlog::internal
