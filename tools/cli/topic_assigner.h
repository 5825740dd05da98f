#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/record_printer.h"
#include "inlog/cluster.h"

namespace inlog::cli {

// Keeps a consumer assigned to every partition of some topics, including partitions that are added
// later. A subscription would do that too, but it needs a group, and a read-only engine cannot join
// one.
class TopicAssigner {
 public:
  TopicAssigner(Cluster& cluster, Consumer& consumer, RecordPrinter& printer)
      : cluster_(cluster), consumer_(consumer), printer_(printer) {}

  // Call one of these. A pattern is one that Consumer::SubscribePattern takes.
  absl::Status FollowTopic(const std::string& topic);
  absl::Status FollowPattern(const std::string& pattern);

  // As Consumer::Poll. Partitions that have appeared since the start are read from their beginning.
  absl::StatusOr<Records> Poll(absl::Duration timeout);

 private:
  absl::StatusOr<std::vector<TopicDescription>> FindTopics() const;
  absl::Status Refresh(bool at_start);

  Cluster& cluster_;
  Consumer& consumer_;
  RecordPrinter& printer_;
  std::string topic_;
  // Null for a single topic.
  std::function<bool(const std::string&)> matches_;
  std::map<TopicPartition, TopicId> held_;
  Instant next_refresh_;
};

}  // namespace inlog::cli
