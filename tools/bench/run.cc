#include <exception>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "bench/commands.h"
#include "bench/holder_process.h"
#include "bench/machine.h"
#include "bench/trial.h"
#include "bench/workload_flags.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/output_file.h"
#include "cli/table.h"
#include "cli/target.h"

namespace inlog::load {
namespace {

constexpr char kDetails[] =
    R"(The flags from --record-size on describe one workload. Without any of them, a standard set runs.

Examples:
  inlog-bench --html page.html
  inlog-bench --record-size 1024 --partitions 8 --keys 1000 --consumers 2 --duration 30s
  inlog-bench --durability process-crash --append 1 --rate 50000
  inlog-bench --attached --json attached.json
  inlog-bench --bootstrap-server localhost:9092 --json kafka.json)";

class RunCommand final : public cli::Command {
 public:
  cli::Usage usage() override {
    const std::vector<cli::Flag> own = {
        {"--dir", "DIR", &directory_, "Where it makes a directory of its own (default .)"},
        {"--attached", "", &attached_, "A second process holds that directory"},
        {"--bootstrap-server", "HOST:PORT", &servers_,
         "Or a Kafka cluster, for a topic of its own"},
        cli::CommandConfigFlag(command_config_),
        {"--duration", "DURATION", &given_duration_, "Of writing (default 5s; 1s each in the set)"},
        {"--records", "N", &records_, "Or how many to write"},
        format_.flag(),
        {"--json", "FILE", &json_, "Also save the result, for compare"},
        {"--html", "FILE", &html_, "Also write a page with plots"},
    };
    return {.name = "run",
            .summary = "Measure workloads; the word 'run' may be left out",
            .flags = cli::Joined(own, flags_.flags()),
            .details = kDetails};
  }

  absl::Status Prepare() override {
    const bool standard = flags_.ToString().empty();
    workloads_ = standard ? StandardSet() : std::vector<NamedWorkload>{{"custom", flags_}};
    if (given_duration_) {
      duration_ = *given_duration_;
    } else if (!records_) {
      duration_ = absl::Seconds(standard ? 1 : 5);
    }
    INLOG_RETURN_IF_ERROR(cli::FirstMistake({
        {directory_ && servers_, "--bootstrap-server takes the place of --dir"},
        {attached_ && servers_, "--attached does not go with --bootstrap-server"},
        {command_config_ && !servers_, "--command-config needs --bootstrap-server"},
        {given_duration_ && (duration_ < absl::Milliseconds(10) || duration_ > absl::Hours(720)),
         "--duration is from 10ms to 720h"},
        {records_ == 0, "--records is at least 1"},
        {json_ && json_ == html_, "--json and --html name the same file"},
    }));
    return flags_.Check();
  }

  absl::Status Run(cli::Session& session) override {
    if (json_) INLOG_RETURN_IF_ERROR(cli::CheckOutputFile(*json_));
    if (html_) INLOG_RETURN_IF_ERROR(cli::CheckOutputFile(*html_));
    Report report{.setting = DescribeSetting()};
    for (const NamedWorkload& workload : workloads_) {
      absl::StatusOr<Result> result = Measure(workload, session);
      if (cli::Interrupted()) return absl::OkStatus();
      INLOG_RETURN_IF_ERROR(result.status());
      result->name = workload.name;
      result->flags = workload.flags.ToString();
      report.results.push_back(*std::move(result));
    }
    // Write every output, even if another one fails.
    absl::Status status = format_.json() ? cli::Print(ToJson(report)) : PrintReport(report);
    if (json_) status.Update(cli::WriteOutputFile(*json_, ToJson(report)));
    if (html_) status.Update(cli::WriteOutputFile(*html_, ToPage(report)));
    return status;
  }

 private:
  std::string parent() const { return directory_.value_or("."); }

  std::map<std::string, std::string> DescribeSetting() const {
    std::error_code ignored;
    const std::string place =
        std::filesystem::canonical(parent(), ignored).string() +
        (IsInMemory(parent()) ? ", which is in memory: no disk is measured" : "");
    const std::string inlog =
        attached_ ? "inlog " INLOG_VERSION ", attached," : "inlog " INLOG_VERSION;
    return {{"machine", DescribeMachine()},
            {"target", servers_ ? "Kafka at " + *servers_ : inlog + " in " + place},
            {"time", absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", absl::Now(), absl::UTCTimeZone())}};
  }

  absl::StatusOr<Result> Measure(const NamedWorkload& named, cli::Session& session) const try {
    INLOG_ASSIGN_OR_RETURN(Workload workload, named.flags.Resolve());
    workload.duration = duration_;
    workload.records = records_;
    if (servers_) {
      INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Cluster> kafka,
                             cli::ConnectToKafka(*servers_, command_config_, /*lazy=*/false));
      return RunTrial(*kafka, std::move(workload), {.label = named.name});
    }
    INLOG_ASSIGN_OR_RETURN(const std::string directory, MakeScratchDirectory(parent()));
    const absl::Cleanup remove_directory = [&] {
      std::error_code error;
      std::filesystem::remove_all(directory, error);
      if (error) cli::PrintNote("cannot remove " + directory + ": " + error.message());
    };
    // Open a separate engine, because the session does not use the library's default options.
    const EngineOptions options{
        .directory = directory,
        .on_event = [&](const Event& event) { session.warnings().Add(event); },
        .brokers = workload.topic.replication_factor};
    std::unique_ptr<HolderProcess> holder;
    if (attached_) {
      INLOG_ASSIGN_OR_RETURN(holder, HolderProcess::Start(options));
    }
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine,
                           attached_ ? holder->Attach() : Engine::Open(options));
    return RunTrial(*engine, std::move(workload), {.label = named.name, .directory = directory});
  } catch (const std::exception& error) {
    // Too many threads or too little memory. Catching it lets the directory be removed.
    return absl::ResourceExhaustedError(std::string("cannot run the workload: ") + error.what());
  }

  std::optional<std::string> directory_;
  bool attached_ = false;
  std::optional<std::string> servers_;
  std::optional<std::string> command_config_;
  std::optional<absl::Duration> given_duration_;
  std::optional<int64_t> records_;
  cli::Format format_;
  std::optional<std::string> json_;
  std::optional<std::string> html_;
  WorkloadFlags flags_;

  absl::Duration duration_ = absl::InfiniteDuration();
  std::vector<NamedWorkload> workloads_;
};

}  // namespace

std::unique_ptr<cli::Command> NewRunCommand() { return std::make_unique<RunCommand>(); }

}  // namespace inlog::load
