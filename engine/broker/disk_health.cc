#include "broker/disk_health.h"

#include "base/check.h"

namespace inlog::internal {

void DiskHealth::Fail(const absl::Status& cause) {
  INLOG_CHECK(!cause.ok());
  const ScopedLock lock(mutex_);
  if (failed_) return;
  const char* outcome = has_peers_ ? "a broker's disk has failed"
                                   : "writes are refused until the engine is opened again";
  failure_ = WithMayBeWritten(WithContext(cause, outcome), false);
  failed_.store(true, std::memory_order_release);
  reporter_.ReportFailure(Event::Kind::kDiskFailed, {}, failure_);
  on_failure_(failure_);
}

absl::Status DiskHealth::FailUnlessFull(absl::Status status) {
  if (!status.ok() && !IsShortage(status)) Fail(status);
  return status;
}

absl::Status DiskHealth::NoteSync(absl::Status status) {
  if (!status.ok() && ReasonOf(status) != Reason::kOutOfResources) Fail(status);
  return status;
}

void DiskHealth::NoteError(const absl::Status& status) {
  const Reason reason = ReasonOf(status);
  if (has_peers_ &&
      (reason == Reason::kIoError || reason == Reason::kReadOnly || reason == Reason::kNotFound)) {
    Fail(status);
  }
}

}  // namespace inlog::internal
