#include "cli/holder.h"

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

// The number in "process 4242 (orders)". This process, and one in another container, are named
// in other ways.
std::optional<pid_t> ProcessIdIn(const std::string& name) {
  const std::vector<std::string> words = absl::StrSplit(name, ' ');
  pid_t id = 0;
  if (words.size() < 3 || !words[2].starts_with('(') || !absl::SimpleAtoi(words[1], &id))
    return std::nullopt;
  return id;
}

// Whether a signal or a debugger has stopped the process.
bool IsStopped(const std::string& name) {
  const std::optional<pid_t> id = ProcessIdIn(name);
  if (!id) return false;
  std::ifstream file(absl::StrFormat("/proc/%d/status", *id));
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("State:\tT") || line.starts_with("State:\tt")) return true;
  }
  return false;
}

// A holder removes its socket when it closes, so a socket without a holder was left by a crash.
Holder AbsentHolder(const std::string& directory) {
  const auto has_socket = [&] {
    std::error_code missing;
    return std::filesystem::is_socket(directory + "/inlog.sock", missing);
  };
  // Another process may open or close the directory between any two of these checks.
  if (!has_socket() || Engine::HolderOf(directory) || !has_socket()) return {};
  return {.state = Holder::State::kDied,
          .trouble = "the last process that held " + directory + " ended without closing it"};
}

}  // namespace

const char* Holder::StateName() const {
  constexpr std::array kNames{"none", "died", "answering", "not-answering", "not-attachable"};
  return kNames.at(static_cast<size_t>(state));
}

HolderContact ContactHolder(const std::string& directory, absl::Duration patience) {
  const std::optional<std::string> name = Engine::HolderOf(directory);
  if (!name) return {AbsentHolder(directory)};
  if (IsStopped(*name)) {
    return {{Holder::State::kNotAnswering, *name,
             absl::StrFormat("%s holds %s, but is stopped and does not answer", *name, directory)}};
  }
  absl::StatusOr<std::unique_ptr<Engine>> engine =
      Engine::OpenOrAttach({.directory = directory, .create_if_missing = false},
                           {.may_hold = false, .timeout = patience});
  if (engine.ok()) return {{Holder::State::kAnswering, *name}, *std::move(engine)};
  const Reason reason = ReasonOf(engine.status());
  if (reason == Reason::kNotFound) return {AbsentHolder(directory)};
  return {{reason == Reason::kDisconnected ? Holder::State::kNotAnswering
                                           : Holder::State::kNotAttachable,
           *name, std::string(engine.status().message())}};
}

bool AnotherProcessHolds(const std::string& directory) {
  const std::optional<std::string> name = Engine::HolderOf(directory);
  return name && !name->starts_with("this process");
}

bool IsHolderGone(const absl::Status& status) {
  const Reason reason = ReasonOf(status);
  return reason == Reason::kNotFound || reason == Reason::kDisconnected ||
         reason == Reason::kDirectoryLocked;
}

}  // namespace inlog::cli
