// What the threads of one run share.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <vector>

#include "bench/latency_feed.h"

namespace inlog::load {

struct RunState {
  // Written by one group's consumers.
  struct alignas(64) Group {
    std::atomic<int64_t> consumed = 0;
    // Counts records without a value, sent before the run to check that every partition is read.
    std::atomic<int64_t> primers = 0;
    // Whether the group has a backlog. The member that ends the backlog sets the other two.
    std::atomic<bool> draining = false;
    int64_t drained_ns = 0;
    int64_t consumed_when_drained = 0;
  };

  explicit RunState(int32_t group_count) : groups(static_cast<size_t>(group_count)) {}

  // The run's clock.
  int64_t NowNs() const { return std::chrono::nanoseconds(Clock::now() - origin).count(); }

  // The count of the group that is furthest behind. With no groups, all records count as consumed.
  int64_t Consumed() const {
    if (groups.empty()) return produced;
    int64_t least = INT64_MAX;
    for (const Group& group : groups) least = std::min<int64_t>(least, group.consumed);
    return least;
  }

  using Clock = std::chrono::steady_clock;
  const Clock::time_point origin = Clock::now();
  std::vector<Group> groups;
  // Each client adds its feed when it is made.
  LatencyFeeds ack_feeds;
  LatencyFeeds end_to_end_feeds;
  LatencyFeeds lookup_feeds;
  // These lag by some microseconds while producers run, and leave out open transactions.
  alignas(64) std::atomic<int64_t> produced = 0;
  std::atomic<int64_t> produced_bytes = 0;
};

}  // namespace inlog::load
