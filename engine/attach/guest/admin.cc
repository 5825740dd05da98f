#include "attach/guest/attachment.h"
#include "client/guards/guarded_admin.h"

namespace inlog::internal {
namespace {

// A guest's Admin, which passes every call to the holder's.
class AttachedAdmin final : public Admin {
  // For a call that does no harm if it is repeated.
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> Ask(const Arguments&... arguments) {
    return attachment_->Call<kMethod>(IfInDoubt::kRepeat, arguments...);
  }
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> Change(const Arguments&... arguments) {
    ResultOf<kMethod> result = attachment_->Call<kMethod>(IfInDoubt::kFail, arguments...);
    attachment_->ForgetTopics();
    return result;
  }

 public:
  explicit AttachedAdmin(std::shared_ptr<Attachment> attachment)
      : attachment_(std::move(attachment)) {}

  absl::Status CreateTopic(const TopicSpec& spec) override {
    return Change<&Admin::CreateTopic>(spec);
  }
  absl::Status CreateTopicIfAbsent(const TopicSpec& spec) override {
    return Ask<kCreateTopicIfAbsent>(spec);
  }
  absl::StatusOr<std::vector<std::string>> ListTopics() override {
    return Ask<&Admin::ListTopics>();
  }
  absl::StatusOr<TopicDescription> DescribeTopic(std::string_view topic) override {
    return Ask<&Admin::DescribeTopic>(topic);
  }
  absl::Status AlterTopic(std::string_view topic, const Settings& set,
                          const std::vector<std::string>& unset) override {
    return Change<kAlterTopic>(topic, set, unset);
  }
  absl::Status AddPartitions(std::string_view topic, int32_t total) override {
    return Change<&Admin::AddPartitions>(topic, total);
  }
  absl::Status DeleteTopic(std::string_view topic) override {
    return Change<&Admin::DeleteTopic>(topic);
  }
  absl::Status DeleteRecords(const TopicPartition& partition, Offset before) override {
    return Change<&Admin::DeleteRecords>(partition, before);
  }
  absl::Status MoveReplicas(const TopicPartition& partition,
                            std::vector<BrokerId> brokers) override {
    return Change<&Admin::MoveReplicas>(partition, brokers);
  }
  absl::Status SetReplicationFactor(std::string_view topic, int32_t replication_factor) override {
    return Change<&Admin::SetReplicationFactor>(topic, replication_factor);
  }
  absl::Status CancelMove(const TopicPartition& partition) override {
    return Change<&Admin::CancelMove>(partition);
  }
  absl::StatusOr<std::vector<TopicPartition>> ElectPreferredLeaders(
      std::string_view topic) override {
    return Change<&Admin::ElectPreferredLeaders>(topic);
  }
  absl::Status ElectLeader(const TopicPartition& partition, BrokerId broker) override {
    return Change<&Admin::ElectLeader>(partition, broker);
  }
  absl::Status ElectUncleanLeader(const TopicPartition& partition) override {
    return Change<&Admin::ElectUncleanLeader>(partition);
  }
  absl::StatusOr<std::vector<std::string>> ListGroups() override {
    return Ask<&Admin::ListGroups>();
  }
  absl::StatusOr<GroupDescription> DescribeGroup(std::string_view group) override {
    return Ask<&Admin::DescribeGroup>(group);
  }
  absl::StatusOr<std::vector<CommittedOffset>> ResetOffsets(std::string_view group,
                                                            const OffsetReset& reset) override {
    return Change<&Admin::ResetOffsets>(group, reset);
  }
  absl::Status DeleteGroup(std::string_view group) override {
    return Change<&Admin::DeleteGroup>(group);
  }
  absl::Status DeleteOffsets(std::string_view group,
                             std::vector<TopicPartition> partitions) override {
    return Change<&Admin::DeleteOffsets>(group, partitions);
  }
  absl::StatusOr<ClusterDescription> DescribeCluster() override {
    return Ask<&Admin::DescribeCluster>();
  }
  absl::Status CommitOffsets(const GroupMetadata& member,
                             std::vector<CommittedOffset> offsets) override {
    return attachment_->Call<&Admin::CommitOffsets>(IfInDoubt::kFail, member, offsets);
  }
  absl::StatusOr<StuckRecord> ResumePartition(std::string_view group,
                                              const TopicPartition& partition,
                                              AtStuckRecord action) override {
    return Change<&Admin::ResumePartition>(group, partition, action);
  }
  absl::StatusOr<std::vector<std::string>> ListShareGroups() override {
    return Ask<&Admin::ListShareGroups>();
  }
  absl::StatusOr<ShareGroupDescription> DescribeShareGroup(std::string_view group) override {
    return Ask<&Admin::DescribeShareGroup>(group);
  }
  absl::StatusOr<std::vector<ShareRecordDescription>> ListShareRecords(
      std::string_view group, const ShareRecordFilter& filter, size_t limit) override {
    return Ask<&Admin::ListShareRecords>(group, filter, limit);
  }
  absl::StatusOr<int64_t> ResolveParked(std::string_view group, const ShareRecordFilter& filter,
                                        ParkedAction action) override {
    return Change<&Admin::ResolveParked>(group, filter, action);
  }
  absl::StatusOr<std::vector<CommittedOffset>> ResetShareOffsets(
      std::string_view group, const OffsetReset& reset) override {
    return Change<&Admin::ResetShareOffsets>(group, reset);
  }
  absl::Status DeleteShareOffsets(std::string_view group, std::string_view topic) override {
    return Change<&Admin::DeleteShareOffsets>(group, topic);
  }
  absl::Status DeleteShareGroup(std::string_view group) override {
    return Change<&Admin::DeleteShareGroup>(group);
  }
  absl::StatusOr<std::vector<TransactionDescription>> ListTransactions() override {
    return Ask<&Admin::ListTransactions>();
  }
  absl::Status AbortTransaction(std::string_view transactional_id) override {
    return Change<&Admin::AbortTransaction>(transactional_id);
  }

 private:
  const std::shared_ptr<Attachment> attachment_;
};

}  // namespace

std::unique_ptr<Admin> MakeAdmin(const std::shared_ptr<Attachment>& attachment) {
  return GuardAdmin(std::make_unique<AttachedAdmin>(attachment), attachment->NewGuard());
}

}  // namespace inlog::internal
