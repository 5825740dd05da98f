#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "bench/record_source.h"
#include "bench/run_state.h"
#include "bench/tally.h"
#include "bench/workload.h"
#include "inlog/cluster.h"

namespace inlog::load {

// One member of a group of either kind. It polls, tallies the records and measures their latency.
class Reader {
 public:
  virtual ~Reader() = default;

  // Polls until `stop` is set, and then a little more, to detect any extra record. It does not time
  // the records that were due before `timed_from_ns`.
  absl::Status Run(int64_t timed_from_ns, const std::atomic<bool>& stop);
  virtual absl::Status Close() = 0;

  size_t group() const { return group_; }
  // These two are safe to call from any thread. Wake ends the poll that is waiting.
  virtual int64_t partitions_held() const = 0;
  virtual void Wake() = 0;

  // Call these two only after Run has returned.
  const Tally& tally() const { return tally_; }
  // When the reader had handled its last record.
  int64_t end_ns() const { return end_ns_; }

 protected:
  Reader(const Workload& workload, size_t group, RunState& run_state);

  // Polls once, gives each record to Count, and commits as the workload says.
  virtual absl::Status Poll(absl::Duration timeout) = 0;

  // `polled_ns` is when the poll returned.
  void Count(const RecordView& record, int64_t polled_ns) {
    if (!record.value) {
      ++primers_;
      return;
    }
    tally_.Add(record);
    if (std::cmp_less_equal(record.headers.size(), workload_.headers)) return;
    const Stamp stamp = Stamp::Of(record);
    if (stamp.due_ns >= timed_from_ns_) latency_.Add(polled_ns - stamp.due_ns, stamp.weight);
  }

  const Workload& workload() const { return workload_; }
  int64_t NowNs() const { return run_state_.NowNs(); }

 private:
  void Publish(int64_t count);

  const Workload& workload_;
  const size_t group_;
  RunState& run_state_;
  LatencyFeed& latency_;
  int64_t timed_from_ns_ = 0;
  int64_t primers_ = 0;
  Tally tally_;
  int64_t end_ns_ = 0;
};

std::string GroupName(const Workload& workload, size_t group);

// Each returns a member that has subscribed to the workload's topics.
absl::StatusOr<std::unique_ptr<Reader>> JoinConsumerGroup(Cluster& cluster,
                                                          const Workload& workload, size_t group,
                                                          RunState& run_state);
absl::StatusOr<std::unique_ptr<Reader>> JoinShareGroup(Cluster& cluster, const Workload& workload,
                                                       size_t group, RunState& run_state);

}  // namespace inlog::load
