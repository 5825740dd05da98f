#include "inlog/crc32_partitioner.h"

#include <isa-l/crc.h>

#include <atomic>
#include <memory>

#include "base/check.h"

namespace inlog {

int32_t Crc32PartitionForKey(std::string_view key, int32_t partitions) {
  INLOG_CHECK(partitions > 0);
  // zlib's CRC-32, which is not the CRC-32C of record batches.
  const auto* const bytes = reinterpret_cast<const unsigned char*>(key.data());
  const uint32_t hash = key.empty() ? 0 : crc32_gzip_refl(0, bytes, key.size());
  return static_cast<int32_t>(hash % static_cast<uint32_t>(partitions));
}

Partitioner Crc32Partitioner() {
  return
      [turn = std::make_shared<std::atomic<uint32_t>>()](const Record& record, int32_t partitions) {
        if (record.key && !record.key->empty())
          return Crc32PartitionForKey(*record.key, partitions);
        return static_cast<int32_t>(turn->fetch_add(1, std::memory_order_relaxed) %
                                    static_cast<uint32_t>(partitions));
      };
}

}  // namespace inlog
