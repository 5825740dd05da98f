// Copies a topic from one cluster to another, either of which may be an Engine or Kafka.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "inlog/cluster.h"

namespace inlog {

struct MirrorOptions {
  std::string topic{};
  // Empty: the same name.
  std::string target_topic{};
  // Distinguishes this mirror from other mirrors of the same topic. On the source, the mirror
  // commits the offsets that the target has acknowledged, as a group with this name. List that
  // group in the topic's retention.groups to keep records until they are copied.
  std::string name = "mirror";
  // Set to false if the source is read-only.
  bool commit_to_source = true;
  // Stops after copying what the source had at the start, instead of waiting for new records.
  bool once = false;
  // Writes in transactions. Otherwise what was copied in the last second before a failure or a
  // crash can be copied again.
  bool exactly_once = false;
  // Groups whose committed offsets are translated and copied to the target, while the group has no
  // members there. A group is never moved past a record that it has not handled on the source.
  std::vector<std::string> groups{};
  // Used if the target topic has to be created. 0: three, or the number of the target's brokers if
  // that is less.
  int32_t replication_factor = 0;
  // Called on Run's thread for each failure that will be retried, each setting that the target
  // refused, and records that are damaged or that the source deleted before they were copied.
  std::function<void(const absl::Status& problem)> on_problem{};
};

// Keeps each record's partition, order, key, value, headers and timestamp. Progress is stored on
// the target, so a later mirror with the same name continues from there.
class Mirror {
 public:
  // Both clusters must outlive the mirror. The target may be down.
  Mirror(Cluster& source, Cluster& target, MirrorOptions options);
  ~Mirror();

  // Copies until Stop is called or, with `once`, until the mirror has caught up. Retries without
  // limit while either cluster is unavailable, and returns any error that a retry cannot fix. Fails
  // with kMisuse while another call of Run is in progress.
  absl::Status Run();

  // Any thread may call Stop and records_copied.
  //
  // Asks Run to return, without waiting for it. Run finishes its current call to a cluster, stores
  // its progress and returns. If Run was waiting to retry, it returns the last failure.
  void Stop();
  int64_t records_copied() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace inlog
