#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"

namespace inlog::cli {
namespace {

constexpr char kRunDetails[] =
    R"(The program and its arguments follow --. It must load librdkafka as a shared library. It
then gets inlog's drop-in, and every value of bootstrap.servers leads to the directory.

Settings:
  brokers, num.partitions, default.replication.factor, auto.create.topics.enable,
  transaction.max.timeout.ms, and any topic setting, as a default for new topics

Examples:
  inlog run --dir data -- kcat -b kafka:9092 -C -t orders -e
  inlog run --dir data --config num.partitions=4 -- python3 service.py)";

constexpr char kDropInName[] = "librdkafka.so.1";

// Checks the settings as the drop-in will, and returns the number of brokers in them, or 0.
absl::StatusOr<int32_t> CheckBrokerSettings(const std::vector<std::string>& configs) {
  TopicSpec defaults{.name = "example"};
  int32_t brokers = 0;
  int32_t timeout_ms = 0;
  const std::map<std::string, int32_t*> numbers{
      {"brokers", &brokers},
      {"num.partitions", &defaults.partitions},
      {"default.replication.factor", &defaults.replication_factor},
      {"transaction.max.timeout.ms", &timeout_ms}};
  for (const std::string& config : configs) {
    if (!absl::StrContains(config, '=') || absl::StrContains(config, '&'))
      return Invalid("--config takes NAME=VALUE without a '&', not '%s'", config);
    const std::pair<std::string, std::string> pair =
        absl::StrSplit(config, absl::MaxSplits('=', 1));
    const auto& [name, value] = pair;
    if (const auto number = numbers.find(name); number != numbers.end()) {
      if (!absl::SimpleAtoi(value, number->second) || *number->second <= 0)
        return Invalid("%s must be a positive number, not '%s'", name, value);
    } else if (name != "auto.create.topics.enable") {
      defaults.settings[name] = value;
    } else if (bool creates = false; !absl::SimpleAtob(value, &creates)) {
      return Invalid("%s must be true or false, not '%s'", name, value);
    }
  }
  INLOG_RETURN_IF_ERROR(ValidateTopicSpec(defaults));
  return brokers;
}

#ifdef INLOG_INSTALLED_RDKAFKA
absl::StatusOr<std::string> FindDropInFolder() {
  std::error_code error;
  const std::filesystem::path own = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read /proc/self/exe");
  const std::filesystem::path built = own.parent_path() / "rdkafka";
  const auto installed = (own.parent_path() / INLOG_INSTALLED_RDKAFKA).lexically_normal();
  for (const std::filesystem::path& folder : {built, installed}) {
    if (access((folder / kDropInName).c_str(), R_OK) == 0) return folder.string();
  }
  return absl::NotFoundError(absl::StrFormat("cannot read inlog's %s in %s or in %s", kDropInName,
                                             installed.string(), built.string()));
}
#else
absl::StatusOr<std::string> FindDropInFolder() {
  return absl::UnimplementedError("this inlog was built without librdkafka's header");
}
#endif

// An empty element of LD_LIBRARY_PATH would mean the working directory, so none is added.
void PutFirst(const char* variable, std::string value) {
  const char* const old = std::getenv(variable);
  if (old != nullptr && *old != '\0') value.append(":").append(old);
  setenv(variable, value.c_str(), /*replace=*/1);
}

absl::Status PreloadDropIn() {
  INLOG_ASSIGN_OR_RETURN(const std::string folder, FindDropInFolder());
  // The loader would skip the drop-in, and the program would then reach a real cluster.
  if (folder.find_first_of(":;$") != folder.npos) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "the dynamic loader cannot use %s, because that path has a ':', ';' or '$'; move inlog",
        folder));
  }
  PutFirst("LD_LIBRARY_PATH", folder);
  // LD_PRELOAD also splits at spaces, but a name alone is looked up in LD_LIBRARY_PATH.
  PutFirst("LD_PRELOAD", absl::StrContains(folder, ' ') ? kDropInName : folder + "/" + kDropInName);
  return absl::OkStatus();
}

class RunProgramCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "run",
        .summary = "Run a program for Kafka on a directory",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--config", "NAME=VALUE", &configs_, "A broker's setting; may be repeated"},
            },
        .details = kRunDetails,
        .other_words = &words_,
    };
  }

  absl::Status Prepare() override {
    if (words_.empty()) return Invalid("give the program and its arguments after --");
    INLOG_ASSIGN_OR_RETURN(brokers_, CheckBrokerSettings(configs_));
    return absl::OkStatus();
  }

  absl::Status Run(Session& session) override {
    INLOG_RETURN_IF_ERROR(PreloadDropIn());
    // To the program, a directory that cannot be opened would only be a cluster that is down.
    INLOG_RETURN_IF_ERROR(
        session.OpenWith({.directory = *directory_, .brokers = brokers_}).status());
    INLOG_RETURN_IF_ERROR(session.Close());
    session.warnings().Flush(absl::OkStatus());
    std::error_code error;
    const std::filesystem::path directory = std::filesystem::canonical(*directory_, error);
    if (error) return absl::ErrnoToStatus(error.value(), "cannot resolve " + *directory_);
    setenv("INLOG_RUN_DIRECTORY", directory.c_str(), /*replace=*/1);
    setenv("INLOG_RUN_SETTINGS", absl::StrJoin(configs_, "&").c_str(), /*replace=*/1);

    std::vector<char*> arguments(words_.size() + 1);
    for (size_t i = 0; i < words_.size(); ++i) arguments[i] = words_[i].data();
    RestoreWriteSignals();
    StopCatchingInterrupts();
    if (Interrupted()) return absl::OkStatus();
    execvp(arguments.front(), arguments.data());
    const int cause = errno;
    return absl::ErrnoToStatus(cause, "cannot run " + words_.front());
  }

 private:
  std::optional<std::string> directory_;
  std::vector<std::string> configs_;
  std::vector<std::string> words_;
  int32_t brokers_ = 0;
};

}  // namespace

std::unique_ptr<Command> NewRunCommand() { return std::make_unique<RunProgramCommand>(); }

}  // namespace inlog::cli
