// The failed Sends that Flush has yet to report.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "inlog/types.h"

namespace inlog::internal {

// Stands for the calling thread, and expires with it.
using ThreadToken = std::weak_ptr<const void>;
inline const std::shared_ptr<const void>& ThisThread() {
  thread_local const std::shared_ptr<const void> token = std::make_shared<char>();
  return token;
}

// Threads share a producer, and one's Flush must not swallow the failure of another's Send. So a
// failure goes to the next Flush, and also to the next Flush of each thread that sent the records.
class SendFailures {
 public:
  // With `silent`, some of the records had no callback.
  void Add(const absl::Status& failure, const std::vector<ThreadToken>& senders, bool silent);
  absl::Status Take(const ThreadToken& thread);
  // The first that neither a Flush nor a callback has told of.
  const absl::Status& unheard() const { return unheard_; }

  // A thread whose records were refused must hear of it before it sends more to that partition, or
  // it would leave a gap without knowing. Take tells it too.
  void AddGap(const TopicPartition& partition, const absl::Status& refusal,
              const std::vector<ThreadToken>& senders);
  absl::Status TakeGap(const TopicPartition& partition) {
    return gaps_.empty() ? absl::OkStatus() : FindGap(partition);
  }

 private:
  struct Gap {
    TopicPartition partition;
    ThreadToken thread;
    absl::Status refusal;
  };

  absl::Status FindGap(const TopicPartition& partition);

  std::vector<Gap> gaps_;
  absl::Status unheard_;
  absl::Status untold_;
  std::vector<std::pair<ThreadToken, absl::Status>> untold_by_thread_;
};

inline bool SameThread(const ThreadToken& a, const ThreadToken& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace inlog::internal
