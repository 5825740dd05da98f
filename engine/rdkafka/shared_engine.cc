#include "rdkafka/shared_engine.h"

#include <unistd.h>

#include <filesystem>
#include <map>

#include "inlog/engine.h"
#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {
namespace {

struct Directory {
  explicit Directory(Scheduler& scheduler) : mutex(scheduler, "an engine to open or close") {}

  // Guards the other two. An engine that is closing holds it, so the next one finds the lock free.
  Mutex mutex;
  std::unique_ptr<Engine> engine;
  int64_t users = 0;
};

struct Directories {
  const pid_t process = getpid();
  const std::shared_ptr<Scheduler> scheduler = NewSystemScheduler();
  // The list of the parent process, which stays reachable so that leak checkers accept it.
  const Directories* parent = nullptr;
  std::mutex mutex;
  std::map<std::string, Directory> by_path INLOG_GUARDED_BY(mutex);
};

// A child process starts with an empty list, because its parent's engines have no threads there.
// No list is ever destroyed, so a program can exit while its clients still run.
Directories& DirectoriesOfProcess() {
  static constinit std::atomic<Directories*> newest{nullptr};
  Directories* known = newest.load();
  while (known == nullptr || known->process != getpid()) {
    auto fresh = std::make_unique<Directories>();
    fresh->parent = known;
    if (newest.compare_exchange_strong(known, fresh.get())) known = fresh.release();
  }
  return *known;
}

Directory& FindDirectory(const std::string& path) {
  // Two spellings of a path that are not recognized as one only attach to each other.
  std::error_code ignored;
  const std::string resolved = std::filesystem::weakly_canonical(path, ignored);
  Directories& all = DirectoriesOfProcess();
  const ScopedLock lock(all.mutex);
  return all.by_path.try_emplace(resolved.empty() ? path : resolved, *all.scheduler).first->second;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Cluster>> ShareEngine(const std::string& directory,
                                                     int32_t brokers) {
  Directory& shared = FindDirectory(directory);
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, shared.mutex.Lock());
  if (shared.engine == nullptr) {
    INLOG_ASSIGN_OR_RETURN(shared.engine,
                           Engine::OpenOrAttach({.directory = directory, .brokers = brokers}));
  }
  ++shared.users;
  return std::shared_ptr<Cluster>(shared.engine.get(), [&shared](Cluster* /*engine*/) {
    const absl::StatusOr<Mutex::Guard> closing = shared.mutex.Lock();
    if (closing.ok() && --shared.users == 0) shared.engine.reset();
  });
}

}  // namespace inlog::internal::rdkafka
