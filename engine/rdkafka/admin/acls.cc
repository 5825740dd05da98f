// Access control lists. inlog has none, so the calls fail, and only their arguments can be made.
#include <array>

#include "rdkafka/admin/request.h"

namespace inlog::internal::rdkafka {
namespace {

constexpr const char* kAcls = "ACLs";

// Stands behind both a binding and a filter. Only a filter may lack a text.
struct AclBinding : AdminObject {
  rd_kafka_ResourceType_t type{};
  rd_kafka_ResourcePatternType_t pattern{};
  rd_kafka_AclOperation_t operation{};
  rd_kafka_AclPermissionType_t permission{};
  std::optional<std::string> resource;
  std::optional<std::string> principal;
  std::optional<std::string> host;
};

const char* TextOrNull(const std::optional<std::string>& text) {
  return text ? text->c_str() : nullptr;
}

// In each enumeration, 0 is unknown, and the values below `first_exact` match several others.
template <typename Enumeration>
bool IsAllowed(const Enumeration& value, bool is_filter, int first_exact, int end) {
  return NumberOf(value) >= (is_filter ? 1 : first_exact) && NumberOf(value) < end;
}

rd_kafka_AclBinding_t* NewAcl(bool is_filter, const rd_kafka_ResourceType_t& type, const char* name,
                              const rd_kafka_ResourcePatternType_t& pattern, const char* principal,
                              const char* host, const rd_kafka_AclOperation_t& operation,
                              const rd_kafka_AclPermissionType_t& permission, char* errstr,
                              size_t errstr_size) {
  const auto checks = std::to_array<std::pair<bool, const char*>>({
      {is_filter || name != nullptr, "resource name"},
      {is_filter || principal != nullptr, "principal"},
      {is_filter || host != nullptr, "host"},
      {IsAllowed(type, is_filter, RD_KAFKA_RESOURCE_TOPIC, RD_KAFKA_RESOURCE__CNT),
       "resource type"},
      {IsAllowed(pattern, is_filter, RD_KAFKA_RESOURCE_PATTERN_LITERAL,
                 RD_KAFKA_RESOURCE_PATTERN_TYPE__CNT),
       "resource pattern type"},
      {IsAllowed(operation, is_filter, RD_KAFKA_ACL_OPERATION_ALL, RD_KAFKA_ACL_OPERATION__CNT),
       "operation"},
      {IsAllowed(permission, is_filter, RD_KAFKA_ACL_PERMISSION_TYPE_DENY,
                 RD_KAFKA_ACL_PERMISSION_TYPE__CNT),
       "permission type"},
  });
  for (const auto& [is_valid, what] : checks) {
    if (is_valid) continue;
    CopyOut(Formatted("the %s is missing or not allowed", what), errstr, errstr_size);
    return nullptr;
  }
  auto* const acl = new AclBinding();
  acl->type = type;
  acl->pattern = pattern;
  acl->operation = operation;
  acl->permission = permission;
  acl->resource = OptionalText(name);
  acl->principal = OptionalText(principal);
  acl->host = OptionalText(host);
  return HandleOf<rd_kafka_AclBinding_t>(acl);
}

}  // namespace

extern "C" {

const char* rd_kafka_ResourcePatternType_name(
    rd_kafka_ResourcePatternType_t resource_pattern_type) {
  static constexpr std::array kNames{"UNKNOWN", "ANY", "MATCH", "LITERAL", "PREFIXED"};
  return NameAt(NumberOf(resource_pattern_type), kNames);
}
const char* rd_kafka_AclOperation_name(rd_kafka_AclOperation_t acl_operation) {
  static constexpr std::array kNames{"UNKNOWN",
                                     "ANY",
                                     "ALL",
                                     "READ",
                                     "WRITE",
                                     "CREATE",
                                     "DELETE",
                                     "ALTER",
                                     "DESCRIBE",
                                     "CLUSTER_ACTION",
                                     "DESCRIBE_CONFIGS",
                                     "ALTER_CONFIGS",
                                     "IDEMPOTENT_WRITE"};
  return NameAt(NumberOf(acl_operation), kNames);
}
const char* rd_kafka_AclPermissionType_name(rd_kafka_AclPermissionType_t acl_permission_type) {
  static constexpr std::array kNames{"UNKNOWN", "ANY", "DENY", "ALLOW"};
  return NameAt(NumberOf(acl_permission_type), kNames);
}

rd_kafka_AclBinding_t* rd_kafka_AclBinding_new(rd_kafka_ResourceType_t restype, const char* name,
                                               rd_kafka_ResourcePatternType_t resource_pattern_type,
                                               const char* principal, const char* host,
                                               rd_kafka_AclOperation_t operation,
                                               rd_kafka_AclPermissionType_t permission_type,
                                               char* errstr, size_t errstr_size) {
  return NewAcl(/*is_filter=*/false, restype, name, resource_pattern_type, principal, host,
                operation, permission_type, errstr, errstr_size);
}
rd_kafka_AclBindingFilter_t* rd_kafka_AclBindingFilter_new(
    rd_kafka_ResourceType_t restype, const char* name,
    rd_kafka_ResourcePatternType_t resource_pattern_type, const char* principal, const char* host,
    rd_kafka_AclOperation_t operation, rd_kafka_AclPermissionType_t permission_type, char* errstr,
    size_t errstr_size) {
  return NewAcl(/*is_filter=*/true, restype, name, resource_pattern_type, principal, host,
                operation, permission_type, errstr, errstr_size);
}
void rd_kafka_AclBinding_destroy(rd_kafka_AclBinding_t* acl_binding) { DestroyObject(acl_binding); }
void rd_kafka_AclBinding_destroy_array(rd_kafka_AclBinding_t** acl_bindings,
                                       size_t acl_bindings_cnt) {
  DestroyObjects(acl_bindings, acl_bindings_cnt);
}

rd_kafka_ResourceType_t rd_kafka_AclBinding_restype(const rd_kafka_AclBinding_t* acl) {
  return ObjectOf<AclBinding>(acl).type;
}
rd_kafka_ResourcePatternType_t rd_kafka_AclBinding_resource_pattern_type(
    const rd_kafka_AclBinding_t* acl) {
  return ObjectOf<AclBinding>(acl).pattern;
}
rd_kafka_AclOperation_t rd_kafka_AclBinding_operation(const rd_kafka_AclBinding_t* acl) {
  return ObjectOf<AclBinding>(acl).operation;
}
rd_kafka_AclPermissionType_t rd_kafka_AclBinding_permission_type(const rd_kafka_AclBinding_t* acl) {
  return ObjectOf<AclBinding>(acl).permission;
}
const char* rd_kafka_AclBinding_name(const rd_kafka_AclBinding_t* acl) {
  return TextOrNull(ObjectOf<AclBinding>(acl).resource);
}
const char* rd_kafka_AclBinding_principal(const rd_kafka_AclBinding_t* acl) {
  return TextOrNull(ObjectOf<AclBinding>(acl).principal);
}
const char* rd_kafka_AclBinding_host(const rd_kafka_AclBinding_t* acl) {
  return TextOrNull(ObjectOf<AclBinding>(acl).host);
}
const rd_kafka_error_t* rd_kafka_AclBinding_error(const rd_kafka_AclBinding_t* acl) {
  return ObjectOf(acl).error();
}

void rd_kafka_CreateAcls(rd_kafka_t* rk, rd_kafka_AclBinding_t** /*new_acls*/,
                         size_t /*new_acls_cnt*/, const rd_kafka_AdminOptions_t* options,
                         rd_kafka_queue_t* rkqu) {
  AdminRequest(rk, RD_KAFKA_EVENT_CREATEACLS_RESULT, options, rkqu).SubmitUnsupported(kAcls);
}
void rd_kafka_DescribeAcls(rd_kafka_t* rk, rd_kafka_AclBindingFilter_t* /*acl_filter*/,
                           const rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* rkqu) {
  AdminRequest(rk, RD_KAFKA_EVENT_DESCRIBEACLS_RESULT, options, rkqu).SubmitUnsupported(kAcls);
}
void rd_kafka_DeleteAcls(rd_kafka_t* rk, rd_kafka_AclBindingFilter_t** /*del_acls*/,
                         size_t /*del_acls_cnt*/, const rd_kafka_AdminOptions_t* options,
                         rd_kafka_queue_t* rkqu) {
  AdminRequest(rk, RD_KAFKA_EVENT_DELETEACLS_RESULT, options, rkqu).SubmitUnsupported(kAcls);
}

// The results are always empty.
const rd_kafka_acl_result_t** rd_kafka_CreateAcls_result_acls(const rd_kafka_event_t* /*result*/,
                                                              size_t* cntp) {
  return NoElements<const rd_kafka_acl_result_t*>(cntp);
}
const rd_kafka_AclBinding_t** rd_kafka_DescribeAcls_result_acls(const rd_kafka_event_t* /*result*/,
                                                                size_t* cntp) {
  return NoElements<const rd_kafka_AclBinding_t*>(cntp);
}
const rd_kafka_DeleteAcls_result_response_t** rd_kafka_DeleteAcls_result_responses(
    const rd_kafka_event_t* /*result*/, size_t* cntp) {
  return NoElements<const rd_kafka_DeleteAcls_result_response_t*>(cntp);
}
const rd_kafka_error_t* rd_kafka_acl_result_error(const rd_kafka_acl_result_t* /*aclres*/) {
  return nullptr;
}
const rd_kafka_error_t* rd_kafka_DeleteAcls_result_response_error(
    const rd_kafka_DeleteAcls_result_response_t* /*result_response*/) {
  return nullptr;
}
const rd_kafka_AclBinding_t** rd_kafka_DeleteAcls_result_response_matching_acls(
    const rd_kafka_DeleteAcls_result_response_t* /*result_response*/, size_t* matching_acls_cntp) {
  return NoElements<const rd_kafka_AclBinding_t*>(matching_acls_cntp);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
