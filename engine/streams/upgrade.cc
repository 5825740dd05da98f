#include "streams/upgrade.h"

#include <algorithm>
#include <set>

#include "streams/manifest.h"
#include "streams/unread_records.h"

namespace inlog::streams::internal {
namespace {

absl::StatusOr<bool> HasOffsets(Admin& admin, const std::string& id) {
  INLOG_ASSIGN_OR_RETURN(const auto group, FindGroup(admin, id));
  return group && std::ranges::any_of(group->partitions, [](const GroupPartition& each) {
           return each.committed.has_value();
         });
}

// Compares a topology with the one that the application ran last.
class UpgradeCheck {
 public:
  UpgradeCheck(const ApplicationOptions& options, Admin& admin, const Manifest& before,
               const Manifest& now)
      : options_(options), admin_(admin), before_(before), now_(now) {}

  absl::Status Run() const {
    std::string problems;
    for (const auto& [name, store] : now_.stores) {
      if (!before_.stores.contains(name)) continue;
      INLOG_ASSIGN_OR_RETURN(const auto changelog, FindTopic(admin_, store.changelog));
      if (!changelog) {
        INLOG_RETURN_IF_ERROR(CheckDeleted(name));
        continue;
      }
      const std::string change = ChangeOf(name);
      if (change.empty() || std::ranges::count(options_.compatible_stores, name) > 0) continue;
      INLOG_ASSIGN_OR_RETURN(const bool matters, MayHaveRows(*changelog));
      if (matters) problems += Formatted("the store %s %s. ", Quote(name), change);
    }
    if (problems.empty()) return absl::OkStatus();
    return Invalid(
        "the topology would misread the state of the application %s: %sTo keep the state, undo the "
        "change. To begin with an empty store, give the store a new name. If the old rows are "
        "still right, list the store in ApplicationOptions::compatible_stores. %s",
        Quote(options_.id), problems, HowToStartOver());
  }

 private:
  std::string HowToStartOver() const {
    return Formatted(
        "To process all input again, run `inlog streams --reset --application-id %s --execute`",
        options_.id);
  }

  absl::Status CheckDeleted(const std::string& name) const {
    const Manifest::StoreEntry& store = before_.stores.at(name);
    if (!store.in_use) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(const bool has_offsets, HasOffsets(admin_, options_.id));
    // Without offsets the input is read again, and that rebuilds the store.
    if (!has_offsets) return absl::OkStatus();
    return Invalid(
        "the changelog %s was deleted, so the store %s would lack all input that the application "
        "has already processed. To go on with an empty store, give the store a new name. %s",
        Quote(store.changelog), Quote(name), HowToStartOver());
  }

  absl::StatusOr<bool> MayHaveRows(const TopicDescription& changelog) const {
    for (const PartitionDescription& partition : changelog.partitions) {
      if (!partition.leader || partition.offsets.end > 0) return true;
    }
    // An instance that still runs the earlier topology can write rows at any time.
    INLOG_ASSIGN_OR_RETURN(const auto group, FindGroup(admin_, options_.id));
    return group && std::ranges::any_of(group->members, &MemberDescription::present);
  }

  // Empty if the store has not changed.
  std::string ChangeOf(const std::string& name) const {
    std::string change =
        Difference(before_.stores.at(name).fingerprint, now_.stores.at(name).fingerprint);
    if (change.empty()) change = ShiftOfStore(name);
    if (change.empty()) return ShiftOfTopic(name);
    if (now_.stores.at(name).numbered)
      change +=
          " (its name is a number, which moves if an operator of its kind is added or removed "
          "before it; if so, give the stores names, and an old store its old name)";
    return change;
  }

  // Two stores can have one fingerprint and still differ, for example by a filter. So if such a
  // twin with a numbered name comes or goes, nothing shows which of them has this name now.
  std::string ShiftOfStore(const std::string& name) const {
    const Manifest::StoreEntry& store = now_.stores.at(name);
    if (!store.numbered) return "";
    for (const auto& [from, to] : {std::pair(&now_, &before_), {&before_, &now_}}) {
      for (const auto& [other, twin] : from->stores) {
        const auto kept = to->stores.find(other);
        if (other == name || !twin.in_use || !twin.numbered ||
            twin.fingerprint != store.fingerprint ||
            (kept != to->stores.end() && kept->second.in_use))
          continue;
        return Formatted(
            "may now belong to another operator, because stores without names are numbered in "
            "order, and the similar store %s was %s (give the stores names, and an old store its "
            "old name)",
            Quote(other), from == &now_ ? "added" : "removed");
      }
    }
    return "";
  }

  // Repartition topics are numbered too. One that moves takes its unread records and its offsets
  // to another operator.
  std::string ShiftOfTopic(const std::string& name) const {
    const std::vector<std::string>& was = before_.stores.at(name).repartition_topics;
    const std::vector<std::string>& is = now_.stores.at(name).repartition_topics;
    for (const std::string& lost : was) {
      for (const std::string& gained : is) {
        if (std::ranges::count(is, lost) > 0 || std::ranges::count(was, gained) > 0 ||
            (!now_.repartition_topics.contains(lost) &&
             !before_.repartition_topics.contains(gained)))
          continue;
        return Formatted(
            "was fed through the topic %s, and now through %s, because repartition topics without "
            "names are numbered in order (name them with Repartition, and give an old one its old "
            "name)",
            Quote(lost), Quote(gained));
      }
    }
    return "";
  }

