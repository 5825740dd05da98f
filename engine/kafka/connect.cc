#include "base/handle.h"
#include "env/env.h"
#include "env/posix/disk.h"
#include "env/scoped_runtime.h"
#include "kafka/handles.h"

namespace inlog::internal::kafka {
namespace {

// Cluster, on Kafka. All the handles that it makes share one Connection.
class KafkaCluster : public Cluster {
 public:
  static constexpr const char* kDestroyedInUse =
      "a Kafka cluster was destroyed by one of its own handlers or tasks, which it would have to "
      "wait for";

  KafkaCluster(const std::shared_ptr<Connection>& connection,
               std::shared_ptr<ScopedRuntime> runtime)
      : connection_(connection), runtime_(std::move(runtime)), admin_(MakeAdmin(connection)) {}
  ~KafkaCluster() override {
    runtime_->Cancel(Error(Reason::kClosed, "the cluster is closed"));
    runtime_->JoinTasks();
  }

  bool IsInUse() const { return runtime_->IsCurrentTask(); }

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return guard_.Run(this, [&] { return MakeProducer(connection_, options); });
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return guard_.Run(this, [&] { return MakeConsumer(connection_, options); });
  }
  Result<Records> ReadKey(const KeyQuery& /*query*/) override {
    return Unsupported("reading by key (Cluster::ReadKey)");
  }
  Admin& admin() override { return *admin_; }
  Runtime& runtime() override { return *runtime_; }

 private:
  const std::shared_ptr<Connection> connection_;
  const CallGuard guard_ = connection_->NewGuard();
  const std::shared_ptr<ScopedRuntime> runtime_;
  const std::unique_ptr<Admin> admin_;
};

}  // namespace
}  // namespace inlog::internal::kafka

namespace inlog::kafka {

absl::StatusOr<std::unique_ptr<Cluster>> Connect(const Settings& settings,
                                                 const ConnectOptions& options) try {
  internal::WatchForExit();
  INLOG_ASSIGN_OR_RETURN(const auto connection,
                         internal::kafka::Connection::Open(settings, options));
  if (!options.lazy) INLOG_RETURN_IF_ERROR(connection->ListTopics().status());
  const std::shared_ptr<internal::Disk> disk =
      internal::NewDataDirectoryDisk(connection->shared_scheduler(), options.stores_directory,
                                     /*broker_directories=*/{}, /*allow_network_filesystem=*/true);
  std::string stores;
  if (!options.stores_directory.empty()) {
    INLOG_ASSIGN_OR_RETURN(stores, disk->Absolute(options.stores_directory));
  }
  auto runtime =
      std::make_shared<internal::ScopedRuntime>(connection->shared_scheduler(), disk, stores);
  return internal::MakeHandle<internal::kafka::KafkaCluster>(connection, std::move(runtime));
} catch (const std::bad_alloc&) {
  return internal::OutOfMemory();
}

}  // namespace inlog::kafka
