// The properties file that describes one connector.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "inlog/connect.h"

namespace inlog::cli {

struct ConnectorFile {
  std::string name{};
  // Exactly one of these two is set, along with its options.
  std::unique_ptr<connect::Source> source{};
  std::unique_ptr<connect::Sink> sink{};
  connect::SourceOptions source_options{};
  connect::SinkOptions sink_options{};
  // A source's topic, which is created if it is missing.
  std::optional<TopicSpec> topic{};
};

// Checks every setting, but opens nothing that they name. An error starts with the path.
// With `once` nobody waits for a file's last newline, so by default its last line needs none.
absl::StatusOr<ConnectorFile> ReadConnectorFile(const std::string& path, bool once);

}  // namespace inlog::cli
