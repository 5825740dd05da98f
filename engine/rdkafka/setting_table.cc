#include "rdkafka/setting_table.h"

#include <algorithm>
#include <array>

namespace inlog::internal::rdkafka {
namespace {

using Type = Setting::Type;

constexpr int64_t kMost = INT32_MAX;
// Programs ask for TLS and SASL before they configure them, so those are listed too.
constexpr const char* kFeatures =
    "gzip,snappy,ssl,sasl,regex,lz4,sasl_gssapi,sasl_plain,sasl_scram,plugins,zstd,"
    "sasl_oauthbearer,http,oidc";

constexpr Setting Boolean(std::string_view name, bool is_on) {
  return {name, Type::kBoolean, is_on ? "true" : "false"};
}
constexpr Setting Integer(std::string_view name, const char* value, int64_t min, int64_t max) {
  return {name, Type::kInteger, value, min, max};
}
constexpr Setting Choice(std::string_view name, const char* value, const char* choices) {
  return {name, Type::kChoice, value, 0, 0, choices};
}
constexpr Setting Flags(std::string_view name, const char* value, const char* choices) {
  return {name, Type::kFlags, value, 0, 0, choices};
}
constexpr Setting Alias(std::string_view name, const char* of) {
  return {name, Type::kAlias, nullptr, 0, 0, of};
}

// The settings of newer versions are accepted whichever header the library was built with.
constexpr auto kGlobalSettings = std::to_array<Setting>({
    // These have an effect.
    Flags("builtin.features", kFeatures, kFeatures),
    Setting{"client.id", Type::kText, "rdkafka"},
    Setting{"metadata.broker.list"},
    Alias("bootstrap.servers", "metadata.broker.list"),
    Integer("message.max.bytes", "1000000", 1000, 1000000000),
    Integer("topic.metadata.refresh.interval.ms", "300000", -1, 3600000),
    Integer("topic.metadata.propagation.max.ms", "30000", 0, 3600000),
    Setting{"topic.blacklist"},
    Flags("debug", "",
          "generic,broker,topic,metadata,feature,queue,msg,protocol,cgrp,security,fetch,"
          "interceptor,plugin,consumer,admin,eos,mock,assignor,conf,telemetry"),
    Integer("statistics.interval.ms", "0", 0, 86400000),
    Integer("enabled_events", "0", 0, kMost),
    Integer("log_level", "6", 0, 7),
    Boolean("log.queue", false),
    Boolean("allow.auto.create.topics", false),
    Setting{"plugin.library.paths"},
    Integer("socket.timeout.ms", "60000", 10, 300000),
    Boolean("enable_sasl_queue", false),
    Integer("test.mock.num.brokers", "0", 0, 10000),
    Setting{"sasl.mechanisms", Type::kText, "GSSAPI"},
    Alias("sasl.mechanism", "sasl.mechanisms"),
    Setting{"sasl.oauthbearer.config"},
    Setting{"group.id"},
    Setting{"group.instance.id"},
    Choice("group.protocol", "classic", "classic,consumer"),
    Setting{"group.remote.assignor"},
    Setting{"partition.assignment.strategy", Type::kText, "range,roundrobin"},
    Integer("session.timeout.ms", "45000", 1, 3600000),
    Integer("max.poll.interval.ms", "300000", 1, 86400000),
    Boolean("enable.auto.commit", true),
    Integer("auto.commit.interval.ms", "5000", 0, 86400000),
    Boolean("enable.auto.offset.store", true),
    Integer("queued.min.messages", "100000", 1, 10000000),
    Integer("queued.max.messages.kbytes", "65536", 1, 2097151),
    Integer("fetch.message.max.bytes", "1048576", 1, 1000000000),
    Alias("max.partition.fetch.bytes", "fetch.message.max.bytes"),
    Integer("fetch.error.backoff.ms", "500", 0, 300000),
    Choice("isolation.level", "read_committed", "read_uncommitted,read_committed"),
    Boolean("enable.partition.eof", false),
    Setting{"transactional.id"},
    Integer("transaction.timeout.ms", "60000", 1000, kMost),
    Boolean("enable.idempotence", false),
    Integer("queue.buffering.max.messages", "100000", 0, kMost),
    Integer("queue.buffering.max.kbytes", "1048576", 1, kMost),
    Setting{"queue.buffering.max.ms", Type::kFraction, "5", 0, 900000},
    Alias("linger.ms", "queue.buffering.max.ms"),
    Integer("message.send.max.retries", "2147483647", 0, kMost),
    Alias("retries", "message.send.max.retries"),
    Integer("retry.backoff.ms", "100", 1, 300000),
    Choice("compression.codec", "none", "none,gzip,snappy,lz4,zstd"),
    Alias("compression.type", "compression.codec"),
    Integer("batch.num.messages", "10000", 1, 1000000),
    Integer("batch.size", "1000000", 1, kMost),
    Boolean("delivery.report.only.error", false),
    Integer("sticky.partitioning.linger.ms", "10", 0, 900000),
    // These tune a network client, so they are checked and then ignored.
    Integer("api.version.fallback.ms", "0", 0, 604800000),
    Boolean("api.version.request", true),
    Integer("api.version.request.timeout.ms", "10000", 1, 300000),
    Choice("broker.address.family", "any", "any,v4,v6"),
    Integer("broker.address.ttl", "1000", 0, 86400000),
    Setting{"broker.version.fallback", Type::kText, "0.10.0"},
    Boolean("check.crcs", false),
    Choice("client.dns.lookup", "use_all_dns_ips",
           "use_all_dns_ips,resolve_canonical_bootstrap_servers_only"),
    Setting{"client.rack", Type::kText, ""},
    Setting{"client.software.name", Type::kText, "librdkafka"},
    Setting{"client.software.version"},
    Integer("connections.max.idle.ms", "0", 0, kMost),
    Integer("coordinator.query.interval.ms", "600000", 1, 3600000),
    Boolean("enable.gapless.guarantee", false),
    Boolean("enable.metrics.push", true),
    Boolean("enable.random.seed", true),
    Boolean("enable.sparse.connections", true),
    Integer("fetch.max.bytes", "52428800", 0, 2147483135),
    Integer("fetch.min.bytes", "1", 1, 100000000),
    Integer("fetch.queue.backoff.ms", "1000", 0, 300000),
    Integer("fetch.wait.max.ms", "500", 0, 300000),
    Setting{"group.protocol.type", Type::kText, "consumer"},
    Integer("heartbeat.interval.ms", "3000", 1, 3600000),
    Integer("internal.termination.signal", "0", 0, 128),
    Boolean("log.connection.close", true),
    Boolean("log.thread.name", true),
    Alias("max.in.flight", "max.in.flight.requests.per.connection"),
    Integer("max.in.flight.requests.per.connection", "1000000", 1, 1000000),
    Integer("message.copy.max.bytes", "65535", 0, 1000000000),
    Integer("metadata.max.age.ms", "900000", 1, 86400000),
    Integer("metadata.recovery.rebootstrap.trigger.ms", "300000", 0, kMost),
    Choice("metadata.recovery.strategy", "rebootstrap", "none,rebootstrap"),
    Integer("metadata.request.timeout.ms", "10", 10, 900000),
    Choice("offset.store.method", "broker", "none,file,broker"),
    Integer("queue.buffering.backpressure.threshold", "1", 1, 1000000),
    Integer("receive.message.max.bytes", "100000000", 1000, kMost),
    Integer("reconnect.backoff.jitter.ms", "0", 0, 3600000),
    Integer("reconnect.backoff.max.ms", "10000", 0, 3600000),
    Integer("reconnect.backoff.ms", "100", 0, 3600000),
    Integer("retry.backoff.max.ms", "1000", 1, 300000),
    Integer("socket.blocking.max.ms", "1000", 1, 60000),
    Integer("socket.connection.setup.timeout.ms", "30000", 1000, kMost),
    Boolean("socket.keepalive.enable", false),
    Integer("socket.max.fails", "1", 0, 1000000),
    Boolean("socket.nagle.disable", false),
    Integer("socket.receive.buffer.bytes", "0", 0, 100000000),
    Integer("socket.send.buffer.bytes", "0", 0, 100000000),
    Integer("test.mock.broker.rtt", "0", 0, 3600000),
    Integer("topic.metadata.refresh.fast.cnt", "10", 0, 1000),
    Integer("topic.metadata.refresh.fast.interval.ms", "250", 1, 60000),
    Boolean("topic.metadata.refresh.sparse", true),
    // So are these. The directory's permissions decide who may use it.
    Boolean("enable.sasl.oauthbearer.unsecure.jwt", false),
    Boolean("enable.ssl.certificate.verification", true),
    Setting{"https.ca.location"},
    Setting{"https.ca.pem"},
    Setting{"sasl.kerberos.keytab"},
    Setting{"sasl.kerberos.kinit.cmd"},
    Integer("sasl.kerberos.min.time.before.relogin", "60000", 0, 86400000),
    Setting{"sasl.kerberos.principal", Type::kText, "kafkaclient"},
    Setting{"sasl.kerberos.service.name", Type::kText, "kafka"},
    Choice("sasl.oauthbearer.assertion.algorithm", "RS256", "RS256,ES256"),
    Setting{"sasl.oauthbearer.assertion.claim.aud"},
    Integer("sasl.oauthbearer.assertion.claim.exp.seconds", "300", 1, kMost),
    Setting{"sasl.oauthbearer.assertion.claim.iss"},
    Boolean("sasl.oauthbearer.assertion.claim.jti.include", false),
    Integer("sasl.oauthbearer.assertion.claim.nbf.seconds", "60", 0, kMost),
    Setting{"sasl.oauthbearer.assertion.claim.sub"},
    Setting{"sasl.oauthbearer.assertion.file"},
    Setting{"sasl.oauthbearer.assertion.jwt.template.file"},
    Setting{"sasl.oauthbearer.assertion.private.key.file"},
    Setting{"sasl.oauthbearer.assertion.private.key.passphrase"},
    Setting{"sasl.oauthbearer.assertion.private.key.pem"},
    Alias("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    Alias("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
    Setting{"sasl.oauthbearer.client.id"},
    Setting{"sasl.oauthbearer.client.secret"},
    Setting{"sasl.oauthbearer.extensions"},
    Choice("sasl.oauthbearer.grant.type", "client_credentials",
           "client_credentials,urn:ietf:params:oauth:grant-type:jwt-bearer"),
    Choice("sasl.oauthbearer.metadata.authentication.type", "none", "none,azure_imds"),
    Choice("sasl.oauthbearer.method", "default", "default,oidc"),
    Setting{"sasl.oauthbearer.scope"},
    Setting{"sasl.oauthbearer.sub.claim.name", Type::kText, "sub"},
    Setting{"sasl.oauthbearer.token.endpoint.url"},
    Setting{"sasl.password"},
    Setting{"sasl.username"},
    Choice("security.protocol", "plaintext", "plaintext,ssl,sasl_plaintext,sasl_ssl"),
    Setting{"ssl.ca.certificate.stores", Type::kText, "Root"},
    Setting{"ssl.ca.location"},
    Setting{"ssl.ca.pem"},
    Setting{"ssl.certificate.location"},
    Setting{"ssl.certificate.pem"},
    Setting{"ssl.cipher.suites"},
    Setting{"ssl.crl.location"},
    Setting{"ssl.curves.list"},
    Choice("ssl.endpoint.identification.algorithm", "https", "none,https"),
    Setting{"ssl.engine.id", Type::kText, "dynamic"},
    Setting{"ssl.engine.location"},
    Setting{"ssl.key.location"},
    Setting{"ssl.key.password"},
    Setting{"ssl.key.pem"},
    Setting{"ssl.keystore.location"},
    Setting{"ssl.keystore.password"},
    Setting{"ssl.providers"},
    Setting{"ssl.sigalgs.list"},
    // Callbacks and pointers.
    Setting{"background_event_cb", Type::kFunction},
    Setting{"closesocket_cb", Type::kFunction},
    Setting{"connect_cb", Type::kFunction},
    Setting{"consume_cb", Type::kFunction},
    Setting{"default_topic_conf", Type::kFunction},
    Setting{"dr_cb", Type::kFunction},
    Setting{"dr_msg_cb", Type::kFunction},
    Setting{"error_cb", Type::kFunction},
    Setting{"interceptors", Type::kFunction},
    Setting{"log_cb", Type::kFunction},
    Setting{"oauthbearer_token_refresh_cb", Type::kFunction},
    Setting{"offset_commit_cb", Type::kFunction},
    Setting{"opaque", Type::kFunction},
    Setting{"open_cb", Type::kFunction},
    Setting{"rebalance_cb", Type::kFunction},
    Setting{"resolve_cb", Type::kFunction},
    Setting{"socket_cb", Type::kFunction},
    Setting{"ssl.certificate.verify_cb", Type::kFunction},
    Setting{"ssl_ca", Type::kFunction},
    Setting{"ssl_certificate", Type::kFunction},
    Setting{"ssl_engine_callback_data", Type::kFunction},
    Setting{"ssl_key", Type::kFunction},
    Setting{"stats_cb", Type::kFunction},
    Setting{"throttle_cb", Type::kFunction},
});

constexpr auto kTopicSettings = std::to_array<Setting>({
    Alias("acks", "request.required.acks"),
    Boolean("auto.commit.enable", true),
    Integer("auto.commit.interval.ms", "60000", 10, 86400000),
    Choice("auto.offset.reset", "largest", "smallest=earliest=beginning,largest=latest=end,error"),
    Choice("compression.codec", "inherit", "none,gzip,snappy,lz4,zstd,inherit"),
    Integer("compression.level", "-1", -1, 12),
    Alias("compression.type", "compression.codec"),
    Integer("consume.callback.max.messages", "0", 0, 1000000),
    Alias("delivery.timeout.ms", "message.timeout.ms"),
    Alias("enable.auto.commit", "auto.commit.enable"),
    Integer("message.timeout.ms", "300000", 0, kMost),
    Setting{"msg_order_cmp", Type::kFunction},
    Choice("offset.store.method", "broker", "file,broker"),
    Setting{"offset.store.path", Type::kText, "."},
    Integer("offset.store.sync.interval.ms", "-1", -1, 86400000),
    Setting{"opaque", Type::kFunction},
    Choice("partitioner", "consistent_random",
           "random,consistent,consistent_random,murmur2,murmur2_random,fnv1a,fnv1a_random"),
    Setting{"partitioner_cb", Type::kFunction},
    Boolean("produce.offset.report", false),
    Choice("queuing.strategy", "fifo", "fifo,lifo"),
    Integer("request.required.acks", "-1", -1, 1000),
    Integer("request.timeout.ms", "30000", 1, 900000),
});

}  // namespace

std::span<const Setting> AllSettings(SettingScope scope) {
  if (scope == SettingScope::kTopic) return kTopicSettings;
  return kGlobalSettings;
}

const Setting* FindSetting(SettingScope scope, std::string_view name) {
  const std::span<const Setting> all = AllSettings(scope);
  const auto found = std::ranges::find(all, name, &Setting::name);
  if (found == all.end()) return nullptr;
  return found->type == Type::kAlias ? FindSetting(scope, found->choices) : &*found;
}

}  // namespace inlog::internal::rdkafka
