#include "client/producer/send_failures.h"

#include <algorithm>

#include "base/errors.h"

namespace inlog::internal {

void SendFailures::Add(const absl::Status& failure, const std::vector<ThreadToken>& senders,
                       bool silent) {
  untold_.Update(failure);
  if (silent) unheard_.Update(failure);
  std::erase_if(untold_by_thread_, [](const auto& entry) { return entry.first.expired(); });
  for (const ThreadToken& sender : senders) {
    const auto same = [&](const auto& entry) { return SameThread(entry.first, sender); };
    if (std::none_of(untold_by_thread_.begin(), untold_by_thread_.end(), same)) {
      untold_by_thread_.emplace_back(sender, failure);
    }
  }
}

void SendFailures::AddGap(const TopicPartition& partition, const absl::Status& refusal,
                          const std::vector<ThreadToken>& senders) {
  for (const ThreadToken& sender : senders) {
    std::erase_if(gaps_, [&](const Gap& gap) {
      return gap.thread.expired() || (SameThread(gap.thread, sender) && gap.partition == partition);
    });
    gaps_.push_back({partition, sender, refusal});
  }
}

absl::Status SendFailures::FindGap(const TopicPartition& partition) {
  const auto own = std::find_if(gaps_.begin(), gaps_.end(), [&](const Gap& gap) {
    return SameThread(gap.thread, ThisThread()) && gap.partition == partition;
  });
  if (own == gaps_.end()) return absl::OkStatus();
  const absl::Status refusal =
      WithContext(own->refusal, "an earlier Send to " + partition.ToString() + " failed");
  gaps_.erase(own);
  return WithMayBeWritten(refusal, false);
}

absl::Status SendFailures::Take(const ThreadToken& thread) {
  unheard_ = absl::OkStatus();
  std::erase_if(gaps_, [&](const Gap& gap) { return SameThread(gap.thread, thread); });
  absl::Status failure = std::exchange(untold_, absl::OkStatus());
  const auto own = std::find_if(untold_by_thread_.begin(), untold_by_thread_.end(),
                                [&](const auto& entry) { return SameThread(entry.first, thread); });
  if (own == untold_by_thread_.end()) return failure;
  failure = std::move(own->second);
  untold_by_thread_.erase(own);
  return failure;
}

}  // namespace inlog::internal
