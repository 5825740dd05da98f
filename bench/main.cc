// Runs each row's contenders in turn, round after round, so that a slow spell of the machine falls
// on all of them alike.
#include <cstdio>
#include <exception>
#include <fstream>
#include <regex>

#include "absl/cleanup/cleanup.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/str_format.h"
#include "report.h"
#include "row.h"

ABSL_FLAG(std::string, rows, "", "Run only the rows whose names contain this regular expression");
ABSL_FLAG(std::string, only, "", "Run only this contender and print no report, for a profiler");
ABSL_FLAG(std::string, skip, "", "Leave out the contenders whose whole names match this");
ABSL_FLAG(std::string, plot, "", "Also draw the rows in this SVG file");
ABSL_FLAG(int, rounds, 5, "How often each contender runs");
ABSL_FLAG(bool, big, false, "Also run the rows that take minutes and 11 GB of disk");

namespace inlog::bench {
namespace {

// Returns how many "must" bounds were missed.
int RunRow(const Row& row, std::vector<Panel>& panels) {
  const std::regex skip(absl::GetFlag(FLAGS_skip));
  const std::string only = absl::GetFlag(FLAGS_only);
  benchmark::ClearRegisteredBenchmarks();
  for (const Contender& contender : row.contenders) {
    if (!only.empty() && contender.name != only) continue;
    if (std::regex_match(contender.name, skip)) continue;
    benchmark::RegisterBenchmark((row.name + "/" + contender.name).c_str(), contender.run)
        ->Iterations(contender.iterations)
        ->UseRealTime();
  }
  RowReport report(row);
  for (int round = 0; round < absl::GetFlag(FLAGS_rounds); ++round) {
    benchmark::RunSpecifiedBenchmarks(&report, "all");
  }
  panels.push_back(report.ToPanel());
  return only.empty() ? report.Print() : 0;
}

int RunRows() {
  if (absl::GetFlag(FLAGS_rounds) < 1) throw std::invalid_argument("--rounds must be at least 1");
  const std::regex wanted(absl::GetFlag(FLAGS_rows));
  // Rows can hold engines and databases, which must be closed before `exit` begins.
  const absl::Cleanup release_rows = [] {
    benchmark::ClearRegisteredBenchmarks();
    AllRows().clear();
  };
  std::vector<Panel> panels;
  int missed = 0;
  for (const auto& [name, row] : AllRows()) {
    if (!std::regex_search(name, wanted) || (row.big && !absl::GetFlag(FLAGS_big))) continue;
    missed += RunRow(row, panels);
    std::fflush(stdout);
  }
  if (panels.empty()) throw std::invalid_argument("no row matches --rows; some need --big");
  if (absl::GetFlag(FLAGS_only).empty()) {
    absl::PrintF("Median of %d rounds (lowest to highest). * Quoted, not measured in this run.\n",
                 absl::GetFlag(FLAGS_rounds));
    absl::PrintF("\"Must\" bounds missed: %d\n", missed);
  }
  if (const std::string path = absl::GetFlag(FLAGS_plot); !path.empty()) {
    if (!(std::ofstream(path) << Plot(panels) << std::flush)) {
      throw std::runtime_error("cannot write " + path);
    }
  }
  return missed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace inlog::bench

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("inlog's microbenchmarks. --helpfull lists the flags.");
  absl::ParseCommandLine(argc, argv);
  try {
    return inlog::bench::RunRows();
  } catch (const std::exception& error) {
    absl::FPrintF(stderr, "inlog_bench_suite: %s\n", error.what());
    return 2;
  }
}
