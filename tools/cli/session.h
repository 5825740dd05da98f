#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/warnings.h"
#include "inlog/engine.h"

namespace inlog::cli {

enum class IfMissing : uint8_t { kFail, kCreate };

// Where a command gets its engine: opened for it and closed after it, or held by the shell. The
// engine's events go to standard error.
class Session {
 public:
  Session() = default;
  // For a command in the shell, whose own session has `directory` open.
  Session(Session& shell, std::string directory)
      : warnings_(shell.warnings_),
        held_(shell.opened_.get()),
        held_directory_(std::move(directory)) {}

  // The engine lives until Close(), or until a directory is opened again.
  absl::StatusOr<Engine*> Open(const std::string& directory,
                               IfMissing if_missing = IfMissing::kFail);
  // For a command that changes nothing.
  absl::StatusOr<Engine*> OpenForReading(const std::string& directory);
  // Always opens afresh, so it refuses the directory that the shell holds.
  absl::StatusOr<Engine*> OpenWith(EngineOptions options);
  // Leaves the shell's engine open.
  absl::Status Close();

  Warnings& warnings() { return *warnings_; }
  // Empty outside the shell.
  const std::string& held_directory() const { return held_directory_; }
  bool Holds(const std::string& directory) const;

 private:
  std::shared_ptr<Warnings> warnings_ = std::make_shared<Warnings>();
  Engine* held_ = nullptr;
  std::string held_directory_;
  std::unique_ptr<Engine> opened_;
};

}  // namespace inlog::cli
