// Writing records.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/record.h"
#include "inlog/record_batch.h"
#include "inlog/share_consumer.h"
#include "inlog/types.h"

namespace inlog {

class Consumer;

// The partition that Kafka's Java client gives this key. `partitions` is at least 1.
int32_t PartitionForKey(std::string_view key, int32_t partitions);

// Returns a partition in [0, partitions). Runs on the thread that writes the record.
using Partitioner = std::function<int32_t(const Record& record, int32_t partitions)>;

enum class WhenFull : uint8_t {
  kBlock,  // Send waits for room, and returns kBufferFull after ProducerOptions::max_block.
  kFail,   // Send returns kBufferFull at once.
};

// Which replicas must have a record, as safely as the topic's Durability requires, before the
// record is acknowledged.
enum class Acks : uint8_t {
  kAll,     // Every in-sync replica, and at least min.insync.replicas of them.
  kLeader,  // Only the leader. The record is lost if the leader fails before it is copied.
};

struct ProducerOptions {
  // Chooses the partition for records that name none. If unset, a record with a key goes to
  // PartitionForKey, and records with a null key stay on one partition for about 16 KiB and then
  // move to the next.
  Partitioner partitioner{};
  // The most bytes that Send buffers. A record counts until it is acknowledged and its callback has
  // run. A single larger record is accepted when the buffer is empty.
  size_t buffer_bytes = size_t{32} << 20;
  WhenFull when_full = WhenFull::kBlock;
  absl::Duration max_block = absl::Seconds(60);
  // The most that Send gathers into one batch.
  size_t batch_bytes = size_t{256} << 10;
  // How long a batch that is not full waits for more records. Under load, batches form even with a
  // linger of zero.
  absl::Duration linger = absl::ZeroDuration();
  // Used unless the topic's compression.type names a codec. Each batch is compressed as a whole.
  Compression compression = Compression::kNone;
  Acks acks = Acks::kAll;
  // How long a write waits for replicas, or for a failover, before it fails. A write that cannot
  // succeed until a broker is started fails at once.
  absl::Duration delivery_timeout = absl::Minutes(2);
  // Up to 255 bytes. If set, every write must be part of a transaction, and `acks` must be kAll.
  // Creating the producer aborts any transaction that the previous producer with this id left open,
  // and the previous producer gets kFenced from then on.
  std::string transactional_id{};
  // A transaction that is open for longer is aborted, so that readers can go on. May be infinite.
  absl::Duration transaction_timeout = absl::Minutes(1);
};

struct AppendOptions {
  // Write only if this is the partition's end offset. Otherwise write nothing and fail with
  // kUnexpectedEnd. The records that were written first are readable when the call returns.
  std::optional<Offset> expected_end{};
  // Write only if the key's last record in the partition is at this offset or, with kNoRecord, if
  // the key has no record there. Otherwise write nothing and fail with kUnexpectedKeyOffset.
  // ActualKeyOffset(status) then has the true offset, whose record is readable when the call
  // returns. The topic needs key.index=true, and all records of a batch need the same key.
  //
  // Aborted and deleted records do not count, and a tombstone does. If the key's last record
  // belongs to another producer's open transaction, the call waits until that transaction has
  // ended.
  std::optional<Offset> expected_key_offset{};
  // How long to wait for other threads' work, if that is less than the producer's
  // delivery_timeout. A sync that this thread runs is not interrupted.
  absl::Duration timeout = absl::InfiniteDuration();
};

struct Receipt {
  int32_t partition = 0;
  // The offset of the record, or of the first record in a batch.
  Offset offset = 0;
  int64_t timestamp_ms = 0;
};

// A producer's callbacks run one at a time, on one of the cluster's callback threads. A slow
// callback delays only that producer's other callbacks. Callbacks of different producers and
// consumers can run at the same time. Each partition's callbacks run in offset order.
//
// A callback may call Append and Send, but that Send never waits for room in the buffer. Flush,
// CommitTransaction and Close wait for callbacks, so in a callback they fail with kMisuse.
using SendCallback = std::function<void(const absl::StatusOr<Receipt>& result)>;
using DoneCallback = std::function<void(const absl::Status& status)>;

// Writes records to topics. "Acknowledged" means as safe as the topic's Durability says. When a
// write fails, MayBeWritten(status) tells whether the records may still have reached the log. If
// they may have, writing them again can store them twice.
//
// Safe to call from any thread. One thread's records reach a partition in the order of its calls,
// even if it mixes Append and Send. A producer may outlive its engine; writes then fail with
// kClosed.
class Producer {
 public:
  // Does what Close does, but cannot return an error. In a callback it does not wait: the earlier
  // Sends finish, and their callbacks run, in the background.
  virtual ~Producer() = default;

  // Returns once the record is acknowledged.
  absl::StatusOr<Receipt> Append(const Record& record, const AppendOptions& options = {}) {
    return AppendBatch({&record, 1}, options);
  }

