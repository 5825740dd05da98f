#include <algorithm>

#include "cli/long_work.h"

namespace inlog::cli {
namespace {

constexpr char kRepairDetails[] =
    R"(It heals damage from other replicas, rebuilds indexes, and makes lost metadata again from the logs.
It needs the directory to itself, and --wait waits for that. It exits with 1 if a problem remains.

Examples:
  inlog repair --dir data
  inlog repair --dir data --topic orders --give-up)";

class RepairCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "repair",
        .summary = "Heal what verify finds, and recover lost metadata",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--topic", "NAME", &topic_, "Only this topic"},
                {"--give-up", "", &options_.give_up,
                 "Give up the offsets that no replica can read, so that consumers pass over them"},
                {"--without-majority", "", &options_.without_majority,
                 "Go on although most brokers are lost permanently"},
                {"--broker-dir", "DIR", &options_.broker_directories,
                 "If cluster.layout is lost: a broker's own directory; once for each broker"},
                format_.flag(),
            },
        .details = kRepairDetails,
    };
  }

  absl::Status Prepare() override {
    options_.directory = *directory_;
    options_.topic = topic_.value_or("");
    return FirstMistake({{std::ranges::count(options_.broker_directories, "") > 0,
                          "--broker-dir must not be empty"}});
  }

  absl::Status Run(Session& session) override {
    const auto repair = [this](absl::Duration wait) { return RepairWithBar(options_, wait); };
    INLOG_ASSIGN_OR_RETURN(const RepairReport report, session.RunAlone(*directory_, repair));
    Outcomes outcomes;
    for (const std::string& action : report.actions) outcomes.Add("Done", action);
    for (const LostRange& lost : report.given_up) outcomes.Add(lost);
    for (const Finding& finding : report.remaining) outcomes.Add(finding);
    INLOG_RETURN_IF_ERROR(
        outcomes.Print(report.remaining.empty() ? "All is sound.\n" : "", format_));
    if (report.remaining.empty()) return absl::OkStatus();
    const bool could_give_up =
        !options_.give_up &&
        std::ranges::count(report.remaining, Finding::Kind::kRecords, &Finding::kind) > 0;
    return absl::DataLossError(
        Counted(std::ssize(report.remaining), "problem remains", "problems remain") +
        (could_give_up ? "; --give-up would give up the offsets that no replica can read" : ""));
  }

 private:
  static absl::StatusOr<RepairReport> RepairWithBar(RepairOptions options, absl::Duration wait) {
    ProgressBar bar("Checking");
    options.on_progress = ShowOn(bar);
    options.allow_network_filesystem = AllowsNetworkFilesystem();
    options.lock_timeout = wait;
    return Repair(options);
  }

  std::optional<std::string> directory_;
  std::optional<std::string> topic_;
  RepairOptions options_;
  Format format_;
};

}  // namespace

std::unique_ptr<Command> NewRepairCommand() { return std::make_unique<RepairCommand>(); }

}  // namespace inlog::cli
