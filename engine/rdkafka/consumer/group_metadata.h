#pragma once

#include "inlog/types.h"
#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

// Stands behind rd_kafka_consumer_group_metadata_t.
class GroupMetadataHandle : public Opaque<GroupMetadataHandle, rd_kafka_consumer_group_metadata_t> {
 public:
  GroupMetadataHandle(GroupMetadata of, std::string instance)
      : member(std::move(of)), instance_id(std::move(instance)) {}

  const GroupMetadata member;
  const std::string instance_id;
};

}  // namespace inlog::internal::rdkafka
