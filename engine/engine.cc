// Opens the parts of an engine in order, and closes them in reverse.
#include "inlog/engine.h"

#include "attach/holder/guest_server.h"
#include "attach/open.h"
#include "base/handle.h"
#include "client/share/dead_letter_writer.h"
#include "core/open.h"
#include "engine_base.h"
#include "env/files.h"
#include "env/posix/disk.h"
#include "env/posix/lock.h"
#include "env/watched_disk.h"
#include "snapshot/capture.h"
#include "snapshot/poller.h"
#include "snapshot/publisher.h"

namespace inlog {
namespace internal {
namespace {

// The engine that owns its directory. It starts and stops the parts of a Core, and forwards calls
// to them.
class EmbeddedEngine : public EngineBase {
 public:
  explicit EmbeddedEngine(const std::shared_ptr<Core>& core, bool hands_over = false)
      : EngineBase(core), core_(core) {
    if (core->options.allow_attaching)
      guests_ = std::make_shared<GuestServer>(*this, core, hands_over);
  }

  const std::shared_ptr<GuestServer>& guests() const { return guests_; }

  absl::Status StartParts() override {
    Core& core = *core_;
    INLOG_RETURN_IF_ERROR(core.controller.cluster.brokers.Open());
    if (guests_ != nullptr) INLOG_RETURN_IF_ERROR(guests_->Listen());
    INLOG_RETURN_IF_ERROR(core.controller.topics.Load());
    INLOG_RETURN_IF_ERROR(core.controller.brokers.StartAll());
    INLOG_RETURN_IF_ERROR(core.controller.replicas.AwaitHighWatermarks());
    INLOG_RETURN_IF_ERROR(core.coordinator.Start(/*expects_guests=*/guests_ != nullptr));
    if (core.env.dry_run) stored_ends_ = CaptureLeaderEnds(core);
    INLOG_RETURN_IF_ERROR(core.transactions.Start());
    std::function<void()> on_dead_letters;
    if (!core.env.dry_run) {
      on_dead_letters = [weak = std::weak_ptr(dead_letters_)] {
        if (const std::shared_ptr<DeadLetterWriter> writer = weak.lock()) writer->Wake();
      };
    }
    INLOG_RETURN_IF_ERROR(core.shares.Start(std::move(on_dead_letters)));
    if (core.env.dry_run) return absl::OkStatus();
    if (core.env.changes != nullptr) INLOG_RETURN_IF_ERROR(publisher_.emplace(core).Start());
    INLOG_RETURN_IF_ERROR(core.cleaner.Start(
        [&core](const std::string& group, const Partition& partition) -> std::optional<Position> {
          if (const std::shared_ptr<ShareGroup> shared = core.shares.Find(group)) {
            const std::optional<Offset> start = shared->StoredStartOffset(partition);
            return Position{partition.topic_id(), start.value_or(0)};
          }
          const std::optional<OffsetRow> row = core.coordinator.offsets().Find(group, partition);
          return row ? std::optional(row->position()) : std::nullopt;
        }));
    for (const std::shared_ptr<Partition>& partition : core.controller.cluster.AllPartitions()) {
      if (partition->config().log.key_index) core.key_indexer.Follow(partition);
    }
    INLOG_RETURN_IF_ERROR(core.sender.Start("inlog-send"));
    ReportOpened();
    if (guests_ != nullptr) guests_->Admit();
    return absl::OkStatus();
  }

  void PrepareToClose() override {
    if (guests_ != nullptr) guests_->Drain();
    dead_letters_->Stop();
  }

  absl::Status CloseParts() override {
    Core& core = *core_;
    const absl::Status drained =
        core.env.out_of_memory->happened() ? absl::OkStatus() : DrainProducers(core);
    if (guests_ != nullptr && !core.env.out_of_memory->happened())
      core.coordinator.HandOverMembers();
    if (!core.env.out_of_memory->happened()) core.shares.Close();
    core.coordinator.Close();
    core.transactions.Close(EngineClosed());
    if (publisher_) publisher_->Stop();
    publisher_.reset();
    absl::Status closed = brokers().CloseAll(EngineClosed());
    core.cleaner.Stop();
    core.key_indexer.Stop();
    closed.Update(drained);
    core.runtime->Cancel(EngineClosed());
    core.runtime->JoinTasks();
    core.sender.Stop();
    StopCallbacks();
    if (guests_ != nullptr) guests_->Finish();
    core.controller.cluster.brokers.Close();
    core.env.disk->StopThreads();
    return closed;
  }

