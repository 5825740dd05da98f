#include "client/guards/guarded_admin.h"
#include "kafka/groups.h"
#include "kafka/handles.h"
#include "kafka/topics.h"

namespace inlog::internal::kafka {
namespace {

absl::Status OnlyKafkasTool(std::string_view what, std::string_view tool) {
  return Error(Reason::kUnsupported, "%s is not available through librdkafka; use %s", what, tool);
}

bool IsOffline(const absl::Status& status) {
  return ReasonOf(status) == Reason::kPartitionOffline && !MayBeWritten(status);
}
template <typename T>
bool IsOffline(const absl::StatusOr<T>& result) {
  return IsOffline(result.status());
}

// Admin, on Kafka. It relies on the functions in topics.h and groups.h.
class KafkaAdmin final : public Admin {
 public:
  explicit KafkaAdmin(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}

  absl::Status CreateTopic(const TopicSpec& spec) override {
    return kafka::CreateTopic(*connection_, spec);
  }
  absl::Status CreateTopicIfAbsent(const TopicSpec& spec) override {
    const auto exists = [&] { return connection_->Partitions(spec.name).status(); };
    if (absl::Status found = exists(); ReasonOf(found) != Reason::kUnknownTopic) return found;
    const absl::Status created = CreateTopic(spec);
    return ReasonOf(created) == Reason::kTopicExists && exists().ok() ? absl::OkStatus() : created;
  }
  absl::StatusOr<std::vector<std::string>> ListTopics() override {
    return connection_->ListTopics();
  }
  absl::StatusOr<TopicDescription> DescribeTopic(std::string_view topic) override {
    return kafka::DescribeTopic(*connection_, std::string(topic));
  }
  absl::Status AlterTopic(std::string_view topic, const Settings& set,
                          const std::vector<std::string>& unset) override {
    return kafka::AlterTopic(*connection_, std::string(topic), set, unset);
  }
  absl::Status AddPartitions(std::string_view topic, int32_t total) override {
    return kafka::AddPartitions(*connection_, std::string(topic), total);
  }
  absl::Status DeleteTopic(std::string_view topic) override {
    return kafka::DeleteTopic(*connection_, std::string(topic));
  }
  absl::Status DeleteRecords(const TopicPartition& partition, Offset before) override {
    return kafka::DeleteRecords(*connection_, partition, before);
  }

  absl::StatusOr<std::vector<std::string>> ListGroups() override {
    return OnceCoordinated([&] { return kafka::ListGroups(*connection_); });
  }
  absl::StatusOr<GroupDescription> DescribeGroup(std::string_view group) override {
    return OnceCoordinated([&] { return kafka::DescribeGroup(*connection_, std::string(group)); });
  }
  absl::StatusOr<std::vector<CommittedOffset>> ResetOffsets(std::string_view group,
                                                            const OffsetReset& reset) override {
    return OnceCoordinated(
        [&] { return kafka::ResetOffsets(*connection_, std::string(group), reset); });
  }
  absl::Status DeleteGroup(std::string_view group) override {
    return OnceCoordinated([&] { return kafka::DeleteGroup(*connection_, std::string(group)); });
  }
  absl::Status DeleteOffsets(std::string_view group,
                             std::vector<TopicPartition> partitions) override {
    return OnceCoordinated(
        [&] { return kafka::DeleteOffsets(*connection_, std::string(group), partitions); });
  }

  absl::Status MoveReplicas(const TopicPartition& /*partition*/,
                            std::vector<BrokerId> /*brokers*/) override {
    return OnlyKafkasTool("MoveReplicas", "kafka-reassign-partitions");
  }
  absl::Status SetReplicationFactor(std::string_view /*topic*/,
                                    int32_t /*replication_factor*/) override {
    return OnlyKafkasTool("SetReplicationFactor", "kafka-reassign-partitions");
  }
  absl::Status CancelMove(const TopicPartition& /*partition*/) override {
    return OnlyKafkasTool("CancelMove", "kafka-reassign-partitions");
  }
  absl::StatusOr<std::vector<TopicPartition>> ElectPreferredLeaders(
      std::string_view /*topic*/) override {
    return OnlyKafkasTool("ElectPreferredLeaders", "kafka-leader-election");
  }
  absl::Status ElectLeader(const TopicPartition& /*partition*/, BrokerId /*broker*/) override {
    return Unsupported("ElectLeader");
  }
  absl::Status ElectUncleanLeader(const TopicPartition& /*partition*/) override {
    return OnlyKafkasTool("ElectUncleanLeader", "kafka-leader-election");
  }
  absl::StatusOr<std::vector<TransactionDescription>> ListTransactions() override {
    return OnlyKafkasTool("ListTransactions", "kafka-transactions");
  }
  absl::Status AbortTransaction(std::string_view /*transactional_id*/) override {
    return OnlyKafkasTool("AbortTransaction", "kafka-transactions, or a new producer with that id");
  }

 private:
  // A group's coordinator refuses requests while it moves or loads, and librdkafka does not retry.
  template <typename Call>
  std::invoke_result_t<Call> OnceCoordinated(const Call& call) {
    std::invoke_result_t<Call> result;
    // After a timeout, the last result says more.
    connection_->Until("reach the coordinator", [&] { return !IsOffline(result = call()); })
        .IgnoreError();
    return result;
  }

  const std::shared_ptr<Connection> connection_;
};

}  // namespace

std::unique_ptr<Admin> MakeAdmin(const std::shared_ptr<Connection>& connection) {
  return GuardAdmin(std::make_unique<KafkaAdmin>(connection), connection->NewGuard());
}

}  // namespace inlog::internal::kafka
