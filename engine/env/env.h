// The world outside the library. No code but an implementation of these reads a clock, starts a
// thread, sleeps, draws a random number or touches a file.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "common/changes.h"
#include "common/meters.h"
#include "common/out_of_memory_stop.h"
#include "common/worker.h"
#include "env/disk.h"
#include "inlog/runtime.h"

namespace inlog {
struct EngineOptions;
}  // namespace inlog

namespace inlog::internal {

// The step names that a client's calls pass to Scheduler::Yield, so that the testing kit can inject
// faults. An error from Yield fails the call.
inline constexpr std::string_view kStepWrite = "write";              // Nothing is written yet.
inline constexpr std::string_view kStepAcknowledge = "acknowledge";  // A batch is stored.
inline constexpr std::string_view kStepPoll = "poll";
inline constexpr std::string_view kStepCommit = "commit";        // Nothing is stored yet.
inline constexpr std::string_view kStepCommitted = "committed";  // The offsets are stored.

class Sockets;
class WatchedDisk;

struct Env {
  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<Disk> disk;
  // Lets a simulation count the rare paths that it reached. Called under locks, from any thread.
  std::function<void(std::string_view name)> on_rare_path{};
  // Lets a simulation delay what one broker copies from another. Infinite if the link is cut.
  std::function<absl::Duration(BrokerId from, BrokerId to)> link_delay{};
  // False where Scheduler::Yield does nothing, so that the hot paths need not call it.
  bool yields = true;
  // Null unless the engine publishes snapshots for other processes.
  std::shared_ptr<Changes> changes{};
  std::shared_ptr<Meters> meters = std::make_shared<Meters>();
  // The engine is opened for a dry run of recovery, so it must not heal, scrub or clean.
  bool dry_run = false;
  // The same object as `disk`, in an engine that owns its directory. Otherwise null.
  std::shared_ptr<WatchedDisk> watched_disk{};
  // On real threads, this stop cancels `scheduler`, but not `callback_scheduler`. If that is null,
  // callbacks run on `scheduler`.
  std::shared_ptr<OutOfMemoryStop> out_of_memory = std::make_shared<OutOfMemoryStop>();
  std::shared_ptr<Scheduler> callback_scheduler{};
  // True on real threads.
  bool threads_can_run_out = false;
  // Needed only for attaching.
  std::shared_ptr<Sockets> sockets{};

  // For a worker whose jobs must not be refused. Where threads can run out, this starts its thread
  // now, while there is a caller to tell. A simulation is faster without threads that have no work.
  absl::Status EnsureThread(Worker& worker) const {
    return threads_can_run_out && !dry_run ? worker.StartNow() : absl::OkStatus();
  }
  void NoteChange(Changes::Kind kind) const {
    if (changes != nullptr) changes->Note(kind);
  }
  void RarePath(std::string_view name) const {
    if (on_rare_path) on_rare_path(name);
  }
};

// Makes the Env for an engine with these options. An attached engine may open several in its life.
using EnvFactory = std::function<Env(const EngineOptions& options)>;

// Real threads and clocks. If a task throws std::bad_alloc, the scheduler triggers `stop`, and is
// cancelled from then on. In a child of the process that made it, every call fails with kMisuse.
std::shared_ptr<Scheduler> NewPosixScheduler(std::shared_ptr<OutOfMemoryStop> stop = nullptr);
// Real files, and RocksDB. Only the process's own user may use what it creates. Once `scheduler` is
// cancelled, the disk changes nothing more.
std::shared_ptr<Disk> NewPosixDisk(std::shared_ptr<Scheduler> scheduler);
// Like NewPosixDisk, but it only reads. The disks of all engines share one allowance of
// descriptors.
std::shared_ptr<Disk> NewReadOnlyPosixDisk(std::shared_ptr<Scheduler> scheduler,
                                           bool is_for_engine = false);

}  // namespace inlog::internal
