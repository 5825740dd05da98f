#include "attach/holder/notices.h"

#include <stdexcept>

namespace inlog::internal {

GuestNotices::GuestNotices(const std::shared_ptr<Scheduler>& scheduler,
                           std::shared_ptr<Channel> channel)
    : scheduler_(scheduler), channel_(std::move(channel)), writer_(scheduler) {
  writer_.StartOnDemand("inlog-notices");
}

void GuestNotices::Post(std::string notice) {
  constexpr size_t kWaitingBytesMax = size_t{64} << 20;
  constexpr size_t kOverheadBytes = 128;
  const size_t bytes = notice.size() + kOverheadBytes;
  const auto write = [this, bytes, notice = std::move(notice)] {
    if (!channel_->Send(notice, Instant::Never()).ok()) channel_->Shutdown();
    waiting_bytes_ -= bytes;
  };
  if (waiting_bytes_.fetch_add(bytes) > kWaitingBytesMax || !writer_.Post(write))
    channel_->Shutdown();
}

void GuestNotices::PostLast(std::string notice) {
  Post(std::move(notice));
  writer_.Post([this] { channel_->Shutdown(); });
}

void GuestNotices::Stop() {
  stopped_ = true;
  answered_.Notify();
  channel_->Shutdown();
  writer_.Stop();
}

Assignment GuestNotices::Assign(int64_t consumer, const AssignorInput& input,
                                absl::Duration timeout) {
  ScopedLock lock(mutex_);
  const int64_t request = ++requests_made_;
  answers_[request];
  lock.unlock();
  Post(Encode(Frame::kAssign, request, consumer, input));
  const absl::Status waited = scheduler_->Await(answered_, scheduler_->Now() + timeout, [&] {
    const ScopedLock held(mutex_);
    return stopped_ || answers_.at(request).arrived;
  });
  lock.lock();
  Answer answer = std::move(answers_.extract(request).mapped());
  lock.unlock();
  if (answer.assignment) return *std::move(answer.assignment);
  if (answer.arrived) throw std::runtime_error("it threw in the attached process");
  // The guest's members now leave the group, so another member's assignor soon replaces this
  // result.
  if (!waited.ok()) channel_->Shutdown();
  return StickyAssignor().assign(input);
}

void GuestNotices::NoteAssignment(int64_t request, std::optional<Assignment> assignment) {
  const ScopedLock lock(mutex_);
  if (const auto found = answers_.find(request); found != answers_.end())
    found->second = {true, std::move(assignment)};
  answered_.Notify();
}

}  // namespace inlog::internal
