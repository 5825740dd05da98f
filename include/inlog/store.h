// An ordered key-value store: RocksDB on a real disk, and an in-memory store in the testing kit.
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

// Open one with Runtime::OpenStore. Safe to call from any thread.
class Store {
 public:
  // Returns false to stop the scan. The views are valid only during the call. A visitor must not
  // call the store.
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;

  virtual ~Store() = default;

  // Returns kCorruption if the store opened without its last acknowledged write, because damage had
  // destroyed that write and no other. Otherwise OK. Any other damage makes opening or reading fail
  // with kCorruption.
  virtual absl::Status LossAtOpen() const { return absl::OkStatus(); }

  virtual absl::StatusOr<std::optional<std::string>> Get(std::string_view key) = 0;

  // These visit the keys in `range`, or those that start with `prefix`, in bytewise order.
  virtual absl::Status ScanRange(const KeyRange& range, const Visitor& visit) = 0;
  absl::Status Scan(std::string_view prefix, const Visitor& visit);

  // Applies all of `writes` in order, or none of them, and returns once they would survive a power
  // cut. After kDiskFull or kOutOfResources nothing was applied, and a later Write can succeed.
  // After any other error, writes fail until the store is reopened. Only then can you see whether
  // the failed writes were applied.
  virtual absl::Status Write(std::span<const StoreWrite> writes) = 0;
};

}  // namespace inlog
