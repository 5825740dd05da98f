#include <mutex>

#include "absl/container/btree_map.h"
#include "base/lock.h"
#include "streams/state_store.h"

namespace inlog::streams::internal {
namespace {

using inlog::internal::ScopedLock;

// A Store that keeps its rows in memory. Safe to call from any thread.
class MemoryStore final : public Store {
 public:
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    std::optional<std::string> value;
    const ScopedLock lock(mutex_);
    if (const auto row = rows_.find(key); row != rows_.end()) value = row->second;
    return value;
  }

  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    const ScopedLock lock(mutex_);
    auto row = rows_.lower_bound(range.first);
    while (row != rows_.end() && !range.EndsBefore(row->first) && visit(row->first, row->second))
      ++row;
    return absl::OkStatus();
  }

  absl::Status Write(std::span<const StoreWrite> writes) override {
    const ScopedLock lock(mutex_);
    for (const auto& [key, value] : writes)
      value ? void(rows_.insert_or_assign(key, *value)) : void(rows_.erase(key));
    return absl::OkStatus();
  }

 private:
  std::mutex mutex_;
  absl::btree_map<std::string, std::string, std::less<>> rows_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<Store> NewMemoryStore() { return std::make_shared<MemoryStore>(); }

}  // namespace inlog::streams::internal
