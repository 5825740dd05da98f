// Opens the parts of an engine in order, and closes them in reverse.
#include "inlog/engine.h"

#include "client/handles.h"
#include "env/files.h"
#include "open.h"

namespace inlog {
namespace internal {
namespace {

// Base is Cluster or Engine.
template <typename Base>
class ClientCluster : public Base {
 public:
  explicit ClientCluster(Client client) : client_(std::move(client)), admin_(MakeAdmin(client_)) {}

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return MakeProducer(client_, std::move(options));
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return MakeConsumer(client_, std::move(options));
  }
  Admin& admin() override { return *admin_; }
  Runtime& runtime() override { return client_.runtime(); }

 private:
  const Client client_;
  const std::unique_ptr<Admin> admin_;
};

class EmbeddedEngine final : public ClientCluster<Engine> {
 public:
  explicit EmbeddedEngine(const std::shared_ptr<Core>& core)
      : ClientCluster(Client(core, core->runtime)),
        core_(core),
        closing_(*core->env.scheduler, "the engine to close") {}
  ~EmbeddedEngine() override { Close().IgnoreError(); }

  const std::shared_ptr<Core>& core() const { return core_; }

  absl::Status Start() {
    Core& core = *core_;
    INLOG_RETURN_IF_ERROR(core.delivery.Start("inlog-callbacks"));
    INLOG_RETURN_IF_ERROR(core.controller.cluster.brokers.Open());
    INLOG_RETURN_IF_ERROR(core.controller.topics.Load());
    INLOG_RETURN_IF_ERROR(core.controller.brokers.StartAll());
    INLOG_RETURN_IF_ERROR(core.coordinator.Start());
    INLOG_RETURN_IF_ERROR(core.transactions.Start());
    core.controller.cleaner.Start([&core](const std::string& group, const Partition& partition) {
      const std::optional<OffsetRow> row = core.coordinator.offsets().Find(group, partition);
      return row ? std::optional(row->position()) : std::nullopt;
    });
    return core.sender.Start("inlog-send");
  }

  absl::Status Close() override {
    Core& core = *core_;
    if (core.delivery.IsCurrentThread()) {
      return Error(Reason::kMisuse,
                   "a callback cannot close its engine, which waits for callbacks");
    }
    const absl::StatusOr<Mutex::Guard> turn = closing_.Lock();
    if (core.closing.exchange(true)) return closed_;
    const absl::Status drained = DrainProducers(core);
    core.coordinator.Close();
    core.transactions.Close(EngineClosed());
    closed_ = brokers().CloseAll(EngineClosed());
    core.controller.cleaner.Stop();
    closed_.Update(drained);
    core.runtime->Cancel(EngineClosed());
    core.runtime->JoinTasks();
    core.sender.Stop();
    core.delivery.Stop();
    core.controller.cluster.brokers.Close();
    core.env.disk->StopThreads();
    return closed_;
  }

  absl::Status StopBroker(BrokerId id) override { return brokers().StopBroker(id); }
  absl::Status StartBroker(BrokerId id) override { return brokers().StartBroker(id); }
  absl::StatusOr<BrokerId> AddBroker(const std::string& directory) override {
    return brokers().AddBroker(directory);
  }
  absl::Status RebuildBroker(BrokerId id, const std::string& directory) override {
    return brokers().RebuildBroker(id, directory);
  }
  std::vector<BrokerDescription> DescribeBrokers() override { return brokers().DescribeBrokers(); }
  absl::Status AwaitInSync(absl::Duration timeout) override {
    INLOG_RETURN_IF_ERROR(runtime().status());
    return core_->controller.replicas.AwaitInSync(runtime(), timeout);
  }
  absl::Status Scrub() override {
    INLOG_RETURN_IF_ERROR(runtime().status());
    return brokers().Scrub();
  }

  absl::Status Clean(std::string_view topic) override {
    INLOG_RETURN_IF_ERROR(runtime().status());
    return core_->controller.cleaner.CleanNow(topic);
  }

  absl::Status Health() const override { return core_->reporter.health(); }
  std::vector<Event> RecentEvents() const override { return core_->reporter.recent(); }

 private:
  BrokerManager& brokers() { return core_->controller.brokers; }

  const std::shared_ptr<Core> core_;
  Mutex closing_;
  absl::Status closed_;
};

absl::Status CheckOptions(const EngineOptions& options) {
  if (options.directory.empty() || options.directory.find('\0') != std::string::npos) {
    return Error(Reason::kInvalidArgument, "%s is not the path of a directory",
                 Quoted(options.directory));
  }
  if (std::min({options.sync_interval, options.replica_lag_max, options.scrub_interval}) <=
          absl::ZeroDuration() ||
      options.scrub_bytes_per_second <= 0) {
    return Error(
        Reason::kInvalidArgument,
        "sync_interval, replica_lag_max and the scrub's interval and rate must be positive");
  }
  if (options.disk_budget_bytes != 0 && options.disk_budget_bytes < (1 << 20)) {
    return Error(Reason::kInvalidArgument, "disk_budget_bytes must be 0, or 1 MiB or more");
  }
  if (options.cleaning_interval <= absl::ZeroDuration() || options.compaction_memory_bytes < 1024) {
    return Error(Reason::kInvalidArgument,
                 "cleaning_interval must be positive, and compaction_memory_bytes 1 KiB or more");
  }
  const auto directories = std::ssize(options.broker_directories);
  if (options.brokers < 0 || std::max<int64_t>(options.brokers, directories) > kBrokersMax) {
    return Error(Reason::kInvalidArgument, "an engine must have 1 to %d brokers", kBrokersMax);
  }
  if (options.brokers > 0 && directories > 0 && options.brokers != directories) {
    return Error(Reason::kInvalidArgument, "%d directories were given for %d brokers", directories,
                 options.brokers);
  }
  TopicSpec spec = options.topic_template;
  spec.name = "any";
  return WithContext(CheckTopicSpec(spec), "topic_template");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(EngineOptions options, Env env) {
  INLOG_RETURN_IF_ERROR(CheckOptions(options));
  INLOG_ASSIGN_OR_RETURN(options.directory, env.disk->Absolute(options.directory));
  if (options.disk_budget_bytes > 0)
    env.disk->budget = std::make_shared<DiskBudget>(options.disk_budget_bytes);
  const auto core = std::make_shared<Core>(std::move(options), std::move(env));
  core->runtime = std::make_shared<ScopedRuntime>(
      core->env.scheduler, core->env.disk, JoinPath(core->options.directory, kStoresDirectoryName));
  auto engine = std::make_unique<EmbeddedEngine>(core);
  INLOG_RETURN_IF_ERROR(engine->Start());
  return engine;
}

std::unique_ptr<Cluster> NewClient(Engine& engine, std::shared_ptr<Runtime> runtime) {
  const std::shared_ptr<Core>& core = static_cast<EmbeddedEngine&>(engine).core();
  return std::make_unique<ClientCluster<Cluster>>(Client(core, std::move(runtime)));
}

absl::Status CrashBroker(Engine& engine, BrokerId id, const absl::Status& why) {
  return static_cast<EmbeddedEngine&>(engine).core()->controller.brokers.CrashBroker(id, why);
}

}  // namespace internal

absl::StatusOr<std::unique_ptr<Engine>> Engine::Open(EngineOptions options) {
  const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
  return internal::OpenEngine(
      std::move(options),
      {.scheduler = scheduler, .disk = internal::NewPosixDisk(scheduler), .yields = false});
}

}  // namespace inlog
