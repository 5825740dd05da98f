// What an owning engine and a read-only engine have in common.
#pragma once

#include <memory>

#include "client/engine_life_cycle.h"
#include "client/handles.h"
#include "inlog/engine.h"
#include "ops/operation_context.h"

namespace inlog::internal {

// Creates the producers, consumers and Admin of one Client. Base is Cluster or EngineLifeCycle.
template <typename Base>
class ClientCluster : public Base {
 public:
  template <typename... Arguments>
  explicit ClientCluster(Client client, const Arguments&... for_base)
      : Base(for_base...), client_(std::move(client)), admin_(MakeAdmin(client_)) {}

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return guard_.Run(this, [&] { return MakeProducer(client_, std::move(options)); });
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return guard_.Read(this, [&] { return MakeConsumer(client_, std::move(options)); });
  }
  absl::StatusOr<std::unique_ptr<ShareConsumer>> NewShareConsumer(
      const ShareConsumerOptions& options) override {
    return guard_.Run(this, [&] { return MakeShareConsumer(client_, options); });
  }
  Result<Records> ReadKey(const KeyQuery& query) override {
    return guard_.Run(this, [&] { return client_.ReadKey(query); });
  }
  Admin& admin() override { return *admin_; }
  Runtime& runtime() override { return client_.runtime(); }

 private:
  const Client client_;
  const CallGuard guard_ = client_.NewGuard();
  const std::unique_ptr<Admin> admin_;
};

// Implements the calls that only read. It relies on the subclass to start and stop the parts, and
// to take snapshots.
class EngineBase : public ClientCluster<EngineLifeCycle> {
 public:
  explicit EngineBase(const std::shared_ptr<EngineContext>& context);

  const std::shared_ptr<EngineContext>& context() const { return context_; }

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
  virtual std::vector<BrokerDescription> Brokers() = 0;
  virtual absl::Status FirstFailure() const = 0;
  virtual absl::StatusOr<ClusterSnapshot> TakeSnapshot() = 0;

  void ReportOpened();

  const std::shared_ptr<EngineContext> context_;
};

}  // namespace inlog::internal
