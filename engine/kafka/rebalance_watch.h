// Keeps a member's commits apart from its rejoining.
//
// A cooperative member keeps its partitions while it rejoins. librdkafka gives a commit that is
// made then the old generation, and sends it behind the JoinGroup request. The broker refuses it,
// and librdkafka drops every partition of the member (its issue 4059). librdkafka tells that it is
// rejoining only in its debug log, so this class reads that log.
#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/lock.h"
#include "inlog/runtime.h"

namespace inlog::internal::kafka {

// There is one for each librdkafka consumer. Safe to call from any thread.
class RebalanceWatch {
 public:
  // Takes a line of the log of the debug context "cgrp", on the thread that wrote it.
  void Read(std::string_view facility, std::string_view line);
  // Runs a call of librdkafka that can make the member rejoin.
  void Change(absl::FunctionRef<void()> call);

  // Runs `submit`, which must only put a commit into librdkafka's queue, at a time when no
  // JoinGroup can overtake it. `round_trip` must ask the group's coordinator something, and wait
  // for the answer. Fails with kTimedOut, or with the error of `round_trip`; `submit` has not run
  // then.
  absl::Status Submit(Scheduler& scheduler, Instant deadline,
                      absl::FunctionRef<absl::Status()> round_trip,
                      absl::FunctionRef<void()> submit);

 private:
  bool IsCalm() const INLOG_REQUIRES(mutex_) { return !joining_ && changing_ == 0; }

  Signal calmed_{"the group to finish rebalancing"};
  std::mutex mutex_;
  bool joining_ INLOG_GUARDED_BY(mutex_) = false;
  int changing_ INLOG_GUARDED_BY(mutex_) = 0;
  // Counts what can start a join a moment later, such as a heartbeat that is still unanswered.
  uint64_t causes_ INLOG_GUARDED_BY(mutex_) = 0;
  // librdkafka has acted on this many of the causes, so their effect shows in `joining_`.
  uint64_t settled_causes_ INLOG_GUARDED_BY(mutex_) = 0;
};

}  // namespace inlog::internal::kafka
