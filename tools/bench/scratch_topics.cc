#include "bench/scratch_topics.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "bench/reader.h"
#include "inlog/status.h"
#include "inlog/status_macros.h"

namespace inlog::load {

ScratchTopics::ScratchTopics(Cluster& cluster, Workload& workload)
    : admin_(cluster.admin()), workload_(workload) {
  absl::StrAppendFormat(&workload.topic.name, "-%016x", cluster.runtime().Random());
  int32_t number = 0;
  for (std::string& name : workload.topic_names) {
    name = absl::StrFormat("%s-%d", workload.topic.name, ++number);
  }
}

absl::Status ScratchTopics::Create() {
  TopicSpec spec = workload_.topic;
  for (const std::string& name : workload_.topic_names) {
    spec.name = name;
    INLOG_RETURN_IF_ERROR(admin_.CreateTopic(spec));
    created_.push_back(name);
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ScratchTopics::DiskBytes() const {
  int64_t bytes = 0;
  for (const std::string& name : created_) {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, admin_.DescribeTopic(name));
    for (const PartitionDescription& partition : topic.partitions) {
      bytes += static_cast<int64_t>(partition.size_bytes) * topic.replication_factor;
    }
  }
  return bytes;
}

absl::Status ScratchTopics::Delete() {
  if (created_.empty()) return absl::OkStatus();
  // A group that never committed is gone already.
  for (size_t group = 0; std::cmp_less(group, workload_.groups); ++group) {
    const std::string name = GroupName(workload_, group);
    const absl::Status deleted =
        workload_.share_groups ? admin_.DeleteShareGroup(name) : admin_.DeleteGroup(name);
    if (ReasonOf(deleted) == Reason::kTimedOut) break;
  }
  absl::Status status;
  for (const std::string& name : std::exchange(created_, {})) {
    status.Update(admin_.DeleteTopic(name));
    if (ReasonOf(status) == Reason::kTimedOut) break;
  }
  return status;
}

}  // namespace inlog::load
