// Appends a batch on the condition that its key's last record is at a given offset.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "broker/partition.h"

namespace inlog::internal {

// It finds the key's last record without the partition's lock. The partition then appends only if
// the key cannot have been written meanwhile, and otherwise the new offsets are searched too.
// Belongs to one append.
class KeyCondition {
 public:
  // Fails unless `records` all have the same key, and `expected` could be its offset.
  static absl::Status Check(std::span<const Record> records, Offset expected);

  // The arguments must outlive this object.
  KeyCondition(Partition& partition, std::string_view key, Offset expected);

  // As Partition::Append. It also returns nullopt while the key's last record is undecided, because
  // its transaction is open or because it is not yet acknowledged. May wait for the disk.
  absl::StatusOr<std::optional<AppendInfo>> Append(BatchBuilder& batch, WriteRequest request,
                                                   const std::shared_ptr<Watcher>& watcher);
  // Adds the cause to the error of an append that timed out waiting for a transaction.
  absl::Status Explain(const absl::Status& failure) const;

 private:
  struct LastRecord {
    Offset offset = kNoRecord;
    LeaderEpoch epoch = kNoEpoch;
    std::optional<int64_t> open_producer{};
  };
  enum class Verdict : uint8_t { kHolds, kWait, kLookAgain };

  // The key's last record at or after `start`.
  absl::StatusOr<LastRecord> FindLast(const KeyCheck& check, Offset start) const;
  // Fails with kUnexpectedKeyOffset if the condition is false.
  absl::StatusOr<Verdict> Judge(const LastRecord& last, const WriteRequest& request,
                                const std::shared_ptr<Watcher>& watcher);

  Partition& partition_;
  const std::string_view key_;
  const uint64_t hash_;
  const Offset expected_;
  bool waits_for_transaction_ = false;
};

}  // namespace inlog::internal
