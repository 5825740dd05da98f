// A second process that holds a directory, so that this one can measure an attached engine.
#pragma once

#include <sys/types.h>

#include <memory>

#include "absl/status/statusor.h"
#include "inlog/engine.h"

namespace inlog::load {

// The process ends when this object is destroyed, or when this process dies.
class HolderProcess {
 public:
  // Forks, and returns once the child has opened an engine that allows attaching. The callbacks in
  // `options` run in the child.
  static absl::StatusOr<std::unique_ptr<HolderProcess>> Start(EngineOptions options);
  HolderProcess(const HolderProcess&) = delete;
  HolderProcess& operator=(const HolderProcess&) = delete;
  // Waits until the child has closed its engine.
  ~HolderProcess();

  // The engine never takes the directory over, so it cannot measure the wrong thing unnoticed.
  absl::StatusOr<std::unique_ptr<Engine>> Attach() const;

 private:
  HolderProcess(std::string directory, pid_t pid, int lifeline)
      : directory_(std::move(directory)), pid_(pid), lifeline_(lifeline) {}

  const std::string directory_;
  const pid_t pid_;
  // A socket to the child, which holds the directory until this end is closed.
  const int lifeline_;
};

}  // namespace inlog::load
