// A part of the application that can die on its own, and the places where a fault can strike it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "inlog/cluster.h"

namespace inlog::testing {

// The steps inside a client's calls. Runtime::Yield("name") adds one of the application's own.
inline constexpr std::string_view kBeforeWrite = "write";
inline constexpr std::string_view kAfterWrite = "acknowledge";
inline constexpr std::string_view kBeforePoll = "poll";
inline constexpr std::string_view kBeforeCommit = "commit";
inline constexpr std::string_view kAfterCommit = "committed";

// Picks out a future step.
struct StepPoint {
  // Empty: a step of any name.
  std::string_view step{};
  // How many such steps pass first.
  int64_t skip = 0;
};

// The engine, through a door of its own. It ends with the process in which it was made, and lives
// as long as its Simulation or TestCluster.
class Client : public Cluster {
 public:
  // Runs `body` as a task that dies with this client. Dropping the result does not join it.
  virtual std::shared_ptr<Task> Spawn(std::function<void()> body) = 0;

  // Its waits and calls now end with kKilled. Unwritten sends are dropped, nothing more is
  // committed, and no callback runs, not even on_ready. A member's session timeout starts when its
  // consumer is destroyed. Returns once its tasks have, unless one of them is the caller.
  virtual void Kill() = 0;
  virtual void KillAt(StepPoint point) = 0;
  // After `skip` more, one write is stored but fails with kTimedOut and MayBeWritten().
  virtual void LoseAcknowledgement(int64_t skip = 0) = 0;

  // False once it was killed, or its process has ended.
  virtual bool alive() = 0;
};

}  // namespace inlog::testing
