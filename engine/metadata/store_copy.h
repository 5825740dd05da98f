// One broker's copy of the metadata, and the thread that writes to it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/lock.h"
#include "common/reporter.h"
#include "env/env.h"
#include "env/store_rows.h"
#include "metadata/tables.h"

namespace inlog::internal {

// MirroredStore owns it, and calls it from one thread at a time.
class StoreCopy {
 public:
  using Writes = std::shared_ptr<const std::vector<StoreWrite>>;
  using Done = std::function<void(const absl::Status&)>;

  StoreCopy(const Env& env, Reporter& reporter, std::shared_ptr<Store> store);

  absl::Status StartThread() { return worker_.Start("inlog-metadata"); }
  // OK unless a write has failed permanently. A shortage, such as a full disk, is not permanent.
  absl::Status failure();
  // Notes that the copy may differ from the `before` of its next Write.
  void MarkStale() { stale_ = true; }
  bool is_current() const { return !stale_ && backlog_ < kBacklogMax; }

  // Makes the copy hold `before` with `writes` applied, and calls `done`. With `on_this_thread`,
  // which requires an idle copy, the work runs on the caller's thread. Otherwise it runs on the
  // copy's thread. A stale copy is compared with `before` in full. Unless the write is `needed`, a
  // stale copy, such as one that is out of space, is tried at most once a second.
  void Write(const StoreRows& before, const Writes& writes, bool needed, bool on_this_thread,
             Done done);

 private:
  // A slow disk must not make its queue grow without bound.
  static constexpr int64_t kBacklogMax = 1000;

  // If `whole` is not null, makes the copy equal to `whole`, which already includes `writes`.
  absl::Status Run(const StoreRows* whole, const std::vector<StoreWrite>& writes);
  absl::Status Resync(const StoreRows& whole);

  const Env& env_;
  Reporter& reporter_;
  const std::shared_ptr<Store> store_;
  std::atomic<bool> stale_{false};
  std::atomic<int64_t> backlog_{0};
  Instant next_resync_;

  std::mutex mutex_;
  // Why the last write failed. The writes that are queued behind it cannot be applied either.
  absl::Status gap_ INLOG_GUARDED_BY(mutex_);
  Worker worker_;
};

}  // namespace inlog::internal
