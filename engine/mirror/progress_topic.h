// A lasting copy of a mirror's progress. Kafka forgets the offsets of a group that has committed
// nothing for a week, but it keeps the rows of a compacted topic.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "inlog/cluster.h"
#include "mirror/progress.h"

namespace inlog::internal {

// All mirrors into one cluster share the topic. A row's key names the mirror and the target's
// partition, and its value is the text of MirrorProgress. One thread at a time.
class ProgressTopic {
 public:
  static constexpr const char* kName = "inlog-mirror-progress";

  // `mirror` is the name of the group that also has the progress.
  ProgressTopic(Cluster& target, const std::string& mirror, const std::string& target_topic)
      : target_(target), key_prefix_(mirror + "/" + target_topic + "/") {}

  absl::Status CreateIfAbsent(int32_t replication_factor);
  // `writer` must have a transaction open. The row's offset is not stored: it follows from its
  // text.
  absl::Status Write(Producer& writer, const CommittedOffset& row) const;
  // The partition's row, unless it was written for an earlier topic of that name.
  absl::StatusOr<std::optional<CommittedOffset>> Find(const TopicDescription& topic,
                                                      int32_t partition);

 private:
  absl::Status Load();

  Cluster& target_;
  const std::string key_prefix_;
  std::unique_ptr<Consumer> reader_;
  // By key, as of the first call of Find.
  std::optional<std::map<std::string, std::string>> rows_;
};

}  // namespace inlog::internal
