#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "bench/commands.h"
#include "bench/comparison.h"
#include "bench/page.h"
#include "cli/console.h"
#include "cli/output_file.h"
#include "cli/table.h"

namespace inlog::load {
namespace {

constexpr char kCompareDetails[] = R"(Workloads are paired by name.
With --threshold, the exit status is 3 if a judged figure is worse by more than that, or is missing.
Rates are judged, and for a workload with --rate also the median latencies.

Examples:
  inlog-bench --repeat 5 --json before.json
  inlog-bench --repeat 5 --json after.json --dir /mnt/other
  inlog-bench compare before.json after.json --html comparison.html
  inlog-bench compare before.json after.json --threshold 20 --figure end_to_end_p99_ns)";

class CompareCommand final : public cli::Command {
 public:
  cli::Usage usage() override {
    return {.name = "compare",
            .summary = "Set two saved results side by side",
            .flags = {{"BEFORE", "FILE", &before_, "A file that --json wrote", /*required=*/true},
                      {"AFTER", "FILE", &after_, "Another", /*required=*/true},
                      format_.flag(),
                      {"--html", "FILE", &html_, "Also write a page with plots"},
                      {"--threshold", "PERCENT", &percent_, "Fail if AFTER is this much worse"},
                      {"--figure", "NAME", &figures_, "Judge this figure; may be repeated"}},
            .details = kCompareDetails};
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(cli::FirstMistake({
        {!figures_.empty() && !percent_, "--figure needs --threshold"},
        {html_ == before_ || html_ == after_, "--html names a file that is being compared"},
    }));
    if (!percent_) return absl::OkStatus();
    double percent = 0;
    if (!absl::SimpleAtod(absl::StripSuffix(*percent_, "%"), &percent) || !std::isfinite(percent) ||
        percent < 0) {
      return cli::Invalid("--threshold is a percentage, such as 10 or 2.5%%, not '%s'", *percent_);
    }
    for (const std::string& figure : figures_) {
      if (HasDirection(figure)) continue;
      return cli::Invalid("--figure takes a rate, a time or a cost, such as ack_p99_ns, not '%s'",
                          figure);
    }
    threshold_ = {percent, figures_};
    return absl::OkStatus();
  }

  absl::Status Run(cli::Session& /*session*/) override {
    SavedReport before{*before_};
    SavedReport after{*after_};
    INLOG_ASSIGN_OR_RETURN(before.report, ReadReport(before.path));
    INLOG_ASSIGN_OR_RETURN(after.report, ReadReport(after.path));
    INLOG_ASSIGN_OR_RETURN(const Comparison comparison, Compare(before, after, threshold_));
    for (const std::string& note : comparison.notes) cli::PrintNote(note);
    const cli::Table table = Tabulate(comparison);
    if (table.empty()) return cli::Invalid("%s and %s share no workload", *before_, *after_);
    if (html_) {
      INLOG_RETURN_IF_ERROR(
          cli::WriteOutputFile(*html_, ToPage(ToJson(comparison, before, after, threshold_))));
    }
    INLOG_RETURN_IF_ERROR(table.Print(format_));
    failed_ = !comparison.failures.empty();
    if (threshold_) {
      cli::PrintNote(absl::StrFormat("%s %s the threshold of %g%%%s", after.path,
                                     failed_ ? "fails" : "passes", threshold_->percent,
                                     failed_ ? ":" : ""));
    }
    for (const std::string& failure : comparison.failures) cli::PrintNote("  " + failure);
    return absl::OkStatus();
  }

  cli::ExitCode exit_code() const override { return failed_ ? cli::kProblemFound : cli::kSuccess; }

 private:
  cli::Table Tabulate(const Comparison& comparison) const {
    std::vector<std::string> headings = {"WORKLOAD", "FIGURE", "BEFORE", "AFTER"};
    if (!format_.json()) headings.emplace_back("AFTER/BEFORE");
    if (threshold_) headings.emplace_back("VERDICT");
    cli::Table table(headings);
    for (const auto& [before, after, figures] : comparison.workloads) {
      for (const ComparedFigure& figure : figures) {
        std::vector<cli::Cell> row = {before->name, figure.name};
        if (format_.json()) {
          row.insert(row.end(), {figure.before, cli::OrUnknown(figure.after)});
        } else {
          row.insert(row.end(), {FormatWithSpread(*before, figure.name),
                                 FormatWithSpread(*after, figure.name), figure.FormatRatio()});
        }
        if (threshold_) row.push_back(cli::UnknownIfEmpty(VerdictName(figure.verdict)));
        table.Add(std::move(row));
      }
    }
    return table;
  }

  std::optional<std::string> before_;
  std::optional<std::string> after_;
  cli::Format format_;
  std::optional<std::string> html_;
  std::optional<std::string> percent_;
  std::vector<std::string> figures_;

  std::optional<Threshold> threshold_;
  bool failed_ = false;
};

}  // namespace

std::unique_ptr<cli::Command> NewCompareCommand() { return std::make_unique<CompareCommand>(); }

}  // namespace inlog::load
