#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/warnings.h"
#include "inlog/engine.h"

namespace inlog::cli {

enum class IfMissing : uint8_t { kFail, kCreate };

// Whether INLOG_ALLOW_NETWORK_FILESYSTEM is 1, which sets EngineOptions::allow_network_filesystem.
bool AllowsNetworkFilesystem();

// Gives a command its engine. The engine is either opened for the command and closed after it, or
// is the one that the shell holds. The engine's events go to standard error.
class Session {
 public:
  Session() = default;
  // For a command in the shell, whose own session has `directory` open.
  Session(Session& shell, std::string directory)
      : warnings_(shell.warnings_), shell_(&shell), held_directory_(std::move(directory)) {}

  // The engine lives until Close(), or until a directory is opened again.
  absl::StatusOr<Engine*> Open(const std::string& directory,
                               IfMissing if_missing = IfMissing::kFail);
  // For a command that changes nothing. Another process may hold the directory.
  absl::StatusOr<Engine*> OpenForReading(const std::string& directory);
  // Always opens a new engine, so it refuses the directory that the shell holds.
  absl::StatusOr<Engine*> OpenWith(EngineOptions options);
  // Owns `cluster` until Close().
  Cluster* Keep(std::unique_ptr<Cluster> cluster) { return (remote_ = std::move(cluster)).get(); }
  // Leaves the shell's engine open.
  absl::Status Close();

  // The shell keeps a transaction's producer between commands, and aborts the transaction when the
  // shell ends. TakeTransaction returns null if there is no such producer.
  void KeepTransaction(const std::string& id, std::unique_ptr<Producer> producer);
  std::unique_ptr<Producer> TakeTransaction(const std::string& directory, const std::string& id);

  Warnings& warnings() { return *warnings_; }
  // Empty outside the shell.
  const std::string& held_directory() const { return held_directory_; }
  bool Holds(const std::string& directory) const;
  // For a command that needs the directory to itself.
  absl::Status CheckNotHeld(const std::string& directory) const;

 private:
  std::shared_ptr<Warnings> warnings_ = std::make_shared<Warnings>();
  Session* shell_ = nullptr;
  std::string held_directory_;
  std::unique_ptr<Engine> opened_;
  std::unique_ptr<Cluster> remote_;
  std::map<std::string, std::unique_ptr<Producer>> transactions_;
};

}  // namespace inlog::cli
