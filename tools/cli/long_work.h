// What the commands that read or copy whole logs share.
#pragma once

#include <string>
#include <vector>

#include "cli/progress.h"
#include "cli/table.h"
#include "inlog/operations.h"

namespace inlog::cli {

// Returns a callback that draws `bar`, and stops the work on a signal. `bar` must outlive it.
ProgressCallback ShowOn(ProgressBar& bar);

// Collects what a command found or did, both as table rows and as lines of text.
class Outcomes {
 public:
  void Add(const Finding& finding);
  void Add(const std::string& kind, const std::string& message);
  void Add(const LostRange& lost);
  // `summary` is printed only in the text format.
  absl::Status Print(const std::string& summary, const Format& format) const;

 private:
  void Add(const std::string& kind, const Finding& about, Cell repairable);

  Table table_{{"KIND", "TOPIC", "PARTITION", "BROKER", "FIRST-OFFSET", "LAST-OFFSET", "REPAIRABLE",
                "MESSAGE"}};
  std::string text_;
};

// "1 problem", "2 problems".
std::string Counted(int64_t count, const std::string& one, const std::string& many = "");

// `verb` is "Imported" or "Exported".
absl::Status PrintTransfer(const std::string& verb, const TopicPartition& partition,
                           const TransferReport& report, const Format& format);

}  // namespace inlog::cli
