#include <algorithm>

#include "absl/strings/str_format.h"
#include "cli/long_work.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

constexpr char kVerifyDetails[] =
    R"(It changes nothing, and works while a service has the directory open. It exits with 1 if it
finds a problem.

Example:
  inlog verify --dir data
  inlog verify --dir data --topic orders --format json)";

class VerifyCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "verify",
        .summary = "Check every batch, index, replica and store",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--topic", "NAME", &topic_, "Only this topic"},
                {"--decode", "", &decode_, "Decode uncompressed batches too"},
                format_.flag(),
            },
        .details = kVerifyDetails,
    };
  }

  absl::Status Prepare() override { return absl::OkStatus(); }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Engine* const engine, session.OpenReadOnly(*directory_));
    INLOG_ASSIGN_OR_RETURN(const VerifyReport report, Verify(*engine));

    Outcomes outcomes;
    for (const Finding& finding : report.findings) outcomes.Add(finding);
    for (const std::string& note : report.notes) outcomes.Add("Note", note);
    INLOG_RETURN_IF_ERROR(outcomes.Print(
        absl::StrFormat("Checked %s of %s: %s, %s, %s.%s\n", Counted(report.replicas, "replica"),
                        Counted(report.partitions, "partition"),
                        Counted(report.batches, "batch", "batches"),
                        Counted(report.records, "record"), FormatBytes(report.bytes),
                        report.findings.empty() ? " All is sound." : ""),
        format_));
    if (report.findings.empty()) return absl::OkStatus();
    return absl::DataLossError(
        absl::StrFormat("found %s; 'inlog repair' can put %d right without loss",
                        Counted(std::ssize(report.findings), "problem"),
                        std::ranges::count(report.findings, true, &Finding::repairable)));
  }

 private:
  absl::StatusOr<VerifyReport> Verify(Engine& engine) const {
    ProgressBar bar("Checking");
    return engine.Verify(
        {.topic = topic_.value_or(""), .decode = decode_, .on_progress = ShowOn(bar)});
  }

  std::optional<std::string> directory_;
  std::optional<std::string> topic_;
  bool decode_ = false;
  Format format_;
};

}  // namespace

std::unique_ptr<Command> NewVerifyCommand() { return std::make_unique<VerifyCommand>(); }

}  // namespace inlog::cli
