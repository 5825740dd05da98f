#include "rdkafka/address.h"

#include <map>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "rdkafka/shared_engine.h"

namespace inlog::internal::rdkafka {
namespace {

constexpr std::string_view kDirectoryScheme = "inlog://";
constexpr std::string_view kTestScheme = "inlog-test://";

struct Published {
  std::mutex mutex;
  std::map<std::string, Endpoint, std::less<>> endpoints INLOG_GUARDED_BY(mutex);
  int64_t made INLOG_GUARDED_BY(mutex) = 0;
};

// Never destroyed, because clients may still run while the process exits.
Published& AllPublished() {
  static auto* const published = new Published();
  return *published;
}

Endpoint Nowhere(const std::string& why) {
  return {.connect = [why] { return MakeError(Reason::kDisconnected, why); }};
}

Endpoint InDirectory(const std::string& directory, std::string_view query) {
  absl::StatusOr<BrokerSettings> settings = BrokerSettings::Parse(query);
  if (!settings.ok()) return Nowhere(std::string(settings.status().message()));
  return {.connect = [directory,
                      brokers = settings->brokers] { return ShareEngine(directory, brokers); },
          .settings = *std::move(settings)};
}

absl::Status SetBrokerSetting(BrokerSettings& settings, const std::string& name,
                              const std::string& value) {
  const auto number = [&](int32_t& field) {
    if (absl::SimpleAtoi(value, &field) && field > 0) return absl::OkStatus();
    return MakeError(Reason::kInvalidSetting,
                     Formatted("%s must be a positive number, not \"%s\"", name, value));
  };
  if (name == "brokers") return number(settings.brokers);
  if (name == "num.partitions") return number(settings.topic_defaults.partitions);
  if (name == "default.replication.factor")
    return number(settings.topic_defaults.replication_factor);
  if (name == "transaction.max.timeout.ms") {
    int32_t timeout_ms = 0;
    INLOG_RETURN_IF_ERROR(number(timeout_ms));
    settings.transaction_timeout_max = absl::Milliseconds(timeout_ms);
  } else if (name != "auto.create.topics.enable") {
    settings.topic_defaults.settings[name] = value;
  } else if (!absl::SimpleAtob(value, &settings.creates_topics)) {
    return MakeError(Reason::kInvalidSetting,
                     Formatted("%s must be true or false, not \"%s\"", name, value));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<BrokerSettings> BrokerSettings::Parse(std::string_view query) {
  BrokerSettings settings;
  for (const absl::string_view item : absl::StrSplit(std::string(query), '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> pair = absl::StrSplit(item, absl::MaxSplits('=', 1));
    INLOG_RETURN_IF_ERROR(SetBrokerSetting(settings, pair.first, pair.second));
  }
  TopicSpec example = settings.topic_defaults;
  example.name = "example";
  INLOG_RETURN_IF_ERROR(ValidateTopicSpec(example));
  return settings;
}

absl::Status BrokerSettings::CreateTopic(Cluster& cluster, const std::string& name) const {
  TopicSpec spec = topic_defaults;
  spec.name = name;
  return cluster.admin().CreateTopicIfAbsent(spec);
}

Endpoint FindEndpoint(std::string_view address) {
  if (address.starts_with(kTestScheme)) {
    Published& published = AllPublished();
    const ScopedLock lock(published.mutex);
    const auto found = published.endpoints.find(address);
    if (found != published.endpoints.end()) return found->second;
    return Nowhere(Formatted("no test in this process has the address %s", std::string(address)));
  }
  // `inlog run` sets these two.
  if (const std::string_view directory = Text(std::getenv("INLOG_RUN_DIRECTORY"));
      !directory.empty())
    return InDirectory(std::string(directory), Text(std::getenv("INLOG_RUN_SETTINGS")));
  const std::string_view rest = address.substr(std::min(address.size(), kDirectoryScheme.size()));
  const std::string_view path = rest.substr(0, rest.find('?'));
  // A comma would start the list's next address, which may be that of a real broker.
  if (address.starts_with(kDirectoryScheme) && path.starts_with('/') && path.find(',') == path.npos)
    return InDirectory(std::string(path), rest.substr(std::min(rest.size(), path.size() + 1)));
  return Nowhere(Formatted(
      "this librdkafka is inlog's, and never uses the network, so it cannot reach \"%s\". Give "
      "bootstrap.servers one address of the form inlog:///absolute/path, or start the program with "
      "`inlog run`",
      std::string(address)));
}

std::string PublishEndpoint(Endpoint endpoint) {
  Published& published = AllPublished();
  const ScopedLock lock(published.mutex);
  std::string address = std::string(kTestScheme) + std::to_string(++published.made);
  published.endpoints[address] = std::move(endpoint);
  return address;
}

void WithdrawEndpoint(const std::string& address) {
  Published& published = AllPublished();
  const ScopedLock lock(published.mutex);
  published.endpoints.erase(address);
}

}  // namespace inlog::internal::rdkafka
