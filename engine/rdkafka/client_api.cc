// Creating and destroying a client, and the questions about the client itself.
#include <array>

#include "rdkafka/conf_rules.h"
#include "rdkafka/consumer/parts.h"
#include "rdkafka/sasl.h"

namespace inlog::internal::rdkafka {
namespace {

std::optional<Endpoint> EndpointOf(std::string_view address) {
  return address.empty() ? std::nullopt : std::optional(FindEndpoint(address));
}

}  // namespace

extern "C" {

int rd_kafka_version() { return RD_KAFKA_VERSION; }
const char* rd_kafka_version_str() {
  static const char* const text =
      MallocCopy(Formatted("%d.%d.%d", RD_KAFKA_VERSION >> 24, (RD_KAFKA_VERSION >> 16) & 0xff,
                           (RD_KAFKA_VERSION >> 8) & 0xff));
  return text;
}
const char* rd_kafka_get_debug_contexts() {
  return FindSetting(SettingScope::kGlobal, "debug")->choices;
}
// librdkafka's tests of its own internals. None of those internals is here, so none can pass.
int rd_kafka_unittest() { return -1; }

void* rd_kafka_mem_calloc(rd_kafka_t* /*rk*/, size_t num, size_t size) {
  return std::calloc(num, size);
}
void* rd_kafka_mem_malloc(rd_kafka_t* /*rk*/, size_t size) { return std::malloc(size); }
void rd_kafka_mem_free(rd_kafka_t* /*rk*/, void* ptr) { std::free(ptr); }

rd_kafka_t* rd_kafka_new(rd_kafka_type_t type, rd_kafka_conf_t* conf, char* errstr,
                         size_t errstr_size) {
  std::unique_ptr<Conf> owned(conf != nullptr ? &Conf::Of(conf) : new Conf());
  if (const absl::Status finished = FinishConf(type, *owned); !finished.ok()) {
    // After a failure the configuration still belongs to the caller.
    if (conf != nullptr) std::ignore = owned.release();
    CopyOut(std::string(finished.message()), errstr, errstr_size);
    SetLastError(RD_KAFKA_RESP_ERR__INVALID_ARG);
    return nullptr;
  }
  std::optional<Endpoint> endpoint = EndpointOf(owned->values.String("bootstrap.servers"));
  auto* const client = new Client(type, std::move(owned), std::move(endpoint));
  for (const auto& [name, on_new, opaque] : client->conf().interceptors.on_new.entries()) {
    std::array<char, 512> error{};
    if (on_new(client->handle(), client->conf().handle(), opaque, error.data(), error.size()) !=
        kNoError)
      client->log().Write(LOG_WARNING, "ICFAIL",
                          Formatted("the interceptor %s failed: %s", name, error.data()));
  }
  client->Start();
  AskForToken(*client);
  SetLastError(kNoError);
  return client->handle();
}

void rd_kafka_destroy_flags(rd_kafka_t* rk, int flags) {
  Client& client = Client::Of(rk);
  if ((flags & RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE) == 0 && client.consumer().has_group())
    rd_kafka_consumer_close(rk);
  delete &client;
}
void rd_kafka_destroy(rd_kafka_t* rk) { rd_kafka_destroy_flags(rk, 0); }

int rd_kafka_brokers_add(rd_kafka_t* rk, const char* brokerlist) {
  Client& client = Client::Of(rk);
  std::optional<Endpoint> endpoint = EndpointOf(Text(brokerlist));
  if (!endpoint) return 0;
  if (endpoint->scheduler != nullptr && !client.is_in_test()) {
    client.log().Write(LOG_ERR, "BROKER",
                       "a test's address must be in bootstrap.servers before rd_kafka_new()");
    return 0;
  }
  client.connection().SetEndpoint(*std::move(endpoint));
  return 1;
}

const char* rd_kafka_name(const rd_kafka_t* rk) { return Client::Of(rk).name().c_str(); }
rd_kafka_type_t rd_kafka_type(const rd_kafka_t* rk) { return Client::Of(rk).type(); }
void* rd_kafka_opaque(const rd_kafka_t* rk) { return Client::Of(rk).conf().callbacks.opaque; }
const rd_kafka_conf_t* rd_kafka_conf(rd_kafka_t* rk) { return Client::Of(rk).conf().handle(); }
rd_kafka_topic_conf_t* rd_kafka_default_topic_conf_dup(rd_kafka_t* rk) {
  return rd_kafka_topic_conf_dup(Client::Of(rk).conf().default_topic->handle());
}

Code rd_kafka_fatal_error(rd_kafka_t* rk, char* errstr, size_t errstr_size) {
  const Failure fatal = Client::Of(rk).fatal();
  if (fatal.failed()) CopyOut(fatal.text, errstr, errstr_size);
  return fatal.code;
}
Code rd_kafka_test_fatal_error(rd_kafka_t* rk, Code err, const char* reason) {
  return Client::Of(rk).RaiseFatal(err, Formatted("test_fatal_error: %s", reason))
             ? kNoError
             : RD_KAFKA_RESP_ERR__PREV_IN_PROGRESS;
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
