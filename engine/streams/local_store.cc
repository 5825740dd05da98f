#include "streams/local_store.h"

#include <algorithm>

#include "base/check.h"
#include "inlog/status_macros.h"
#include "streams/errors.h"

namespace inlog::streams::internal {

LocalStore::~LocalStore() {
  is_closing_ = true;
  changed_.Notify();
  if (task_ != nullptr) task_->Join();
}

absl::Status LocalStore::StartSaving(std::vector<StoreWrite> writes) {
  // So that a thread with many small stores does not start a thread for each.
  constexpr size_t kRowsForAThreadMin = 1024;
  INLOG_DCHECK(std::ranges::is_sorted(writes, {}, &StoreWrite::key));
  INLOG_RETURN_IF_ERROR(FinishSaving());
  saving_ = std::move(writes);
  const bool is_large = saving_.size() >= kRowsForAThreadMin;
  if (is_large && task_ == nullptr)
    task_ = runtime_.Spawn("inlog-save", [this] { Serve(); }).value_or(nullptr);
  if (!is_large || task_ == nullptr) {
    Save();
    return FinishSaving();
  }
  is_saving_ = true;
  changed_.Notify();
  return absl::OkStatus();
}

void LocalStore::Save() {
  outcome_.Update(Catch([&] { outcome_ = saved_->Write(saving_); }));
}

void LocalStore::Serve() {
  const auto is_called = [&] { return is_saving_ || is_closing_; };
  while (runtime_.Await(changed_, Instant::Never(), is_called).ok() && is_saving_) {
    Save();
    is_saving_ = false;
    changed_.Notify();
  }
}

absl::Status LocalStore::FinishSaving() {
  if (is_saving_)
    INLOG_RETURN_IF_ERROR(runtime_.Await(changed_, Instant::Never(), [&] { return !is_saving_; }));
  if (outcome_.ok()) saving_ = std::vector<StoreWrite>();
  return outcome_;
}

absl::StatusOr<std::optional<std::string>> LocalStore::Get(std::string_view key) {
  const auto found = std::partition_point(saving_.begin(), saving_.end(),
                                          [&](const StoreWrite& write) { return write.key < key; });
  if (found != saving_.end() && found->key == key) return found->value;
  return saved_->Get(key);
}

absl::Status LocalStore::ScanRange(const KeyRange& range, const Visitor& visit) {
  INLOG_RETURN_IF_ERROR(FinishSaving());
  return saved_->ScanRange(range, visit);
}

absl::Status LocalStore::Write(std::span<const StoreWrite> writes) {
  INLOG_RETURN_IF_ERROR(FinishSaving());
  return saved_->Write(writes);
}

}  // namespace inlog::streams::internal
