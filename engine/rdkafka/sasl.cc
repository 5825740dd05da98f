#include "rdkafka/sasl.h"

namespace inlog::internal::rdkafka {
namespace {

class TokenRefreshEvent final : public Event {
 public:
  explicit TokenRefreshEvent(Client& owner)
      : Event(owner, RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH, "SaslOAuthBearerTokenRefresh") {
    text = owner.settings().String("sasl.oauthbearer.config");
  }

  bool Serve() override {
    const Callbacks& callbacks = client.conf().callbacks;
    if (callbacks.token_refresh != nullptr)
      callbacks.token_refresh(client.handle(), text.c_str(), callbacks.opaque);
    return true;
  }
};

bool HasSaslQueue(const Client& client) { return client.settings().Boolean("enable_sasl_queue"); }

}  // namespace

void AskForToken(Client& client) {
  if (client.settings().String("sasl.mechanisms") != "OAUTHBEARER") return;
  const Conf& conf = client.conf();
  if (conf.callbacks.token_refresh == nullptr &&
      !conf.WantsEvents(RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH))
    return;
  (HasSaslQueue(client) ? client.sasl_queue() : client.main_queue())
      ->Push(std::make_unique<TokenRefreshEvent>(client));
}

extern "C" {

rd_kafka_queue_t* rd_kafka_queue_get_sasl(rd_kafka_t* rk) {
  Client& client = Client::Of(rk);
  return HasSaslQueue(client) ? QueueHandle::New(client, client.sasl_queue()) : nullptr;
}

rd_kafka_error_t* rd_kafka_sasl_background_callbacks_enable(rd_kafka_t* rk) {
  Client& client = Client::Of(rk);
  if (!HasSaslQueue(client))
    return Failure(RD_KAFKA_RESP_ERR__NOT_CONFIGURED,
                   "call rd_kafka_conf_enable_sasl_queue() first")
        .ToCaller();
  client.sasl_queue()->Forward(client.background_queue());
  return nullptr;
}

rd_kafka_error_t* rd_kafka_sasl_set_credentials(rd_kafka_t*, const char*, const char*) {
  return nullptr;
}
Code rd_kafka_oauthbearer_set_token(rd_kafka_t*, const char*, int64_t, const char*, const char**,
                                    size_t, char*, size_t) {
  return kNoError;
}
Code rd_kafka_oauthbearer_set_token_failure(rd_kafka_t*, const char*) { return kNoError; }

}  // extern "C"
}  // namespace inlog::internal::rdkafka
