// Reading records, alone or as a member of a group.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/assignor.h"
#include "inlog/producer.h"
#include "inlog/record.h"
#include "inlog/types.h"

namespace inlog {

// Where to begin in a partition for which the group has no committed offset.
enum class StartFrom : uint8_t {
  kEarliest,
  kLatest,   // The end as of Subscribe or Assign, so nothing that is written later is missed.
  kNowhere,  // Poll fails with kNoCommittedOffset until the application seeks.
};

struct ConsumerOptions {
  // Up to 255 bytes. Empty: no group, so no Subscribe and no Commit.
  std::string group{};
  StartFrom start_from = StartFrom::kEarliest;
  Isolation isolation = Isolation::kReadCommitted;
  // Commits what earlier polls returned: inside Poll once the interval is up, before giving up a
  // partition, and in Close(). Such a consumer cannot take part in a transaction.
  bool auto_commit = false;
  absl::Duration auto_commit_interval = absl::Seconds(5);
  // The most that one Poll returns. It returns at least one record however large that is.
  size_t max_poll_records = 500;
  size_t max_poll_bytes = size_t{50} << 20;

  // Shown when the group is described.
  std::string client_id{};
  // Makes the member static: when it closes, its partitions wait for `session_timeout` for a
  // consumer with the same instance id, also across a restart of the engine.
  std::string instance_id{};
  absl::Duration session_timeout = absl::Seconds(45);
  // A member that spends longer than this between polls is evicted.
  absl::Duration max_poll_interval = absl::Minutes(5);
  Assignor assignor = StickyAssignor();

  // For event loops. Once Poll has returned no records, this is called when the next Poll has work
  // to do: records, an error or a rebalance. It runs on the engine's delivery thread, must not call
  // the consumer, and is not running or called again once Close() has returned.
  std::function<void()> on_ready{};
};

// These run on the consumer's thread, inside Poll, Unsubscribe or Close, with just the partitions
// that change. They may call any method of the consumer but those that poll, subscribe or close.
struct RebalanceCallbacks {
  using Callback = std::function<void(const std::vector<TopicPartition>& partitions)>;

  // Before the first record of these partitions is returned. The place to Seek.
  Callback on_assigned{};
  // While the member still holds them. The place to Commit.
  Callback on_revoked{};
  // The member was evicted or the topic deleted, so it is too late to commit.
  Callback on_lost{};
};

// Belongs to one thread at a time; only Wake() may be called from any. A consumer may outlive its
// engine, and then returns kClosed.
class Consumer {
 public:
  // Leaves the group without committing or calling back. Prefer Close().
  virtual ~Consumer() = default;

  // Joins the group, or changes the subscription. Partitions arrive and leave inside Poll.
  absl::Status Subscribe(std::vector<std::string> topics) {
    return Subscribe(std::move(topics), {});
  }
  virtual absl::Status Subscribe(std::vector<std::string> topics, RebalanceCallbacks callbacks) = 0;
  // Subscribes to every topic, present or future, whose whole name matches `pattern`: an ECMAScript
  // regular expression of up to 1024 bytes, without back-references.
  absl::Status SubscribePattern(std::string_view pattern) { return SubscribePattern(pattern, {}); }
  virtual absl::Status SubscribePattern(std::string_view pattern, RebalanceCallbacks callbacks) = 0;
  // Reads exactly these partitions, without joining the group. Those already held keep their
  // positions. Such a consumer can commit only while its group has no members.
  virtual absl::Status Assign(std::vector<TopicPartition> partitions) = 0;
  // Gives up every partition, and leaves the group.
  virtual absl::Status Unsubscribe() = 0;
  // The partitions held, sorted.
  virtual std::vector<TopicPartition> assignment() const = 0;

  // Returns as soon as there are records, or with none after `timeout` or a Wake(). Partitions take
  // turns. Every batch's checksum is verified, and no key or value is copied.
  //
  // An error costs no records. A damaged partition gives kCorruption on each of its turns, until
  // the application seeks past the status's UnreadableRange() or pauses it. If records were deleted
  // before the consumer came to them, it gets kOffsetOutOfRange once, with their range, and goes
  // on.
  virtual absl::StatusOr<Records> Poll(absl::Duration timeout) = 0;
  // Makes the current Poll return, or else the next one.
  virtual void Wake() = 0;

  // These need the partition to be held, or they fail with kNotAssigned.
  //
  // An offset outside the log fails with kOffsetOutOfRange; its end is inside.
  virtual absl::Status Seek(const TopicPartition& partition, Offset offset) = 0;
  // Fails with kStalePosition if the records before `position` are not those that were read.
  virtual absl::Status Seek(const TopicPartition& partition, const Position& position) = 0;
  // To the first record whose timestamp is at or after `time`, or to the end if there is none.
  virtual absl::Status SeekToTime(const TopicPartition& partition, absl::Time time) = 0;
  virtual absl::Status SeekToBeginning(const TopicPartition& partition) = 0;
  virtual absl::Status SeekToEnd(const TopicPartition& partition) = 0;
  // Where the next Poll will read.
  virtual absl::StatusOr<Position> GetPosition(const TopicPartition& partition) = 0;
  // The end offset minus the position.
  virtual absl::StatusOr<int64_t> Lag(const TopicPartition& partition) = 0;
  // A paused partition stays held and keeps its position. Giving it up forgets the pause.
  virtual absl::Status Pause(const TopicPartition& partition) = 0;
  virtual absl::Status Resume(const TopicPartition& partition) = 0;

  // These work on any partition, and move no position.
  //
  // The first offset, and the end of what this consumer can see.
  virtual absl::StatusOr<OffsetRange> Offsets(const TopicPartition& partition) = 0;
  // The first record whose timestamp is at or after `time`, to the millisecond.
  virtual absl::StatusOr<std::optional<Offset>> OffsetForTime(const TopicPartition& partition,
                                                              absl::Time time) = 0;
  // All records in `range` that exist now. Waits only for a failover. Takes about 120 bytes of
  // memory for each.
  virtual absl::StatusOr<Records> Read(const TopicPartition& partition, OffsetRange range) = 0;
  virtual absl::StatusOr<std::optional<CommittedOffset>> Committed(
      const TopicPartition& partition) = 0;

  // Commits the position of every partition held, and returns once that would survive a power cut.
  // All or none: a member that has lost one of the partitions gets kNotAssigned.
  virtual absl::Status Commit() = 0;
  virtual absl::Status Commit(std::vector<CommittedOffset> offsets) = 0;
  // The same without blocking. Commits take effect in the order of their calls. If this returns OK,
  // `done` (which may be null) runs exactly once with the outcome, on the delivery thread.
  virtual absl::Status CommitAsync(DoneCallback done) = 0;
  virtual absl::Status CommitAsync(std::vector<CommittedOffset> offsets, DoneCallback done) = 0;

  // Calls on_revoked, commits if auto_commit is set, waits for earlier commits and leaves the
  // group. Further calls return kClosed, but for Close() itself.
  virtual absl::Status Close() = 0;
};

}  // namespace inlog