  absl::Status StopBroker(BrokerId id) override {
    return Guarded([&] { return brokers().StopBroker(id); });
  }
  absl::Status StartBroker(BrokerId id) override {
    return Guarded([&] { return brokers().StartBroker(id); });
  }
  absl::StatusOr<BrokerId> AddBroker(const std::string& directory) override {
    return Guarded([&] { return brokers().AddBroker(directory); });
  }
  absl::Status RebuildBroker(BrokerId id, const std::string& directory) override {
    return Guarded([&] { return brokers().RebuildBroker(id, directory); });
  }
  absl::Status AwaitInSync(absl::Duration timeout) override {
    return WhileOpen([&] { return core_->controller.replicas.AwaitInSync(runtime(), timeout); });
  }
  absl::Status Scrub() override {
    return WhileOpen([&] { return brokers().Scrub(); });
  }
  absl::Status Clean(std::string_view topic) override {
    return WhileOpen([&] { return core_->cleaner.CleanNow(topic); });
  }

  std::vector<BrokerDescription> Brokers() override { return brokers().DescribeBrokers(); }
  absl::Status FirstFailure() const override { return core_->reporter.health(); }
  absl::StatusOr<ClusterSnapshot> TakeSnapshot() override {
    INLOG_ASSIGN_OR_RETURN(ClusterSnapshot snapshot, CaptureSnapshot(*core_));
    snapshot.stored_ends = stored_ends_;
    return snapshot;
  }

 private:
  absl::Status WhileOpen(absl::FunctionRef<absl::Status()> call) {
    return Guarded([&] {
      INLOG_RETURN_IF_ERROR(runtime().status());
      return call();
    });
  }
  BrokerManager& brokers() { return core_->controller.brokers; }

  const std::shared_ptr<Core> core_;
  const std::shared_ptr<DeadLetterWriter> dead_letters_ =
      std::make_shared<DeadLetterWriter>(Client(core_, core_->runtime));
  std::optional<SnapshotPublisher> publisher_;
  // Null unless the engine allows attaching.
  std::shared_ptr<GuestServer> guests_;
  // Set only in a dry run of recovery. See ClusterSnapshot::stored_ends.
  std::map<PartitionId, Offset> stored_ends_;
};

// An engine that only reads a directory. It relies on a SnapshotPoller for the cluster's state, and
// refuses every change.
class ReadOnlyEngine : public EngineBase {
 public:
  explicit ReadOnlyEngine(const std::shared_ptr<ReadOnlyCore>& core)
      : EngineBase(core),
        poller_(*core, [this](auto overlay) { return RunDryRecovery(std::move(overlay)); }) {}

  absl::Status StopBroker(BrokerId /*id*/) override { return Refusal(); }
  absl::Status StartBroker(BrokerId /*id*/) override { return Refusal(); }
  absl::StatusOr<BrokerId> AddBroker(const std::string& /*directory*/) override {
    return Refusal();
  }
  absl::Status RebuildBroker(BrokerId /*id*/, const std::string& /*directory*/) override {
    return Refusal();
  }
  absl::Status AwaitInSync(absl::Duration /*timeout*/) override { return Refusal(); }
  absl::Status Scrub() override { return Refusal(); }
  absl::Status Clean(std::string_view /*topic*/) override { return Refusal(); }

 private:
  absl::Status StartParts() override {
    INLOG_RETURN_IF_ERROR(poller_.Start());
    ReportOpened();
    return absl::OkStatus();
  }
  absl::Status CloseParts() override {
    context_->runtime->Cancel(EngineClosed());
    context_->runtime->JoinTasks();
    poller_.Close(EngineClosed());
    StopCallbacks();
    return absl::OkStatus();
  }

