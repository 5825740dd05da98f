#include <algorithm>

#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

constexpr char kInitDetails[] = R"(Examples:
  inlog init --dir data --brokers 3
  inlog init --dir data --broker-dir /mnt/a/log --broker-dir /mnt/b/log --broker-dir /mnt/c/log)";

class InitCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "init",
        .summary = "Make a directory with several brokers",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--brokers", "N", &brokers_, "How many brokers it gets (default 1)"},
                {"--broker-dir", "DIR", &broker_directories_,
                 "A broker's own directory; once for each broker"},
            },
        .details = kInitDetails,
    };
  }

  absl::Status Prepare() override {
    const auto directories = std::ssize(broker_directories_);
    return FirstMistake({
        {brokers_ == 0, "--brokers must be at least 1"},
        {brokers_ && directories > 0 && *brokers_ != directories,
         "give --broker-dir once for each of --brokers"},
        {std::ranges::count(broker_directories_, "") > 0, "--broker-dir must not be empty"},
    });
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Engine* const engine,
                           session.OpenWith({.directory = *directory_,
                                             .brokers = brokers_.value_or(0),
                                             .broker_directories = broker_directories_}));
    INLOG_ASSIGN_OR_RETURN(const auto brokers, DescribeBrokers(*engine));
    if (!broker_directories_.empty() && AnotherProcessHolds(*directory_)) {
      return absl::FailedPreconditionError(
          absl::StrFormat("--broker-dir needs %s to itself, but %s has it open", *directory_,
                          Engine::HolderOf(*directory_).value_or("another process")));
    }
    const size_t wanted =
        std::max(static_cast<size_t>(brokers_.value_or(0)), broker_directories_.size());
    if (wanted > 0 && wanted != brokers.size()) {
      return absl::FailedPreconditionError(absl::StrFormat("%s already has %d brokers, not %d",
                                                           *directory_, brokers.size(), wanted));
    }
    INLOG_RETURN_IF_ERROR(AwaitInSync(*engine));
    std::string text;
    for (const BrokerDescription& broker : brokers) {
      absl::StrAppendFormat(&text, "Broker: %d\tState: %s\tDirectory: %s\n", broker.id,
                            broker.status.ok() ? "running" : "offline", broker.directory);
    }
    return Print(Printable(text));
  }

 private:
  std::optional<std::string> directory_;
  std::optional<int32_t> brokers_;
  std::vector<std::string> broker_directories_;
};

}  // namespace

std::unique_ptr<Command> NewInitCommand() { return std::make_unique<InitCommand>(); }

}  // namespace inlog::cli
