// A Store on RocksDB. env/rocksdb/logs.h says what opening one does after a crash or damage.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "env/disk.h"

namespace inlog::internal {

enum class StoreSize : uint8_t {
  kSmall,  // Takes as little memory and disk as it can.
  kLarge,  // Takes about 12 MiB of memory, however much it holds.
};

struct RocksDbStoreOptions {
  // RocksDB's own threads call it too.
  std::shared_ptr<Disk> disk;
  std::string directory;
  StoreSize size = StoreSize::kSmall;
  // How much a small store writes to its log before it makes a table. A large one writes twice
  // as much.
  uint64_t buffer_bytes = kStoreBufferBytesMax;
  // Space that the store holds, and gives up when something else has filled the disk.
  uint64_t ballast_bytes = 0;
};

// As Disk::OpenStore, Disk::OpenStoreToRead and Disk::CheckStoreFiles.
absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStore(RocksDbStoreOptions options, OpenMode mode);
absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStoreToRead(const RocksDbStoreOptions& options);
absl::Status CheckRocksDbStoreFiles(const RocksDbStoreOptions& options);

}  // namespace inlog::internal
