#include <algorithm>

#include "absl/strings/str_format.h"
#include "bench/commands.h"
#include "bench/result.h"
#include "cli/console.h"
#include "cli/table.h"

namespace inlog::load {
namespace {

constexpr char kDetails[] = R"(Workloads are paired by name.

Example:
  inlog-bench --json before.json
  inlog-bench --json after.json --dir /mnt/other
  inlog-bench compare before.json after.json)";

const Result* FindResult(const std::vector<Result>& results, const std::string& name) {
  const auto found = std::ranges::find(results, name, &Result::name);
  return found == results.end() ? nullptr : &*found;
}

void NoteUnpaired(const std::vector<Result>& results, const std::vector<Result>& others,
                  const std::string& path) {
  for (const Result& result : results) {
    if (FindResult(others, result.name) != nullptr) continue;
    cli::PrintNote(absl::StrFormat("%s is only in %s", result.name, path));
  }
}

class CompareCommand final : public cli::Command {
 public:
  cli::Usage usage() override {
    return {.name = "compare",
            .summary = "Set two saved results side by side",
            .flags = {{"BEFORE", "FILE", &before_, "A file that --json wrote", /*required=*/true},
                      {"AFTER", "FILE", &after_, "Another", /*required=*/true},
                      format_.flag()},
            .details = kDetails};
  }

  absl::Status Prepare() override { return absl::OkStatus(); }

  absl::Status Run(cli::Session& /*session*/) override {
    INLOG_ASSIGN_OR_RETURN(const std::vector<Result> befores, ReadResults(*before_));
    INLOG_ASSIGN_OR_RETURN(const std::vector<Result> afters, ReadResults(*after_));
    NoteUnpaired(befores, afters, *before_);
    NoteUnpaired(afters, befores, *after_);
    std::vector<std::string> headings = {"WORKLOAD", "FIGURE", "BEFORE", "AFTER"};
    if (!format_.json()) headings.emplace_back("AFTER/BEFORE");
    cli::Table table(headings);
    for (const Result& before : befores) {
      if (const Result* after = FindResult(afters, before.name)) AddRows(before, *after, table);
    }
    if (table.empty()) return cli::Invalid("%s and %s share no workload", *before_, *after_);
    return table.Print(format_);
  }

 private:
  void AddRows(const Result& before, const Result& after, cli::Table& table) const {
    if (before.flags != after.flags) {
      cli::PrintNote(absl::StrFormat("%s ran with '%s' before, and with '%s' after", before.name,
                                     before.flags, after.flags));
    }
    for (const auto& [figure, first] : before.figures) {
      const std::optional<int64_t> second = after.Find(figure);
      if (!second) continue;
      if (format_.json()) {
        table.Add({before.name, figure, first, *second});
        continue;
      }
      const std::string ratio =
          first == 0
              ? ""
              : absl::StrFormat("%.2f", static_cast<double>(*second) / static_cast<double>(first));
      table.Add(
          {before.name, figure, FormatFigure(figure, first), FormatFigure(figure, second), ratio});
    }
  }

  std::optional<std::string> before_;
  std::optional<std::string> after_;
  cli::Format format_;
};

}  // namespace

std::unique_ptr<cli::Command> NewCompareCommand() { return std::make_unique<CompareCommand>(); }

}  // namespace inlog::load
