#include <algorithm>
#include <numeric>

#include "client/consumer/fetch_state.h"
#include "client/contract.h"
#include "client/group_description.h"
#include "client/guards/guarded_admin.h"
#include "client/handles.h"
#include "client/share/share_description.h"
#include "keys/read_key.h"

namespace inlog::internal {
namespace {

PartitionDescription Describe(const ReadablePartition& partition) {
  const PartitionRow state = partition.state();
  PartitionDescription description{.partition = state.partition,
                                   .leader_epoch = state.leader_epoch,
                                   .replicas = state.All(),
                                   .in_sync = state.in_sync,
                                   .eligible = state.eligible,
                                   .moving_to = state.moving_to,
                                   .offsets = partition.offsets().value_or(OffsetRange())};
  description.stable_offset =
      std::clamp(partition.stable_offset(), description.offsets.start, description.offsets.end);
  if (const absl::StatusOr<ReadablePartition::Source> leader = partition.leader(); leader.ok()) {
    description.leader = leader->replica != nullptr ? leader->replica->broker() : state.leader;
    description.size_bytes = leader->contents->SizeBytes();
  }
  return description;
}

std::vector<CommittedOffset> NamedOffsets(const std::vector<PartitionCommit>& commits) {
  std::vector<CommittedOffset> offsets;
  for (const PartitionCommit& commit : commits)
    offsets.push_back({commit.partition->name(), commit.offset});
  return offsets;
}

// The engine's Admin. It reads through the ClusterReader, which also works in a read-only engine.
// Changes go to the controller, the cleaner and the coordinators.
class EngineAdmin final : public Admin {
 public:
  explicit EngineAdmin(Client client) : client_(std::move(client)) {}

  absl::StatusOr<ClusterDescription> DescribeCluster() override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, controller().cluster.Lock());
    const BrokerSet& brokers = controller().cluster.brokers;
    const BrokerIds running = brokers.Running();
    return ClusterDescription{brokers.cluster_id().ToString(), {running.begin(), running.end()}};
  }

