#include "client/send_failures.h"

#include <algorithm>

namespace inlog::internal {

const std::shared_ptr<const void>& ThisThread() {
  thread_local const std::shared_ptr<const void> token = std::make_shared<char>();
  return token;
}

void SendFailures::Add(const absl::Status& failure, const std::vector<ThreadToken>& senders) {
  untold_.Update(failure);
  std::erase_if(untold_by_thread_, [](const auto& entry) { return entry.first.expired(); });
  for (const ThreadToken& sender : senders) {
    const auto same = [&](const auto& entry) { return SameThread(entry.first, sender); };
    if (std::none_of(untold_by_thread_.begin(), untold_by_thread_.end(), same)) {
      untold_by_thread_.emplace_back(sender, failure);
    }
  }
}

absl::Status SendFailures::Take(const ThreadToken& thread) {
  absl::Status failure = std::exchange(untold_, absl::OkStatus());
  const auto own = std::find_if(untold_by_thread_.begin(), untold_by_thread_.end(),
                                [&](const auto& entry) { return SameThread(entry.first, thread); });
  if (own == untold_by_thread_.end()) return failure;
  failure = std::move(own->second);
  untold_by_thread_.erase(own);
  return failure;
}

}  // namespace inlog::internal
