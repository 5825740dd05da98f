// A part of the application that can be killed separately, and the steps where faults can occur.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "inlog/engine.h"

namespace inlog::testing {

// The steps inside a client's calls. Runtime::Yield("name") adds one of the application's own.
inline constexpr std::string_view kBeforeWrite = "write";
inline constexpr std::string_view kAfterWrite = "acknowledge";
inline constexpr std::string_view kBeforePoll = "poll";
inline constexpr std::string_view kBeforeCommit = "commit";
inline constexpr std::string_view kAfterCommit = "committed";

// Selects a future step.
struct StepPoint {
  // Empty: a step of any name.
  std::string_view step{};
  // How many matching steps to let pass first.
  int64_t skip = 0;
};

// A connection to the engine that can be killed without killing the engine. A client dies with the
// simulated process in which it was created, but the object stays valid for as long as its
// Simulation or TestCluster.
class Client : public Cluster {
 public:
  // Runs `body` as a task that dies with this client. Dropping the result does not join it.
  virtual std::shared_ptr<Task> Spawn(std::function<void()> body) = 0;

  // Makes the client's waits and calls fail with kKilled. Unwritten sends are dropped, nothing more
  // is committed, and no callback runs, not even on_ready. A member's session timeout starts when
  // its consumer is destroyed. Waits for the client's tasks to return, unless the caller is one of
  // them.
  virtual void Kill() = 0;
  virtual void KillAt(StepPoint point) = 0;
  // Lets `skip` writes pass. The next write is stored, but fails with kTimedOut and MayBeWritten().
  virtual void LoseAcknowledgement(int64_t skip = 0) = 0;

  // False once the client was killed or its process has ended.
  virtual bool alive() = 0;
};

// A second simulated process on the same directory, from Harness::OpenOrAttach. It outlives
// Harness::KillProcess and Stop, and dies in a power cut. The object stays valid for as long as its
// Simulation or TestCluster.
class Process {
 public:
  virtual ~Process() = default;

  virtual Engine& engine() = 0;
  // Runs `body` as a task that dies with this process. Dropping the result does not join it.
  virtual std::shared_ptr<Task> Spawn(std::function<void()> body) = 0;
  // As Harness::KillProcess.
  virtual void Kill() = 0;
  virtual bool alive() = 0;
};

}  // namespace inlog::testing
