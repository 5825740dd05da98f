#include "inlog/streams/admin.h"

#include <algorithm>
#include <set>

#include "base/process.h"
#include "streams/global_tables.h"
#include "streams/manifest.h"
#include "streams/progress.h"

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

std::optional<int64_t> StreamTimeIn(const std::string& metadata) {
  const InputProgress progress = InputProgress::Parse(metadata);
  if (progress.stream_time_ms < 0 && progress.clocks.own_ms <= 0) return std::nullopt;
  return progress.is_format_1 ? progress.stream_time_ms : progress.clocks.own_ms;
}

// Repartition topics come first. If a reset is cut short and the application starts, the state that
// is left then stops its tasks, so records that were waiting there are not counted twice.
std::vector<std::string> TopicsIn(const Manifest& manifest) {
  std::vector<std::string> topics;
  topics.reserve(manifest.repartition_topics.size() + manifest.stores.size());
  for (const auto& [topic, entry] : manifest.repartition_topics) topics.push_back(topic);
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

// Nothing records how many instances have shared this directory, so this looks until it finds a
// copy without rows. That creates an empty store. The last copy comes first, so that a reset that
// was cut short leaves no gap.
std::vector<std::string> FurtherCopies(Runtime& runtime, const std::string& id,
                                       const std::string& table) {
  std::vector<std::string> copies;
  for (int number = 1;; ++number) {
    const std::string name = GlobalStoreName(id, table, number);
    const absl::StatusOr<std::unique_ptr<Store>> store = runtime.OpenStore(name);
    bool is_empty = true;
    const auto on_row = [&](std::string_view /*key*/, std::string_view /*value*/) {
      return is_empty = false;
    };
    if (!store.ok() || !(*store)->Scan("", on_row).ok() || is_empty) return copies;
    copies.insert(copies.begin(), name);
  }
}

// Finds all that a reset removes before it removes any of it.
absl::StatusOr<ResetResult> PlanReset(Cluster& cluster, const std::string& id, bool dry_run) {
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
  for (const auto& [name, table] : manifest.global_tables) {
    if (table.storage == Storage::kMemory) continue;
    if (!dry_run)
      std::ranges::move(FurtherCopies(cluster.runtime(), id, name),
                        std::back_inserter(result.local_stores));
    result.local_stores.push_back(GlobalStoreName(id, name, 0));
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
  for (const auto& [name, table] : manifest.global_tables) {
    if (!table.in_use) continue;
    const auto& [holds, key_type, value_type, upstream] = table.fingerprint;
    application.stores.push_back(
        {name, table.in_use, table.storage, holds, key_type, value_type, upstream});
  }
  std::ranges::stable_sort(application.stores, {}, &StoreDescription::name);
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
  INLOG_ASSIGN_OR_RETURN(ResetResult result,
                         internal::PlanReset(cluster, std::string(id), options.dry_run));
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
