// How the state of an unfinished record changes.
//
//   available -> acquired -> finished
//       ^           |-> available   the lock expired, or the member left
//       '- delayed <|               released or postponed
//                   '-> parked, or available as a dead letter
//
// When a member dies, nobody knows which of its records is to blame. So a crash makes them
// *suspects*, and costs them no attempt. The group stores that a member holds a suspect before it
// hands the suspect out. After a second crash a suspect is *isolated*: members hold no other
// suspect while they hold it. A third crash therefore has only one suspect to blame.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "metadata/share_tables.h"
#include "share/context.h"
#include "share/log_reader.h"

namespace inlog::internal {

// An UnfinishedRange, with the state that is not stored.
struct LiveRange : UnfinishedRange {
  bool is_suspect() const { return crashes > 0 && !is_dead_letter; }
  bool is_isolated() const { return crashes > 1 && !is_dead_letter; }
  bool is_set_aside() const { return is_dead_letter || state == State::kParked; }

  // When the lock or the delay ends.
  Instant deadline = Instant::Never();
  // If not null, the records are fetched->views from `index` on.
  std::shared_ptr<const FetchedRecords> fetched{};
  size_t index = 0;
  // The next record with this key, if any.
  std::optional<Offset> next_of_key{};
  // Not zero while a transaction that accepts the records is being decided. The lock cannot expire
  // meanwhile. Once the decision is being written, the rows leave the range out.
  uint64_t transaction = 0;
  bool left_out = false;
};

// Each method changes a range of a partition of `topic`.
class Transitions {
 public:
  Transitions(const ShareContext& context, const std::string& topic)
      : context_(context), topic_(topic) {}

  // Sets the deadline of a range that was loaded from its row.
  void Restore(LiveRange& range) const;
  void Acquire(LiveRange& range, MemberToken owner) const;
  void Renew(LiveRange& range) const;
  // Unless `delay` is set, the records wait for the group's back-off.
  void Release(LiveRange& range, std::optional<absl::Duration> delay, std::string error) const;
  void Postpone(LiveRange& range, absl::Duration delay) const;
  void Reject(LiveRange& range, std::string error) const;
  // The lock or the delay has ended.
  void Expire(LiveRange& range) const;
  // The member that held the records has died.
  void NoteCrash(LiveRange& range) const;
  void Retry(LiveRange& range) const;

 private:
  // Takes the range from its owner.
  void AvailableAfter(LiveRange& range, absl::Duration delay) const;
  void Fail(LiveRange& range, absl::Duration delay, std::string error) const;
  void StartWait(LiveRange& range, absl::Duration length) const;

  const ShareContext& context_;
  const std::string& topic_;
};

}  // namespace inlog::internal
