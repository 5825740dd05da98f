#include "testing/world.h"

#include "attach/open.h"
#include "base/errors.h"
#include "core/open.h"
#include "testing/killable_client.h"

namespace inlog::internal {
namespace {

absl::Status Killed() { return Error(Reason::kKilled, "the test killed the process"); }

}  // namespace

void World::Process::End(absl::Status why) const {
  sockets->CloseAll();
  scope->Cancel(std::move(why));
}

class World::SeparateProcess final : public testing::Process {
 public:
  SeparateProcess(World::Process started, Trace& trace)
      : parts(std::move(started)), trace_(trace) {}

  Engine& engine() override { return *opened; }
  std::shared_ptr<Task> Spawn(std::function<void()> body) override {
    return parts.scope->SpawnHeld("task", std::move(body));
  }
  void Kill() override {
    if (alive()) trace_.Add("KILL of a separate process");
    parts.mount->Fence();
    parts.End(Killed());
    parts.scope->AwaitTasks();
  }
  bool alive() override { return parts.scope->status().ok(); }

  const World::Process parts;
  std::unique_ptr<Engine> opened;

 private:
  Trace& trace_;
};

World::World(Options options) : options_(std::move(options)), rng_(~options_.seed) {
  std::string& directory = options_.engine.directory;
  if (directory.empty()) directory = "/data";
  disk_ = std::make_shared<MemoryDisk>(
      MemoryDisk::Options{
          .seed = rng_.Next(),
          .home = NormalPath(directory),
          .sync_time_max = options_.baton ? absl::Milliseconds(1) : absl::ZeroDuration(),
      },
      options_.trace);
  process_ = NewProcess();
  if (options_.baton)
    baton().OnDeadlock([this] {
      Crash(std::nullopt);
      EndAll();
    });
}

World::~World() {
  for (const std::unique_ptr<SeparateProcess>& other : others_) other->Kill();
  Stop();
  outside_->AwaitTasks();
  others_.clear();
  clients_.clear();
  engines_.clear();
  if (options_.baton) baton().Shutdown();
  trace().DropSink();
}

World::Process World::NewProcess(bool is_separate) {
  auto scope = std::make_shared<Scope>(shared().scheduler, options_.shared);
  const auto its_sockets = std::make_shared<std::weak_ptr<MemorySockets>>();
  const auto on_crash = [this, scope, its_sockets](bool power_cut) {
    if (const std::shared_ptr<MemorySockets> sockets = its_sockets->lock()) sockets->CloseAll();
    scope->Cancel(Killed());
    if (power_cut) EndAll();
  };
  auto mount = std::make_shared<Mount>(disk_, scope, on_crash, is_separate);
  auto sockets = std::make_shared<MemorySockets>(listeners_, scope, mount);
  *its_sockets = sockets;
  return {scope, mount, sockets};
}

EnvFactory World::EnvOf(const Process& process) const {
  const auto count = [trace = options_.trace](std::string_view name) { trace->AddRarePath(name); };
  const auto delay = [links = links_](BrokerId a, BrokerId b) { return links->Delay(a, b); };
  return [=](const EngineOptions& /*options*/) {
    return Env{.scheduler = process.scope,
               .disk = process.mount,
               .on_rare_path = count,
               .link_delay = delay,
               .sockets = process.sockets};
  };
}

void World::EndAll() {
  const ScopedLock lock(mutex_);
  process_.End(Killed());
  for (const std::unique_ptr<SeparateProcess>& other : others_) other->parts.End(Killed());
}

absl::StatusOr<testing::Process*> World::OpenOrAttach(const AttachOptions& attach) {
  trace().Add("OPEN of a separate process");
  auto made = std::make_unique<SeparateProcess>(NewProcess(/*is_separate=*/true), trace());
  SeparateProcess& other = *made;
  ScopedLock lock(mutex_);
  others_.push_back(std::move(made));
  lock.unlock();
  INLOG_ASSIGN_OR_RETURN(other.opened,
                         internal::OpenOrAttach(options_.engine, attach, EnvOf(other.parts)));
  return &other;
}

absl::Status World::Reopen() {
  Stop();
  if (options_.engine.brokers == 0 && options_.engine.broker_directories.empty()) {
    options_.engine.brokers = options_.brokers;
  }
  trace().Add("OPEN");
  const Process started = NewProcess();
  {
    const ScopedLock lock(mutex_);
    process_ = started;
  }
  absl::StatusOr<std::unique_ptr<Engine>> opened = OpenWhenFree(options_.engine, EnvOf(started));
  if (!opened.ok()) {
    trace().Add("cannot open:", MessageOf(opened.status()));
    Stop();
    return opened.status();
  }
  const ScopedLock lock(mutex_);
  engines_.push_back(*std::move(opened));
  return absl::OkStatus();
}

void World::Stop() {
  const std::shared_ptr<Scope> scope = process().scope;
  if (scope->CallerIsTask()) {
    shared().failures.Abort("a task has called Stop or Reopen, which wait for it to return");
  }
  // Closing an engine waits for its disks.
  disk_->EndHangs();
  if (scope->status().ok()) {
    trace().Add("CLOSE");
  } else {
    scope->AwaitTasks();
  }
  // A disk fault can make Close fail. A test that needs the result calls Close() itself.
  ScopedLock lock(mutex_);
  const bool opened = !engines_.empty();
  lock.unlock();
  if (opened) engine().Close().IgnoreError();
  process().End(Error(Reason::kClosed, "the test stopped the process"));
  scope->AwaitTasks();
  disk_->Fence();
}

void World::Crash(std::optional<testing::Unsynced> unsynced) {
  // Fence the disk first, so that no task that learns of the kill can still reach the disk.
  if (unsynced) {
    disk_->PowerCut(*unsynced);
    return EndAll();
  }
  trace().Add("KILL");
  disk_->Fence();
  process().End(Killed());
}

absl::Status World::CrashBroker(BrokerId id, std::optional<testing::Unsynced> unsynced) {
  Engine& victim = engine();
  const std::vector<BrokerDescription> brokers = victim.DescribeBrokers();
  INLOG_RETURN_IF_ERROR(victim.runtime().status());
  if (id < 1 || id > std::ssize(brokers)) {
    return Error(Reason::kUnknownBroker, "there is no broker %d to crash", id);
  }
  const std::string& directory = brokers[static_cast<size_t>(id - 1)].directory;
  disk_->Unplug(directory, unsynced.value_or(testing::Unsynced::kLost));
  absl::Status crashed =
      internal::CrashBroker(victim, id, Error(Reason::kClosed, "the test crashed broker %d", id));
  // It fails only if the directory is gone already.
  if (!unsynced) disk_->Remove(directory).IgnoreError();
  disk_->PlugIn(directory);
  return crashed;
}

World::Process World::process() {
  const ScopedLock lock(mutex_);
  return process_;
}

Engine& World::engine() {
  const ScopedLock lock(mutex_);
  if (engines_.empty()) shared().failures.Abort("there is no engine: it did not open");
  return *engines_.back();
}

testing::Client& World::NewClient(std::string name) {
  std::unique_ptr<testing::Client> client =
      NewKillableClient(std::move(name), engine(), options_.shared, options_.trace);
  const ScopedLock lock(mutex_);
  return *clients_.emplace_back(std::move(client));
}

uint64_t World::Random(uint64_t bound) {
  if (bound == 0) shared().failures.Abort("there is no random number below 0");
  const ScopedLock lock(mutex_);
  return rng_.Below(bound);
}

}  // namespace inlog::internal
