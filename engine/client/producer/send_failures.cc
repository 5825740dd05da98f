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

bool SendFailures::Gap::IsFor(const ThreadToken& sender) const {
  return !thread || SameThread(*thread, sender);
}

void SendFailures::AddGap(const TopicPartition& partition, const absl::Status& refusal,
                          const std::vector<ThreadToken>& senders) {
  std::erase_if(gaps_, [&](const Gap& gap) {
    const auto is_for = [&](const ThreadToken& sender) { return gap.IsFor(sender); };
    return (gap.thread && gap.thread->expired()) ||
           (gap.partition == partition && std::ranges::any_of(senders, is_for));
  });
  gaps_.push_back({partition, std::nullopt, refusal});
  for (const ThreadToken& sender : senders) gaps_.push_back({partition, sender, refusal});
}

absl::Status SendFailures::FindGap(const TopicPartition& partition) {
  const auto applies = [&](const Gap& gap) {
    return gap.partition == partition && gap.IsFor(ThisThread());
  };
  const auto found = std::ranges::find_if(gaps_, applies);
  if (found == gaps_.end()) return absl::OkStatus();
  const absl::Status refusal =
      WithContext(found->refusal, "an earlier Send to " + partition.ToString() + " failed");
  std::erase_if(gaps_, applies);
  return WithMayBeWritten(refusal, false);
}

absl::Status SendFailures::Take(const ThreadToken& thread) {
  unheard_ = absl::OkStatus();
  // A gap whose failure has not reached Add yet is not reported by this call, so it must stay.
  const bool reports = !untold_.ok();
  std::erase_if(gaps_, [&](const Gap& gap) { return gap.thread ? gap.IsFor(thread) : reports; });
  absl::Status failure = std::exchange(untold_, absl::OkStatus());
  const auto own = std::find_if(untold_by_thread_.begin(), untold_by_thread_.end(),
                                [&](const auto& entry) { return SameThread(entry.first, thread); });
  if (own == untold_by_thread_.end()) return failure;
  failure = std::move(own->second);
  untold_by_thread_.erase(own);
  return failure;
}

}  // namespace inlog::internal
