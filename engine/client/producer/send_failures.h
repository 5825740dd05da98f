// The failed Sends that Flush has yet to report.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "inlog/types.h"

namespace inlog::internal {

// Identifies a thread, and expires when that thread ends.
using ThreadToken = std::weak_ptr<const void>;
inline const std::shared_ptr<const void>& ThisThread() {
  // exit() destroys the thread's token before the globals, whose destructors may still Send. Those
  // calls share a token that is never destroyed.
  static constinit thread_local bool destroyed = false;
  struct Own {
    ~Own() { destroyed = true; }
    const std::shared_ptr<const void> token = std::make_shared<char>();
  };
  if (destroyed) [[unlikely]] {
    static const auto* const last = new std::shared_ptr<const void>(std::make_shared<char>());
    return *last;
  }
  thread_local const Own own;
  return own.token;
}

// Threads can share a producer, and one thread's Flush must not hide the failure of another
// thread's Send. So a failure is reported to the next Flush, and also to the next Flush of each
// thread that sent the records. Guarded by the producer's lock.
class SendFailures {
 public:
  // `silent` means that some of the records had no callback.
  void Add(const absl::Status& failure, const std::vector<ThreadToken>& senders, bool silent);
  absl::Status Take(const ThreadToken& thread);
  // The first failure that neither a Flush nor a callback has reported.
  const absl::Status& unheard() const { return unheard_; }

  // After records are refused, the producer's next Send to that partition fails too, through
  // TakeGap. So does the next Send of each thread that sent them, because the threads may be
  // independent senders. This prevents a gap that a sender does not know about. Take also reports
  // the failure, and so clears the producer's gaps and the thread's.
  void AddGap(const TopicPartition& partition, const absl::Status& refusal,
              const std::vector<ThreadToken>& senders);
  absl::Status TakeGap(const TopicPartition& partition) {
    return gaps_.empty() ? absl::OkStatus() : FindGap(partition);
  }

 private:
  struct Gap {
    TopicPartition partition;
    // Unset: whichever thread sends next.
    std::optional<ThreadToken> thread;
    absl::Status refusal;

    bool IsFor(const ThreadToken& sender) const;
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

// Adds the calling thread to `senders`, unless it is there. `last` makes the usual case quick.
inline void NoteSender(std::vector<ThreadToken>& senders, const void*& last) {
  const std::shared_ptr<const void>& thread = ThisThread();
  if (std::exchange(last, thread.get()) == thread.get()) [[likely]]
    return;
  const auto same = [&](const ThreadToken& sender) { return SameThread(sender, thread); };
  if (std::none_of(senders.begin(), senders.end(), same)) senders.emplace_back(thread);
}

}  // namespace inlog::internal
