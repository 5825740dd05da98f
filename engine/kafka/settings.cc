#include "kafka/settings.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "base/errors.h"

namespace inlog::internal::kafka {
namespace {

// librdkafka also takes a topic's setting with this prefix.
std::string_view WithoutTopicPrefix(std::string_view name) {
  constexpr std::string_view kPrefix = "topic.";
  return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name;
}

// Null if the setting is allowed.
const char* WhyRefused(std::string_view name, const std::string& value) {
  constexpr std::array kOurs{"group.id",           "transactional.id",
                             "enable.auto.commit", "auto.commit.enable",
                             "auto.offset.reset",  "enable.partition.eof",
                             "isolation.level",    "delivery.report.only.error"};
  if (std::ranges::count(kOurs, name) > 0)
    return "is set by inlog, from the options of each producer and consumer";
  if (name == "allow.auto.create.topics" && value != "false")
    return "must be false, or a deleted topic would come back with the broker's defaults";
  if ((name == "acks" || name == "request.required.acks") && value == "0")
    return "cannot be 0, because a write must report whether it was stored";
  if (name == "partitioner" && !value.starts_with("murmur2"))
    return "would have no effect; set ProducerOptions::partitioner";
  return nullptr;
}

}  // namespace

absl::Status CheckSettings(const Settings& settings) {
  if (!settings.contains("bootstrap.servers"))
    return Error(Reason::kInvalidSetting, "the settings must have bootstrap.servers");
  for (const auto& [name, value] : settings) {
    // Quote only the valid prefix, because the rest may be a secret value.
    if (const size_t odd = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._");
        odd != std::string::npos)
      return Error(Reason::kInvalidSetting, "a setting's name is not valid after %s",
                   Quoted(name.substr(0, odd)));
    if (const char* const why = WhyRefused(WithoutTopicPrefix(name), value))
      return Error(Reason::kInvalidSetting, "%s %s", name, why);
  }
  return absl::OkStatus();
}

bool IsSecret(const std::string& name) {
  return std::ranges::any_of(
      std::array{"password", "secret", "key.pem", "sasl.oauthbearer.config", "jaas"},
      [&](const char* word) { return absl::StrContains(name, word); });
}

std::optional<std::string> FindSetting(const Settings& settings,
                                       std::initializer_list<std::string_view> names) {
  std::optional<std::string> found;
  for (const auto& [name, value] : settings) {
    if (std::ranges::count(names, name) > 0 ||
        std::ranges::count(names, WithoutTopicPrefix(name)) > 0)
      found = value;
  }
  return found;
}

}  // namespace inlog::internal::kafka
