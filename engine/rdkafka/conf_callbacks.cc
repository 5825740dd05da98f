// The functions that put callbacks and pointers into a configuration.
#include "rdkafka/conf.h"

namespace inlog::internal::rdkafka {
extern "C" {

void rd_kafka_conf_set_opaque(rd_kafka_conf_t* conf, void* opaque) {
  Conf::Of(conf).callbacks.opaque = opaque;
}
void rd_kafka_conf_set_events(rd_kafka_conf_t* conf, int events) {
  Conf::Of(conf).values.Set("enabled_events", std::to_string(events).c_str()).IgnoreError();
}
void rd_kafka_conf_enable_sasl_queue(rd_kafka_conf_t* conf, int enable) {
  Conf::Of(conf).values.Set("enable_sasl_queue", enable != 0 ? "true" : "false").IgnoreError();
}

#define INLOG_CALLBACK_SETTER(name, member)                                                    \
  void rd_kafka_conf_set_##name(rd_kafka_conf_t* conf, decltype(Callbacks::member) callback) { \
    Conf::Of(conf).callbacks.member = callback;                                                \
  }
INLOG_CALLBACK_SETTER(background_event_cb, background_event)
INLOG_CALLBACK_SETTER(dr_msg_cb, delivery)
INLOG_CALLBACK_SETTER(dr_cb, legacy_delivery)
INLOG_CALLBACK_SETTER(consume_cb, consume)
INLOG_CALLBACK_SETTER(rebalance_cb, rebalance)
INLOG_CALLBACK_SETTER(offset_commit_cb, commit)
INLOG_CALLBACK_SETTER(error_cb, error)
INLOG_CALLBACK_SETTER(log_cb, log)
INLOG_CALLBACK_SETTER(stats_cb, statistics)
INLOG_CALLBACK_SETTER(oauthbearer_token_refresh_cb, token_refresh)

void rd_kafka_topic_conf_set_opaque(rd_kafka_topic_conf_t* conf, void* rkt_opaque) {
  TopicConf::Of(conf).opaque = rkt_opaque;
}
void rd_kafka_topic_conf_set_partitioner_cb(rd_kafka_topic_conf_t* topic_conf,
                                            PartitionerCallback partitioner) {
  TopicConf::Of(topic_conf).partitioner = partitioner;
}

// The rest concern quotas, sockets, TLS, offset files and the order of unsent messages. None of
// those exists here, so these are accepted and never used.
void rd_kafka_conf_set_throttle_cb(rd_kafka_conf_t*,
                                   void (*)(rd_kafka_t*, const char*, int32_t, int, void*)) {}
void rd_kafka_conf_set_socket_cb(rd_kafka_conf_t*, int (*)(int, int, int, void*)) {}
void rd_kafka_conf_set_connect_cb(rd_kafka_conf_t*,
                                  int (*)(int, const sockaddr*, int, const char*, void*)) {}
void rd_kafka_conf_set_closesocket_cb(rd_kafka_conf_t*, int (*)(int, void*)) {}
void rd_kafka_conf_set_open_cb(rd_kafka_conf_t*, int (*)(const char*, int, mode_t, void*)) {}
void rd_kafka_conf_set_resolve_cb(rd_kafka_conf_t*, int (*)(const char*, const char*,
                                                            const addrinfo*, addrinfo**, void*)) {}
void rd_kafka_conf_set_engine_callback_data(rd_kafka_conf_t*, void*) {}
void rd_kafka_topic_conf_set_msg_order_cmp(rd_kafka_topic_conf_t*,
                                           int (*)(const rd_kafka_message_t*,
                                                   const rd_kafka_message_t*)) {}
rd_kafka_conf_res_t rd_kafka_conf_set_ssl_cert_verify_cb(rd_kafka_conf_t*,
                                                         int (*)(rd_kafka_t*, const char*, int32_t,
                                                                 int*, int, const char*, size_t,
                                                                 char*, size_t, void*)) {
  return RD_KAFKA_CONF_OK;
}
rd_kafka_conf_res_t rd_kafka_conf_set_ssl_cert(rd_kafka_conf_t*, rd_kafka_cert_type_t,
                                               rd_kafka_cert_enc_t, const void*, size_t, char*,
                                               size_t) {
  return RD_KAFKA_CONF_OK;
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
