#include "inlog/streams/admin.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "base/process.h"
#include "streams/manifest.h"

namespace inlog::streams {
namespace internal {
namespace {

absl::StatusOr<Manifest> NeedManifest(Cluster& cluster, std::string_view id) {
  INLOG_ASSIGN_OR_RETURN(std::optional<Manifest> manifest, ReadManifest(cluster, id));
  if (manifest) return *std::move(manifest);
  return Error(Reason::kUnknownGroup,
               "there is no streams application %s; one that only release 0.1.0 has run is known "
               "after its next start",
               Quote(id));
}

// The stream time is the first word of a commit's metadata.
std::optional<int64_t> StreamTimeIn(const std::string& metadata) {
  int64_t time_ms = 0;
  const bool known = absl::SimpleAtoi(metadata.substr(0, metadata.find(' ')), &time_ms);
  return known && time_ms >= 0 ? std::optional(time_ms) : std::nullopt;
}

// Repartition topics come first. If a reset is cut short and the application starts, the state that
// is left then stops its tasks, so records that were waiting there are not counted twice.
std::vector<std::string> TopicsIn(const Manifest& manifest) {
  std::vector<std::string> topics;
  topics.reserve(manifest.repartition_topics.size() + manifest.stores.size());
  for (const auto& [topic, in_use] : manifest.repartition_topics) topics.push_back(topic);
  for (const auto& [name, store] : manifest.stores) topics.push_back(store.changelog);
  return topics;
}

// The store "b-c" of the application "a" has the same changelog as the store "c" of "a-b".
absl::StatusOr<std::set<std::string>> TopicsOfNamesakes(Cluster& cluster, const std::string& id) {
  std::set<std::string> topics;
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> ids, ListApplications(cluster));
  for (const std::string& other : ids) {
    if (!other.starts_with(id + "-") && !id.starts_with(other + "-")) continue;
    INLOG_ASSIGN_OR_RETURN(const std::optional<Manifest> manifest, ReadManifest(cluster, other));
    for (std::string& topic : TopicsIn(manifest.value_or(Manifest())))
      topics.insert(std::move(topic));
  }
  return topics;
}

// Finds all that a reset removes before it removes any of it.
absl::StatusOr<ResetResult> PlanReset(Cluster& cluster, const std::string& id) {
  INLOG_ASSIGN_OR_RETURN(const Manifest manifest, NeedManifest(cluster, id));
  INLOG_ASSIGN_OR_RETURN(const auto group, FindGroup(cluster.admin(), id));
  if (group && std::ranges::any_of(group->members, &MemberDescription::present)) {
    return Error(Reason::kGroupNotEmpty,
                 "the application %s is running; stop every instance first, and if one was killed, "
                 "wait for its session_timeout",
                 Quote(id));
  }
  INLOG_ASSIGN_OR_RETURN(const std::set<std::string> foreign, TopicsOfNamesakes(cluster, id));
  ResetResult result{group.has_value()};
  std::map<std::string, size_t> partitions;
  for (const std::string& name : TopicsIn(manifest)) {
    if (!name.starts_with(id + "-") || foreign.contains(name)) continue;
    INLOG_ASSIGN_OR_RETURN(const auto topic, FindTopic(cluster.admin(), name));
    if (!topic) continue;
    result.topics.push_back(name);
    partitions[name] = topic->partitions.size();
  }
  // Last, so that a reset that was cut short can be run again.
  result.topics.push_back(ManifestTopicOf(id));
  for (const auto& [name, store] : manifest.stores) {
    if (store.storage == Storage::kMemory) continue;
    for (size_t partition = 0; partition < partitions[store.changelog]; ++partition)
      result.local_stores.push_back(Formatted("%s-%s-%d", id, name, partition));
  }
  return result;
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::vector<std::string>> ListApplications(Cluster& cluster) try {
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> topics, cluster.admin().ListTopics());
  std::vector<std::string> ids;
  for (const std::string& topic : topics) {
    if (!topic.ends_with(internal::kManifestSuffix)) continue;
    std::string id = topic.substr(0, topic.size() - internal::kManifestSuffix.size());
    // A manifest that cannot be read must not hide its application, or the others.
    const auto manifest = internal::ReadManifest(cluster, id);
    INLOG_RETURN_IF_ERROR(cluster.runtime().status());
    if (ReasonOf(manifest.status()) == Reason::kDisconnected) return manifest.status();
    if (!manifest.ok() || manifest->has_value()) ids.push_back(std::move(id));
  }
  std::ranges::sort(ids);
  return ids;
} catch (const std::bad_alloc&) {
  return inlog::internal::OutOfMemory();
}

absl::StatusOr<ApplicationDescription> DescribeApplication(Cluster& cluster,
                                                           std::string_view id) try {
  INLOG_ASSIGN_OR_RETURN(const internal::Manifest manifest, internal::NeedManifest(cluster, id));
  ApplicationDescription application{std::string(id), manifest.topology};
  for (const auto& [name, store] : manifest.stores) {
    INLOG_ASSIGN_OR_RETURN(const auto changelog,
                           internal::FindTopic(cluster.admin(), store.changelog));
    if (!changelog && !store.in_use) continue;
    const auto& [holds, key_type, value_type, upstream] = store.fingerprint;
    application.stores.push_back({name, store.in_use, store.storage, holds, key_type, value_type,
                                  upstream, store.changelog,
                                  changelog.value_or(TopicDescription()).partitions});
  }
  INLOG_ASSIGN_OR_RETURN(const auto group, internal::FindGroup(cluster.admin(), id));
  if (!group) return application;
  application.members = group->members;
  for (const GroupPartition& each : group->partitions)
    application.inputs.push_back({each, internal::StreamTimeIn(each.metadata)});
  return application;
} catch (const std::bad_alloc&) {
  return inlog::internal::OutOfMemory();
}

absl::StatusOr<ResetResult> ResetApplication(Cluster& cluster, std::string_view id,
                                             ResetOptions options) try {
  INLOG_ASSIGN_OR_RETURN(ResetResult result, internal::PlanReset(cluster, std::string(id)));
  if (options.dry_run) return result;
  // First, because this fails if a member has joined meanwhile.
  if (result.group) INLOG_RETURN_IF_ERROR(cluster.admin().DeleteGroup(id));
  std::erase_if(result.local_stores, [&](const std::string& name) {
    return !cluster.runtime().OpenEmptyStore(name).ok();
  });
  for (const std::string& topic : result.topics)
    INLOG_RETURN_IF_ERROR(cluster.admin().DeleteTopic(topic));
  return result;
} catch (const std::bad_alloc&) {
  return inlog::internal::OutOfMemory();
}

}  // namespace inlog::streams
