#include "simulation/replica_files.h"

#include "absl/strings/str_format.h"
#include "core/core.h"
#include "core/open.h"
#include "format/batch.h"

namespace inlog::scenario {
namespace {

// Appends the batches that follow on from offset 0 and begin below `end`. Returns where they end.
Offset ReadBatches(testing::TestDisk& disk, const std::string& directory, Offset end,
                   std::string& batches) {
  Offset next = 0;
  for (const std::string& path : disk.Files(directory, ".log")) {
    const std::string file = disk.Read(path).value();
    for (std::string_view rest = file; next < end && rest.size() >= internal::kBatchHeaderBytes;) {
      const internal::BatchView batch(rest.data());
      if (batch.base_offset() != next || batch.size() < internal::kBatchHeaderBytes ||
          batch.size() > rest.size()) {
        break;
      }
      batches.append(batch.bytes());
      next = batch.end_offset();
      rest.remove_prefix(batch.size());
    }
  }
  return next;
}

}  // namespace

std::string ReplicaDirectory(BrokerId broker, const TopicPartition& partition) {
  return absl::StrFormat("broker-%d/%s", broker, partition.ToString());
}

std::optional<std::string> FindDisagreement(testing::TestDisk& disk, const std::string& topic,
                                            const PartitionDescription& partition) {
  std::optional<std::string> first;
  for (const BrokerId broker : partition.in_sync) {
    const std::string directory = ReplicaDirectory(broker, {topic, partition.partition});
    std::string batches;
    const Offset end = ReadBatches(disk, directory, partition.offsets.end, batches);
    if (end != partition.offsets.end) {
      return absl::StrFormat("%s is in sync, but its batches end at %d and the watermark is %d",
                             directory, end, partition.offsets.end);
    }
    if (!first) first = batches;
    if (batches != *first) {
      return absl::StrFormat("%s differs from broker %d's", directory, partition.in_sync.front());
    }
  }
  return std::nullopt;
}

absl::StatusOr<size_t> FewestInSync(Engine& engine, size_t most) {
  internal::ClusterState& cluster = internal::CoreOf(engine).controller.cluster;
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, cluster.Lock());
  for (const std::shared_ptr<internal::Partition>& partition : cluster.AllPartitions())
    most = std::min(most, partition->state().in_sync.size());
  return most;
}

}  // namespace inlog::scenario
