#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/commands.h"
#include "bench/console_watcher.h"
#include "bench/kafka_properties.h"
#include "bench/page.h"
#include "bench/repeats.h"
#include "bench/selection.h"
#include "bench/site.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/output_file.h"
#include "cli/table.h"

namespace inlog::load {
namespace {

constexpr char kRunDetails[] =
    R"(The flags from --record-size on describe one workload. Without any of them, a standard set runs.
Ctrl-C ends the run and prints what it has measured.

Examples:
  inlog-bench --html page.html
  inlog-bench --record-size 1024 --partitions 8 --keys 1000 --consumers 2 --duration 30s
  inlog-bench --num-records 1000000 --throughput -1 --producer-props acks=1 linger.ms=5
  inlog-bench --workloads workloads.txt --warmup 2s --repeat 5 --json result.json
  inlog-bench --record-size 1k --latency-bound 50ms
  inlog-bench --attached --json attached.json
  inlog-bench --bootstrap-server localhost:9092 --json kafka.json)";

class RunCommand final : public cli::Command {
 public:
  cli::Usage usage() override {
    const std::vector<cli::Flag> own = {
        format_.flag(),
        {"--json", "FILE", &json_, "Also save the result, for compare"},
        {"--html", "FILE", &html_, "Also write a page with plots"},
        {"--reporting-interval", "MS", &interval_ms_,
         "Between lines on standard error (default 5s; 0: none)"},
        {"--repeat", "N", &repeat_, "Run each workload N times, for medians and a spread"},
    };
    return {.name = "run",
            .summary = "Measure workloads; the word 'run' may be left out",
            .flags = cli::Joined(cli::Joined(site_.flags(), own), selection_.flags()),
            .details = kRunDetails};
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(site_.Prepare(TakeBootstrapServers(selection_.given().workload)));
    INLOG_RETURN_IF_ERROR(cli::FirstMistake({
        {json_ && json_ == html_, "--json and --html name the same file"},
        {repeat_ == 0, "--repeat is at least 1"},
    }));
    return selection_.Prepare(site_.is_kafka());
  }

  absl::Status Run(cli::Session& session) override {
    INLOG_ASSIGN_OR_RETURN(const std::vector<Plan> plans, selection_.Resolve());
    if (json_) INLOG_RETURN_IF_ERROR(cli::CheckOutputFile(*json_));
    if (html_) INLOG_RETURN_IF_ERROR(cli::CheckOutputFile(*html_));
    Report report{.setting = site_.Describe()};
    std::vector<std::vector<Result>> runs(plans.size());
    absl::Status status = RunRounds(plans, session, runs);
    for (std::vector<Result>& of_plan : runs) {
      if (!of_plan.empty()) report.results.push_back(CombineRuns(std::move(of_plan)));
    }
    if (report.results.empty()) {
      if (status.ok()) cli::PrintNote("interrupted before anything was measured");
      return status;
    }
    // Write every output, even after a failure, so that the work until then is not lost.
    if (json_) status.Update(cli::WriteOutputFile(*json_, ToJson(report)));
    if (html_) status.Update(cli::WriteOutputFile(*html_, ToPage(ToJson(report))));
    status.Update(format_.json() ? cli::Print(ToJson(report)) : PrintReport(report));
    return status;
  }

 private:
  // Each round runs every plan once, so that a slow minute of the machine does not hit one alone.
  absl::Status RunRounds(const std::vector<Plan>& plans, cli::Session& session,
                         std::vector<std::vector<Result>>& runs) const {
    ConsoleWatcher watcher(absl::Milliseconds(interval_ms_.value_or(5000)));
    const int32_t rounds = repeat_.value_or(1);
    for (int32_t round = 0; round < rounds; ++round) {
      for (size_t i = 0; i < plans.size() && !cli::Interrupted(); ++i) {
        const Plan& plan = plans[i];
        const std::string label =
            rounds == 1 ? plan.name : absl::StrFormat("%s %d/%d", plan.name, round + 1, rounds);
        absl::StatusOr<Result> result = Measure(plan, label, watcher, session);
        if (absl::IsCancelled(result.status()) && cli::Interrupted()) break;
        if (!result.ok() && plans.size() > 1) {
          return {result.status().code(), absl::StrCat(plan.name, ": ", result.status().message())};
        }
        INLOG_RETURN_IF_ERROR(result.status());
        result->name = plan.name;
        result->flags = plan.Describe();
        runs[i].push_back(*std::move(result));
      }
      if (cli::Interrupted()) break;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Result> Measure(const Plan& plan, const std::string& label,
                                 ConsoleWatcher& watcher, cli::Session& session) const {
    const std::optional<LatencyBound> bound = plan.Bound();
    const RunAtRate run = [&](std::optional<int64_t> rate) -> absl::StatusOr<Result> {
      if (cli::Interrupted()) return absl::CancelledError("interrupted");
      watcher.set_label(bound && rate ? label + " at " + FormatFigure("records", rate) + "/s"
                                      : label);
      INLOG_ASSIGN_OR_RETURN(Workload workload, plan.Resolve());
      workload.rate = rate;
      return site_.Run(std::move(workload), watcher, session);
    };
    INLOG_ASSIGN_OR_RETURN(const std::optional<int64_t> rate, plan.workload.ParseRate());
    return bound ? SearchRate(*bound, rate, run) : run(rate);
  }

  Site site_;
  Selection selection_;
  cli::Format format_;
  std::optional<std::string> json_;
  std::optional<std::string> html_;
  std::optional<int64_t> interval_ms_;
  std::optional<int32_t> repeat_;
};

}  // namespace

std::unique_ptr<cli::Command> NewRunCommand() { return std::make_unique<RunCommand>(); }

}  // namespace inlog::load
