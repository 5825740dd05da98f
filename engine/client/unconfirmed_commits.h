// A consumer's commits whose outcome it has not seen yet. An aborted transaction rewinds the
// consumer to its last commit, and a commit counts as that only once it is known to be stored.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

namespace inlog::internal {

// `Offset` is one partition's part of a commit. Only the consumer's thread may use it.
template <typename Offset>
class UnconfirmedCommits {
 public:
  // Call it once, from any thread, with whether the commit was stored.
  using Confirm = std::function<void(bool stored)>;

  bool empty() const { return commits_.empty(); }

  Confirm Add(std::vector<Offset> offsets) {
    const auto state = std::make_shared<std::atomic<State>>(State::kUnknown);
    commits_.push_back({std::move(offsets), state});
    return [state](bool stored) { *state = stored ? State::kStored : State::kFailed; };
  }

  // Calls `apply` with each offset that is now known to be stored, in the order of the commits.
  template <typename Apply>
  void TakeStored(const Apply& apply) {
    for (; !empty() && *commits_.front().state != State::kUnknown; commits_.pop_front()) {
      if (*commits_.front().state == State::kFailed) continue;
      for (const Offset& offset : commits_.front().offsets) apply(offset);
    }
  }

  // For a partition that is assigned anew, and so starts from the group's latest commit.
  template <typename Predicate>
  void Forget(const Predicate& matches) {
    for (Commit& commit : commits_) std::erase_if(commit.offsets, matches);
  }

 private:
  enum class State : uint8_t { kUnknown, kStored, kFailed };
  struct Commit {
    std::vector<Offset> offsets;
    std::shared_ptr<std::atomic<State>> state;
  };

  std::deque<Commit> commits_;
};

// The approximate memory that an asynchronous commit holds, for CallbackQueue::StartAsync.
template <typename Offset>
size_t CommitBytes(const std::vector<Offset>& offsets) {
  size_t bytes = 0;
  for (const Offset& offset : offsets) bytes += 128 + (2 * offset.metadata.size());
  return bytes;
}

}  // namespace inlog::internal
