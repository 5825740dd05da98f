#include "bench/kafka_properties.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "cli/properties.h"
#include "inlog/units.h"

namespace inlog::load {
namespace {

// Sets `flag` to the property's value, if the property is given.
template <typename Value, typename Given>
absl::Status Adopt(const char* property, const std::optional<Given>& given, const char* name,
                   std::optional<Value>& flag) {
  if (!given) return absl::OkStatus();
  if (flag) return cli::Invalid("the property %s takes the place of %s", property, name);
  if constexpr (std::is_integral_v<Value>) {
    if (!std::in_range<Value>(*given))
      return cli::Invalid("the property %s is too large", property);
  }
  flag = static_cast<Value>(*given);
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> RepeatPropertiesFlag(const std::vector<std::string>& arguments) {
  const std::vector<std::string> names = absl::StrSplit(kPropertiesFlag, ',');
  std::vector<std::string> repeated;
  for (const std::string& argument : arguments) {
    const bool after_property =
        repeated.size() >= 2 && std::ranges::count(names, repeated[repeated.size() - 2]) > 0;
    if (after_property && !argument.starts_with('-')) repeated.push_back(names.front());
    repeated.push_back(argument);
  }
  return repeated;
}

std::optional<std::string> TakeBootstrapServers(WorkloadFlags& flags) {
  constexpr std::string_view kPrefix = "bootstrap.servers=";
  std::optional<std::string> servers;
  std::erase_if(flags.properties, [&](const std::string& property) {
    if (property.starts_with(kPrefix)) servers = property.substr(kPrefix.size());
    return property.starts_with(kPrefix);
  });
  return servers;
}

absl::Status TurnPropertiesIntoFlags(WorkloadFlags& flags) {
  std::optional<std::string> acks;
  std::optional<std::string> codec;
  std::optional<int64_t> batch;
  std::optional<int64_t> buffer;
  std::optional<int64_t> linger;
  std::optional<int64_t> poll;
  INLOG_RETURN_IF_ERROR(cli::SetProperties(std::exchange(flags.properties, {}),
                                           {{"acks", &acks},
                                            {"batch.size", cli::Amount{&batch, ParseBytes}},
                                            {"buffer.memory", cli::Amount{&buffer, ParseBytes}},
                                            {"compression.type", &codec},
                                            {"linger.ms", cli::Amount{&linger, ParseMilliseconds}},
                                            {"max.poll.records", &poll}}));
  INLOG_RETURN_IF_ERROR(Adopt("acks", acks, "--acks", flags.acks));
  INLOG_RETURN_IF_ERROR(Adopt("batch.size", batch, "--batch-bytes", flags.batch_bytes));
  INLOG_RETURN_IF_ERROR(Adopt("buffer.memory", buffer, "--buffer-bytes", flags.buffer_bytes));
  INLOG_RETURN_IF_ERROR(Adopt("compression.type", codec, "--codec", flags.codec));
  INLOG_RETURN_IF_ERROR(Adopt("linger.ms", linger, "--linger-ms", flags.linger_ms));
  return Adopt("max.poll.records", poll, "--poll-records", flags.poll_records);
}

}  // namespace inlog::load
