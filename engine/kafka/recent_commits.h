// Kafka shows a transaction's offsets a moment after it has answered the commit. This remembers the
// partitions that this process has committed, so that describing the group can wait for them.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/lock.h"
#include "inlog/status_macros.h"
#include "inlog/types.h"

namespace inlog::internal::kafka {

// Safe to call from any thread.
class RecentCommits {
 public:
  void Add(const std::string& group, std::span<const CommittedOffset> offsets) {
    const ScopedLock lock(mutex_);
    ++commits_;
    for (const CommittedOffset& offset : offsets) groups_[group][offset.partition] = commits_;
  }

  // Calls `wait` with the group's partitions, if there are any. If it succeeds, forgets them.
  absl::Status Await(const std::string& group,
                     absl::FunctionRef<absl::Status(std::vector<TopicPartition>)> wait) {
    ScopedLock lock(mutex_);
    if (!groups_.contains(group)) return absl::OkStatus();
    const uint64_t last = commits_;
    std::vector<TopicPartition> partitions;
    for (const auto& [partition, commit] : groups_[group]) partitions.push_back(partition);
    lock.unlock();
    INLOG_RETURN_IF_ERROR(wait(std::move(partitions)));
    lock.lock();
    std::erase_if(groups_[group], [&](const auto& entry) { return entry.second <= last; });
    if (groups_[group].empty()) groups_.erase(group);
    return absl::OkStatus();
  }

 private:
  std::mutex mutex_;
  uint64_t commits_ INLOG_GUARDED_BY(mutex_) = 0;
  // The number of each partition's last commit.
  std::map<std::string, std::map<TopicPartition, uint64_t>> groups_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal::kafka
