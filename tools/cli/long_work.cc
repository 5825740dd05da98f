#include "cli/long_work.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "cli/interrupt.h"
#include "cli/text.h"

namespace inlog::cli {

ProgressCallback ShowOn(ProgressBar& bar) {
  return [&bar](uint64_t done, uint64_t total) {
    bar.Update(done, total);
    return !Interrupted();
  };
}

void Outcomes::Add(const Finding& finding) {
  constexpr std::array kKinds{"records",     "stray-bytes", "derived-file", "replicas-differ",
                              "unavailable", "unknown-log", "store"};
  Add(kKinds.at(static_cast<size_t>(finding.kind)), finding, finding.repairable);
  text_ += "Problem: " + finding.message + (finding.repairable ? " [repairable]\n" : "\n");
}

void Outcomes::Add(const std::string& kind, const std::string& message) {
  Add(absl::AsciiStrToLower(kind), {.message = message}, Unknown());
  text_ += kind + ": " + message + "\n";
}

void Outcomes::Add(const LostRange& lost) {
  const std::string message = absl::StrFormat("offsets %d to %d of %s", lost.offsets.start,
                                              lost.offsets.end - 1, lost.partition.ToString());
  Add("given-up", {.partition = lost.partition, .offsets = lost.offsets, .message = message},
      Unknown());
  text_ += "Gave up " + message + "\n";
}

void Outcomes::Add(const std::string& kind, const Finding& about, Cell repairable) {
  const auto number = [](bool known, int64_t value) { return known ? Cell(value) : Cell(); };
  const TopicPartition partition = about.partition.value_or(TopicPartition());
  const OffsetRange offsets = about.offsets.value_or(OffsetRange());
  table_.Add(
      {kind, UnknownIfEmpty(partition.topic),
       number(about.partition.has_value(), partition.partition),
       number(about.broker != 0, about.broker), number(about.offsets.has_value(), offsets.start),
       number(about.offsets.has_value(), offsets.end - 1), std::move(repairable), about.message});
}

absl::Status Outcomes::Print(const std::string& summary, const Format& format) const {
  return table_.PrintJsonOr(text_ + summary, format);
}

std::string Counted(int64_t count, const std::string& one, const std::string& many) {
  return absl::StrFormat("%d %s", count, count == 1 ? one : (many.empty() ? one + "s" : many));
}

absl::Status PrintTransfer(const std::string& verb, const TopicPartition& partition,
                           const TransferReport& report, const Format& format) {
  Table table({"TOPIC", "PARTITION", "START-OFFSET", "END-OFFSET", "RECORDS", "BYTES", "NOTES"});
  table.Add({partition.topic, int64_t{partition.partition}, report.offsets.start,
             report.offsets.end, report.records, static_cast<int64_t>(report.bytes), report.notes});
  std::string text;
  for (const std::string& note : report.notes) text += "Note: " + note + "\n";
  absl::StrAppendFormat(&text, "%s %s (%s): %s starts at offset %d and ends at %d.\n", verb,
                        Counted(report.records, "record"), FormatBytes(report.bytes),
                        partition.ToString(), report.offsets.start, report.offsets.end);
  return table.PrintJsonOr(text, format);
}

}  // namespace inlog::cli
