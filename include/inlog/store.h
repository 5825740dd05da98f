// An ordered key-value store: RocksDB on a real disk, its in-memory twin in the testing kit.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace inlog {

struct StoreWrite {
  std::string key{};
  // Null deletes the key.
  std::optional<std::string> value{};
};

// The keys from `first` up to, but not including, `limit`.
struct KeyRange {
  std::string first{};
  // Unset: to the last key.
  std::optional<std::string> limit{};

  static KeyRange WithPrefix(std::string_view prefix);

  bool EndsBefore(std::string_view key) const { return limit && key >= *limit; }
};

// Safe to call from any thread.
class Store {
 public:
  // Returns false to stop the scan. The views last until it returns. It must not call the store.
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;

  virtual ~Store() = default;

  // OK, or kCorruption if damage to its files had taken the last acknowledged write, and only that
  // one, when it was opened. After any other damage it fails to open or to read, with kCorruption.
  virtual absl::Status LossAtOpen() const { return absl::OkStatus(); }

  virtual absl::StatusOr<std::optional<std::string>> Get(std::string_view key) = 0;

  // These visit the keys in `range`, or those that start with `prefix`, in bytewise order.
  virtual absl::Status ScanRange(const KeyRange& range, const Visitor& visit) = 0;
  absl::Status Scan(std::string_view prefix, const Visitor& visit);

  // Applies all of `writes`, in order, or none, and returns once they would survive a power cut.
  // After kDiskFull or kOutOfResources nothing was applied, and writing works again later. Any
  // other error is final until the store is opened again, which shows whether the writes were
  // applied.
  virtual absl::Status Write(std::span<const StoreWrite> writes) = 0;
};

}  // namespace inlog
