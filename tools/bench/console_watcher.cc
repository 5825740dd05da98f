#include "bench/console_watcher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/console.h"
#include "cli/interrupt.h"

namespace inlog::load {
namespace {

std::string DescribeLatency(const char* name, const Latency& latency) {
  if (!latency.max_ns) return "";
  std::string text = absl::StrCat("; ", name);
  if (latency.p50_ns) absl::StrAppend(&text, " p50 ", FormatFigure("_ns", latency.p50_ns), ",");
  if (latency.p99_ns) absl::StrAppend(&text, " p99 ", FormatFigure("_ns", latency.p99_ns), ",");
  return absl::StrCat(text, " max ", FormatFigure("_ns", latency.max_ns));
}

}  // namespace

std::string DescribeInterval(const Interval& interval) {
  const auto rate = [&](const char* unit, int64_t count) {
    return FormatFigure(unit, Ratio(count, interval.length_ns, 1e9));
  };
  std::string text =
      absl::StrFormat("%s%s%.1f s: %s records/s, %s/s", std::string(interval.stage),
                      interval.stage.empty() ? "" : " ", static_cast<double>(interval.end_ns) / 1e9,
                      rate("records", interval.produced), rate("bytes", interval.produced_bytes));
  if (interval.consumed) {
    absl::StrAppend(&text, "; consumed ", rate("records", *interval.consumed), "/s, lag ",
                    FormatFigure("records", interval.lag));
  }
  return text + DescribeLatency("ack", interval.ack) +
         DescribeLatency("end to end", interval.end_to_end) +
         DescribeLatency("lookup", interval.lookup);
}

bool ConsoleWatcher::Interrupted() { return cli::Interrupted(); }

void ConsoleWatcher::Progress(std::string_view activity, int64_t done, int64_t total) {
  std::string label = label_ + ", " + std::string(activity);
  if (label != bar_label_) {
    bar_label_ = std::move(label);
    bar_.emplace(bar_label_, cli::ProgressBar::Unit::kItems);
  }
  bar_->Update(static_cast<uint64_t>(done), static_cast<uint64_t>(total));
}

bool ConsoleWatcher::WantsReport(absl::Duration length) {
  // The first moments of a stage would give a line of noise.
  return interval_ > absl::ZeroDuration() &&
         length >= std::min(interval_, absl::Milliseconds(500)) &&
         absl::FromChrono(std::chrono::steady_clock::now() - last_line_) >= interval_;
}

void ConsoleWatcher::Report(const Interval& interval) {
  last_line_ = std::chrono::steady_clock::now();
  cli::PrintNote(label_ + ", " + DescribeInterval(interval));
}

}  // namespace inlog::load
