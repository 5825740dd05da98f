#include "cli/session.h"

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "cli/errors.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

absl::Status WithAdvice(const absl::Status& unopened, const std::string& directory) {
  const Reason reason = ReasonOf(unopened);
  std::error_code ignored;
  const bool lost =
      reason == Reason::kNotFound && std::filesystem::exists(directory + "/inlog.format", ignored);
  if (!lost && reason != Reason::kCorruption && reason != Reason::kNoMajority) return unopened;
  return {unopened.code(), std::string(unopened.message()) +
                               "\nIf a disk is missing, bring it back. Otherwise 'inlog repair' "
                               "can recover the metadata."};
}

}  // namespace

bool AllowsNetworkFilesystem() {
  const char* value = std::getenv("INLOG_ALLOW_NETWORK_FILESYSTEM");
  return value != nullptr && std::string_view(value) == "1";
}

absl::StatusOr<Engine*> Session::Open(const std::string& directory, IfMissing if_missing) {
  if (Holds(directory)) return shell_->opened_.get();
  return OpenWith({.directory = directory, .create_if_missing = if_missing == IfMissing::kCreate});
}

absl::StatusOr<Engine*> Session::OpenForReading(const std::string& directory) {
  if (Holds(directory)) return shell_->opened_.get();
  return OpenWith({.directory = directory, .read_only = true});
}

absl::Status Session::CheckNotHeld(const std::string& directory) const {
  if (!Holds(directory)) return absl::OkStatus();
  return absl::FailedPreconditionError("the shell holds " + held_directory_ +
                                       " open; run this command outside it");
}

absl::StatusOr<Engine*> Session::OpenWith(EngineOptions options) {
  INLOG_RETURN_IF_ERROR(CheckNotHeld(options.directory));
  INLOG_RETURN_IF_ERROR(Close());
  options.on_event = [warnings = warnings_](const Event& event) { warnings->Add(event); };
  // Closing waits until everything is synced, so sync often while the command runs.
  options.sync_interval = absl::Milliseconds(20);
  options.allow_network_filesystem = AllowsNetworkFilesystem();
  absl::StatusOr<std::unique_ptr<Engine>> engine =
      options.read_only ? Engine::Open(options)
                        : Engine::OpenOrAttach(options, {.hands_over = true});
  if (!engine.ok()) return WithAdvice(engine.status(), options.directory);
  opened_ = *std::move(engine);
  return opened_.get();
}

absl::Status Session::Close() {
  transactions_.clear();
  remote_.reset();
  const std::unique_ptr<Engine> engine = std::move(opened_);
  return engine ? engine->Close() : absl::OkStatus();
}

void Session::KeepTransaction(const std::string& id, std::unique_ptr<Producer> producer) {
  shell_->transactions_[id] = std::move(producer);
}

std::unique_ptr<Producer> Session::TakeTransaction(const std::string& directory,
                                                   const std::string& id) {
  if (!Holds(directory)) return nullptr;
  auto node = shell_->transactions_.extract(id);
  return node ? std::move(node.mapped()) : nullptr;
}

bool Session::Holds(const std::string& directory) const {
  std::error_code missing;
  return shell_ != nullptr && std::filesystem::equivalent(directory, held_directory_, missing);
}

}  // namespace inlog::cli
