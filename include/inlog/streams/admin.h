// Listing, describing and resetting the streams applications of a cluster. These calls need no
// topology, because Application::Start records it in the topic "<id>-streams-topology". They are
// safe to call from any thread.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "inlog/admin.h"
#include "inlog/cluster.h"
#include "inlog/streams/store_options.h"

namespace inlog::streams {

struct StoreDescription {
  std::string name{};
  // False if only an earlier topology had the store. Its changelog can then be deleted.
  bool in_use = true;
  Storage storage = Storage::kRocksDb;
  // These four are what Application::Start compares. They are text for a person, such as
  // "windowed-count (size 60000 ms, advance 60000 ms)", "std::string", "int64_t" and
  // "rekeyed [topic "visits"]".
  std::string holds{};
  std::string key_type{};
  std::string value_type{};
  std::string upstream{};
  // Empty for a global table, which has none.
  std::string changelog{};
  // The changelog's partitions, with their offsets and sizes. Empty if it was deleted.
  std::vector<PartitionDescription> partitions{};
};

// A partition that the application reads, and that it holds or has committed in.
struct InputDescription {
  GroupPartition progress{};
  // The stream time that the partition's records follow, as of its task's last commit. Unset before
  // the first record.
  std::optional<int64_t> stream_time_ms{};
};

struct ApplicationDescription {
  std::string id{};
  // As Topology::Describe gives it, for the topology that was started last.
  std::string topology{};
  // All are sorted. Each thread of a running instance is a member.
  std::vector<StoreDescription> stores{};
  std::vector<InputDescription> inputs{};
  std::vector<MemberDescription> members{};
};

// The ids, sorted. An application that only release 0.1.0 has run is not known to these calls.
absl::StatusOr<std::vector<std::string>> ListApplications(Cluster& cluster);

// Fails with kUnknownGroup if there is no such application.
absl::StatusOr<ApplicationDescription> DescribeApplication(Cluster& cluster, std::string_view id);

struct ResetOptions {
  // Finds what would be deleted, and changes nothing.
  bool dry_run = false;
};

struct ResetResult {
  // Whether the application had a group.
  bool group = false;
  // In the order in which they were deleted.
  std::vector<std::string> topics{};
  // The local stores that were emptied. A store is left out if this process cannot reach it: it is
  // open, or the cluster has no directory for stores. Such a store, like those on other machines,
  // does no harm, because its task rebuilds it.
  std::vector<std::string> local_stores{};
};

// Makes the application start over: its next start reads all input again, with empty stores and any
// topology. Deletes its group, its changelog and repartition topics and its recorded topology, and
// empties its local stores. Input, output and dead-letter topics stay as they are, so outputs are
// written a second time.
//
// Fails with kGroupNotEmpty, and changes nothing, while an instance runs. No instance may start
// during the call. Fails with kUnknownGroup if there is no such application. After any other
// failure, or a crash, call it again to finish the reset.
absl::StatusOr<ResetResult> ResetApplication(Cluster& cluster, std::string_view id,
                                             ResetOptions options = {});

}  // namespace inlog::streams
