#include "rdkafka/admin/config_resource.h"

#include <array>

namespace inlog::internal::rdkafka {

extern "C" {

const char* rd_kafka_ConfigSource_name(rd_kafka_ConfigSource_t confsource) {
  static constexpr std::array kNames{"UNKNOWN_CONFIG",
                                     "DYNAMIC_TOPIC_CONFIG",
                                     "DYNAMIC_BROKER_CONFIG",
                                     "DYNAMIC_DEFAULT_BROKER_CONFIG",
                                     "STATIC_BROKER_CONFIG",
                                     "DEFAULT_CONFIG",
                                     "DYNAMIC_BROKER_LOGGER_CONFIG",
                                     "CLIENT_METRICS_CONFIG",
                                     "GROUP_CONFIG"};
  return NameAt(NumberOf(confsource), kNames);
}
const char* rd_kafka_ResourceType_name(rd_kafka_ResourceType_t restype) {
  static constexpr std::array kNames{"UNKNOWN", "ANY",    "TOPIC",
                                     "GROUP",   "BROKER", "TRANSACTIONAL_ID"};
  return NameAt(NumberOf(restype), kNames);
}

const char* rd_kafka_ConfigEntry_name(const rd_kafka_ConfigEntry_t* entry) {
  return ObjectOf(entry).name.c_str();
}
const char* rd_kafka_ConfigEntry_value(const rd_kafka_ConfigEntry_t* entry) {
  const std::optional<std::string>& value = ObjectOf<ConfigEntry>(entry).value;
  return value ? value->c_str() : nullptr;
}
rd_kafka_ConfigSource_t rd_kafka_ConfigEntry_source(const rd_kafka_ConfigEntry_t* entry) {
  return ObjectOf<ConfigEntry>(entry).source;
}
int rd_kafka_ConfigEntry_is_read_only(const rd_kafka_ConfigEntry_t* entry) {
  return rd_kafka_ConfigEntry_source(entry) == RD_KAFKA_CONFIG_SOURCE_STATIC_BROKER_CONFIG;
}
int rd_kafka_ConfigEntry_is_default(const rd_kafka_ConfigEntry_t* entry) {
  return rd_kafka_ConfigEntry_source(entry) == RD_KAFKA_CONFIG_SOURCE_DEFAULT_CONFIG;
}
int rd_kafka_ConfigEntry_is_sensitive(const rd_kafka_ConfigEntry_t* /*entry*/) { return 0; }
int rd_kafka_ConfigEntry_is_synonym(const rd_kafka_ConfigEntry_t* /*entry*/) { return 0; }
const rd_kafka_ConfigEntry_t** rd_kafka_ConfigEntry_synonyms(
    const rd_kafka_ConfigEntry_t* /*entry*/, size_t* cntp) {
  return NoElements<const rd_kafka_ConfigEntry_t*>(cntp);
}

rd_kafka_ConfigResource_t* rd_kafka_ConfigResource_new(rd_kafka_ResourceType_t restype,
                                                       const char* resname) {
  if (NumberOf(restype) < 0 || Text(resname).empty()) return nullptr;
  auto* const resource = new ConfigResource(resname);
  resource->type = NumberOf(restype);
  return HandleOf<rd_kafka_ConfigResource_t>(resource);
}
void rd_kafka_ConfigResource_destroy(rd_kafka_ConfigResource_t* config) { DestroyObject(config); }
void rd_kafka_ConfigResource_destroy_array(rd_kafka_ConfigResource_t** config, size_t config_cnt) {
  DestroyObjects(config, config_cnt);
}

Code rd_kafka_ConfigResource_set_config(rd_kafka_ConfigResource_t* config, const char* name,
                                        const char* value) {
  if (Text(name).empty()) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  ObjectOf<ConfigResource>(config).entries.Add<ConfigEntry>(name, OptionalText(value));
  return kNoError;
}

#if RD_KAFKA_VERSION >= 0x02020000
rd_kafka_error_t* rd_kafka_ConfigResource_add_incremental_config(
    rd_kafka_ConfigResource_t* config, const char* name, rd_kafka_AlterConfigOpType_t op_type,
    const char* value) {
  const auto refuse = [](const char* why) {
    return Failure(RD_KAFKA_RESP_ERR__INVALID_ARG, why).ToCaller();
  };
  if (NumberOf(op_type) < 0 || NumberOf(op_type) >= RD_KAFKA_ALTER_CONFIG_OP_TYPE__CNT)
    return refuse("the kind of change is unknown");
  if (Text(name).empty()) return refuse("a setting needs a name");
  const auto change = static_cast<ConfigEntry::Change>(op_type);
  const bool deletes = change == ConfigEntry::Change::kDelete;
  if (value == nullptr && !deletes) return refuse("this kind of change needs a value");
  AdminObjects& entries = ObjectOf<ConfigResource>(config).entries;
  entries.Add<ConfigEntry>(name, OptionalText(deletes ? nullptr : value)).change = change;
  return nullptr;
}
#endif

const rd_kafka_ConfigEntry_t** rd_kafka_ConfigResource_configs(
    const rd_kafka_ConfigResource_t* config, size_t* cntp) {
  return ObjectOf<ConfigResource>(config).entries.Handles<rd_kafka_ConfigEntry_t>(cntp);
}
rd_kafka_ResourceType_t rd_kafka_ConfigResource_type(const rd_kafka_ConfigResource_t* config) {
  const int type = ObjectOf<ConfigResource>(config).type;
  return type < RD_KAFKA_RESOURCE__CNT ? static_cast<rd_kafka_ResourceType_t>(type)
                                       : RD_KAFKA_RESOURCE_UNKNOWN;
}
const char* rd_kafka_ConfigResource_name(const rd_kafka_ConfigResource_t* config) {
  return ObjectOf(config).name.c_str();
}
Code rd_kafka_ConfigResource_error(const rd_kafka_ConfigResource_t* config) {
  return ObjectOf(config).failure.code;
}
const char* rd_kafka_ConfigResource_error_string(const rd_kafka_ConfigResource_t* config) {
  return ObjectOf(config).error_text();
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