  // Stores all of `records` at consecutive offsets or none of them, even across a crash, and
  // returns once they are acknowledged. They must name one topic, and their keys and partitions
  // must agree on one partition. Together they may have up to 1 GiB.
  absl::StatusOr<Receipt> AppendBatch(std::span<const Record> records) {
    return AppendBatch(records, {});
  }
  virtual absl::StatusOr<Receipt> AppendBatch(std::span<const Record> records,
                                              const AppendOptions& options) = 0;
  // The same, for records that own their bytes.
  template <std::same_as<RecordBatch> Batch>
  absl::StatusOr<Receipt> AppendBatch(const Batch& batch, const AppendOptions& options = {}) {
    return AppendBatch(batch.records(), options);
  }

  // Copies the record into the buffer, and returns without waiting for it to be written. OK means
  // only that the record is queued; `done`, which may be null, then runs exactly once with the
  // outcome. If Send returns an error, nothing was written and `done` never runs.
  //
  // After queued records have been refused, the producer's next Send to that partition fails too,
  // whichever thread makes it, unless a Flush has reported the failure. So does the next Send of
  // each thread that sent those records, unless that thread has called Flush. This prevents a gap
  // in the partition that the sender does not know about.
  absl::Status Send(const Record& record) { return Send(record, nullptr); }
  virtual absl::Status Send(const Record& record, SendCallback done) = 0;

  // Waits until every earlier Send has its outcome and its callback has returned. Returns the first
  // failure that no Flush has reported yet. A thread always learns of the failure of its own Sends,
  // even if another thread's Flush has reported it. kTimedOut does not cancel any Send.
  absl::Status Flush() { return Flush(absl::InfiniteDuration()); }
  virtual absl::Status Flush(absl::Duration timeout) = 0;

  // Flush without blocking: `done` gets its result, as a callback of this producer. If this returns
  // an error, `done` never runs. Fails with kBufferFull while 131,072 earlier calls still wait.
  virtual absl::Status FlushAsync(DoneCallback done) = 0;

  // Refuses further writes with kClosed, and waits until every earlier Send has its outcome and
  // every callback of this producer has returned. Finishes a commit that has begun, and otherwise
  // aborts the open transaction. Returns the first failure of a Send that no Flush has reported.
  // Calling it again returns OK.
  virtual absl::Status Close() = 0;

  // ---- Transactions. These need a transactional_id; see also inlog/transaction.h.
  //
  // A producer has one open transaction at a time, which includes the writes of every thread. A
  // write that fails aborts the transaction, unless the error is kBufferFull. While a consumer is
  // linked to the transaction, only that consumer's thread may commit.

  virtual absl::Status BeginTransaction() = 0;
  // Also links `consumer`, as AddOffsets(consumer) does, so that even an early abort rewinds it.
  virtual absl::Status BeginTransaction(Consumer& consumer) = 0;

  // Links `consumer` to the transaction. The commit then also stores offsets for the consumer's
  // group: `offsets` if given, or else the consumer's positions at the time of the commit. An abort
  // rewinds the consumer to its last commit.
  //
  // A transaction can have only one consumer, which needs a group and no auto_commit. If the
  // consumer loses a partition from which it has uncommitted records, the transaction can only
  // abort, and AddOffsets or the commit fails with kNotAssigned.
  absl::Status AddOffsets(Consumer& consumer) { return AddOffsets(consumer, std::nullopt); }
  virtual absl::Status AddOffsets(Consumer& consumer,
                                  std::optional<std::vector<CommittedOffset>> offsets) = 0;
  // Makes the commit also store `offsets`, by the rules of Admin::CommitOffsets. No consumer is
  // linked, so any thread may commit, and an abort rewinds nothing. A transaction can have the
  // offsets of only one group. An error aborts the transaction. On Kafka this fails with
  // kUnsupported.
  virtual absl::Status AddGroupOffsets(const GroupMetadata& member,
                                       std::vector<CommittedOffset> offsets);

  // Makes the commit also accept these records, which `consumer` holds, so that a job's output and
  // its completion are one. Do not acknowledge them through the consumer as well. If the consumer
  // has lost one of the locks by then, the commit fails with kLockLost. An abort releases the
  // records. On Kafka this fails with kUnsupported.
  absl::Status AddAccepted(ShareConsumer& consumer, const ShareRecord& record) {
    return AddAccepted(consumer, {&record, 1});
  }
  virtual absl::Status AddAccepted(ShareConsumer& consumer, std::span<const ShareRecord> records);

  // Flushes, and returns once the records and offsets would survive a power cut, whatever their
  // topics' durability. The records are then visible, unless an older transaction or an offline
  // partition blocks readers. Must not be called from a callback.
  //
  // After an error the transaction has been aborted, unless MayBeWritten(status). In that case it
  // is committed either completely or not at all, and calling again returns the outcome once it is
  // known.
  virtual absl::Status CommitTransaction() = 0;
  // CommitTransaction without blocking, which a callback may call too. The transaction takes no
  // more writes, and the linked consumer's offsets are those at the time of this call. `done`,
  // which may be null, gets the result after the callbacks of the transaction's Sends. If this
  // returns an error, nothing has changed and `done` never runs.
  //
  // Until `done` starts, do not begin another transaction. Meanwhile the linked consumer's Poll
  // fails with kMisuse, because a failed commit would rewind the consumer.
  virtual absl::Status CommitTransactionAsync(DoneCallback done) = 0;
  // Returns OK once it is certain that the last transaction will never be visible. Also returns OK
  // if there is no transaction to abort.
  virtual absl::Status AbortTransaction() = 0;
};

}  // namespace inlog