  absl::Status CreateTopic(const TopicSpec& spec) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().topics.CreateTopic(spec, /*if_absent=*/false);
  }

  absl::Status CreateTopicIfAbsent(const TopicSpec& spec) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().topics.CreateTopic(spec, /*if_absent=*/true);
  }

  absl::StatusOr<std::vector<std::string>> ListTopics() override {
    INLOG_RETURN_IF_ERROR(Enter());
    return reader().ListTopics();
  }

  absl::StatusOr<TopicDescription> DescribeTopic(std::string_view name) override {
    INLOG_RETURN_IF_ERROR(Enter());
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const ReadableTopic> topic,
                           reader().FindTopic(name));
    TopicDescription description{
        .name = topic->row.name,
        .id = topic->row.id,
        .replication_factor = static_cast<int32_t>(topic->ReplicationFactor()),
        .durability = topic->config.log.durability,
        .settings = topic->row.settings,
        .effective_settings = DescribeTopicConfig(topic->config, topic->ReplicationFactor())};
    for (const auto& partition : topic->partitions) {
      description.partitions.push_back(Describe(*partition));
      if (topic->config.log.key_index)
        description.partitions.back().key_index_lag = KeyIndexLag(*partition);
    }
    return description;
  }

  absl::Status AlterTopic(std::string_view topic, const Settings& set,
                          const std::vector<std::string>& unset) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().topics.AlterTopic(topic, set, unset);
  }

  absl::Status AddPartitions(std::string_view topic, int32_t total) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().topics.AddPartitions(topic, total, /*moves_keys=*/true);
  }

  absl::Status DeleteTopic(std::string_view topic) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().topics.DeleteTopic(topic);
  }

  absl::Status DeleteRecords(const TopicPartition& partition, Offset before) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return client_.core().cleaner.DeleteRecords(partition, before);
  }

  absl::Status MoveReplicas(const TopicPartition& partition,
                            std::vector<BrokerId> brokers) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().replicas.MoveReplicas(partition, brokers);
  }

  absl::Status SetReplicationFactor(std::string_view topic, int32_t replication_factor) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().replicas.SetReplicationFactor(topic, replication_factor);
  }

  absl::Status CancelMove(const TopicPartition& partition) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().replicas.CancelMove(partition);
  }

  absl::StatusOr<std::vector<TopicPartition>> ElectPreferredLeaders(
      std::string_view topic) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().replicas.ElectPreferredLeaders(topic);
  }

  absl::Status ElectLeader(const TopicPartition& partition, BrokerId broker) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().replicas.ElectLeader(partition, broker);
  }

  absl::Status ElectUncleanLeader(const TopicPartition& partition) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().replicas.ElectUncleanLeader(partition);
  }

  absl::StatusOr<std::vector<std::string>> ListGroups() override {
    INLOG_RETURN_IF_ERROR(Enter());
    return reader().ListGroups();
  }

  absl::StatusOr<GroupDescription> DescribeGroup(std::string_view name) override {
    INLOG_RETURN_IF_ERROR(Enter());
    GroupDescription group =
        internal::DescribeGroup(reader(), std::string(name), client_.runtime().WallTime());
    if (group.members.empty() && group.partitions.empty()) return UnknownGroup(name);
    return group;
  }

  absl::StatusOr<std::vector<CommittedOffset>> ResetOffsets(std::string_view name,
                                                            const OffsetReset& reset) override {
    INLOG_RETURN_IF_ERROR(Enter());
    INLOG_RETURN_IF_ERROR(CheckGroupName(name));
    const std::string group(name);
    if (std::ranges::any_of(reader().DescribeMembers(group).members, &MemberDescription::present))
      return GroupIsActive(group);
    const auto committed = [&](const ReadablePartition& partition) {
      const std::optional<OffsetRow> row = reader().FindAccepted(group, partition);
      return row ? std::optional(ResumeOffset(*row, partition)) : std::nullopt;
    };
    INLOG_ASSIGN_OR_RETURN(std::vector<PartitionCommit> commits, PlanResets(reset, committed));
    std::vector<CommittedOffset> result = NamedOffsets(commits);
    if (reset.dry_run) return result;
    INLOG_RETURN_IF_ERROR(client_.CheckWritable());
    INLOG_RETURN_IF_ERROR(client_.AwaitStored([&](CommitDone done) {
      return client_.coordinator().Commit(group, nullptr, std::move(commits), std::move(done));
    }));
    return result;
  }

  absl::Status CommitOffsets(const GroupMetadata& member,
                             std::vector<CommittedOffset> offsets) override {
    INLOG_RETURN_IF_ERROR(client_.Enter(kStepCommit));
    INLOG_RETURN_IF_ERROR(client_.CheckWritable());
    INLOG_RETURN_IF_ERROR(CheckGroupOffsets(member, offsets));
    GroupCoordinator& coordinator = client_.coordinator();
    INLOG_ASSIGN_OR_RETURN(GroupCommit commit, coordinator.Resolve(member, std::move(offsets)));
    INLOG_RETURN_IF_ERROR(client_.AwaitStored([&](CommitDone done) {
      INLOG_RETURN_IF_ERROR(
          coordinator.Commit(commit.group, commit.session.get(), std::move(commit.commits),
                             OffsetChange{.attended = true, .done = std::move(done)}));
      coordinator.offsets().Write();
      return absl::OkStatus();
    }));
    return client_.Acknowledge(kStepCommitted);
  }

  absl::Status DeleteGroup(std::string_view group) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return client_.AwaitStored([&](CommitDone done) {
      return client_.coordinator().DeleteGroup(std::string(group), std::move(done));
    });
  }

  absl::Status DeleteOffsets(std::string_view group, std::vector<TopicPartition> names) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    Partitions partitions;
    for (const TopicPartition& name : names) {
      INLOG_ASSIGN_OR_RETURN(partitions.emplace_back(), client_.catalog().Find(name));
    }
    return client_.AwaitStored([&](CommitDone done) {
      return client_.coordinator().DeleteOffsets(std::string(group), partitions, std::move(done));
    });
  }

  absl::StatusOr<StuckRecord> ResumePartition(std::string_view group,
                                              const TopicPartition& partition,
                                              AtStuckRecord action) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    INLOG_RETURN_IF_ERROR(reader().FindPartition(partition).status());
    return client_.coordinator().ResumePartition(std::string(group), partition, action);
  }

  absl::StatusOr<std::vector<std::string>> ListShareGroups() override {
    INLOG_RETURN_IF_ERROR(Enter());
    return reader().ListShareGroups();
  }

  absl::StatusOr<ShareGroupDescription> DescribeShareGroup(std::string_view group) override {
    INLOG_RETURN_IF_ERROR(Enter());
    return internal::DescribeShareGroup(reader(), group, client_.runtime().WallTime());
  }

  absl::StatusOr<std::vector<ShareRecordDescription>> ListShareRecords(
      std::string_view group, const ShareRecordFilter& filter, size_t limit) override {
    INLOG_RETURN_IF_ERROR(Enter());
    return internal::ListShareRecords(reader(), group, filter, limit);
  }

  absl::StatusOr<int64_t> ResolveParked(std::string_view group, const ShareRecordFilter& filter,
                                        ParkedAction action) override {
    absl::StatusOr<int64_t> resolved = 0;
    INLOG_RETURN_IF_ERROR(ChangeShareGroup(group, /*must_exist=*/true, [&](ShareGroup& found) {
      return (resolved = found.ResolveParked(filter, action)).status();
    }));
    return resolved;
  }

  absl::StatusOr<std::vector<CommittedOffset>> ResetShareOffsets(
      std::string_view group, const OffsetReset& reset) override {
    INLOG_RETURN_IF_ERROR(Enter());
    INLOG_RETURN_IF_ERROR(CheckGroupName(group));
    const ShareGroupDescription before =
        DescribeShareGroup(group).value_or(ShareGroupDescription());
    if (!before.members.empty()) return ShareGroupIsActive(group);
    const auto start_of = [&](const ReadablePartition& partition) {
      const auto found = std::ranges::lower_bound(before.partitions, partition.name(), {},
                                                  &SharePartitionDescription::partition);
      const bool is_known =
          found != before.partitions.end() && found->partition == partition.name();
      return is_known ? std::optional(found->start_offset) : std::nullopt;
    };
    INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionCommit> starts, PlanResets(reset, start_of));
    if (!reset.dry_run) {
      INLOG_RETURN_IF_ERROR(ChangeShareGroup(
          group, /*must_exist=*/false, [&](ShareGroup& found) { return found.Reset(starts); }));
    }
    return NamedOffsets(starts);
  }

  absl::Status DeleteShareOffsets(std::string_view group, std::string_view topic) override {
    return ChangeShareGroup(group, /*must_exist=*/true, [&](ShareGroup& found) {
      INLOG_RETURN_IF_ERROR(client_.catalog().Find(topic).status());
      return found.DeleteOffsets(topic);
    });
  }

  absl::Status DeleteShareGroup(std::string_view group) override {
    return ChangeShareGroup(group, /*must_exist=*/true,
                            [](ShareGroup& found) { return found.Delete(); });
  }

  absl::StatusOr<std::vector<TransactionDescription>> ListTransactions() override {
    INLOG_RETURN_IF_ERROR(Enter());
    return reader().ListTransactions();
  }

  absl::Status AbortTransaction(std::string_view transactional_id) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return client_.core().transactions.Abort(transactional_id);
  }

 private:
  // `committed` returns where the group is now.
  absl::StatusOr<std::vector<PartitionCommit>> PlanResets(
      const OffsetReset& reset,
      absl::FunctionRef<std::optional<Offset>(const ReadablePartition&)> committed) const {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const ReadableTopic> topic,
                           reader().FindTopic(reset.topic));
    std::vector<int32_t> numbers = reset.partitions;
    if (numbers.empty()) {
      numbers.resize(topic->partitions.size());
      std::iota(numbers.begin(), numbers.end(), 0);
    }
    std::vector<PartitionCommit> commits;
    for (const int32_t number : numbers) {
      INLOG_ASSIGN_OR_RETURN(const auto partition, topic->FindPartition(number));
      INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, partition->offsets());
      const auto for_time = [&] {
        return OffsetForTime(*partition, reset.time, Isolation::kReadUncommitted);
      };
      INLOG_ASSIGN_OR_RETURN(const Offset offset, PlanReset(reset, partition->name(), offsets,
                                                            committed(*partition), for_time));
      commits.push_back({partition, offset, partition->EpochBefore(offset)});
    }
    return commits;
  }

  absl::Status ChangeShareGroup(std::string_view group, bool must_exist,
                                absl::FunctionRef<absl::Status(ShareGroup&)> change) {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    ShareCoordinator& shares = client_.core().shares;
    if (must_exist && shares.Find(group) == nullptr) return UnknownShareGroup(group);
    return shares.Change(std::string(group), client_.runtime(),
                         [&](const std::shared_ptr<ShareGroup>& found) { return change(*found); });
  }

  absl::Status Enter() const { return client_.Enter("admin"); }
  absl::Status EnterToWrite() const {
    INLOG_RETURN_IF_ERROR(Enter());
    return client_.CheckWritable();
  }
  const ClusterReader& reader() const { return client_.reader(); }
  Controller& controller() const { return client_.core().controller; }

  const Client client_;
};

}  // namespace

std::unique_ptr<Admin> MakeAdmin(const Client& client) {
  return GuardAdmin(std::make_unique<EngineAdmin>(client), client.NewGuard());
}

}  // namespace inlog::internal
