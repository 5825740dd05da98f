// Writing records.
#pragma once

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
#include "inlog/types.h"

namespace inlog {

class Consumer;

// The partition that Kafka's Java client gives this key. `partitions` is at least 1.
int32_t PartitionForKey(std::string_view key, int32_t partitions);

// Returns a partition in [0, partitions). Runs on the thread that writes the record.
using Partitioner = std::function<int32_t(const Record& record, int32_t partitions)>;

enum class WhenFull : uint8_t {
  kBlock,  // Send waits for room, up to ProducerOptions::max_block.
  kFail,   // Send returns kBufferFull at once.
};

// Whose copy of a record must be as safe as the topic's Durability says before it is acknowledged.
enum class Acks : uint8_t {
  kAll,     // Every in-sync replica's, and at least min.insync.replicas of them.
  kLeader,  // The leader's alone, so the record is lost if that broker fails before it is copied.
};

struct ProducerOptions {
  // For records that name no partition. Unset: PartitionForKey, while records with a null key stay
  // on one partition for about 16 KiB and then move to the next.
  Partitioner partitioner{};
  // The most that Send holds unacknowledged, counting callbacks that have yet to run. A single
  // larger record is taken when the buffer is otherwise empty.
  size_t buffer_bytes = size_t{32} << 20;
  WhenFull when_full = WhenFull::kBlock;
  absl::Duration max_block = absl::Seconds(60);
  // The most that Send gathers into one batch.
  size_t batch_bytes = size_t{256} << 10;
  // How long a batch that is not full waits for more. Load forms batches even at zero.
  absl::Duration linger = absl::ZeroDuration();
  // Unless the topic's compression.type names a codec of its own. Each batch is compressed whole.
  Compression compression = Compression::kNone;
  Acks acks = Acks::kAll;
  // How long a write waits for replicas, or for a failover, before it fails. One that cannot
  // succeed until a broker is started fails at once.
  absl::Duration delivery_timeout = absl::Minutes(2);
  // Up to 255 bytes. With one, every write is part of a transaction. Making the producer aborts
  // what the id's last producer left open, and that one gets kFenced from then on.
  std::string transactional_id{};
  // A transaction that is open for longer is aborted, so that readers can go on. May be infinite.
  absl::Duration transaction_timeout = absl::Minutes(1);
};

struct AppendOptions {
  // Write only if this is the partition's end offset. Otherwise fail with kUnexpectedEnd, having
  // written nothing; whatever got there first is readable by then.
  std::optional<Offset> expected_end{};
  // How long to wait for other threads' work, if that is less than the producer's
  // delivery_timeout. A sync that this thread runs is not interrupted.
  absl::Duration timeout = absl::InfiniteDuration();
};

struct Receipt {
  int32_t partition = 0;
  // Of the record, or of the first record in a batch.
  Offset offset = 0;
  int64_t timestamp_ms = 0;
};

// Callbacks run one at a time on the engine's delivery thread, each partition's in offset order.
// They may Append and Send, though Send then never waits for room; they must not Flush.
using SendCallback = std::function<void(const absl::StatusOr<Receipt>& result)>;
using DoneCallback = std::function<void(const absl::Status& status)>;

// "Acknowledged" means as safe as the topic's Durability says. When a write fails, MayBeWritten()
// tells whether it can be in the log all the same.
//
// Safe to call from any thread. One thread's records reach a partition in the order of its calls,
// whichever of them it mixes. A producer may outlive its engine, and then returns kClosed.
class Producer {
 public:
  // Flushes, or aborts the open transaction. Call Flush() first to learn the outcome.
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

  // Copies the record and returns. If that is OK, `done` runs exactly once with the outcome;
  // otherwise nothing was written and it never runs. Once a thread's records have been refused,
  // its next Send to that partition fails too, unless it has flushed: it leaves no gap unawares.
  absl::Status Send(const Record& record) { return Send(record, nullptr); }
  virtual absl::Status Send(const Record& record, SendCallback done) = 0;

  // Waits until every earlier Send has its outcome and its callback has returned. Returns the first
  // failure among the Sends that no Flush has reported yet, or kTimedOut, which cancels nothing.
  absl::Status Flush() { return Flush(absl::InfiniteDuration()); }
  virtual absl::Status Flush(absl::Duration timeout) = 0;

  // Flush without blocking: `done` gets its result, on the delivery thread. If this returns an
  // error, `done` never runs.
  virtual absl::Status FlushAsync(DoneCallback done) = 0;

  // ---- Transactions. These need a transactional_id; see also inlog/transaction.h.
  //
  // One is open at a time, and takes the writes of every thread. Any write that fails aborts it,
  // but for kBufferFull. While it has a consumer, only that consumer's thread may commit it.

  virtual absl::Status BeginTransaction() = 0;
  // The same with AddOffsets(consumer), which makes even an early abort rewind the consumer.
  virtual absl::Status BeginTransaction(Consumer& consumer) = 0;

  // Ties `consumer` to the transaction. The commit then stores its group's offsets too: those given
  // here or, with none, its positions as they are by then. An abort rewinds it to its last commit.
  // If it loses a partition from which it has uncommitted records, the transaction can only abort,
  // and this or the commit fails with kNotAssigned.
  absl::Status AddOffsets(Consumer& consumer) { return AddOffsets(consumer, std::nullopt); }
  virtual absl::Status AddOffsets(Consumer& consumer,
                                  std::optional<std::vector<CommittedOffset>> offsets) = 0;

  // Flushes, and returns once the records and offsets would survive a power cut, whatever their
  // topics' durability, and it holds up no reader. After an error the transaction has been aborted,
  // unless MayBeWritten(): then it is committed whole or not at all, and another call says which as
  // soon as that is known. Not for callbacks.
  virtual absl::Status CommitTransaction() = 0;
  // OK once nothing of the last transaction will be visible, and also if there is none to abort.
  virtual absl::Status AbortTransaction() = 0;
};

}  // namespace inlog
