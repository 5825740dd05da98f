#include <filesystem>

#include "absl/strings/str_replace.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/output_file.h"
#include "cli/report/snapshot.h"

namespace inlog::cli {
namespace {

constexpr char kReportDetails[] = R"(The page needs no server and no network.

Examples:
  inlog report --dir data --output page.html
  inlog report --dir data --output page.html --records 0)";

// page.html with its style and script filled in by CMake.
constexpr char kPage[] =
#include "cli/report/page.inc"
    ;

class ReportCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "report",
        .summary = "Write a web page of the brokers, topics, groups and latest records",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--output", "FILE", &output_, "Where to write the page; - is standard output",
                 /*required=*/true},
                {"--records", "N", &records_, "How many of each topic (default 20); 0 for none"},
            },
        .details = kReportDetails,
    };
  }

  absl::Status Prepare() override {
    return FirstMistake({{records_ > 10'000, "--records is at most 10000"}});
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Engine* const engine, session.OpenForReading(*directory_));
    INLOG_RETURN_IF_ERROR(CheckIsNoData(*engine));
    const auto records = static_cast<size_t>(records_.value_or(20));
    INLOG_ASSIGN_OR_RETURN(const std::string snapshot,
                           TakeSnapshot(*engine, session.holder(), *directory_, records));
    if (Interrupted()) return absl::OkStatus();
    const std::string page = absl::StrReplaceAll(kPage, {{"SNAPSHOT", snapshot}});
    if (output_ == "-") return Print(page);
    INLOG_RETURN_IF_ERROR(PrepareFileForRecords(*output_, *directory_));
    return WriteOutputFile(*output_, page);
  }

 private:
  // A mistyped path must not overwrite a segment with the page.
  absl::Status CheckIsNoData(Engine& engine) const {
    std::error_code error;
    const std::string output =
        std::filesystem::weakly_canonical(std::filesystem::absolute(*output_, error), error);
    if (error || output_ == "-" || output.ends_with(".html")) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(std::vector<BrokerDescription> places, DescribeBrokers(engine));
    places.push_back({.directory = std::filesystem::canonical(*directory_, error)});
    for (const BrokerDescription& place : places) {
      if (output.starts_with(place.directory + "/"))
        return Invalid("%s is among the data in %s, which is left alone; name a .html file",
                       *output_, place.directory);
    }
    return absl::OkStatus();
  }

  std::optional<std::string> directory_;
  std::optional<std::string> output_;
  std::optional<int32_t> records_;
};

}  // namespace

std::unique_ptr<Command> NewReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace inlog::cli
