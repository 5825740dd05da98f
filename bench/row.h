// A row of the report: one workload, those who run it, and the targets that it is held to.
#pragma once

#include <benchmark/benchmark.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace inlog::bench {

// An ordinary Google Benchmark function. Each counter that it sets is a figure in the report, and
// the counter's name ends with its unit. It throws if it fails.
struct Contender {
  std::string name;
  int64_t iterations = 1;
  std::function<void(benchmark::State&)> run;
};

struct Bound {
  bool at_least = true;
  double value = 0;
};
inline Bound AtLeast(double value) { return {true, value}; }
inline Bound AtMost(double value) { return {false, value}; }

// Compares two contenders' figures within each round.
struct Comparison {
  std::string figure;
  std::string of = "inlog";
  // A contender, or a quoted peer. Empty: the bounds are on the figure itself.
  std::string to{};
  std::optional<Bound> must{};
  std::optional<Bound> goal{};
};

struct Row {
  // What --rows matches: letters, digits, '-' and '/'.
  std::string name;
  std::string title;
  // Runs only with --big.
  bool big = false;
  std::vector<Contender> contenders;
  // The figures of peers that were measured apart from this program.
  std::map<std::string, double> quoted{};
  std::vector<Comparison> comparisons;
};

inline std::map<std::string, Row>& AllRows() {
  static std::map<std::string, Row> rows;
  return rows;
}

// Define one at namespace scope for each row.
struct Registration {
  explicit Registration(const Row& row) { AllRows().emplace(row.name, row); }
};

inline constexpr const char* kRate = "M records/s";

// Sets kRate, by the wall clock of the benchmark's loop.
inline void SetRate(benchmark::State& state, size_t records_per_iteration) {
  state.counters[kRate] = {static_cast<double>(records_per_iteration) / 1e6,
                           benchmark::Counter::kIsIterationInvariantRate};
}

}  // namespace inlog::bench
