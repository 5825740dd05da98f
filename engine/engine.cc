// Opens the parts of an engine in order, and closes them in reverse.
#include "inlog/engine.h"

#include "client/handles.h"
#include "core/open.h"
#include "env/files.h"
#include "env/posix/disk.h"
#include "env/watched_disk.h"
#include "metrics/metrics.h"
#include "ops/operation_context.h"
#include "snapshot/capture.h"
#include "snapshot/poller.h"
#include "snapshot/publisher.h"

namespace inlog {
namespace internal {
namespace {

// Creates the producers, consumers and Admin of one Client. Base is Cluster or Engine.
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

// What an owning engine and a read-only engine have in common. It relies on the subclass to close
// the parts and to take snapshots.
class EngineBase : public ClientCluster<Engine> {
 public:
  explicit EngineBase(const std::shared_ptr<EngineContext>& context)
      : ClientCluster(Client(context, context->runtime)),
        context_(context),
        closing_(*context->env.scheduler, "the engine to close") {}

  const std::shared_ptr<EngineContext>& context() const { return context_; }

  absl::Status Close() final {
    if (context_->delivery.IsCurrentThread()) {
      return Error(Reason::kMisuse,
                   "a callback cannot close its engine, which waits for callbacks");
    }
    const absl::StatusOr<Mutex::Guard> guard = closing_.Lock();
    if (!context_->closing.exchange(true)) CloseParts();
    return closed_;
  }

  absl::Status Backup(const std::string& directory, const ProgressCallback& on_progress) final {
    return internal::Backup(*NewOperationContext(), directory, on_progress);
  }
  absl::StatusOr<VerifyReport> Verify(const VerifyOptions& options) final {
    return internal::Verify(*NewOperationContext(), options);
  }
  absl::StatusOr<TransferReport> Export(const TopicPartition& partition,
                                        const std::string& directory,
                                        const ProgressCallback& on_progress) final {
    return internal::Export(*NewOperationContext(), partition, directory, on_progress);
  }
  EngineMetrics Metrics() final { return Measure(*context_, DescribeBrokers(), Health().ok()); }
  std::vector<Event> RecentEvents() const final { return context_->reporter.recent(); }

  // `in_place` is for an operation that writes into the engine's own directories. Any other
  // operation writes only a private copy.
  std::unique_ptr<OperationContext> NewOperationContext(bool in_place = false) {
    Env env{context_->runtime, context_->env.disk, context_->env.on_rare_path};
    std::shared_ptr<Disk> source = env.disk;
    // With real files the operation gets its own Disk objects, so it does not use the engine's
    // budget or its pool of descriptors.
    if (context_->env.changes != nullptr || context_->options.read_only) {
      env.disk = in_place
                     ? NewDataDirectoryDisk(context_->env.scheduler, context_->options.directory,
                                            context_->options.broker_directories,
                                            context_->options.allow_network_filesystem)
                     : NewPosixDisk(context_->env.scheduler);
      source = NewReadOnlyPosixDisk(context_->env.scheduler);
    }
    auto operation = std::make_unique<OperationContext>(std::move(env), source, [this, source] {
      absl::StatusOr<ClusterSnapshot> snapshot = TakeSnapshot();
      if (snapshot.ok() && snapshot->live) snapshot->disk = source;
      return snapshot;
    });
    if (context_->options.read_only) operation->lag = kPublishLagMax;
    return operation;
  }

 protected:
  // Sets closed_.
  virtual void CloseParts() = 0;
  virtual absl::StatusOr<ClusterSnapshot> TakeSnapshot() = 0;

  const std::shared_ptr<EngineContext> context_;
  absl::Status closed_;

 private:
  Mutex closing_;
};

// The engine that owns its directory. It starts and stops the parts of a Core, and forwards calls
// to them.
class EmbeddedEngine final : public EngineBase {
 public:
  explicit EmbeddedEngine(const std::shared_ptr<Core>& core) : EngineBase(core), core_(core) {}
  ~EmbeddedEngine() override { Close().IgnoreError(); }

