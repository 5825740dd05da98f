// Reading records, alone or as a member of a group.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/assignor.h"
#include "inlog/producer.h"
#include "inlog/record.h"
#include "inlog/types.h"

namespace inlog {

// How a member takes part in a rebalance. Eager members and others cannot be in one group.
enum class RebalanceProtocol : uint8_t {
  // Only the partitions that move are revoked, and a callback runs only if it has partitions.
  kIncremental,
  // The same, but on_assigned runs after every rebalance, even with no partitions. So a member can
  // tell an empty assignment from one that has not arrived yet.
  kCooperative,
  // Every member gives up everything, and only then is any member assigned. Both callbacks run in
  // every rebalance, even with no partitions.
  kEager,
};

struct ConsumerOptions {
  // Up to 255 bytes. Empty: no group, so no Subscribe and no Commit.
  std::string group{};
  StartFrom start_from = StartFrom::kEarliest;
  Isolation isolation = Isolation::kReadCommitted;
  // Commits the records that earlier polls returned: inside Poll once the interval has passed,
  // before giving up a partition, and in Close(). Such a consumer needs a group, and cannot take
  // part in a transaction.
  bool auto_commit = false;
  absl::Duration auto_commit_interval = absl::Seconds(5);
  // Limits on what one Poll returns. A record larger than `max_poll_bytes` is still returned.
  size_t max_poll_records = 500;
  size_t max_poll_bytes = size_t{50} << 20;

  // Shown when the group is described.
  std::string client_id{};
  // Makes the member static. When a static member closes, its partitions are kept for
  // `session_timeout`, even across a restart of the engine, for a consumer with the same instance
  // id.
  std::string instance_id{};
  absl::Duration session_timeout = absl::Seconds(45);
  // A member that spends longer than this between polls is evicted.
  absl::Duration max_poll_interval = absl::Minutes(5);
  Assignor assignor = StickyAssignor();

  // For event loops. Once Poll has returned no records, this is called when the next Poll has work
  // to do: records, an error or a rebalance. It runs on a callback thread, and should only wake the
  // thread that uses the consumer. Once Close() has returned, it is not running on another thread
  // and is never called again.
  std::function<void()> on_ready{};
  // Poll also returns early, with no records, when a position has moved past transaction markers or
  // aborted records only. The application can then commit that position. Ignored on Kafka.
  bool return_on_progress = false;

  // On Kafka, the next three must keep their defaults.
  RebalanceProtocol rebalance_protocol = RebalanceProtocol::kIncremental;
  // The names of built-in assignors that this member accepts too, best first. The group uses one
  // that every member accepts, so it can change its assignor by restarting one member at a time.
  std::vector<std::string> fallback_assignors{};
  // If a live member has the instance id, Subscribe takes its place instead of failing with
  // kInstanceInUse. That member's polls then fail with kFenced.
  bool replace_instance = false;
};

// These callbacks run on the consumer's thread, inside Poll, Unsubscribe or Close. By default
// they get only the partitions that change. They may call any method of the consumer except those
// that poll, subscribe or close.
struct RebalanceCallbacks {
  using Callback = std::function<void(const std::vector<TopicPartition>& partitions)>;

  // Runs before the first record of these partitions is returned. Seek here.
  Callback on_assigned{};
  // Runs before the member gives up these partitions. Commit here.
  Callback on_revoked{};
  // Runs after the member was evicted or the topic was deleted. It is too late to commit.
  Callback on_lost{};
  // These two run after Admin::ResumePartition, for a record that the member reported as stuck.
  Callback on_retry{};
  Callback on_skip{};
};

// Reads records from partitions, and commits a group's offsets.
//
// Only one thread at a time may use a consumer: a call that overlaps another thread's call fails
// with kMisuse and changes nothing. Any thread may call Wake() and assignment() at any time. A
// consumer may outlive its engine; its calls then fail with kClosed.
class Consumer {
 public:
  // Leaves the group without committing or running callbacks. Prefer Close(). Destroying a consumer
  // during one of its own calls, as from a rebalance callback, stops the process with a message.
  virtual ~Consumer() = default;

  // Joins the group, or changes the subscription. Partitions arrive and leave inside Poll.
  absl::Status Subscribe(std::vector<std::string> topics) {
    return Subscribe(std::move(topics), {});
  }
  virtual absl::Status Subscribe(std::vector<std::string> topics, RebalanceCallbacks callbacks) = 0;
  // Subscribes to every topic, present or future, whose whole name matches `pattern`: a regular
  // expression of up to 1024 bytes, in RE2's syntax. That has no back-references or look-aheads.
  absl::Status SubscribePattern(std::string_view pattern) { return SubscribePattern(pattern, {}); }
  virtual absl::Status SubscribePattern(std::string_view pattern, RebalanceCallbacks callbacks) = 0;
  // Reads exactly these partitions, without joining the group. Partitions that the consumer already
  // holds keep their positions. Such a consumer can commit only while its group has no members, and
  // otherwise gets kGroupNotEmpty.
  virtual absl::Status Assign(std::vector<TopicPartition> partitions) = 0;
  // Gives up every partition, and leaves the group.
  virtual absl::Status Unsubscribe() = 0;
  // The partitions held, sorted.
  virtual std::vector<TopicPartition> assignment() const = 0;
  // For Admin::CommitOffsets and Producer::AddGroupOffsets. The member id is empty unless the
  // consumer is a member now. On Kafka this fails with kUnsupported.
  virtual absl::StatusOr<GroupMetadata> GetGroupMetadata();

