#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "bench/watcher.h"
#include "cli/progress.h"

namespace inlog::load {

// Shows a progress bar and a line at intervals on standard error, and stops runs at a signal. One
// watcher serves all runs, so that a series of short runs gets its lines too.
class ConsoleWatcher final : public Watcher {
 public:
  // With an `interval` of zero there are no lines.
  explicit ConsoleWatcher(absl::Duration interval) : interval_(interval) {}

  // Names the run that comes next.
  void set_label(std::string label) { label_ = std::move(label); }

  bool Interrupted() override;
  void Progress(std::string_view activity, int64_t done, int64_t total) override;
  bool WantsReport(absl::Duration length) override;
  void Report(const Interval& interval) override;

 private:
  const absl::Duration interval_;
  std::chrono::steady_clock::time_point last_line_ = std::chrono::steady_clock::now();
  std::string label_;
  std::string bar_label_;
  std::optional<cli::ProgressBar> bar_;
};

// The line for an interval, without the run's label.
std::string DescribeInterval(const Interval& interval);

}  // namespace inlog::load