  absl::Status Start() {
    Core& core = *core_;
    INLOG_RETURN_IF_ERROR(core.delivery.Start("inlog-callbacks"));
    INLOG_RETURN_IF_ERROR(core.controller.cluster.brokers.Open());
    INLOG_RETURN_IF_ERROR(core.controller.topics.Load());
    INLOG_RETURN_IF_ERROR(core.controller.brokers.StartAll());
    INLOG_RETURN_IF_ERROR(core.controller.replicas.AwaitHighWatermarks());
    INLOG_RETURN_IF_ERROR(core.coordinator.Start());
    if (core.env.dry_run) stored_ends_ = CaptureLeaderEnds(core);
    INLOG_RETURN_IF_ERROR(core.transactions.Start());
    if (core.env.dry_run) return absl::OkStatus();
    if (core.env.changes != nullptr) INLOG_RETURN_IF_ERROR(publisher_.emplace(core).Start());
    core.cleaner.Start([&core](const std::string& group, const Partition& partition) {
      const std::optional<OffsetRow> row = core.coordinator.offsets().Find(group, partition);
      return row ? std::optional(row->position()) : std::nullopt;
    });
    return core.sender.Start("inlog-send");
  }

  void CloseParts() override {
    Core& core = *core_;
    const absl::Status drained = DrainProducers(core);
    core.coordinator.Close();
    core.transactions.Close(EngineClosed());
    publisher_.reset();
    closed_ = brokers().CloseAll(EngineClosed());
    core.cleaner.Stop();
    closed_.Update(drained);
    core.runtime->Cancel(EngineClosed());
    core.runtime->JoinTasks();
    core.sender.Stop();
    core.delivery.Stop();
    core.controller.cluster.brokers.Close();
    core.env.disk->StopThreads();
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
    return core_->cleaner.CleanNow(topic);
  }

  absl::Status Health() const override { return core_->reporter.health(); }
  absl::StatusOr<ClusterSnapshot> TakeSnapshot() override {
    INLOG_ASSIGN_OR_RETURN(ClusterSnapshot snapshot, CaptureSnapshot(*core_));
    snapshot.stored_ends = stored_ends_;
    return snapshot;
  }

 private:
  BrokerManager& brokers() { return core_->controller.brokers; }

  const std::shared_ptr<Core> core_;
  std::optional<SnapshotPublisher> publisher_;
  // Set only in a dry run of recovery. See ClusterSnapshot::stored_ends.
  std::map<PartitionId, Offset> stored_ends_;
};

// Kind is Core or ReadOnlyCore.
template <typename Kind>
std::shared_ptr<Kind> NewCore(EngineOptions options, Env env) {
  auto core = std::make_shared<Kind>(std::move(options), std::move(env));
  const auto on_loss = [weak = std::weak_ptr(core)](const absl::Status& loss) {
    if (const auto held = weak.lock()) held->reporter.ReportFailure(Event::Kind::kDamage, {}, loss);
  };
  core->runtime = std::make_shared<ScopedRuntime>(
      core->env.scheduler, core->env.disk, JoinPath(core->options.directory, kStoresDirectoryName),
      on_loss);
  return core;
}

// An engine that only reads a directory. It relies on a SnapshotPoller for the cluster's state, and
// refuses every change.
class ReadOnlyEngine final : public EngineBase {
 public:
  explicit ReadOnlyEngine(const std::shared_ptr<ReadOnlyCore>& core)
      : EngineBase(core),
        poller_(*core, [this](auto overlay) { return RunDryRecovery(std::move(overlay)); }) {}
  ~ReadOnlyEngine() override { Close().IgnoreError(); }

  absl::Status Start() {
    INLOG_RETURN_IF_ERROR(context_->delivery.Start("inlog-callbacks"));
    return poller_.Start();
  }

  absl::Status StopBroker(BrokerId /*id*/) override { return context_->CheckWritable(); }
  absl::Status StartBroker(BrokerId /*id*/) override { return context_->CheckWritable(); }
  absl::StatusOr<BrokerId> AddBroker(const std::string& /*directory*/) override {
    return context_->CheckWritable();
  }
  absl::Status RebuildBroker(BrokerId /*id*/, const std::string& /*directory*/) override {
    return context_->CheckWritable();
  }
  absl::Status AwaitInSync(absl::Duration /*timeout*/) override {
    return context_->CheckWritable();
  }
  absl::Status Scrub() override { return context_->CheckWritable(); }
  absl::Status Clean(std::string_view /*topic*/) override { return context_->CheckWritable(); }

