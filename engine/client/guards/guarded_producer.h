#pragma once

#include <memory>
#include <mutex>

#include "base/handle.h"
#include "base/lock.h"
#include "client/contract.h"
#include "client/guards/guarded_consumer.h"
#include "client/share/share_session.h"
#include "inlog/status_macros.h"

namespace inlog::internal {

// Producer::AddAccepted, for the engine's own code, which has no ShareConsumer.
class AcceptingProducer {
 public:
  virtual absl::Status AddAccepted(const absl::StatusOr<AcceptedRecords>& accepted) = 0;

 protected:
  ~AcceptingProducer() = default;
};

// A Producer that passes each call to an `Inner`, through a CallGuard. It is a template so that a
// small append needs no second virtual call. Create one with MakeHandle.
//
// `Inner` has Producer's methods for writing and closing, and these two:
//   transactions()  Its transaction manager, or null. The manager's Begin, AddOffsets, Commit,
//                   CommitAsync and Abort have the contracts of Producer's methods.
//   Abandon()       Does the work of Producer's destructor. Other calls may still follow, and fail.
template <typename Inner>
class GuardedProducer : public Producer, public AcceptingProducer {
 public:
  static constexpr const char* kDestroyedInUse =
      "a producer was destroyed by its own partitioner, or by an assignor";

  template <typename... Arguments>
  GuardedProducer(CallGuard guard, ProducerOptions options, Arguments&&... arguments)
      : guard_(std::move(guard)),
        inner_(WithFramedPartitioner(std::move(options)), std::forward<Arguments>(arguments)...) {}

  // These two are for Handle.
  static bool IsInUse() { return InAssignor(); }
  bool TryClose() {
    const auto abandon = [this] { inner_.Abandon(); };
    // The second try finds the cluster stopped, and only waits for the callbacks.
    return guard_.stop().Survive(abandon) || guard_.stop().Survive(abandon);
  }

  [[gnu::flatten]] absl::StatusOr<Receipt> AppendBatch(std::span<const Record> records,
                                                       const AppendOptions& options) override {
    return guard_.RunWithoutFrame([&] { return inner_.AppendBatch(records, options); });
  }
  [[gnu::flatten]] absl::Status Send(const Record& record, SendCallback done) override {
    return guard_.RunWithoutFrame([&] { return inner_.Send(record, std::move(done)); });
  }
  absl::Status Flush(absl::Duration timeout) override {
    return guard_.Run(this, [&] { return inner_.Flush(timeout); });
  }
  absl::Status FlushAsync(DoneCallback done) override {
    return guard_.Run(this, [&] { return inner_.FlushAsync(std::move(done)); });
  }
  absl::Status Close() override {
    return guard_.Run(this, [&] { return inner_.Close(); });
  }

  absl::Status BeginTransaction() override {
    return WithManager([&](auto& manager) {
      INLOG_RETURN_IF_ERROR(manager.Begin(nullptr));
      SetLinked(nullptr);
      return absl::OkStatus();
    });
  }
  absl::Status BeginTransaction(Consumer& consumer) override {
    return Link(consumer, [](auto& manager, Consumer& inner) { return manager.Begin(&inner); });
  }
  absl::Status AddOffsets(Consumer& consumer,
                          std::optional<std::vector<CommittedOffset>> offsets) override {
    return Link(consumer, [&](auto& manager, Consumer& inner) {
      return manager.AddOffsets(inner, std::move(offsets));
    });
  }

  absl::Status AddGroupOffsets(const GroupMetadata& member,
                               std::vector<CommittedOffset> offsets) override {
    if constexpr (kIsEngine) {
      return WithManager(
          [&](auto& manager) { return manager.AddGroupOffsets(member, std::move(offsets)); });
    } else {
      return Producer::AddGroupOffsets(member, std::move(offsets));
    }
  }

  absl::Status AddAccepted(ShareConsumer& consumer, std::span<const ShareRecord> records) override {
    if constexpr (!kIsEngine) return Producer::AddAccepted(consumer, records);
    return guard_.Run(this, [&] { return AddAccepted(AcceptedBy(consumer, records)); });
  }
  absl::Status AddAccepted(const absl::StatusOr<AcceptedRecords>& accepted) override {
    if constexpr (kIsEngine) {
      return WithManager([&](auto& manager) { return manager.AddAccepted(accepted); });
    } else {
      return Misuse(kForeignConsumer);
    }
  }

  absl::Status CommitTransaction() override {
    return WithManager([&](auto& manager) {
      const std::shared_ptr<ConsumerAccess> access = linked();
      const auto commit = [&] { return manager.Commit(); };
      return access != nullptr ? access->Exclusively(commit) : commit();
    });
  }
  absl::Status CommitTransactionAsync(DoneCallback done) override {
    return WithManager([&](auto& manager) {
      const std::shared_ptr<ConsumerAccess> access = linked();
      if (access == nullptr) return manager.CommitAsync(std::move(done));
      return access->Exclusively([&] {
        ++access->commits_running;
        absl::Status started =
            manager.CommitAsync([access, done = std::move(done)](const absl::Status& outcome) {
              --access->commits_running;
              if (done) done(outcome);
            });
        if (!started.ok()) --access->commits_running;
        return started;
      });
    });
  }
  absl::Status AbortTransaction() override {
    return WithManager([](auto& manager) { return manager.Abort(); });
  }

 private:
  // False on Kafka, whose manager has neither AddAccepted nor AddGroupOffsets.
  static constexpr bool kIsEngine =
      requires(Inner& inner) { inner.transactions()->AddAccepted(AcceptedRecords()); };

  // The partitioner is the only code of the application that a write runs. So only the partitioner
  // needs a CallFrame, and writes without one are faster.
  ProducerOptions WithFramedPartitioner(ProducerOptions options) const {
    if (options.partitioner == nullptr) return options;
    options.partitioner = [this, partitioner = std::move(options.partitioner)](const Record& record,
                                                                               int32_t partitions) {
      const CallFrame frame(this);
      return partitioner(record, partitions);
    };
    return options;
  }

  template <typename Call>
  absl::Status WithManager(const Call& call) {
    return guard_.Run(this, [&] {
      auto* const manager = inner_.transactions();
      return manager != nullptr ? call(*manager) : Misuse(kNotTransactional);
    });
  }

  // For a call that links `consumer` to the transaction.
  template <typename Call>
  absl::Status Link(Consumer& consumer, const Call& call) {
    return WithManager([&](auto& manager) -> absl::Status {
      const absl::StatusOr<UnguardedConsumer> unguarded = Unguard(consumer);
      // The manager refuses a consumer that it does not know, and aborts if it must.
      if (!unguarded.ok()) return call(manager, consumer);
      INLOG_RETURN_IF_ERROR(
          unguarded->access->Exclusively([&] { return call(manager, unguarded->consumer); }));
      SetLinked(unguarded->access);
      return absl::OkStatus();
    });
  }

  std::shared_ptr<ConsumerAccess> linked() {
    const ScopedLock lock(mutex_);
    return linked_;
  }
  void SetLinked(std::shared_ptr<ConsumerAccess> access) {
    const ScopedLock lock(mutex_);
    linked_.swap(access);
  }

  const CallGuard guard_;
  Inner inner_;
  std::mutex mutex_;
  // The consumer of the latest transaction. A commit reads that consumer's positions.
  std::shared_ptr<ConsumerAccess> linked_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
