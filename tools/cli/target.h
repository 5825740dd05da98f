// Where a command does its work: in a directory, or on a Kafka cluster.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"

namespace inlog::cli {

Flag CommandConfigFlag(std::optional<std::string>& path);
// `command_config` names a file of librdkafka's settings.
absl::StatusOr<std::unique_ptr<Cluster>> ConnectToKafka(
    const std::string& servers, const std::optional<std::string>& command_config, bool lazy);

class Target {
 public:
  Flag directory_flag();
  Flag servers_flag();
  Flag config_flag() { return CommandConfigFlag(command_config_); }
  // Checks the flags. Call it from Command::Prepare.
  absl::Status Check() const;

  bool is_kafka() const { return servers_.has_value(); }
  // Empty for Kafka.
  std::string directory() const { return directory_.value_or(""); }

  // Like the Session methods of the same names, but these can also connect to Kafka.
  absl::StatusOr<Cluster*> Open(Session& session, IfMissing if_missing = IfMissing::kFail) const;
  absl::StatusOr<Cluster*> OpenForReading(Session& session) const;
  absl::StatusOr<Cluster*> OpenReadOnly(Session& session,
                                        const std::optional<std::string>& topic) const;

 private:
  std::optional<std::string> directory_;
  std::optional<std::string> servers_;
  std::optional<std::string> command_config_;
};

}  // namespace inlog::cli