  const ApplicationOptions& options_;
  Admin& admin_;
  const Manifest& before_;
  const Manifest& now_;
};

// A reset must find the topics of earlier topologies, and a later topology may use their names.
absl::Status KeepRetired(Admin& admin, const Manifest& before, Manifest& now) {
  for (const auto& [name, store] : before.stores) {
    if (now.stores.contains(name)) continue;
    INLOG_ASSIGN_OR_RETURN(const auto changelog, FindTopic(admin, store.changelog));
    if (changelog) now.stores.emplace(name, store).first->second.in_use = false;
  }
  for (const auto& [name, entry] : before.repartition_topics) {
    if (now.repartition_topics.contains(name)) continue;
    INLOG_ASSIGN_OR_RETURN(const auto topic, FindTopic(admin, name));
    if (topic) now.repartition_topics[name].in_use = false;
  }
  for (const auto& [name, table] : before.global_tables) {
    if (const auto [kept, is_retired] = now.global_tables.emplace(name, table); is_retired)
      kept->second.in_use = false;
  }
  return absl::OkStatus();
}

// A task that has state and no offsets takes that for a deleted group, and stops. So a repartition
// topic that is new to an application with offsets gets some too.
absl::Status StartEmptyTopics(Admin& admin, const std::string& id, const Manifest& now) {
  INLOG_ASSIGN_OR_RETURN(const auto group, FindGroup(admin, id));
  if (!group || std::ranges::any_of(group->members, &MemberDescription::present))
    return absl::OkStatus();
  std::set<std::string> committed;
  for (const GroupPartition& each : group->partitions) {
    if (each.committed) committed.insert(each.partition.topic);
  }
  for (const auto& [name, entry] : now.repartition_topics) {
    if (!entry.in_use || committed.empty() || committed.contains(name)) continue;
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, admin.DescribeTopic(name));
    const auto is_empty = [](const PartitionDescription& each) {
      return each.leader && each.offsets.end == 0;
    };
    if (!std::ranges::all_of(topic.partitions, is_empty)) continue;
    const absl::Status reset = admin.ResetOffsets(id, {.topic = name}).status();
    // An instance that has joined meanwhile has done the same.
    if (ReasonOf(reset) != Reason::kGroupNotEmpty) INLOG_RETURN_IF_ERROR(reset);
  }
  return absl::OkStatus();
}

// Without its offsets an application would process its input again, and repeat its output. An
// engine loses them only on request.
absl::Status CheckOffsetsHaveNotExpired(Plan& plan, Cluster& cluster) {
  const std::string& id = plan.options.id;
  if (!plan.outputs.at(ManifestTopicOf(id)).on_kafka || plan.stream_threads() == 0)
    return absl::OkStatus();
  // The note comes after the offsets, so it must be read before them.
  INLOG_ASSIGN_OR_RETURN(const bool has_note, HasCommitNote(cluster, id));
  INLOG_ASSIGN_OR_RETURN(const bool has_offsets, HasOffsets(cluster.admin(), id));
  if (has_offsets) return has_note ? absl::OkStatus() : WriteCommitNote(cluster, id);
  plan.owes_commit_note = !has_note;
  if (!has_note) return absl::OkStatus();
  return Error(
      Reason::kNoCommittedOffset,
      "the offsets of the application %s have expired or were deleted, so it would process "
      "its input a second time; to do that, run `inlog streams --reset --application-id %s "
      "--execute`; otherwise, set the offsets to go on from with `inlog groups "
      "--reset-offsets`",
      Quote(id), id);
}

}  // namespace

absl::Status Install(Plan& plan, Cluster& cluster) {
  Manifest now = ManifestOf(plan);
  for (const std::string& name : plan.options.compatible_stores) {
    if (!now.stores.contains(name))
      return Invalid("compatible_stores names the unknown store %s", Quote(name));
  }
  // State without a manifest is from release 0.1.0, and is taken to fit the topology.
  INLOG_ASSIGN_OR_RETURN(const std::optional<Manifest> before,
                         ReadManifest(cluster, plan.options.id));
  now.clocks = PlanClocks(plan, before ? before->clocks : std::vector<InputClock>());
  if (before) {
    INLOG_RETURN_IF_ERROR(UpgradeCheck(plan.options, cluster.admin(), *before, now).Run());
    INLOG_RETURN_IF_ERROR(CheckUnreadRecords(cluster, plan.options.id, *before, now));
    INLOG_RETURN_IF_ERROR(KeepRetired(cluster.admin(), *before, now));
  }
  // The topics come first. So if the manifest lists a changelog that is missing, it was deleted.
  INLOG_RETURN_IF_ERROR(CreateOwnTopics(plan, cluster.admin()));
  INLOG_RETURN_IF_ERROR(CheckOffsetsHaveNotExpired(plan, cluster));
  if (before) INLOG_RETURN_IF_ERROR(StartEmptyTopics(cluster.admin(), plan.options.id, now));
  return before == now ? absl::OkStatus() : WriteManifest(cluster, plan.options.id, now);
}

}  // namespace inlog::streams::internal
