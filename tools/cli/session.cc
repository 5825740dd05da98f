#include "cli/session.h"

#include <utility>

#include "cli/console.h"

namespace inlog::cli {

absl::StatusOr<Engine*> Session::Open(const std::string& directory, IfMissing if_missing) {
  if (engine_ && directory == directory_) return engine_.get();
  if (absl::Status closed = Close(); !closed.ok()) return closed;
  absl::StatusOr<std::unique_ptr<Engine>> opened = Engine::Open({
      .directory = directory,
      .create_if_missing = if_missing == IfMissing::kCreate,
      .on_event = [](const Event& event) { PrintNote("inlog: warning: " + event.message); },
  });
  if (!opened.ok()) return opened.status();
  directory_ = directory;
  engine_ = *std::move(opened);
  return engine_.get();
}

absl::Status Session::Close() {
  const std::unique_ptr<Engine> engine = std::move(engine_);
  return engine ? engine->Close() : absl::OkStatus();
}

}  // namespace inlog::cli
