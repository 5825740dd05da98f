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
  // Tells this mirror from others of the same topic. On the source it commits, as the group of this
  // name, what the target has acknowledged; the topic's retention.groups can name it.
  std::string name = "mirror";
  // False for a source that is read-only.
  bool commit_to_source = true;
  // Stops once it has copied what the source had at the start, instead of following it.
  bool once = false;
  // Writes in transactions. Otherwise what was copied in the last second before a failure or a
  // crash can be copied again.
  bool exactly_once = false;
  // Their committed offsets are carried over, translated, while they have no members on the target.
  // They are never moved past a record that they have yet to handle on the source.
  std::vector<std::string> groups{};
  // For a topic that has to be created. 0: three, or as many as the target has brokers.
  int32_t replication_factor = 0;
  // Hears, on the thread of Run, of each failure that will be retried, of each setting that the
  // target refused, and of records that the source deleted before they were copied.
  std::function<void(const absl::Status& problem)> on_problem{};
};

// Keeps each record's partition, order, key, value, headers and timestamp. How far it has come is
// stored on the target, so a mirror with the same name goes on from there.
class Mirror {
 public:
  // The clusters must outlive it. The target may be down.
  Mirror(Cluster& source, Cluster& target, MirrorOptions options);
  ~Mirror();

  // Copies until Stop or, with `once`, until it has caught up. Retries for ever while either side
  // is unavailable, and returns an error that retrying cannot cure. One thread at a time.
  absl::Status Run();

  // These two are for any thread.
  //
  // Run stores its progress and returns, once the call that it is in has. If it was waiting to
  // try again, it returns the failure.
  void Stop();
  int64_t records_copied() const;

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace inlog
