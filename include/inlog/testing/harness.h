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

// Sets the handler for every Simulation and TestCluster that has none of its own. The initial
// handler prints the message and aborts. Including <inlog/testing/gtest.h> installs one that calls
// ADD_FAILURE().
void SetDefaultFailureHandler(void (*handler)(const std::string& message));

// The test itself runs outside the simulated process, so it survives kills. Its calls into a dead
// engine fail with kKilled. No real file is touched, and two harnesses share nothing.
class Harness {
 public:
  Harness(const Harness&) = delete;
  Harness& operator=(const Harness&) = delete;

  // The newest engine. Earlier engines are closed, but stay valid for as long as the harness lives.
  Engine& engine();
  TestDisk& disk();

  // Runs `body` as a task of the process. If the process is dead, `body` never runs. `body` must
  // return once a call gives a Cancelled status, and an exception that escapes it fails the test.
  // Dropping the result does not join the task.
  std::shared_ptr<Task> Spawn(std::function<void()> body) { return Spawn("task", std::move(body)); }
  std::shared_ptr<Task> Spawn(std::string name, std::function<void()> body);
  Client& NewClient(std::string name = "client");
  // Starts another process, which calls Engine::OpenOrAttach with engine_options(). It can attach
  // to engine() only if that was opened with allow_attaching.
  absl::StatusOr<Process*> OpenOrAttach(const AttachOptions& attach = {});
  // Creates the file, durably, if it is missing. `path` is absolute, and outside the engine's
  // directory.
  absl::StatusOr<std::unique_ptr<AppFile>> OpenFile(std::string_view path);

  // These two end the process at once: nothing more reaches the disk, no callback runs, and waits
  // fail with kKilled. They wait for the process's tasks to return, unless the caller is one of
  // them.
  //
  // The page cache survives, so a later power cut can still lose what was not synced.
  void KillProcess();
  // Also affects the disk if the process is already dead or closed.
  void PowerCut(Unsynced unsynced = Unsynced::kTorn);

  // These four schedule a kill or a power cut. A write that is interrupted is torn. A DiskPoint
  // stays set across Reopen(), so it can interrupt recovery. A StepPoint ends with the process.
  void KillProcessAt(DiskPoint point);
  void PowerCutAt(DiskPoint point);
  void KillProcessAtStep(StepPoint point);
  void PowerCutAtStep(StepPoint point);

  // Simulates the death of one broker's machine. The broker hands nothing over, and its copy of the
  // metadata stops too. `unsynced` says what happens to its directory. The engine sees a failing
  // disk, and may report that. Engine::StartBroker brings the broker back. This call and the next
  // fail if the process is dead or the broker does not exist.
  absl::Status CrashBroker(BrokerId id, Unsynced unsynced = Unsynced::kTorn);
  // Like CrashBroker, and also removes the broker's directory. Engine::RebuildBroker brings the
  // broker back.
  absl::Status LoseBrokerDisk(BrokerId id);
  // With a cut link, neither broker copies records from the other. With a delayed link, each copy
  // takes `delay`. Both faults last until the link is mended, even across Reopen(). A follower
  // notices a mended link within a second.
  void CutLink(BrokerId a, BrokerId b) { DelayLink(a, b, absl::InfiniteDuration()); }
  void DelayLink(BrokerId a, BrokerId b, absl::Duration delay);
  void MendLink(BrokerId a, BrokerId b) { DelayLink(a, b, absl::ZeroDuration()); }
  void MendLinks();
  // Makes another in-sync replica, chosen by the seed, the leader, and returns its broker. Fails
  // with kNotEnoughReplicas if there is no such replica.
  absl::StatusOr<BrokerId> MoveLeader(const TopicPartition& partition);

  // Lets `skip` writes pass. The next write of any client is stored, but fails with kTimedOut and
  // MayBeWritten().
  void LoseAcknowledgement(int64_t skip = 0);
  // Forwards or backwards. The monotonic clock does not move.
  void JumpWallClock(absl::Duration by);

  // Whether there is a process that was neither killed nor stopped.
  bool alive();
  // Closes the engine cleanly if it is alive, and waits for every task to return. The destructor
  // does this too, so call Stop first if tasks use variables declared after the harness. A task
  // must not call Stop, Reopen or TryReopen.
  void Stop();
  // These call Stop(), and then open the engine in a new process. If that fails, Reopen fails the
  // test and TryReopen returns the error.
  void Reopen();
  absl::Status TryReopen();
  // What the next Reopen() will use.
  EngineOptions& engine_options();

  // The clocks, which keep running whether or not the process is alive.
  Instant Now();
  absl::Time WallTime();
  // Those clocks, and tasks that outlive every kill, as on another machine. Such a task must
  // return before the harness is destroyed.
  std::shared_ptr<Scheduler> outside_scheduler();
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
