// What the calls that describe and alter settings take and return.
#pragma once

#include "rdkafka/admin/object.h"

namespace inlog::internal::rdkafka {

// Stands behind rd_kafka_ConfigEntry_t.
struct ConfigEntry : AdminObject {
  // In the order of Kafka's protocol.
  enum class Change : uint8_t { kSet, kDelete, kAppend, kSubtract };

  ConfigEntry(std::string_view setting, std::optional<std::string> text,
              rd_kafka_ConfigSource_t from = RD_KAFKA_CONFIG_SOURCE_UNKNOWN_CONFIG)
      : AdminObject(setting), value(std::move(text)), source(from) {}

  std::optional<std::string> value;
  rd_kafka_ConfigSource_t source;
  Change change = Change::kSet;
};

// Stands behind rd_kafka_ConfigResource_t.
struct ConfigResource : AdminObject {
  using AdminObject::AdminObject;

  // The application may give a type that the header does not have.
  int type = RD_KAFKA_RESOURCE_UNKNOWN;
  AdminObjects entries;
};

}  // namespace inlog::internal::rdkafka
