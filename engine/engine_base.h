// What an owning engine and a read-only engine have in common.
#pragma once

#include <atomic>
#include <memory>

#include "client/handles.h"
#include "inlog/engine.h"
#include "ops/operation_context.h"

namespace inlog::internal {

// Creates the producers, consumers and Admin of one Client. Base is Cluster or Engine.
template <typename Base>
class ClientCluster : public Base {
 public:
  explicit ClientCluster(Client client) : client_(std::move(client)), admin_(MakeAdmin(client_)) {}

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return guard_.Run(this, [&] { return MakeProducer(client_, std::move(options)); });
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return guard_.Read(this, [&] { return MakeConsumer(client_, std::move(options)); });
  }
  Admin& admin() override { return *admin_; }
  Runtime& runtime() override { return client_.runtime(); }

 protected:
  const CallGuard& guard() const { return guard_; }

 private:
  const Client client_;
  const CallGuard guard_ = client_.NewGuard();
  const std::unique_ptr<Admin> admin_;
};

// Closes the engine once, and implements the calls that only read. It relies on the subclass to
// stop the parts and to take snapshots. Create the subclass with MakeHandle, which closes it.
class EngineBase : public ClientCluster<Engine> {
 public:
  static constexpr const char* kDestroyedInUse =
      "an engine was destroyed by one of its own callbacks, handlers or tasks, which it would have "
      "to wait for";

  explicit EngineBase(const std::shared_ptr<EngineContext>& context);

  const std::shared_ptr<EngineContext>& context() const { return context_; }

  // Starts the engine. After a failure it can only be destroyed.
  absl::Status Open();
  absl::Status Close() final;
  // These two are for Handle.
  bool IsInUse() const;
  bool TryClose();

  absl::Status Backup(const std::string& directory, const ProgressCallback& on_progress) final;
  absl::StatusOr<VerifyReport> Verify(const VerifyOptions& options) final;
  absl::StatusOr<TransferReport> Export(const TopicPartition& partition,
                                        const std::string& directory,
                                        const ProgressCallback& on_progress) final;
  std::vector<BrokerDescription> DescribeBrokers() final;
  EngineMetrics Metrics() final;
  absl::Status Health() const final;
  std::vector<Event> RecentEvents(absl::LogSeverity severity_min) const final;

  // `in_place` is for an operation that writes into the engine's own directories. Any other
  // operation writes only a private copy.
  std::unique_ptr<OperationContext> NewOperationContext(bool in_place = false);

 protected:
  virtual absl::Status StartParts() = 0;
  // If memory runs out in this, it is called again.
  virtual absl::Status CloseParts() = 0;
  virtual std::vector<BrokerDescription> Brokers() = 0;
  virtual absl::Status FirstFailure() const = 0;
  virtual absl::StatusOr<ClusterSnapshot> TakeSnapshot() = 0;

  // Runs the remaining callbacks, and joins their threads.
  void StopCallbacks();
  // For a public call. If memory ran out on any thread meanwhile, the result cannot be trusted.
  template <typename Call>
  std::invoke_result_t<const Call&> Guarded(const Call& call) {
    auto result = guard().Run(this, call);
    if (guard().stop().happened()) return guard().status();
    return result;
  }

  const std::shared_ptr<EngineContext> context_;

 private:
  // False if Open was refused, as it is in an assignor. Closing then has nothing to wait for.
  bool began_opening_ = false;
  Mutex closing_;
  // False again if there was not enough memory to close the parts.
  std::atomic<bool> close_began_{false};
  absl::Status closed_;
};

}  // namespace inlog::internal
