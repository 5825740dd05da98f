// Tells a reader which batches belong to aborted transactions. It copies entries from the log's
// TransactionTable in bulk, so the reader seldom takes the table's lock.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "base/check.h"
#include "log/log_contents.h"

namespace inlog::internal {

// Belongs to one thread.
class AbortFilter {
 public:
  // `log` may be a different replica from the one that is read, but must not be behind that
  // replica.
  explicit AbortFilter(std::shared_ptr<const LogContents> log) : log_(std::move(log)) {}

  bool Covers(Offset offset) const { return offset >= covered_.start && offset < covered_.end; }
  // Loads the aborted transactions for at least the first offset of `offsets`. No transaction may
  // be open within `offsets`.
  void Cover(OffsetRange offsets) {
    INLOG_DCHECK(offsets.start < offsets.end);
    covered_ = {offsets.start, log_->transactions().Overlapping(offsets, ahead_)};
    std::sort(ahead_.begin(), ahead_.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    next_ = 0;
    begun_.clear();
  }

  // Requires Covers(offset). After this call, earlier offsets are no longer covered.
  bool IsAborted(int64_t producer_id, Offset offset) {
    INLOG_DCHECK(Covers(offset));
    covered_.start = offset;
    if (!begun_.empty())
      std::erase_if(begun_,
                    [&](const AbortedTransaction* entry) { return entry->marker <= offset; });
    for (; next_ < ahead_.size() && ahead_[next_].first <= offset; ++next_) {
      if (ahead_[next_].marker > offset) begun_.push_back(&ahead_[next_]);
    }
    return std::any_of(begun_.begin(), begun_.end(), [&](const AbortedTransaction* entry) {
      return entry->producer_id == producer_id;
    });
  }

 private:
  const std::shared_ptr<const LogContents> log_;
  OffsetRange covered_;
  std::vector<AbortedTransaction> ahead_;
  size_t next_ = 0;
  std::vector<const AbortedTransaction*> begun_;
};

}  // namespace inlog::internal
