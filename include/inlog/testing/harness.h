// What Simulation and TestCluster share: a process that holds an engine, and the faults.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/engine.h"
#include "inlog/testing/client.h"
#include "inlog/testing/disk.h"

namespace inlog::internal {
class World;
}  // namespace inlog::internal

namespace inlog::testing {

// Fails the current test with `message`, and may return.
using FailureHandler = std::function<void(const std::string& message)>;

// For every Simulation and TestCluster that has no handler of its own. At first it prints the
// message and aborts; including <inlog/testing/gtest.h> makes it ADD_FAILURE().
void SetDefaultFailureHandler(void (*handler)(const std::string& message));

// The test stands outside the process. It survives kills, and its calls into a dead engine return
// kKilled. No real file is touched, and two harnesses share nothing.
class Harness {
 public:
  Harness(const Harness&) = delete;
  Harness& operator=(const Harness&) = delete;

  // The newest engine. Earlier ones stay valid, closed, for as long as the harness lives.
  Engine& engine();
  TestDisk& disk();

  // Runs `body` as a task of the process, or never if that is dead. It must return once a call is
  // Cancelled; an exception that escapes fails the test. Dropping the result does not join it.
  std::shared_ptr<Task> Spawn(std::function<void()> body) { return Spawn("task", std::move(body)); }
  std::shared_ptr<Task> Spawn(std::string name, std::function<void()> body);
  Client& NewClient(std::string name = "client");
  // Creates the file, durably, if it is missing. `path` is absolute, and outside the engine's
  // directory.
  absl::StatusOr<std::unique_ptr<AppFile>> OpenFile(std::string_view path);

  // These end the process at once: nothing more reaches the disk, no callback runs, and its waits
  // return kKilled. They return once its tasks have, unless one of them is the caller.
  //
  // The page cache survives, so a power cut can still take what was not synced.
  void KillProcess();
  // Also strikes when the process is already dead or closed.
  void PowerCut(Unsynced unsynced = Unsynced::kTorn);

  // The same, later. A write that is struck is torn. A DiskPoint holds across Reopen(), so it can
  // strike recovery; a StepPoint ends with the process.
  void KillProcessAt(DiskPoint point);
  void PowerCutAt(DiskPoint point);
  void KillProcessAtStep(StepPoint point);
  void PowerCutAtStep(StepPoint point);

  // One broker's machine dies, with no handover and with its copy of the metadata, and `unsynced`
  // says what becomes of its directory. The engine sees a disk that fails, and may report that.
  // Engine::StartBroker brings it back. These two fail if the process or the broker is not there.
  absl::Status CrashBroker(BrokerId id, Unsynced unsynced = Unsynced::kTorn);
  // The same, and its directory is gone. Engine::RebuildBroker brings it back.
  absl::Status LoseBrokerDisk(BrokerId id);
  // Until it is mended, through Reopen() too, neither broker copies from the other, or each copy
  // takes `delay`. A follower notices a mended link within a second.
  void CutLink(BrokerId a, BrokerId b) { DelayLink(a, b, absl::InfiniteDuration()); }
  void DelayLink(BrokerId a, BrokerId b, absl::Duration delay);
  void MendLink(BrokerId a, BrokerId b) { DelayLink(a, b, absl::ZeroDuration()); }
  void MendLinks();
  // Hands the partition to another in-sync replica, drawn from the seed, and returns that one.
  // Fails with kNotEnoughReplicas if there is none.
  absl::StatusOr<BrokerId> MoveLeader(const TopicPartition& partition);

  // After `skip` more, one write of any client is stored but fails with kTimedOut and
  // MayBeWritten().
  void LoseAcknowledgement(int64_t skip = 0);
  // Forwards or backwards. The monotonic clock does not move.
  void JumpWallClock(absl::Duration by);

  // Whether there is a process that was neither killed nor stopped.
  bool alive();
  // Closes the engine cleanly if it is alive, and waits for every task to return. The destructor
  // does this too, so call it first if tasks use variables declared after the harness. Not to be
  // called from a task, nor are the next two.
  void Stop();
  // Stop(), then a new process opens the engine. An error fails the test, or is returned.
  void Reopen();
  absl::Status TryReopen();
  // What the next Reopen() will use.
  EngineOptions& engine_options();

  // The clocks, which run on whether or not the process is alive.
  Instant Now();
  absl::Time WallTime();
  // A number below `bound`, which is at least 1, drawn from the seed.
  uint64_t Random(uint64_t bound);
  // How often each of the engine's and the disk's rare paths has run.
  std::map<std::string, int64_t> rare_paths();

 protected:
  explicit Harness(std::unique_ptr<internal::World> world);
  ~Harness();

  internal::World& world() { return *world_; }

 private:
  std::unique_ptr<internal::World> world_;
};

}  // namespace inlog::testing
