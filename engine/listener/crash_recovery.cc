#include "listener/crash_recovery.h"

#include <algorithm>

#include "absl/strings/numbers.h"

namespace inlog::internal {
namespace {

constexpr std::string_view kRunningMark = "inlog-listener running";
constexpr std::string_view kBatchMark = "inlog-listener batch";
constexpr std::string_view kRecordMark = "inlog-listener record crashes=";

}  // namespace

void CrashRecovery::Start(std::string_view metadata) {
  // A crash leaves about one interval's work uncommitted.
  time_left_ = 2 * options_.commit_interval;
  if (metadata == kRunningMark) {
    mode_ = Mode::kByBatch;
    rounds_left_ = 1000;
  } else if (metadata == kBatchMark || metadata.starts_with(kRecordMark)) {
    mode_ = Mode::kByRecord;
    rounds_left_ = options_.max_batch_records;
    const std::string count(metadata.substr(std::min(metadata.size(), kRecordMark.size())));
    crashes_ = absl::SimpleAtoi(count, &crashes_) ? std::clamp(crashes_, 0, INT32_MAX - 2) : 0;
  }
}

std::string CrashRecovery::Metadata() const {
  if (mode_ == Mode::kByRecord)
    return std::string(kRecordMark) + std::to_string(crashes_ + (calling_ ? 1 : 0));
  if (mode_ == Mode::kByBatch && calling_) return std::string(kBatchMark);
  return std::string(mode_ == Mode::kUnmarked ? "" : kRunningMark);
}

void CrashRecovery::BeforeWork() {
  if (mode_ == Mode::kUnmarked) mode_ = Mode::kRunning;
  calling_ = true;
}

void CrashRecovery::AfterWork(std::optional<absl::Duration> handler_took, Offset done) {
  calling_ = false;
  if (!handler_took) return;
  crashes_ = 0;
  if (mode_ != Mode::kByBatch && mode_ != Mode::kByRecord) return;
  time_left_ -= *handler_took;
  if (--rounds_left_ == 0 || time_left_ <= absl::ZeroDuration() || done >= end_)
    mode_ = Mode::kRunning;
}

}  // namespace inlog::internal
