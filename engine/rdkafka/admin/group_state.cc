#include "rdkafka/admin/group_state.h"

#include <array>

#include "absl/strings/match.h"
#include "rdkafka/admin/object.h"

namespace inlog::internal::rdkafka {
namespace {

// Kafka's names, in the order of the header's values.
constexpr std::array kGroupStateNames{
    "Unknown", "PreparingRebalance", "CompletingRebalance", "Stable", "Dead", "Empty"};
[[maybe_unused]] constexpr std::array kGroupTypeNames{"Unknown", "Consumer", "Classic"};

// A name that is not there gives the first value, which is the unknown one.
template <typename Enumeration>
Enumeration ValueNamed(const char* name, std::span<const char* const> names) {
  const auto found = std::ranges::find_if(names, [&](const char* known) {
    return name != nullptr && absl::EqualsIgnoreCase(known, name);
  });
  return static_cast<Enumeration>(found != names.end() ? found - names.begin() : 0);
}

}  // namespace

rd_kafka_consumer_group_state_t StateOf(const GroupDescription& group) {
  if (group.state == GroupState::kEmpty) return RD_KAFKA_CONSUMER_GROUP_STATE_EMPTY;
  return group.state == GroupState::kStable ? RD_KAFKA_CONSUMER_GROUP_STATE_STABLE
                                            : RD_KAFKA_CONSUMER_GROUP_STATE_COMPLETING_REBALANCE;
}

absl::StatusOr<std::optional<GroupDescription>> FindGroup(Cluster& cluster,
                                                          const std::string& name) {
  absl::StatusOr<GroupDescription> group = cluster.admin().DescribeGroup(name);
  if (group.ok()) return *std::move(group);
  if (ReasonOf(group.status()) == Reason::kUnknownGroup) return std::nullopt;
  return group.status();
}

absl::StatusOr<std::vector<GroupDescription>> FindGroups(Cluster& cluster,
                                                         const std::optional<std::string>& only) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> names, cluster.admin().ListGroups());
  std::vector<GroupDescription> groups;
  for (const std::string& name : names) {
    if (only && name != *only) continue;
    INLOG_ASSIGN_OR_RETURN(std::optional<GroupDescription> group, FindGroup(cluster, name));
    if (group) groups.push_back(*std::move(group));
  }
  return groups;
}

extern "C" {

const char* rd_kafka_consumer_group_state_name(rd_kafka_consumer_group_state_t state) {
  return NameAt(NumberOf(state), kGroupStateNames);
}
rd_kafka_consumer_group_state_t rd_kafka_consumer_group_state_code(const char* name) {
  return ValueNamed<rd_kafka_consumer_group_state_t>(name, kGroupStateNames);
}

#if RD_KAFKA_VERSION >= 0x02060000
const char* rd_kafka_consumer_group_type_name(rd_kafka_consumer_group_type_t type) {
  return NameAt(NumberOf(type), kGroupTypeNames);
}
rd_kafka_consumer_group_type_t rd_kafka_consumer_group_type_code(const char* name) {
  return ValueNamed<rd_kafka_consumer_group_type_t>(name, kGroupTypeNames);
}
#endif

}  // extern "C"
}  // namespace inlog::internal::rdkafka
