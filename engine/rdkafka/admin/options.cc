#include "rdkafka/admin/options.h"

#include "rdkafka/admin/object.h"
#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {
namespace {

constexpr int kTimeoutMsMax = 3'600'000;

Failure BadOption(std::string why) { return {RD_KAFKA_RESP_ERR__INVALID_ARG, std::move(why)}; }

Failure CheckCall(const rd_kafka_AdminOptions_t* options, const char* option,
                  const std::set<rd_kafka_admin_op_t>& calls) {
  const rd_kafka_admin_op_t call = AdminOptions::Of(options).call;
  if (call == RD_KAFKA_ADMIN_OP_ANY || calls.contains(call)) return {};
  return BadOption(Formatted("the call that these options are for has no option %s", option));
}

Failure CheckTimeout(int timeout_ms) {
  if (timeout_ms >= -1 && timeout_ms <= kTimeoutMsMax) return {};
  return BadOption(
      Formatted("a timeout must be from -1 to %d ms, not %d", kTimeoutMsMax, timeout_ms));
}

Code ToBuffer(const Failure& failure, char* errstr, size_t errstr_size) {
  if (failure.failed()) CopyOut(failure.text, errstr, errstr_size);
  return failure.code;
}

// The values must be distinct, and from `first` up to but not including `end`.
template <typename Enumeration>
Failure SetGroupFilter(const rd_kafka_AdminOptions_t* options, const char* option,
                       std::span<const Enumeration> values, int first, int end,
                       std::set<int>& filter) {
  if (Failure failure = CheckCall(options, option, {RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPS});
      failure.failed())
    return failure;
  std::set<int> numbers;
  for (const Enumeration& value : values) {
    const int number = NumberOf(value);
    if (number < first || number >= end)
      return BadOption(Formatted("%s cannot have the value %d", option, number));
    if (!numbers.insert(number).second)
      return BadOption(Formatted("%s has the value %d twice", option, number));
  }
  filter = std::move(numbers);
  return {};
}

}  // namespace

AdminOptions::AdminOptions(const Client& client, rd_kafka_admin_op_t for_call)
    : call(for_call), timeout_ms(client.settings().Integer("socket.timeout.ms")) {}

