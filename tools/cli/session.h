#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/errors.h"
#include "cli/holder.h"
#include "cli/wait_breaker.h"
#include "cli/warnings.h"
#include "inlog/engine.h"

namespace inlog::cli {

enum class IfMissing : uint8_t { kFail, kCreate };

// Whether INLOG_ALLOW_NETWORK_FILESYSTEM is 1, which sets EngineOptions::allow_network_filesystem.
bool AllowsNetworkFilesystem();

// Gives a command its engine. The engine is either opened for the command and closed after it, or
// is the one that the shell holds. If another process holds the directory, the engine is attached
// to that process. The engine's events go to standard error.
class Session {
 public:
  Session() = default;
  // For a command in the shell, whose own session has `directory` open.
  Session(Session& shell, std::string directory)
      : warnings_(shell.warnings_), shell_(&shell), held_directory_(std::move(directory)) {}

  // What --wait says.
  std::optional<absl::Duration> wait() const { return wait_; }
  void set_wait(std::optional<absl::Duration> wait) { wait_ = wait; }

  // The engine lives until Close(), or until a directory is opened again.
  absl::StatusOr<Engine*> Open(const std::string& directory,
                               IfMissing if_missing = IfMissing::kFail);
  // The next two are for a command that changes nothing, and never lock the directory.
  //
  // For a short look. Asks the holder if it answers within `patience`, and otherwise reads the
  // files.
  absl::StatusOr<Engine*> OpenForReading(const std::string& directory,
                                         absl::Duration patience = kHolderPatience);
  // For long work, which must outlast any holder. Reads the files, and shows at least the records
  // that a holder which answers had before the call: those of `topic`, or else of all topics.
  absl::StatusOr<Engine*> OpenReadOnly(const std::string& directory,
                                       const std::optional<std::string>& topic = std::nullopt);
  // What OpenForReading has found.
  const Holder& holder() const { return holder_; }
  // Whether `failure` means that the holder which OpenForReading attached to is gone.
  bool LostHolder(const absl::Status& failure) const {
    return holder_.state == Holder::State::kAnswering && IsHolderGone(failure);
  }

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

  // For work that needs the directory to itself. Returns `work(lock_timeout)`.
  template <typename Work>
  auto RunAlone(const std::string& directory, const Work& work) const
      -> decltype(work(absl::Duration())) {
    INLOG_RETURN_IF_ERROR(CheckNotHeld(directory));
    const WaitBreaker breaker(directory);
    auto result = work(wait_.value_or(absl::ZeroDuration()));
    if (!result.ok()) return WithAdviceToWait(result.status(), directory, /*alone=*/true);
    return result;
  }

 private:
  absl::Status CheckNotHeld(const std::string& directory) const;
  absl::Status WithAdviceToWait(const absl::Status& unopened, const std::string& directory,
                                bool alone) const;

  std::shared_ptr<Warnings> warnings_ = std::make_shared<Warnings>();
  Session* shell_ = nullptr;
  std::string held_directory_;
  std::optional<absl::Duration> wait_;
  Holder holder_;
  std::unique_ptr<WaitBreaker> breaker_;
  std::unique_ptr<Engine> opened_;
  std::unique_ptr<Cluster> remote_;
  std::map<std::string, std::unique_ptr<Producer>> transactions_;
};

}  // namespace inlog::cli
