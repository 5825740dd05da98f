#include "inlog/testing/kafka_address.h"

#include "rdkafka/address.h"

namespace inlog::testing {
namespace {

using internal::rdkafka::BrokerSettings;
using internal::rdkafka::Endpoint;

// `find` returns a cluster that the harness owns.
Endpoint EndpointIn(Harness& harness, std::string_view settings, std::function<Cluster&()> find) {
  const absl::StatusOr<BrokerSettings> parsed = BrokerSettings::Parse(settings);
  if (!parsed.ok()) internal::StopProcess(std::string(parsed.status().message()).c_str());
  const auto connect = [find = std::move(find)] {
    return std::shared_ptr<Cluster>(std::shared_ptr<void>(), &find());
  };
  return {.connect = connect, .settings = *parsed, .scheduler = harness.outside_scheduler()};
}

}  // namespace

KafkaAddress::KafkaAddress(Harness& harness, std::string_view settings)
    : text_(PublishEndpoint(
          EndpointIn(harness, settings, [&harness]() -> Cluster& { return harness.engine(); }))) {}

KafkaAddress::KafkaAddress(Harness& harness, Client& client, std::string_view settings) {
  Endpoint endpoint = EndpointIn(harness, settings, [&client]() -> Cluster& { return client; });
  endpoint.is_killed = [&client] { return !client.alive(); };
  text_ = PublishEndpoint(std::move(endpoint));
}

KafkaAddress::~KafkaAddress() { internal::rdkafka::WithdrawEndpoint(text_); }

}  // namespace inlog::testing
