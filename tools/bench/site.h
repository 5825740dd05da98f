#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/result.h"
#include "bench/watcher.h"
#include "bench/workload.h"
#include "cli/command.h"

namespace inlog::load {

// Where workloads run: in a directory, attached to a directory, or on Kafka.
class Site {
 public:
  // The returned flags point into this object.
  std::vector<cli::Flag> flags();
  // `servers` is the value of the property bootstrap.servers. Call it from Command::Prepare.
  absl::Status Prepare(const std::optional<std::string>& servers);

  bool is_kafka() const { return servers_.has_value(); }
  // The machine, the target and the time.
  std::map<std::string, std::string> Describe() const;
  // Runs a trial on a new engine in a new directory, or on a new connection.
  absl::StatusOr<Result> Run(Workload workload, Watcher& watcher, cli::Session& session) const;

 private:
  std::string parent() const { return directory_.value_or("."); }

  std::optional<std::string> directory_;
  bool attached_ = false;
  std::optional<std::string> servers_;
  std::optional<std::string> command_config_;
  std::optional<std::string> topic_;
};

}  // namespace inlog::load
