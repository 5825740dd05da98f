#include "absl/strings/str_split.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/text.h"
#include "inlog/operations.h"

namespace inlog::cli {
namespace {

constexpr char kDumpDetails[] =
    R"(It prints what kafka-dump-log does, for Kafka's files or inlog's, and exits with 1 if one is damaged.

Examples:
  inlog dump --files data/broker-1/orders-0/00000000000000000000.log --print-data-log
  inlog dump data/broker-1/orders-0/*index)";

class DumpCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "dump",
        .summary = "Show a segment or an index",
        .flags =
            {
                {"file", "FILE", &files_, "A .log, .index, .timeindex or .txnindex file"},
                {"--files", "A,B", &lists_, "The same, separated by commas"},
                {"--deep-iteration", "", &options_.deep_iteration, "A line for each record too"},
                {"--print-data-log", "", &options_.print_data, "The same, with keys and values"},
                {"--index-sanity-check", "", &options_.index_sanity_check,
                 "Only check an index on its own"},
                {"--verify-index-only", "", &options_.verify_index_only,
                 "Only check an index against its segment"},
                {"--max-bytes", "BYTES", &options_.max_bytes, "Read no more of each segment"},
            },
        .details = kDumpDetails,
    };
  }

  absl::Status Prepare() override {
    for (const std::string& list : lists_) {
      for (const absl::string_view file : absl::StrSplit(list, ',', absl::SkipEmpty()))
        files_.emplace_back(file);
    }
    return FirstMistake({{files_.empty(), "name a file, or give --files"}});
  }

  absl::Status Run(Session& /*session*/) override {
    const bool on_terminal = OutputIsTerminal();
    std::string text;
    absl::Status printed;
    const auto print = [&](std::string_view line) {
      on_terminal ? AppendPrintable(line, text) : void(text.append(line));
      text += '\n';
      if (text.size() >= (size_t{64} << 10)) printed = Print(std::exchange(text, {}));
      return Interrupted() ? absl::CancelledError("interrupted") : printed;
    };
    // Continue after a bad file, so that the other files are still dumped.
    absl::Status last_failure;
    for (const std::string& file : files_) {
      const absl::Status dumped = DumpFile(file, options_, print);
      if (Interrupted()) break;
      INLOG_RETURN_IF_ERROR(printed);
      INLOG_RETURN_IF_ERROR(Print(std::exchange(text, {})));
      if (dumped.ok()) continue;
      if (!last_failure.ok()) PrintError(last_failure);
      last_failure = dumped;
    }
    return last_failure;
  }

 private:
  std::vector<std::string> files_;
  std::vector<std::string> lists_;
  DumpOptions options_;
};

}  // namespace

std::unique_ptr<Command> NewDumpCommand() { return std::make_unique<DumpCommand>(); }

}  // namespace inlog::cli