  std::vector<BrokerDescription> DescribeBrokers() override { return poller_.Brokers(); }
  absl::Status Health() const override { return poller_.Health(); }

 private:
  absl::StatusOr<ClusterSnapshot> TakeSnapshot() override { return poller_.TakeSnapshot(); }

  void CloseParts() override {
    context_->runtime->Cancel(EngineClosed());
    context_->runtime->JoinTasks();
    poller_.Close(EngineClosed());
    context_->delivery.Stop();
  }

  absl::StatusOr<ClusterSnapshot> RunDryRecovery(std::shared_ptr<Disk> overlay) const {
    const EngineOptions& own = context_->options;
    EmbeddedEngine engine(NewCore<Core>(
        {.directory = own.directory,
         .create_if_missing = false,
         .brokers = own.brokers,
         .broker_directories = own.broker_directories,
         .open_without_majority = own.open_without_majority},
        {.scheduler = context_->env.scheduler, .disk = std::move(overlay), .dry_run = true}));
    INLOG_RETURN_IF_ERROR(engine.Start());
    return engine.TakeSnapshot();
  }

  SnapshotPoller poller_;
};

template <typename Kind, typename CoreKind>
absl::StatusOr<std::unique_ptr<Engine>> StartEngine(EngineOptions options, Env env) {
  auto engine = std::make_unique<Kind>(NewCore<CoreKind>(std::move(options), std::move(env)));
  INLOG_RETURN_IF_ERROR(engine->Start());
  return engine;
}

absl::Status CheckOptions(const EngineOptions& options) {
  INLOG_RETURN_IF_ERROR(CheckPath(options.directory));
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
  return WithContext(ValidateTopicSpec(spec), "topic_template");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(EngineOptions options, Env env) {
  INLOG_RETURN_IF_ERROR(CheckOptions(options));
  INLOG_ASSIGN_OR_RETURN(options.directory, env.disk->Absolute(options.directory));
  if (options.read_only) {
    return StartEngine<ReadOnlyEngine, ReadOnlyCore>(std::move(options), std::move(env));
  }
  if (options.disk_budget_bytes > 0)
    env.disk->budget = std::make_shared<DiskBudget>(options.disk_budget_bytes);
  env.disk = env.watched_disk = std::make_shared<WatchedDisk>(env.disk, env.scheduler);
  if (env.changes != nullptr) {
    options.on_event = [changes = env.changes,
                        on_event = std::move(options.on_event)](const Event& event) {
      changes->Note(Changes::kHealth);
      if (on_event) on_event(event);
    };
  }
  return StartEngine<EmbeddedEngine, Core>(std::move(options), std::move(env));
}

Core& CoreOf(Engine& engine) {
  return dynamic_cast<Core&>(*static_cast<EngineBase&>(engine).context());
}

std::unique_ptr<OperationContext> NewOperationContext(Engine& engine) {
  return static_cast<EngineBase&>(engine).NewOperationContext(/*in_place=*/true);
}

std::unique_ptr<Cluster> NewClient(Engine& engine, std::shared_ptr<Runtime> runtime) {
  const std::shared_ptr<EngineContext>& context = static_cast<EngineBase&>(engine).context();
  return std::make_unique<ClientCluster<Cluster>>(Client(context, std::move(runtime)));
}

absl::Status CrashBroker(Engine& engine, BrokerId id, const absl::Status& why) {
  return CoreOf(engine).controller.brokers.CrashBroker(id, why);
}

}  // namespace internal

absl::StatusOr<std::unique_ptr<Engine>> Engine::Open(EngineOptions options) {
  const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
  internal::Env env{.scheduler = scheduler, .disk = nullptr, .yields = false};
  if (options.read_only) {
    env.disk = internal::NewReadOnlyPosixDisk(scheduler);
  } else {
    env.disk = internal::NewDataDirectoryDisk(
        scheduler, options.directory, options.broker_directories, options.allow_network_filesystem);
    env.changes = std::make_shared<internal::Changes>();
  }
  return internal::OpenEngine(std::move(options), std::move(env));
}

}  // namespace inlog
