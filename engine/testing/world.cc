#include "testing/world.h"

#include "base/errors.h"
#include "core/open.h"
#include "testing/killable_client.h"

namespace inlog::internal {
namespace {

absl::Status Killed() { return Error(Reason::kKilled, "the test killed the process"); }

}  // namespace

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
  if (options_.baton) baton().OnDeadlock([this] { Crash(std::nullopt); });
}

World::~World() {
  Stop();
  clients_.clear();
  engines_.clear();
  if (options_.baton) baton().Shutdown();
  trace().DropSink();
}

World::Process World::NewProcess() {
  auto scope = std::make_shared<Scope>(shared().scheduler, options_.shared);
  return {scope, std::make_shared<Mount>(disk_, scope, [scope] { scope->Cancel(Killed()); })};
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
  const auto count = [trace = options_.trace](std::string_view name) { trace->AddRarePath(name); };
  const auto delay = [links = links_](BrokerId a, BrokerId b) { return links->Delay(a, b); };
  absl::StatusOr<std::unique_ptr<Engine>> opened =
      OpenEngine(options_.engine, {started.scope, started.mount, count, delay});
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
  scope->Cancel(Error(Reason::kClosed, "the test stopped the process"));
  scope->AwaitTasks();
  disk_->Fence();
}

void World::Crash(std::optional<testing::Unsynced> unsynced) {
  // Fence the disk first, so that no task that learns of the kill can still reach the disk.
  const std::shared_ptr<Scope> scope = process().scope;
  if (unsynced) {
    disk_->PowerCut(*unsynced);
  } else {
    trace().Add("KILL");
    disk_->Fence();
  }
  scope->Cancel(Killed());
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
