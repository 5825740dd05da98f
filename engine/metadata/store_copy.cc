#include "metadata/store_copy.h"

#include "base/check.h"
#include "base/errors.h"

namespace inlog::internal {

StoreCopy::StoreCopy(const Env& env, Reporter& reporter, std::shared_ptr<Store> store)
    : env_(env), reporter_(reporter), store_(std::move(store)), worker_(env.scheduler) {}

absl::Status StoreCopy::failure() {
  const ScopedLock lock(mutex_);
  return IsShortage(gap_) ? absl::OkStatus() : WithMayBeWritten(gap_, false);
}

void StoreCopy::Write(const StoreRows& before, const Writes& writes, bool needed,
                      bool on_this_thread, Done done) {
  const Instant now = env_.scheduler->Now();
  absl::Status refusal = failure();
  if (refusal.ok() && !needed && (backlog_ >= kBacklogMax || (stale_ && now < next_resync_))) {
    stale_ = true;
    refusal = Error(Reason::kNoMajority, "a copy is behind");
  }
  if (!refusal.ok()) return done(refusal);

  std::optional<StoreRows> whole;
  if (stale_.exchange(false)) {
    next_resync_ = now + absl::Seconds(1);
    ApplyWrites(*writes, whole.emplace(before));
  }
  INLOG_CHECK(!on_this_thread || backlog_ == 0);
  ++backlog_;
  auto job = [this, whole = std::move(whole), writes, done = std::move(done)] {
    const absl::Status written = Run(whole ? &*whole : nullptr, *writes);
    INLOG_CHECK(backlog_ > 0);
    --backlog_;
    done(written);
  };
  if (on_this_thread) return job();
  worker_.Post(std::move(job));
}

absl::Status StoreCopy::Run(const StoreRows* whole, const std::vector<StoreWrite>& writes) {
  INLOG_RETURN_IF_ERROR(failure());
  if (whole == nullptr) {
    const ScopedLock lock(mutex_);
    INLOG_RETURN_IF_ERROR(gap_);
  }
  absl::Status written = whole != nullptr ? Resync(*whole) : store_->Write(writes);
  if (!written.ok() && !IsShortage(written)) {
    reporter_.ReportFailure(Event::Kind::kDiskFailed, {}, written);
    written = WithMayBeWritten(std::move(written));
  }
  if (!written.ok()) stale_ = true;
  const ScopedLock lock(mutex_);
  gap_ = written;
  return written;
}

absl::Status StoreCopy::Resync(const StoreRows& whole) {
  env_.RarePath("metadata copy resynced");
  absl::StatusOr<StoreRows> held = ReadAllRows(*store_);
  // A store that ran out of space may have to be written to before it can be read.
  if (IsShortage(held.status()) && store_->Write({}).ok()) held = ReadAllRows(*store_);
  INLOG_RETURN_IF_ERROR(held.status());
  return store_->Write(Difference(*held, whole));
}

}  // namespace inlog::internal