  std::vector<BrokerDescription> Brokers() override { return poller_.Brokers(); }
  absl::Status FirstFailure() const override { return poller_.Health(); }
  absl::StatusOr<ClusterSnapshot> TakeSnapshot() override { return poller_.TakeSnapshot(); }
  absl::Status Refusal() {
    return Guarded([this] { return context_->CheckWritable(); });
  }

  absl::StatusOr<ClusterSnapshot> RunDryRecovery(std::shared_ptr<Disk> overlay) const {
    const EngineOptions& own = context_->options;
    const auto engine = MakeHandle<EmbeddedEngine>(
        MakeContext<Core>(EngineOptions{.directory = own.directory,
                                        .create_if_missing = false,
                                        .brokers = own.brokers,
                                        .broker_directories = own.broker_directories,
                                        .open_without_majority = own.open_without_majority},
                          Env{.scheduler = context_->env.scheduler,
                              .disk = std::move(overlay),
                              .dry_run = true,
                              .out_of_memory = context_->env.out_of_memory}));
    INLOG_RETURN_IF_ERROR(engine->Open());
    return engine->TakeSnapshot();
  }

  SnapshotPoller poller_;
};

template <typename Kind, typename... Arguments>
absl::StatusOr<std::unique_ptr<Engine>> StartEngine(const Arguments&... arguments) {
  auto engine = MakeHandle<Kind>(arguments...);
  INLOG_RETURN_IF_ERROR(engine->Open());
  return engine;
}

Env RealEnv(const EngineOptions& options) {
  Env env{.scheduler = nullptr,
          .disk = nullptr,
          .yields = false,
          .callback_scheduler = NewPosixScheduler(),
          .threads_can_run_out = true};
  env.scheduler = NewPosixScheduler(env.out_of_memory);
  env.sockets = NewPosixSockets(env.scheduler);
  if (options.read_only) {
    env.disk = NewReadOnlyPosixDisk(env.scheduler, /*is_for_engine=*/true);
  } else {
    env.disk = NewDataDirectoryDisk(env.scheduler, options.directory, options.broker_directories,
                                    options.allow_network_filesystem);
    env.changes = std::make_shared<Changes>();
  }
  return env;
}

}  // namespace

absl::Status CheckEngineOptions(const EngineOptions& options) {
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

absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(EngineOptions options, Env env,
                                                   bool hands_over) {
  INLOG_RETURN_IF_ERROR(CheckEngineOptions(options));
  INLOG_ASSIGN_OR_RETURN(options.directory, env.disk->Absolute(options.directory));
  if (options.read_only)
    return StartEngine<ReadOnlyEngine>(
        MakeContext<ReadOnlyCore>(std::move(options), std::move(env)));
  if (options.disk_budget_bytes > 0)
    env.disk->budget = std::make_shared<DiskBudget>(options.disk_budget_bytes);
  env.disk->allows_attaching = options.allow_attaching;
  env.disk = env.watched_disk = std::make_shared<WatchedDisk>(env.disk, env.scheduler);
  return StartEngine<EmbeddedEngine>(MakeContext<Core>(std::move(options), std::move(env)),
                                     hands_over);
}

std::shared_ptr<GuestServer> GuestServerOf(Engine& engine) {
  return dynamic_cast<EmbeddedEngine&>(engine).guests();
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

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is public.
absl::StatusOr<std::unique_ptr<Engine>> Engine::Open(EngineOptions options) try {
  internal::WatchForExit();
  return internal::OpenWhenFree(options, internal::RealEnv);
} catch (const std::bad_alloc&) {
  return internal::OutOfMemory();
}

absl::StatusOr<std::unique_ptr<Engine>> Engine::OpenOrAttach(EngineOptions options,
                                                             const AttachOptions& attach) try {
  internal::WatchForExit();
  return internal::OpenOrAttach(std::move(options), attach, internal::RealEnv);
} catch (const std::bad_alloc&) {
  return internal::OutOfMemory();
}

std::optional<std::string> Engine::HolderOf(const std::string& directory) {
  const std::optional<internal::DirectoryHolder> holder = internal::FindHolder(directory);
  return holder ? std::optional(holder->name) : std::nullopt;
}

}  // namespace inlog
