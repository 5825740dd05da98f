// Gathers a row's figures over the rounds, and prints them beside their targets.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "plot.h"
#include "row.h"

namespace inlog::bench {

// To three digits, or whole.
std::string FormatNumber(double value);

class RowReport final : public benchmark::BenchmarkReporter {
 public:
  // Each benchmark that reports here is named "<row>/<contender>".
  explicit RowReport(const Row& row) : row_(row) {}

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override;

  // Returns how many of the row's "must" bounds were missed.
  int Print() const;
  // Of the figure that the row's first comparison is about.
  Panel ToPanel() const;

 private:
  // Null if the contender did not run.
  const std::vector<double>* Values(const std::string& figure, const std::string& contender) const;
  // Empty if a side did not run, and is not quoted either.
  std::vector<double> Ratios(const Comparison& comparison) const;

  const Row& row_;
  // By figure, then by contender: a value for each round.
  std::map<std::string, std::map<std::string, std::vector<double>>> values_;
};

}  // namespace inlog::bench
