#include "client/guards/guarded_consumer.h"

#include <algorithm>
#include <mutex>

#include "base/handle.h"
#include "base/lock.h"
#include "client/contract.h"
#include "inlog/status_macros.h"

namespace inlog::internal {
namespace {

class GuardedConsumer : public Consumer {
  template <typename Call>
  auto Run(const Call& call) {
    return guard_.Run(this, [&] { return access_->Exclusively([&] { return Noting(call); }); });
  }
  template <typename Call>
  auto LookUp(const Call& call) {
    return guard_.Read(this, [&] { return access_->Exclusively(call); });
  }
  // For a call that can change the assignment without a rebalance callback.
  template <typename Call>
  absl::Status Reassign(const Call& call) {
    return Run([&] {
      assignment_changed_ = true;
      return call();
    });
  }
  // Returns `call()`, and then brings `assignment_` up to date.
  template <typename Call>
  auto Noting(const Call& call) {
    const absl::Cleanup note = [this] {
      if (std::exchange(assignment_changed_, false)) [[unlikely]]
        guard_.stop().Survive([this] { NoteAssignment({}); });
    };
    return call();
  }

 public:
  static constexpr const char* kDestroyedInUse =
      "a consumer was destroyed during one of its calls, by a rebalance callback or another thread";

  GuardedConsumer(std::unique_ptr<Consumer> inner, CallGuard guard)
      : inner_(std::move(inner)), guard_(std::move(guard)) {}

  bool IsInUse() const { return access_->taken(); }
  absl::StatusOr<UnguardedConsumer> Unguarded() const {
    INLOG_RETURN_IF_ERROR(guard_.status());
    return UnguardedConsumer{*inner_, access_};
  }

  absl::Status Subscribe(std::vector<std::string> topics, RebalanceCallbacks callbacks) override {
    return Reassign(
        [&] { return inner_->Subscribe(std::move(topics), Wrap(std::move(callbacks))); });
  }
  absl::Status SubscribePattern(std::string_view pattern, RebalanceCallbacks callbacks) override {
    return Reassign([&] { return inner_->SubscribePattern(pattern, Wrap(std::move(callbacks))); });
  }
  absl::Status Assign(std::vector<TopicPartition> partitions) override {
    return Reassign([&] { return inner_->Assign(std::move(partitions)); });
  }
  absl::Status Unsubscribe() override {
    return Reassign([&] { return inner_->Unsubscribe(); });
  }
  absl::Status Close() override {
    return Reassign([&] { return inner_->Close(); });
  }

  std::vector<TopicPartition> assignment() const override {
    if (guard_.in_child_process()) return {};
    if (CallFrame::Includes(access_.get())) return inner_->assignment();
    const ScopedLock lock(mutex_);
    return assignment_;
  }

  Result<Records> Poll(absl::Duration timeout) override {
    return Run([&]() -> Result<Records> {
      if (access_->commits_running.load() > 0) [[unlikely]]
        return Misuse("cannot poll until CommitTransactionAsync has reported its outcome");
      return inner_->Poll(timeout);
    });
  }
  void Wake() override {
    if (!guard_.in_child_process()) guard_.stop().Survive([this] { inner_->Wake(); });
  }

