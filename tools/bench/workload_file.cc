#include "bench/workload_file.h"

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "bench/kafka_properties.h"
#include "cli/input_file.h"
#include "cli/parser.h"

namespace inlog::load {
namespace {

struct Entry {
  std::string name;
  size_t line = 0;
  std::vector<std::string> arguments{"run"};
};

// Lets the parser of the command line read an entry's flags.
class EntryCommand final : public cli::Command {
 public:
  explicit EntryCommand(Plan& plan) : plan_(plan) {}

  cli::Usage usage() override { return {.name = "run", .flags = plan_.flags()}; }
  absl::Status Prepare() override { return TurnPropertiesIntoFlags(plan_.workload); }
  absl::Status Run(cli::Session& /*session*/) override { return absl::OkStatus(); }

 private:
  Plan& plan_;
};

// Double quotes keep spaces in a word. A '#' at the start of a word begins a comment.
absl::Status AddWords(const std::string& text, std::vector<std::string>& words) {
  std::istringstream stream(text);
  while (stream >> std::ws && !stream.eof() && stream.peek() != '#') {
    if (!(stream >> std::quoted(words.emplace_back()))) {
      return absl::InvalidArgumentError("a quotation mark is not closed");
    }
  }
  return absl::OkStatus();
}

absl::Status AddLine(std::string line, size_t number, std::vector<Entry>& entries) {
  absl::StripAsciiWhitespace(&line);
  if (line.empty() || line.front() == '#') return absl::OkStatus();
  if (line.front() == '-' && !entries.empty()) return AddWords(line, entries.back().arguments);
  const size_t colon = line.find(':');
  const std::string name(absl::StripAsciiWhitespace(line.substr(0, colon)));
  if (colon == std::string::npos || name.empty() || name.front() == '-' ||
      name.find(" --") != std::string::npos) {
    return absl::InvalidArgumentError(
        "a workload starts with its name and a colon, as in 'small: --record-size 10'");
  }
  if (std::ranges::count(entries, name, &Entry::name) > 0) {
    return cli::Invalid("an earlier workload is also named '%s'", name);
  }
  entries.push_back({name, number});
  return AddWords(line.substr(colon + 1), entries.back().arguments);
}

absl::StatusOr<Plan> ParseEntry(const Entry& entry) {
  Plan plan{.name = entry.name};
  cli::Program program{.name = "inlog-bench"};
  program.commands.push_back(std::make_unique<EntryCommand>(plan));
  INLOG_ASSIGN_OR_RETURN(const cli::Request request,
                         cli::Parse(program, RepeatPropertiesFlag(entry.arguments), ""));
  if (request.command == nullptr) return absl::InvalidArgumentError("--help is not a workload");
  return plan;
}

}  // namespace

absl::StatusOr<std::vector<Plan>> ReadWorkloadFile(const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const std::string text, cli::ReadInputFile(path));
  std::vector<Entry> entries;
  size_t number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const absl::Status added = AddLine(std::string(line), ++number, entries);
    if (!added.ok()) return cli::Invalid("line %d of %s: %s", number, path, added.message());
  }
  if (entries.empty()) return cli::Invalid("%s has no workload", path);

  std::vector<Plan> plans;
  for (const Entry& entry : entries) {
    absl::StatusOr<Plan> plan = ParseEntry(entry);
    if (!plan.ok()) {
      return cli::Invalid("the workload at line %d of %s: %s", entry.line, path,
                          plan.status().message());
    }
    if (std::optional<std::string>& payloads = plan->workload.payload_file) {
      payloads = std::filesystem::path(path).parent_path() / *payloads;
    }
    plans.push_back(*std::move(plan));
  }
  return plans;
}

}  // namespace inlog::load
