#include "keys/key_condition.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"
#include "keys/key_search.h"

namespace inlog::internal {
namespace {

std::string DescribeLast(Offset offset) {
  return offset == kNoRecord ? "no record" : Formatted("its last record at offset %d", offset);
}

}  // namespace

absl::Status KeyCondition::Check(std::span<const Record> records, Offset expected) {
  if (expected < kNoRecord) {
    return Error(Reason::kInvalidArgument,
                 "expected_key_offset must be an offset or kNoRecord, not %d", expected);
  }
  const NullableBytes key = records.front().key;
  if (!key) return Error(Reason::kInvalidArgument, "expected_key_offset needs a record with a key");
  if (std::ranges::all_of(records, [&](const Record& record) { return record.key == key; }))
    return absl::OkStatus();
  return Error(Reason::kInvalidArgument,
               "expected_key_offset needs all records of a batch to have the same key");
}

KeyCondition::KeyCondition(Partition& partition, std::string_view key, Offset expected)
    : partition_(partition),
      key_(key),
      hash_(HashKey(partition.topic_id(), key)),
      expected_(expected) {}

absl::StatusOr<std::optional<AppendInfo>> KeyCondition::Append(
    BatchBuilder& batch, WriteRequest request, const std::shared_ptr<Watcher>& watcher) {
  // After so many outdated checks, writers without a condition have to wait for this one.
  constexpr int kOutdatedMax = 3;
  int outdated = 0;
  const absl::Cleanup release = [&] {
    if (outdated >= kOutdatedMax) partition_.ReleaseUnchecked();
  };
  // Before the search, so that the end of a transaction cannot be missed.
  if (watcher != nullptr) partition_.WatchChanges(watcher);
  waits_for_transaction_ = false;
  // In this generation, the condition holds for the offsets before `held_end`.
  std::optional<ReadablePartition::Generation> held_in;
  Offset held_end = 0;
  for (SearchRetries retries;;) {
    INLOG_ASSIGN_OR_RETURN(const KeyCheck check, partition_.BeginKeyCheck(hash_));
    if (check.leader.replica != nullptr) {
      const bool continues = held_in == check.generation;
      const absl::StatusOr<LastRecord> last = FindLast(check, continues ? held_end : 0);
      if (!last.ok() && retries.Allow(partition_, check.generation, last.status())) continue;
      INLOG_RETURN_IF_ERROR(last.status());
      if (!continues || last->offset != kNoRecord) {
        INLOG_ASSIGN_OR_RETURN(const Verdict verdict, Judge(*last, request, watcher));
        if (verdict == Verdict::kWait) return std::nullopt;
        if (verdict == Verdict::kLookAgain) continue;
      }
      held_in = check.generation;
      held_end = check.log_end;
    }
    request.key_check = &check;
    absl::StatusOr<std::optional<AppendInfo>> appended = partition_.Append(batch, request, watcher);
    if (appended.ok() || appended.status() != KeyCheck::Outdated()) return appended;
    if (++outdated == kOutdatedMax) partition_.HoldBackUnchecked();
  }
}

absl::StatusOr<KeyCondition::LastRecord> KeyCondition::FindLast(const KeyCheck& check,
                                                                Offset start) const {
  const KeyLookup lookup{
      hash_, {std::max(start, partition_.start_offset()), check.key_end}, Direction::kBackward, 1};
  LastRecord last;
  INLOG_RETURN_IF_ERROR(SearchKey({partition_, check.leader}, key_, lookup, check.log_end,
                                  kNoMarker, [&](const FoundRecord& found) {
                                    last = {found.view.offset, found.view.leader_epoch,
                                            found.open_producer};
                                    return false;
                                  }));
  return last;
}

absl::StatusOr<KeyCondition::Verdict> KeyCondition::Judge(const LastRecord& last,
                                                          const WriteRequest& request,
                                                          const std::shared_ptr<Watcher>& watcher) {
  if (last.open_producer &&
      (request.transaction == nullptr || request.transaction->stamp().id != *last.open_producer)) {
    waits_for_transaction_ = true;
    return Verdict::kWait;
  }
  if (last.offset == expected_) return Verdict::kHolds;
  if (last.offset != kNoRecord) {
    // The caller will want to read the winning record, and a failover could still take it away.
    const absl::StatusOr<Partition::AckState> state =
        partition_.CheckAck({{last.offset, last.offset + 1}, last.epoch}, AckLevel::kAll, watcher);
    if (!state.ok()) return WithMayBeWritten(state.status(), false);
    if (*state == Partition::AckState::kPending) return Verdict::kWait;
    if (*state == Partition::AckState::kLost) return Verdict::kLookAgain;
  }
  return WithActualKeyOffset(
      Error(Reason::kUnexpectedKeyOffset, "the key %s has %s in %s, but was expected to have %s",
            Quoted(key_), DescribeLast(last.offset), partition_.name().ToString(),
            DescribeLast(expected_)),
      last.offset);
}

absl::Status KeyCondition::Explain(const absl::Status& failure) const {
  if (!waits_for_transaction_ || ReasonOf(failure) != Reason::kTimedOut) return failure;
  return Reworded(failure, Formatted("%s: an open transaction has written the key %s",
                                     failure.message(), Quoted(key_)));
}

}  // namespace inlog::internal
