#include "cli/session.h"

#include <utility>

#include "cli/console.h"

namespace inlog::cli {

absl::StatusOr<Engine*> Session::Open(const std::string& directory, IfMissing if_missing) {
  if (engine_ && directory == directory_) return engine_.get();
  return OpenWith({.directory = directory, .create_if_missing = if_missing == IfMissing::kCreate});
}

absl::StatusOr<Engine*> Session::OpenWith(EngineOptions options) {
  if (absl::Status closed = Close(); !closed.ok()) return closed;
  options.on_event = [](const Event& event) { PrintNote("inlog: warning: " + event.message); };
  absl::StatusOr<std::unique_ptr<Engine>> opened = Engine::Open(options);
  if (!opened.ok()) return opened.status();
  directory_ = options.directory;
  engine_ = *std::move(opened);
  return engine_.get();
}

absl::Status Session::Close() {
  const std::unique_ptr<Engine> engine = std::move(engine_);
  return engine ? engine->Close() : absl::OkStatus();
}

}  // namespace inlog::cli
