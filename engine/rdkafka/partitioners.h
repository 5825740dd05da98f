#pragma once

#include "rdkafka/conf.h"

namespace inlog::internal::rdkafka {

// `name` is a valid value of the setting "partitioner".
PartitionerCallback FindPartitioner(std::string_view name);

// Whether the partitioner sends all null keys to one fixed partition.
bool HashesNullKeys(PartitionerCallback partitioner);

}  // namespace inlog::internal::rdkafka
