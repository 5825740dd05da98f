#include "core/core.h"

namespace inlog::internal {
namespace {

// Answers from the catalog and the coordinators of a Core.
class LiveReader final : public CatalogReader<Partition> {
 public:
  explicit LiveReader(Core& core)
      : CatalogReader(&core.controller.cluster.catalog),
        groups_(core.coordinator),
        shares_(core.shares),
        transactions_(core.transactions) {}

  std::vector<std::string> ListGroups() const override { return groups_.ListGroups(); }
  GroupDescription DescribeMembers(const std::string& group) const override {
    return groups_.DescribeMembers(group);
  }
  std::vector<OffsetRow> OffsetsOf(const std::string& group) const override {
    return groups_.offsets().OfGroup(group);
  }
  std::optional<OffsetRow> FindCommitted(const std::string& group,
                                         const ReadablePartition& partition) const override {
    return groups_.offsets().Find(group, partition);
  }
  std::optional<OffsetRow> FindAccepted(const std::string& group,
                                        const ReadablePartition& partition) const override {
    return groups_.offsets().FindAccepted(group, partition);
  }
  absl::StatusOr<std::optional<OffsetRow>> AwaitAccepted(const std::string& group,
                                                         const ReadablePartition& partition,
                                                         Scheduler& caller) const override {
    return groups_.offsets().AwaitAccepted(group, partition, caller);
  }
  std::vector<std::string> ListShareGroups() const override {
    std::vector<std::string> names;
    for (const auto& [name, group] : shares_.All()) {
      if (group->exists()) names.push_back(name);
    }
    return names;
  }
  std::optional<ShareGroupState> FindShareGroup(std::string_view name) const override {
    const std::shared_ptr<ShareGroup> group = shares_.Find(name);
    return group != nullptr ? group->State() : std::nullopt;
  }
  std::vector<TransactionDescription> ListTransactions() const override {
    return transactions_.List();
  }

 private:
  GroupCoordinator& groups_;
  const ShareCoordinator& shares_;
  const TransactionCoordinator& transactions_;
};

}  // namespace

Core::Core(EngineOptions engine_options, Env engine_env)
    : EngineContext(std::move(engine_options), std::move(engine_env)),
      live_reader(std::make_unique<LiveReader>(*this)) {
  controller.states.on_open_transactions = [this](const std::shared_ptr<Partition>& partition) {
    transactions.WriteMissingMarkers(partition);
  };
  controller.topics.on_key_index_changed = [this](const std::shared_ptr<Partition>& partition) {
    key_indexer.Follow(partition);
  };
  controller.topics.on_topic_changed = [this](const std::string& name, bool deleted) {
    coordinator.FollowTopic(name);
    shares.FollowTopic(name);
    if (deleted) coordinator.ForgetDeletedTopics();
  };
}

}  // namespace inlog::internal
