// librdkafka's mock cluster listens on sockets, so the drop-in has none. No cluster can be made,
// and the other functions exist only so that programs which name them can load.
#include "rdkafka/admin/object.h"
#include "rdkafka/client.h"
// This header needs rdkafka.h before it.
#include <librdkafka/rdkafka_mock.h>

namespace inlog::internal::rdkafka {

constexpr Code kNoMock = RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;

extern "C" {

rd_kafka_mock_cluster_t* rd_kafka_mock_cluster_new(rd_kafka_t* rk, int /*broker_cnt*/) {
  Client::Of(rk).log().Write(LOG_ERR, "MOCK",
                             "this librdkafka is inlog's, and has no mock cluster. Give "
                             "bootstrap.servers an address of the form inlog:///absolute/path");
  return nullptr;
}

// NOLINTBEGIN(readability-named-parameter)
void rd_kafka_mock_cluster_destroy(rd_kafka_mock_cluster_t*) {}
rd_kafka_t* rd_kafka_mock_cluster_handle(const rd_kafka_mock_cluster_t*) { return nullptr; }
rd_kafka_mock_cluster_t* rd_kafka_handle_mock_cluster(const rd_kafka_t*) { return nullptr; }
const char* rd_kafka_mock_cluster_bootstraps(const rd_kafka_mock_cluster_t*) { return ""; }
void rd_kafka_mock_clear_request_errors(rd_kafka_mock_cluster_t*, int16_t) {}
void rd_kafka_mock_push_request_errors(rd_kafka_mock_cluster_t*, int16_t, size_t, ...) {}
void rd_kafka_mock_push_request_errors_array(rd_kafka_mock_cluster_t*, int16_t, size_t,
                                             const rd_kafka_resp_err_t*) {}
Code rd_kafka_mock_broker_push_request_error_rtts(rd_kafka_mock_cluster_t*, int32_t, int16_t,
                                                  size_t, ...) {
  return kNoMock;
}
Code rd_kafka_mock_broker_error_stack_cnt(rd_kafka_mock_cluster_t*, int32_t, int16_t, size_t*) {
  return kNoMock;
}
void rd_kafka_mock_topic_set_error(rd_kafka_mock_cluster_t*, const char*, rd_kafka_resp_err_t) {}
Code rd_kafka_mock_topic_create(rd_kafka_mock_cluster_t*, const char*, int, int) { return kNoMock; }
Code rd_kafka_mock_partition_set_leader(rd_kafka_mock_cluster_t*, const char*, int32_t, int32_t) {
  return kNoMock;
}
Code rd_kafka_mock_partition_set_follower(rd_kafka_mock_cluster_t*, const char*, int32_t, int32_t) {
  return kNoMock;
}
Code rd_kafka_mock_partition_set_follower_wmarks(rd_kafka_mock_cluster_t*, const char*, int32_t,
                                                 int64_t, int64_t) {
  return kNoMock;
}
Code rd_kafka_mock_broker_set_down(rd_kafka_mock_cluster_t*, int32_t) { return kNoMock; }
Code rd_kafka_mock_broker_set_up(rd_kafka_mock_cluster_t*, int32_t) { return kNoMock; }
Code rd_kafka_mock_broker_set_rtt(rd_kafka_mock_cluster_t*, int32_t, int) { return kNoMock; }
Code rd_kafka_mock_broker_set_rack(rd_kafka_mock_cluster_t*, int32_t, const char*) {
  return kNoMock;
}
Code rd_kafka_mock_coordinator_set(rd_kafka_mock_cluster_t*, const char*, const char*, int32_t) {
  return kNoMock;
}
Code rd_kafka_mock_set_apiversion(rd_kafka_mock_cluster_t*, int16_t, int16_t, int16_t) {
  return kNoMock;
}

#if RD_KAFKA_VERSION >= 0x02030000
void rd_kafka_mock_start_request_tracking(rd_kafka_mock_cluster_t*) {}
void rd_kafka_mock_stop_request_tracking(rd_kafka_mock_cluster_t*) {}
void rd_kafka_mock_request_destroy(rd_kafka_mock_request_t*) {}
int32_t rd_kafka_mock_request_id(rd_kafka_mock_request_t*) { return -1; }
int16_t rd_kafka_mock_request_api_key(rd_kafka_mock_request_t*) { return -1; }
int64_t rd_kafka_mock_request_timestamp(rd_kafka_mock_request_t*) { return -1; }
rd_kafka_mock_request_t** rd_kafka_mock_get_requests(rd_kafka_mock_cluster_t*, size_t* cntp) {
  return NoElements<rd_kafka_mock_request_t*>(cntp);
}
void rd_kafka_mock_clear_requests(rd_kafka_mock_cluster_t*) {}
#endif

#if RD_KAFKA_VERSION >= 0x02040000
Code rd_kafka_mock_partition_push_leader_response(rd_kafka_mock_cluster_t*, const char*, int,
                                                  int32_t, int32_t) {
  return kNoMock;
}
void rd_kafka_mock_request_destroy_array(rd_kafka_mock_request_t**, size_t) {}
#endif

#if RD_KAFKA_VERSION >= 0x02050000
Code rd_kafka_mock_telemetry_set_requested_metrics(rd_kafka_mock_cluster_t*, char**, size_t) {
  return kNoMock;
}
Code rd_kafka_mock_telemetry_set_push_interval(rd_kafka_mock_cluster_t*, int64_t) {
  return kNoMock;
}
#endif

#if RD_KAFKA_VERSION >= 0x02080000
void rd_kafka_mock_broker_set_host_port(rd_kafka_mock_cluster_t*, int32_t, const char*, int) {}
#endif

#if RD_KAFKA_VERSION >= 0x020a0000
Code rd_kafka_mock_broker_decommission(rd_kafka_mock_cluster_t*, int32_t) { return kNoMock; }
Code rd_kafka_mock_broker_add(rd_kafka_mock_cluster_t*, int32_t) { return kNoMock; }
rd_kafka_mock_cgrp_consumer_target_assignment_t* rd_kafka_mock_cgrp_consumer_target_assignment_new(
    char**, int, rd_kafka_topic_partition_list_t**) {
  return nullptr;
}
void rd_kafka_mock_cgrp_consumer_target_assignment_destroy(
    rd_kafka_mock_cgrp_consumer_target_assignment_t*) {}
void rd_kafka_mock_cgrp_consumer_target_assignment(
    rd_kafka_mock_cluster_t*, const char*, rd_kafka_mock_cgrp_consumer_target_assignment_t*) {}
void rd_kafka_mock_set_group_consumer_session_timeout_ms(rd_kafka_mock_cluster_t*, int) {}
void rd_kafka_mock_set_group_consumer_heartbeat_interval_ms(rd_kafka_mock_cluster_t*, int) {}
#endif

#if RD_KAFKA_VERSION >= 0x020b0000
void rd_kafka_mock_group_initial_rebalance_delay_ms(rd_kafka_mock_cluster_t*, int32_t) {}
#endif
// NOLINTEND(readability-named-parameter)

}  // extern "C"
}  // namespace inlog::internal::rdkafka
