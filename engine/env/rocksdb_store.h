#pragma once

#include <memory>
#include <string>

#include "env/disk.h"

namespace inlog::internal {

enum class StoreSize : uint8_t {
  kSmall,  // Takes as little memory and disk as it can.
  kLarge,  // Takes up to about 50 MiB of memory, however much it holds.
};

// The store keeps `lock`, which is the directory's.
absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStore(const std::string& directory, bool create,
                                                        StoreSize size,
                                                        std::unique_ptr<DirectoryLock> lock);
// Changes nothing in `directory`, and keeps all of its files open.
absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStoreToRead(const std::string& directory);

}  // namespace inlog::internal
