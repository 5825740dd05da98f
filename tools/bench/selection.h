#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/plan.h"

namespace inlog::load {

// Which workloads a command line asks for: its own, those of a file, or the standard set.
class Selection {
 public:
  // The returned flags point into this object.
  std::vector<cli::Flag> flags();
  // The flags of the command line. They override those of each named workload.
  Plan& given() { return given_; }

  // Finds the mistakes that need no file to be read. Call it from Command::Prepare.
  absl::Status Prepare(bool for_kafka);
  // Reads the files.
  absl::StatusOr<std::vector<Plan>> Resolve();

 private:
  // Keeps the workloads that are asked for, and puts the command line's flags into them.
  absl::Status Choose(std::vector<Plan> known);

  std::optional<std::string> file_;
  std::vector<std::string> names_;
  Plan given_{.name = "custom"};
  bool for_kafka_ = false;
  std::vector<Plan> chosen_;
};

}  // namespace inlog::load
