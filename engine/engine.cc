// Opens the parts of an engine in order, and closes them in reverse.
#include "inlog/engine.h"

#include "client/handles.h"
#include "env/files.h"
#include "metadata/directory_format.h"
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
    Disk& disk = *core.env.disk;
    INLOG_RETURN_IF_ERROR(core.delivery.Start("inlog-callbacks"));
    const std::string broker_directory = JoinPath(core.options.directory, "broker-1");
    const std::string store_directory = JoinPath(broker_directory, kMetadataDirectoryName);
    std::unique_ptr<Store> store;
    const auto initialize = [&]() -> absl::Status {
      INLOG_RETURN_IF_ERROR(Broker::Initialize(disk, broker_directory));
      INLOG_ASSIGN_OR_RETURN(store, disk.OpenStore(store_directory, OpenMode::kReplace));
      return absl::OkStatus();
    };
    INLOG_ASSIGN_OR_RETURN(lock_, ClaimDirectory(disk, core.options.directory,
                                                 core.options.create_if_missing, initialize));
    if (store == nullptr) {
      INLOG_ASSIGN_OR_RETURN(store, disk.OpenStore(store_directory, OpenMode::kExisting));
    }
    core.metadata = std::make_unique<MetadataStore>(std::move(store), core.reporter);
    INLOG_ASSIGN_OR_RETURN(core.broker, Broker::Open(core.env, core.reporter, broker_directory,
                                                     core.options.sync_interval));
    core.controller =
        std::make_unique<Controller>(core.env, core.reporter, *core.metadata, *core.broker);
    INLOG_RETURN_IF_ERROR(core.controller->Start());
    core.coordinator = std::make_unique<Coordinator>(core.env, core.reporter, *core.metadata,
                                                     core.controller->catalog());
    INLOG_RETURN_IF_ERROR(core.coordinator->Start());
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
    DrainProducers(core);
    if (core.coordinator != nullptr) core.coordinator->Close();
    if (core.controller != nullptr) closed_ = core.controller->Close(EngineClosed());
    core.runtime->Cancel(EngineClosed());
    core.runtime->JoinTasks();
    core.sender.Stop();
    core.delivery.Stop();
    if (core.metadata != nullptr) core.metadata->Close();
    lock_.reset();
    return closed_;
  }

  absl::Status Health() const override { return core_->reporter.health(); }
  std::vector<Event> RecentEvents() const override { return core_->reporter.recent(); }

 private:
  const std::shared_ptr<Core> core_;
  std::unique_ptr<DirectoryLock> lock_;
  Mutex closing_;
  absl::Status closed_;
};

absl::Status CheckOptions(const EngineOptions& options) {
  if (options.directory.empty() || options.directory.find('\0') != std::string::npos) {
    return Error(Reason::kInvalidArgument, "%s is not the path of a directory",
                 Quoted(options.directory));
  }
  if (options.sync_interval <= absl::ZeroDuration()) {
    return Error(Reason::kInvalidArgument, "sync_interval must be positive");
  }
  TopicSpec spec = options.topic_template;
  spec.name = "any";
  return WithContext(CheckTopicSpec(spec), "topic_template");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(EngineOptions options, Env env) {
  INLOG_RETURN_IF_ERROR(CheckOptions(options));
  INLOG_ASSIGN_OR_RETURN(options.directory, env.disk->Absolute(options.directory));
  const auto core = std::make_shared<Core>(std::move(options), std::move(env));
  core->runtime = std::make_shared<ScopedRuntime>(core->env.scheduler, core->env.disk,
                                                  JoinPath(core->options.directory, "stores"));
  auto engine = std::make_unique<EmbeddedEngine>(core);
  INLOG_RETURN_IF_ERROR(engine->Start());
  return engine;
}

std::unique_ptr<Cluster> NewClient(Engine& engine, std::shared_ptr<Runtime> runtime) {
  const std::shared_ptr<Core>& core = static_cast<EmbeddedEngine&>(engine).core();
  return std::make_unique<ClientCluster<Cluster>>(Client(core, std::move(runtime)));
}

}  // namespace internal

absl::StatusOr<std::unique_ptr<Engine>> Engine::Open(EngineOptions options) {
  const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
  return internal::OpenEngine(std::move(options),
                              {scheduler, internal::NewPosixDisk(scheduler), nullptr});
}

}  // namespace inlog
