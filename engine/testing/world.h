// A disk, a clock, and the succession of processes that open an engine on them.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/lock.h"
#include "env/env.h"
#include "inlog/engine.h"
#include "inlog/testing/client.h"
#include "testing/baton_scheduler.h"
#include "testing/links.h"
#include "testing/memory_disk.h"
#include "testing/memory_sockets.h"
#include "testing/mount.h"
#include "testing/scope.h"

namespace inlog::internal {

// The state behind a testing::Harness. The contracts are in Harness's comments.
class World {
 public:
  struct Options {
    uint64_t seed = 0;
    int32_t brokers = 1;
    EngineOptions engine;
    std::shared_ptr<SharedState> shared;
    std::shared_ptr<Trace> trace;
    // The scheduler of `shared` in a simulation, else null.
    std::shared_ptr<BatonScheduler> baton;
  };
  struct Process {
    // Ends its waits and its connections. Never waits, and may be called under the disk's lock.
    void End(absl::Status why) const;

    std::shared_ptr<Scope> scope;
    std::shared_ptr<Mount> mount;
    std::shared_ptr<MemorySockets> sockets;
  };

  explicit World(Options options);
  ~World();

  absl::Status Reopen();
  void Stop();
  // Kills the process, and cuts the power if `unsynced` is set. Never waits.
  void Crash(std::optional<testing::Unsynced> unsynced);
  // Without `unsynced`, the broker's directory is erased.
  absl::Status CrashBroker(BrokerId id, std::optional<testing::Unsynced> unsynced);

  Process process();
  Engine& engine();
  testing::Client& NewClient(std::string name);
  absl::StatusOr<testing::Process*> OpenOrAttach(const AttachOptions& attach);
  uint64_t Random(uint64_t bound);

  uint64_t seed() const { return options_.seed; }
  EngineOptions& engine_options() { return options_.engine; }
  SharedState& shared() const { return *options_.shared; }
  const std::shared_ptr<Scope>& outside() const { return outside_; }
  Trace& trace() const { return *options_.trace; }
  BatonScheduler& baton() const { return *options_.baton; }
  MemoryDisk& disk() const { return *disk_; }
  Links& links() const { return *links_; }

 private:
  class SeparateProcess;

  Process NewProcess(bool is_separate = false);
  EnvFactory EnvOf(const Process& process) const;
  // Ends every process, after the disk has lost its power.
  void EndAll();

  Options options_;
  // Nothing cancels it.
  const std::shared_ptr<Scope> outside_ =
      std::make_shared<Scope>(options_.shared->scheduler, options_.shared);
  std::shared_ptr<MemoryDisk> disk_;
  const std::shared_ptr<Links> links_ = std::make_shared<Links>();

  const std::shared_ptr<MemorySockets::Listeners> listeners_ =
      std::make_shared<MemorySockets::Listeners>();

  std::mutex mutex_;
  Rng rng_ INLOG_GUARDED_BY(mutex_);
  Process process_ INLOG_GUARDED_BY(mutex_);
  // Oldest first. Old engines are kept, so that using a reference from before a Reopen gives errors
  // and does not crash.
  std::vector<std::unique_ptr<Engine>> engines_ INLOG_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<testing::Client>> clients_ INLOG_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<SeparateProcess>> others_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
