// The partition's part in an append with a condition on its key. keys/key_condition.h has the rest.
#include "base/check.h"
#include "base/errors.h"
#include "broker/partition.h"

namespace inlog::internal {

const absl::Status& KeyCheck::Outdated() {
  // Never destroyed, because threads may still append during exit.
  static const auto* const kOutdated =
      new absl::Status(absl::AbortedError("the key may have been written since it was checked"));
  return *kOutdated;
}

absl::Status NoKeyIndex(std::string_view topic) {
  return Error(Reason::kMisuse, "topic %s has no key index: give it the setting key.index=true",
               topic);
}

absl::StatusOr<KeyCheck> Partition::BeginKeyCheck(uint64_t hash) const {
  const Lock lock(mutex_);
  if (!config_.log.key_index) return NoKeyIndex(name_.topic);
  const std::shared_ptr<Replica>& leader = replicas_.leader();
  if (leader == nullptr) return KeyCheck();
  return KeyCheck{hash, generation(), {leader, contents_}, leader->end(), KeyEndLocked(hash)};
}

Offset Partition::KeyEndLocked(uint64_t hash) const {
  const Offset end = replicas_.leader()->end();
  return recent_keys_ == nullptr ? end : recent_keys_->EndOf(hash, end);
}

Partition::AppendResult Partition::IfKeyUnchangedLocked(const KeyCheck* check,
                                                        absl::FunctionRef<AppendResult()> append) {
  // Without a leader, `append` holds the batch back.
  if (check == nullptr || replicas_.leader() == nullptr) return append();
  const Generation checked = check->generation;
  // A copy, because the caller may leave while `append` has released the lock.
  const uint64_t hash = check->hash;
  if (checked != generation() || KeyEndLocked(hash) > check->log_end) return KeyCheck::Outdated();

  const Offset base = replicas_.leader()->end();
  AppendResult result = append();
  if (result.ok() && result->has_value() && (*result)->offsets.start == base &&
      checked == generation()) {
    if (recent_keys_ == nullptr) recent_keys_ = std::make_unique<RecentKeys>();
    recent_keys_->Note(hash, (*result)->offsets);
  }
  return result;
}

void Partition::HoldBackUnchecked() {
  const Lock lock(mutex_);
  ++unchecked_holds_;
}

void Partition::ReleaseUnchecked() {
  const Lock lock(mutex_);
  INLOG_CHECK(unchecked_holds_ > 0);
  if (--unchecked_holds_ == 0) TellWatchers(/*all=*/true);
}

}  // namespace inlog::internal
