// The failed Sends that Flush has yet to report.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace inlog::internal {

// Stands for the calling thread, and expires with it.
using ThreadToken = std::weak_ptr<const void>;
const std::shared_ptr<const void>& ThisThread();

// Threads share a producer, and one's Flush must not swallow the failure of another's Send. So a
// failure goes to the next Flush, and also to the next Flush of each thread that sent the records.
class SendFailures {
 public:
  void Add(const absl::Status& failure, const std::vector<ThreadToken>& senders);
  absl::Status Take(const ThreadToken& thread);

 private:
  absl::Status untold_;
  std::vector<std::pair<ThreadToken, absl::Status>> untold_by_thread_;
};

inline bool SameThread(const ThreadToken& a, const ThreadToken& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace inlog::internal
