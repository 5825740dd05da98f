// What every subcommand of `inlog` provides. To add one, write a file in commands/, declare its
// factory here and list it in dispatch.cc.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "cli/errors.h"
#include "cli/session.h"

namespace inlog::cli {

struct Flag {
  // A switch, text that is not empty, a number that is not negative, a duration such as 30s, or
  // text that may repeat.
  using Target = std::variant<bool*, std::optional<std::string>*, std::optional<int32_t>*,
                              std::optional<int64_t>*, std::optional<absl::Duration>*,
                              std::vector<std::string>*>;

  // "--property", or with an alias "--property,--reader-property".
  std::string name{};
  // What the help calls its value. Empty for a switch. A number that is called BYTES or MS may also
  // be typed with a unit, as in 16k or 30s.
  std::string value_name{};
  Target target{};
  std::string help{};
  bool required = false;
  // If this is not empty, the flag's text must be one of these.
  std::vector<std::string> choices{};
};

inline constexpr char kDirectoryFlag[] = "--dir";

// In the shell it defaults to the shell's directory.
inline Flag DirectoryFlag(std::optional<std::string>& directory) {
  return {kDirectoryFlag, "DIR", &directory, "The inlog directory", /*required=*/true};
}

inline std::vector<Flag> Joined(std::vector<Flag> flags, const std::vector<Flag>& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

struct Usage {
  std::string name{};
  std::string summary{};
  std::vector<Flag> flags{};
  // Follows the flags in the help: properties and examples.
  std::string details{};
  // If this is set, it gets the words after "--", exactly as they were typed.
  std::vector<std::string>* other_words = nullptr;
};

// A way in which flags can contradict one another.
struct Mistake {
  bool made = false;
  const char* message = "";
};

inline absl::Status FirstMistake(std::initializer_list<Mistake> mistakes) {
  for (const Mistake& mistake : mistakes) {
    if (mistake.made) return absl::InvalidArgumentError(mistake.message);
  }
  return absl::OkStatus();
}

// How many of these switches and optional values are set.
template <typename... Targets>
int CountGiven(const Targets&... targets) {
  return ((targets ? 1 : 0) + ...);
}

enum ExitCode : uint8_t {
  kSuccess = 0,
  kFailure = 1,
  kBadUsage = 2,
  // Only `status` gives these three.
  kProblemFound = 3,
  kHolderDown = 4,
  kNoHolder = 5,
};

// One subcommand. An object handles a single command line: the parser fills in the flags of
// usage(), and then Prepare and Run are called.
class Command {
 public:
  virtual ~Command() = default;

  // The flags point into this object.
  virtual Usage usage() = 0;
  // Checks and interprets the flags once they are filled in. An error means that the command line
  // is wrong.
  virtual absl::Status Prepare() = 0;
  // If it fails because the holder that Session::OpenForReading attached to is gone, it is called
  // again. So it must not print its result before it has read all of it.
  virtual absl::Status Run(Session& session) = 0;
  // After a Run that has succeeded.
  virtual ExitCode exit_code() const { return kSuccess; }
};

std::unique_ptr<Command> NewInitCommand();
std::unique_ptr<Command> NewTopicsCommand();
std::unique_ptr<Command> NewProduceCommand();
std::unique_ptr<Command> NewConsumeCommand();
std::unique_ptr<Command> NewGroupsCommand();
std::unique_ptr<Command> NewShareConsumeCommand();
std::unique_ptr<Command> NewShareGroupsCommand();
std::unique_ptr<Command> NewRedriveCommand();
std::unique_ptr<Command> NewStreamsCommand();
std::unique_ptr<Command> NewTransactionsCommand();
std::unique_ptr<Command> NewConfigsCommand();
std::unique_ptr<Command> NewOffsetsCommand();
std::unique_ptr<Command> NewDeleteRecordsCommand();
std::unique_ptr<Command> NewReassignPartitionsCommand();
std::unique_ptr<Command> NewLeaderElectionCommand();
std::unique_ptr<Command> NewBrokersCommand();
std::unique_ptr<Command> NewBackupCommand();
std::unique_ptr<Command> NewVerifyCommand();
std::unique_ptr<Command> NewRepairCommand();
std::unique_ptr<Command> NewDumpCommand();
std::unique_ptr<Command> NewImportCommand();
std::unique_ptr<Command> NewExportCommand();
std::unique_ptr<Command> NewMetricsCommand();
std::unique_ptr<Command> NewStatusCommand();
std::unique_ptr<Command> NewReportCommand();
std::unique_ptr<Command> NewMirrorCommand();
std::unique_ptr<Command> NewConnectCommand();
std::unique_ptr<Command> NewRunCommand();
std::unique_ptr<Command> NewShellCommand();

}  // namespace inlog::cli
