#include <algorithm>
#include <numeric>

#include "client/consumer/fetch_state.h"
#include "client/contract.h"
#include "client/group_description.h"
#include "client/guards/guarded_admin.h"
#include "client/handles.h"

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

// The engine's Admin. It reads through the ClusterReader, which also works in a read-only engine.
// Changes go to the controller, the cleaner and the coordinators.
class EngineAdmin final : public Admin {
 public:
  explicit EngineAdmin(Client client) : client_(std::move(client)) {}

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
    for (const auto& partition : topic->partitions)
      description.partitions.push_back(Describe(*partition));
    return description;
  }

  absl::Status AlterTopic(std::string_view topic, const Settings& set,
                          const std::vector<std::string>& unset) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().topics.AlterTopic(topic, set, unset);
  }

  absl::Status AddPartitions(std::string_view topic, int32_t total) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return controller().topics.AddPartitions(topic, total);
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
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const ReadableTopic> topic,
                           reader().FindTopic(reset.topic));
    std::vector<int32_t> numbers = reset.partitions;
    if (numbers.empty()) {
      numbers.resize(topic->partitions.size());
      std::iota(numbers.begin(), numbers.end(), 0);
    }

    std::vector<PartitionCommit> commits;
    std::vector<CommittedOffset> result;
    for (const int32_t number : numbers) {
      INLOG_ASSIGN_OR_RETURN(const auto partition, topic->FindPartition(number));
      INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, partition->offsets());
      const std::optional<OffsetRow> row = reader().FindAccepted(group, *partition);
      const auto for_time = [&] {
        return OffsetForTime(*partition, reset.time, Isolation::kReadUncommitted);
      };
      INLOG_ASSIGN_OR_RETURN(
          const Offset offset,
          PlanReset(reset, partition->name(), offsets,
                    row ? std::optional(ResumeOffset(*row, *partition)) : std::nullopt, for_time));
      commits.push_back({partition, offset, partition->EpochBefore(offset)});
      result.push_back({partition->name(), offset});
    }
    if (reset.dry_run) return result;
    INLOG_RETURN_IF_ERROR(client_.CheckWritable());
    INLOG_RETURN_IF_ERROR(client_.AwaitStored([&](CommitDone done) {
      return client_.coordinator().Commit(group, nullptr, std::move(commits), std::move(done));
    }));
    return result;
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

  absl::StatusOr<std::vector<TransactionDescription>> ListTransactions() override {
    INLOG_RETURN_IF_ERROR(Enter());
    return reader().ListTransactions();
  }

  absl::Status AbortTransaction(std::string_view transactional_id) override {
    INLOG_RETURN_IF_ERROR(EnterToWrite());
    return client_.core().transactions.Abort(transactional_id);
  }

 private:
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
