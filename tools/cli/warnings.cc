#include "cli/warnings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "cli/console.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

void Warn(const std::string& message) { PrintNote("inlog: warning: " + message); }

}  // namespace

void Warnings::Add(const Event& event) {
  // A recovery that lost or changed something has events of other kinds, which say what.
  if (event.severity == absl::LogSeverity::kInfo || event.kind == Event::Kind::kRecovered) return;
  if (event.kind != Event::Kind::kDamage) return Warn(event.message);
  const std::lock_guard lock(mutex_);
  held_.insert(event.message);
}

void Warnings::PrintError(const absl::Status& status) {
  cli::PrintError(status);
  const std::lock_guard lock(mutex_);
  if (ReasonOf(status) == Reason::kCorruption) errors_.emplace(status.message());
}

void Warnings::Flush(const absl::Status& error) {
  const std::lock_guard lock(mutex_);
  // Remember the error, because the shell's engine may deliver the event after the command has
  // ended.
  if (ReasonOf(error) == Reason::kCorruption) errors_.emplace(error.message());
  for (const std::string& message : std::exchange(held_, {})) {
    const auto says_it = [&](const std::string& told) { return absl::StrContains(told, message); };
    if (std::ranges::none_of(errors_, says_it)) Warn(message);
  }
}

}  // namespace inlog::cli
