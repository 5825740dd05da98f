#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/workload.h"
#include "inlog/cluster.h"

namespace inlog::load {

// The topics and groups of one run. Their names are new, so a run never touches other data.
class ScratchTopics {
 public:
  // Puts the new names into `workload`, which must outlive this object.
  ScratchTopics(Cluster& cluster, Workload& workload);
  ScratchTopics(const ScratchTopics&) = delete;
  ScratchTopics& operator=(const ScratchTopics&) = delete;
  ~ScratchTopics() { Delete().IgnoreError(); }

  absl::Status Create();
  // The size of the segments, over all replicas.
  absl::StatusOr<int64_t> DiskBytes() const;
  // Deletes the groups and the topics. The clients must be closed.
  absl::Status Delete();

 private:
  Admin& admin_;
  const Workload& workload_;
  std::vector<std::string> created_;
};

}  // namespace inlog::load