  absl::Status Seek(const TopicPartition& partition, Offset offset) override {
    return Run([&] { return inner_->Seek(partition, offset); });
  }
  absl::Status Seek(const TopicPartition& partition, const Position& position) override {
    return Run([&] { return inner_->Seek(partition, position); });
  }
  absl::Status SeekToTime(const TopicPartition& partition, absl::Time time) override {
    return Run([&] { return inner_->SeekToTime(partition, time); });
  }
  absl::Status SeekToBeginning(const TopicPartition& partition) override {
    return Run([&] { return inner_->SeekToBeginning(partition); });
  }
  absl::Status SeekToEnd(const TopicPartition& partition) override {
    return Run([&] { return inner_->SeekToEnd(partition); });
  }
  absl::StatusOr<Position> GetPosition(const TopicPartition& partition) override {
    return Run([&] { return inner_->GetPosition(partition); });
  }
  absl::StatusOr<int64_t> Lag(const TopicPartition& partition) override {
    return Run([&] { return inner_->Lag(partition); });
  }
  absl::Status Pause(const TopicPartition& partition) override {
    return Run([&] { return inner_->Pause(partition); });
  }
  absl::Status Resume(const TopicPartition& partition) override {
    return Run([&] { return inner_->Resume(partition); });
  }
  absl::Status ReportStuck(const StuckRecord& record) override {
    return Run([&] { return inner_->ReportStuck(record); });
  }
  absl::StatusOr<GroupMetadata> GetGroupMetadata() override {
    return LookUp([&] { return inner_->GetGroupMetadata(); });
  }
  absl::StatusOr<OffsetRange> Offsets(const TopicPartition& partition) override {
    return LookUp([&] { return inner_->Offsets(partition); });
  }
  absl::StatusOr<std::optional<Offset>> OffsetForTime(const TopicPartition& partition,
                                                      absl::Time time) override {
    return LookUp([&] { return inner_->OffsetForTime(partition, time); });
  }
  Result<Records> Read(const TopicPartition& partition, OffsetRange range) override {
    return LookUp([&] { return inner_->Read(partition, range); });
  }
  absl::StatusOr<std::optional<CommittedOffset>> Committed(
      const TopicPartition& partition) override {
    return LookUp([&] { return inner_->Committed(partition); });
  }
  absl::Status Commit() override {
    return Run([&] { return inner_->Commit(); });
  }
  absl::Status Commit(std::vector<CommittedOffset> offsets) override {
    return Run([&] { return inner_->Commit(std::move(offsets)); });
  }
  absl::Status CommitAsync(DoneCallback done) override {
    return Run([&] { return inner_->CommitAsync(std::move(done)); });
  }
  absl::Status CommitAsync(std::vector<CommittedOffset> offsets, DoneCallback done) override {
    return Run([&] { return inner_->CommitAsync(std::move(offsets), std::move(done)); });
  }

 private:
  RebalanceCallbacks Wrap(RebalanceCallbacks callbacks) {
    const auto wrap = [this](RebalanceCallbacks::Callback& callback, bool leaving) {
      return [this, leaving, call = std::move(callback)](const std::vector<TopicPartition>& names) {
        WatchThreadForExit();
        // Poll may now wait for a long time, so the copy is updated here as well as at its end.
        const absl::Cleanup changed = [this] { assignment_changed_ = true; };
        if (call) call(names);
        NoteAssignment(leaving ? names : std::vector<TopicPartition>());
      };
    };
    return {wrap(callbacks.on_assigned, false), wrap(callbacks.on_revoked, true),
            wrap(callbacks.on_lost, true), wrap(callbacks.on_retry, false),
            wrap(callbacks.on_skip, false)};
  }

  void NoteAssignment(std::vector<TopicPartition> leaving) {
    std::ranges::sort(leaving);
    std::vector<TopicPartition> held = inner_->assignment();
    std::erase_if(held,
                  [&](const auto& name) { return std::ranges::binary_search(leaving, name); });
    const ScopedLock lock(mutex_);
    assignment_.swap(held);
  }

  const std::unique_ptr<Consumer> inner_;
  const CallGuard guard_;
  const std::shared_ptr<ConsumerAccess> access_ = std::make_shared<ConsumerAccess>();
  // Guarded by `access_`.
  bool assignment_changed_ = false;

  // A copy of the assignment, for the threads that do not have the access.
  mutable std::mutex mutex_;
  std::vector<TopicPartition> assignment_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status ConsumerAccess::Taken() {
  return Misuse("another thread is using this consumer; only one thread at a time may do so");
}

std::unique_ptr<Consumer> GuardConsumer(std::unique_ptr<Consumer> consumer, CallGuard guard) {
  return MakeHandle<GuardedConsumer>(std::move(consumer), std::move(guard));
}

absl::StatusOr<UnguardedConsumer> Unguard(Consumer& consumer) {
  const auto* const guarded = dynamic_cast<const GuardedConsumer*>(&consumer);
  return guarded != nullptr ? guarded->Unguarded() : Misuse(kForeignConsumer);
}

}  // namespace inlog::internal
