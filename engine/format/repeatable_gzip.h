// gzip output that is the same in every run.
#pragma once

#include <atomic>

namespace inlog::internal {

// At levels 1 and 2, ISA-L uses its stream's address as one of the hashes. The same records then
// sometimes compress to other bytes, which are just as valid, and a seed would not replay. While an
// object of this class exists, the whole process compresses at level 0, which has no such flaw.
class RepeatableGzip {
 public:
  RepeatableGzip() { ++count_; }
  ~RepeatableGzip() { --count_; }
  RepeatableGzip(const RepeatableGzip&) = delete;
  RepeatableGzip& operator=(const RepeatableGzip&) = delete;

  static bool IsWanted() { return count_ > 0; }

 private:
  static constinit std::atomic<int> count_;
};

}  // namespace inlog::internal
