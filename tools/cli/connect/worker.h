#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "cli/connect/connector_file.h"

namespace inlog::cli {

// Runs connectors, as Kafka's standalone worker does. Their failures go to standard error.
class ConnectWorker {
 public:
  ConnectWorker(Cluster& cluster, bool once) : cluster_(cluster), once_(once) {}

  // Returns after a signal, after a failure that only a restart can end, or with `once` when all
  // have caught up or failed. Prints what each connector has done.
  absl::Status Run(std::vector<ConnectorFile> files);

 private:
  struct Running {
    std::string name{};
    bool is_source = false;
    // What the source waited for at the last look, and what has been printed of that.
    std::vector<std::string> waiting_for{};
    std::set<std::string> said{};
    std::unique_ptr<connect::Connector> connector{};
  };

  absl::Status Start(ConnectorFile file);
  void NoteFailure(const std::string& name, bool is_source, const ListenerFailure& failure) const;
  absl::Status CatchUp();
  absl::Status Follow();
  static void SayWaiting(Running& running, bool only_if_unchanged);

  Cluster& cluster_;
  const bool once_;
  std::vector<Running> running_;
};

}  // namespace inlog::cli
