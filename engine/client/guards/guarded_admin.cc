#include "client/guards/guarded_admin.h"

namespace inlog::internal {
namespace {

class GuardedAdmin final : public Admin {
  template <typename Call>
  auto Run(const Call& call) {
    return guard_.Run(this, call);
  }
  template <typename Call>
  auto Read(const Call& call) {
    return guard_.Read(this, call);
  }

 public:
  GuardedAdmin(std::unique_ptr<Admin> inner, CallGuard guard)
      : inner_(std::move(inner)), guard_(std::move(guard)) {}

  absl::Status CreateTopic(const TopicSpec& spec) override {
    return Run([&] { return inner_->CreateTopic(spec); });
  }
  absl::Status CreateTopicIfAbsent(const TopicSpec& spec) override {
    return Run([&] { return inner_->CreateTopicIfAbsent(spec); });
  }
  absl::StatusOr<std::vector<std::string>> ListTopics() override {
    return Read([&] { return inner_->ListTopics(); });
  }
  absl::StatusOr<TopicDescription> DescribeTopic(std::string_view topic) override {
    return Read([&] { return inner_->DescribeTopic(topic); });
  }
  absl::Status AlterTopic(std::string_view topic, const Settings& set,
                          const std::vector<std::string>& unset) override {
    return Run([&] { return inner_->AlterTopic(topic, set, unset); });
  }
  absl::Status AddPartitions(std::string_view topic, int32_t total) override {
    return Run([&] { return inner_->AddPartitions(topic, total); });
  }
  absl::Status DeleteTopic(std::string_view topic) override {
    return Run([&] { return inner_->DeleteTopic(topic); });
  }
  absl::Status DeleteRecords(const TopicPartition& partition, Offset before) override {
    return Run([&] { return inner_->DeleteRecords(partition, before); });
  }
  absl::Status MoveReplicas(const TopicPartition& partition,
                            std::vector<BrokerId> brokers) override {
    return Run([&] { return inner_->MoveReplicas(partition, std::move(brokers)); });
  }
  absl::Status SetReplicationFactor(std::string_view topic, int32_t replication_factor) override {
    return Run([&] { return inner_->SetReplicationFactor(topic, replication_factor); });
  }
  absl::Status CancelMove(const TopicPartition& partition) override {
    return Run([&] { return inner_->CancelMove(partition); });
  }
  absl::StatusOr<std::vector<TopicPartition>> ElectPreferredLeaders(
      std::string_view topic) override {
    return Run([&] { return inner_->ElectPreferredLeaders(topic); });
  }
  absl::Status ElectLeader(const TopicPartition& partition, BrokerId broker) override {
    return Run([&] { return inner_->ElectLeader(partition, broker); });
  }
  absl::Status ElectUncleanLeader(const TopicPartition& partition) override {
    return Run([&] { return inner_->ElectUncleanLeader(partition); });
  }
  absl::StatusOr<std::vector<std::string>> ListGroups() override {
    return Read([&] { return inner_->ListGroups(); });
  }
  absl::StatusOr<GroupDescription> DescribeGroup(std::string_view group) override {
    return Read([&] { return inner_->DescribeGroup(group); });
  }
  absl::StatusOr<std::vector<CommittedOffset>> ResetOffsets(std::string_view group,
                                                            const OffsetReset& reset) override {
    return Run([&] { return inner_->ResetOffsets(group, reset); });
  }
  absl::Status DeleteGroup(std::string_view group) override {
    return Run([&] { return inner_->DeleteGroup(group); });
  }
  absl::Status DeleteOffsets(std::string_view group,
                             std::vector<TopicPartition> partitions) override {
    return Run([&] { return inner_->DeleteOffsets(group, std::move(partitions)); });
  }
  absl::StatusOr<ClusterDescription> DescribeCluster() override {
    return Read([&] { return inner_->DescribeCluster(); });
  }
  absl::Status CommitOffsets(const GroupMetadata& member,
                             std::vector<CommittedOffset> offsets) override {
    return Run([&] { return inner_->CommitOffsets(member, std::move(offsets)); });
  }
  absl::StatusOr<StuckRecord> ResumePartition(std::string_view group,
                                              const TopicPartition& partition,
                                              AtStuckRecord action) override {
    return Run([&] { return inner_->ResumePartition(group, partition, action); });
  }
  absl::StatusOr<std::vector<std::string>> ListShareGroups() override {
    return Read([&] { return inner_->ListShareGroups(); });
  }
  absl::StatusOr<ShareGroupDescription> DescribeShareGroup(std::string_view group) override {
    return Read([&] { return inner_->DescribeShareGroup(group); });
  }
  absl::StatusOr<std::vector<ShareRecordDescription>> ListShareRecords(
      std::string_view group, const ShareRecordFilter& filter, size_t limit) override {
    return Read([&] { return inner_->ListShareRecords(group, filter, limit); });
  }
  absl::StatusOr<int64_t> ResolveParked(std::string_view group, const ShareRecordFilter& filter,
                                        ParkedAction action) override {
    return Run([&] { return inner_->ResolveParked(group, filter, action); });
  }
  absl::StatusOr<std::vector<CommittedOffset>> ResetShareOffsets(
      std::string_view group, const OffsetReset& reset) override {
    return Run([&] { return inner_->ResetShareOffsets(group, reset); });
  }
  absl::Status DeleteShareOffsets(std::string_view group, std::string_view topic) override {
    return Run([&] { return inner_->DeleteShareOffsets(group, topic); });
  }
  absl::Status DeleteShareGroup(std::string_view group) override {
    return Run([&] { return inner_->DeleteShareGroup(group); });
  }
  absl::StatusOr<std::vector<TransactionDescription>> ListTransactions() override {
    return Read([&] { return inner_->ListTransactions(); });
  }
  absl::Status AbortTransaction(std::string_view transactional_id) override {
    return Run([&] { return inner_->AbortTransaction(transactional_id); });
  }

 private:
  const std::unique_ptr<Admin> inner_;
  const CallGuard guard_;
};

}  // namespace

std::unique_ptr<Admin> GuardAdmin(std::unique_ptr<Admin> admin, CallGuard guard) {
  return std::make_unique<GuardedAdmin>(std::move(admin), std::move(guard));
}

}  // namespace inlog::internal