extern "C" {

rd_kafka_AdminOptions_t* rd_kafka_AdminOptions_new(rd_kafka_t* rk, rd_kafka_admin_op_t for_api) {
  if (NumberOf(for_api) < 0 || NumberOf(for_api) >= RD_KAFKA_ADMIN_OP__CNT) return nullptr;
  return (new AdminOptions(Client::Of(rk), for_api))->handle();
}

void rd_kafka_AdminOptions_destroy(rd_kafka_AdminOptions_t* options) {
  if (options != nullptr) delete &AdminOptions::Of(options);
}

void rd_kafka_AdminOptions_set_opaque(rd_kafka_AdminOptions_t* options, void* ev_opaque) {
  AdminOptions::Of(options).opaque = ev_opaque;
}

Code rd_kafka_AdminOptions_set_request_timeout(rd_kafka_AdminOptions_t* options, int timeout_ms,
                                               char* errstr, size_t errstr_size) {
  const Failure failure = CheckTimeout(timeout_ms);
  if (!failure.failed()) AdminOptions::Of(options).timeout_ms = timeout_ms;
  return ToBuffer(failure, errstr, errstr_size);
}

// A change is always complete when its result comes, so there is nothing more to wait for.
Code rd_kafka_AdminOptions_set_operation_timeout(rd_kafka_AdminOptions_t* options, int timeout_ms,
                                                 char* errstr, size_t errstr_size) {
  std::set calls{RD_KAFKA_ADMIN_OP_CREATETOPICS, RD_KAFKA_ADMIN_OP_DELETETOPICS,
                 RD_KAFKA_ADMIN_OP_CREATEPARTITIONS, RD_KAFKA_ADMIN_OP_DELETERECORDS};
#if RD_KAFKA_VERSION >= 0x02030000
  calls.insert(RD_KAFKA_ADMIN_OP_LISTOFFSETS);
#endif
#if RD_KAFKA_VERSION >= 0x02060000
  calls.insert(RD_KAFKA_ADMIN_OP_ELECTLEADERS);
#endif
  const Failure failure = CheckCall(options, "operation_timeout", calls);
  return ToBuffer(failure.failed() ? failure : CheckTimeout(timeout_ms), errstr, errstr_size);
}

Code rd_kafka_AdminOptions_set_validate_only(rd_kafka_AdminOptions_t* options, int true_or_false,
                                             char* errstr, size_t errstr_size) {
  std::set calls{RD_KAFKA_ADMIN_OP_CREATETOPICS, RD_KAFKA_ADMIN_OP_CREATEPARTITIONS,
                 RD_KAFKA_ADMIN_OP_ALTERCONFIGS};
#if RD_KAFKA_VERSION >= 0x02020000
  calls.insert(RD_KAFKA_ADMIN_OP_INCREMENTALALTERCONFIGS);
#endif
  const Failure failure = CheckCall(options, "validate_only", calls);
  if (!failure.failed()) AdminOptions::Of(options).validates_only = true_or_false != 0;
  return ToBuffer(failure, errstr, errstr_size);
}

// Every broker would give the same answer.
Code rd_kafka_AdminOptions_set_broker(rd_kafka_AdminOptions_t* /*options*/, int32_t broker_id,
                                      char* errstr, size_t errstr_size) {
  if (broker_id >= 0) return kNoError;
  return InvalidArgument("a broker's id cannot be negative", errstr, errstr_size);
}

rd_kafka_error_t* rd_kafka_AdminOptions_set_require_stable_offsets(rd_kafka_AdminOptions_t* options,
                                                                   int true_or_false) {
  const Failure failure =
      CheckCall(options, "require_stable_offsets", {RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS});
  if (!failure.failed()) AdminOptions::Of(options).requires_stable_offsets = true_or_false != 0;
  return failure.ToCaller();
}

rd_kafka_error_t* rd_kafka_AdminOptions_set_match_consumer_group_states(
    rd_kafka_AdminOptions_t* options, const rd_kafka_consumer_group_state_t* consumer_group_states,
    size_t consumer_group_states_cnt) {
  return SetGroupFilter(options, "match_consumer_group_states",
                        std::span(consumer_group_states, consumer_group_states_cnt),
                        RD_KAFKA_CONSUMER_GROUP_STATE_UNKNOWN, RD_KAFKA_CONSUMER_GROUP_STATE__CNT,
                        AdminOptions::Of(options).group_states)
      .ToCaller();
}

#if RD_KAFKA_VERSION >= 0x02030000
rd_kafka_error_t* rd_kafka_AdminOptions_set_include_authorized_operations(
    rd_kafka_AdminOptions_t* options, int true_or_false) {
  const Failure failure =
      CheckCall(options, "include_authorized_operations",
                {RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS, RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
                 RD_KAFKA_ADMIN_OP_DESCRIBECLUSTER});
  if (!failure.failed()) AdminOptions::Of(options).includes_operations = true_or_false != 0;
  return failure.ToCaller();
}

rd_kafka_error_t* rd_kafka_AdminOptions_set_isolation_level(rd_kafka_AdminOptions_t* options,
                                                            rd_kafka_IsolationLevel_t value) {
  const Failure failure = CheckCall(options, "isolation_level", {RD_KAFKA_ADMIN_OP_LISTOFFSETS});
  if (failure.failed()) return failure.ToCaller();
  const bool reads_committed = NumberOf(value) == RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED;
  if (!reads_committed && NumberOf(value) != RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED)
    return BadOption(Formatted("there is no isolation level %d", NumberOf(value))).ToCaller();
  AdminOptions::Of(options).reads_committed = reads_committed;
  return nullptr;
}
#endif

#if RD_KAFKA_VERSION >= 0x02060000
rd_kafka_error_t* rd_kafka_AdminOptions_set_match_consumer_group_types(
    rd_kafka_AdminOptions_t* options, const rd_kafka_consumer_group_type_t* consumer_group_types,
    size_t consumer_group_types_cnt) {
  return SetGroupFilter(options, "match_consumer_group_types",
                        std::span(consumer_group_types, consumer_group_types_cnt),
                        RD_KAFKA_CONSUMER_GROUP_TYPE_CONSUMER, RD_KAFKA_CONSUMER_GROUP_TYPE__CNT,
                        AdminOptions::Of(options).group_types)
      .ToCaller();
}
#endif

}  // extern "C"
}  // namespace inlog::internal::rdkafka
