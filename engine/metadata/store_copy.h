// One broker's copy of the metadata, and the thread that writes to it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/reporter.h"
#include "env/env.h"
#include "env/store_rows.h"
#include "metadata/tables.h"

namespace inlog::internal {

// Its owner calls it from one thread at a time.
class StoreCopy {
 public:
  using Writes = std::shared_ptr<const std::vector<StoreWrite>>;
  using Done = std::function<void(const absl::Status&)>;

  StoreCopy(const Env& env, Reporter& reporter, std::unique_ptr<Store> store);

  absl::Status StartThread() { return worker_.Start("inlog-metadata"); }
  // OK unless a write has failed for good.
  absl::Status failure();
  // The copy may differ from what its next write builds on.
  void MarkStale() { stale_ = true; }
  bool is_current() const { return !stale_ && backlog_ < kBacklogMax; }

  // Makes the copy hold `before` changed by `writes`, and calls `done`: here if `on_this_thread`,
  // which needs an idle copy, and otherwise on its own. A stale copy is compared with `before` in
  // full; unless `needed`, one that is out of space is tried only now and then.
  void Write(const StoreRows& before, const Writes& writes, bool needed, bool on_this_thread,
             Done done);

 private:
  // A slow disk must not make its queue grow without bound.
  static constexpr int64_t kBacklogMax = 1000;

  // With `whole`, that is to be the copy's state, and `writes` are in it.
  absl::Status Run(const StoreRows* whole, const std::vector<StoreWrite>& writes);
  absl::Status Resync(const StoreRows& whole);

  const Env& env_;
  Reporter& reporter_;
  const std::unique_ptr<Store> store_;
  std::atomic<bool> stale_{false};
  std::atomic<int64_t> backlog_{0};
  Instant next_resync_;

  std::mutex mutex_;
  // Why the last write failed. Those queued behind it cannot be applied either.
  absl::Status gap_;
  Worker worker_;
};

}  // namespace inlog::internal
