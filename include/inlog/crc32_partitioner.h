// librdkafka's way to choose partitions, for topics that programs on librdkafka have written.
#pragma once

#include <cstdint>
#include <string_view>

#include "inlog/producer.h"

namespace inlog {

// The partition that librdkafka gives this key by default. `partitions` is at least 1.
int32_t Crc32PartitionForKey(std::string_view key, int32_t partitions);

// For ProducerOptions::partitioner. Records with a null or empty key go to the partitions in turn,
// so such records of one AppendBatch must name their partition. Safe to call from any thread.
Partitioner Crc32Partitioner();

}  // namespace inlog
