// The store that holds an engine's topics, epochs and committed offsets.
#pragma once

#include <memory>

#include "env/reporter.h"
#include "inlog/store.h"

namespace inlog::internal {

// Reports a failure that is final. Safe to call from any thread.
class MetadataStore final : public Store {
 public:
  MetadataStore(std::unique_ptr<Store> store, Reporter& reporter)
      : store_(std::move(store)), reporter_(reporter) {}

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    return store_->Get(key);
  }
  absl::Status Scan(std::string_view prefix, const Visitor& visit) override {
    return store_->Scan(prefix, visit);
  }
  absl::Status Write(std::span<const StoreWrite> writes) override;

  // Nothing may be using it, now or later.
  void Close() { store_.reset(); }

 private:
  std::unique_ptr<Store> store_;
  Reporter& reporter_;
  std::atomic<bool> failed_{false};
};

}  // namespace inlog::internal