  // Returns as soon as there are records, or with no records after `timeout` or a Wake().
  // Partitions take turns. Every batch's checksum is verified. With one broker and no compression,
  // keys and values are not copied: they point into the mapped log. Otherwise they point into
  // buffers that the Records owns.
  //
  // An error skips no records. A damaged partition gives kCorruption on each of its turns, until
  // the application seeks past the status's UnreadableRange() or pauses the partition. If records
  // were deleted before the consumer reached them, Poll fails once with kOffsetOutOfRange and their
  // range, and then continues after them.
  virtual Result<Records> Poll(absl::Duration timeout) = 0;
  // Polls once, and calls `handle(record)` for each record. Returns the error of Poll, if any. If
  // `handle` throws, the next poll starts again at that record.
  template <typename Handle>
    requires std::is_void_v<std::invoke_result_t<Handle&, const RecordView&>>
  absl::Status PollEach(absl::Duration timeout, Handle handle) {
    const Result<Records> polled = Poll(timeout);
    if (!polled.ok()) return polled.status();
    // A destructor rewinds, so that this header also compiles without exceptions.
    struct Unhandled {
      ~Unhandled() {
        if (!records.empty()) consumer.SeekBackTo(records);
      }
      Consumer& consumer;
      std::span<const RecordView> records;
    } unhandled{*this, {polled->begin(), polled->end()}};
    for (; !unhandled.records.empty(); unhandled.records = unhandled.records.subspan(1))
      handle(unhandled.records.front());
    return absl::OkStatus();
  }
  // Makes the current Poll return. If no Poll is running, the next one returns at once.
  virtual void Wake() = 0;

  // The calls from here to ReportStuck fail with kNotAssigned unless the consumer holds the
  // partition.
  //
  // An offset outside the log fails with kOffsetOutOfRange. The end offset is allowed.
  virtual absl::Status Seek(const TopicPartition& partition, Offset offset) = 0;
  // Fails with kStalePosition if the log no longer has the history that `position` was taken from:
  // the topic was recreated, or records before the position were lost.
  virtual absl::Status Seek(const TopicPartition& partition, const Position& position) = 0;
  // To the first record whose timestamp is at or after `time`, or to the end if there is none.
  virtual absl::Status SeekToTime(const TopicPartition& partition, absl::Time time) = 0;
  virtual absl::Status SeekToBeginning(const TopicPartition& partition) = 0;
  virtual absl::Status SeekToEnd(const TopicPartition& partition) = 0;
  // Where the next Poll will read. If that is not known yet, waits up to 10 s for a failover.
  virtual absl::StatusOr<Position> GetPosition(const TopicPartition& partition) = 0;
  // The end of what this consumer can see, minus its position.
  virtual absl::StatusOr<int64_t> Lag(const TopicPartition& partition) = 0;
  // A paused partition stays held and keeps its position. Giving it up forgets the pause.
  virtual absl::Status Pause(const TopicPartition& partition) = 0;
  virtual absl::Status Resume(const TopicPartition& partition) = 0;
  // Shows operators that a subscribed consumer waits at this record, in Admin::DescribeGroup and in
  // the metrics. An empty `error` withdraws the report, and so does giving up the partition. On
  // Kafka this fails with kUnsupported.
  virtual absl::Status ReportStuck(const StuckRecord& record);

  // The next four calls work on any partition, held or not, and change no position.
  //
  // The first offset, and the end of what this consumer can see.
  virtual absl::StatusOr<OffsetRange> Offsets(const TopicPartition& partition) = 0;
  // The first record whose timestamp is at or after `time`, to the millisecond.
  virtual absl::StatusOr<std::optional<Offset>> OffsetForTime(const TopicPartition& partition,
                                                              absl::Time time) = 0;
  // Returns all records in `range` that exist now. Waits for a failover, but not for new records.
  // The result takes about 120 bytes of memory for each record, in addition to any bytes that are
  // copied (see Poll).
  virtual Result<Records> Read(const TopicPartition& partition, OffsetRange range) = 0;
  virtual absl::StatusOr<std::optional<CommittedOffset>> Committed(
      const TopicPartition& partition) = 0;

  // Commits the position of every partition held, or the given `offsets`, and returns once the
  // commit would survive a power cut. Either all offsets are stored or none: a member that has lost
  // one of the partitions gets kNotAssigned. Fails with kMisuse while the consumer is linked to a
  // transaction.
  virtual absl::Status Commit() = 0;
  virtual absl::Status Commit(std::vector<CommittedOffset> offsets) = 0;
  // Like Commit, but does not block. Commits take effect in the order of their calls. If this
  // returns OK, `done` (which may be null) runs exactly once with the outcome, on a callback
  // thread. Fails with kBufferFull while unfinished commits hold 32 MiB, which is about 87,000
  // commits of one partition.
  virtual absl::Status CommitAsync(DoneCallback done) = 0;
  virtual absl::Status CommitAsync(std::vector<CommittedOffset> offsets, DoneCallback done) = 0;

  // Calls on_revoked, commits if auto_commit is set, waits for earlier commits and leaves the
  // group. After that, calls other than Close() fail with kClosed.
  virtual absl::Status Close() = 0;

 private:
  // Seeks each partition to the first of its records in `records`.
  void SeekBackTo(std::span<const RecordView> records) noexcept;
};

}  // namespace inlog
