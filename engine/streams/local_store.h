#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlog/runtime.h"
#include "inlog/store.h"

namespace inlog::streams::internal {

// A task's view of the Store that has its committed rows. A large commit is saved on another thread
// while the task goes on, and the calls of Store behave as if that were done. For one thread.
class LocalStore final : public Store {
 public:
  LocalStore(Runtime& runtime, std::shared_ptr<Store> saved)
      : runtime_(runtime), saved_(std::move(saved)) {}
  ~LocalStore() override;

  // `writes` are sorted by key. Waits for the earlier ones.
  absl::Status StartSaving(std::vector<StoreWrite> writes);
  // After an error, all saving fails.
  absl::Status FinishSaving();
  // For other threads. It lacks the rows that are being saved.
  const std::shared_ptr<Store>& saved() const { return saved_; }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override;
  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override;
  absl::Status Write(std::span<const StoreWrite> writes) override;

 private:
  void Save();
  void Serve();

  Runtime& runtime_;
  const std::shared_ptr<Store> saved_;
  std::vector<StoreWrite> saving_;
  absl::Status outcome_;
  // While this is set, the task reads saving_ and owns outcome_.
  std::atomic<bool> is_saving_ = false;
  std::atomic<bool> is_closing_ = false;
  Signal changed_{"the rows of a streams commit"};
  // It stays between commits, because each new thread would keep memory in the allocator.
  std::shared_ptr<Task> task_;
};

}  // namespace inlog::streams::internal
