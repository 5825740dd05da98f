#include "attach/guest/send_buffer.h"

#include <algorithm>
#include <set>

namespace inlog::internal {
namespace {

constexpr size_t kChunkBytesMax = size_t{2} << 20;
// The approximate memory of a record and of a callback, in addition to the record's payload.
constexpr size_t kBytesPerRecord = 16;
constexpr size_t kBytesPerCallback = 64;

// The outcomes of a chunk that failed as a whole.
SendOutcomes FailAll(const OutgoingRecords& records, const absl::Status& why) {
  SendOutcomes outcomes;
  std::map<std::pair<size_t, int32_t>, size_t> indexes;
  OutgoingRecordsReader reader(records);
  for (Record record; reader.Next(record);) {
    const int32_t partition = record.partition.value_or(0);
    const auto [known, added] =
        indexes.try_emplace({reader.topic_index(), partition}, indexes.size());
    if (added) outcomes.failures.push_back({{std::string(record.topic), partition}, why});
    if (reader.wants_receipt()) outcomes.receipts.push_back({known->second});
  }
  return outcomes;
}

}  // namespace

std::shared_ptr<SendBuffer> SendBuffer::Make(std::shared_ptr<RemoteProducer> remote) {
  auto made = std::make_shared<SendBuffer>(std::move(remote));
  made->callbacks_->SetOnFailure([weak = std::weak_ptr(made)](const absl::Status& why) {
    if (const std::shared_ptr<SendBuffer> self = weak.lock()) self->FailCallbacks(why);
  });
  return made;
}

SendBuffer::SendBuffer(std::shared_ptr<RemoteProducer> remote)
    : remote_(std::move(remote)),
      attachment_(remote_->attachment()),
      options_(remote_->options()),
      callbacks_(attachment_.NewCallbackQueue(attachment_.runtime)),
      background_(attachment_.NewBackgroundQueue()) {}

absl::Status SendBuffer::Await(Instant deadline, absl::FunctionRef<bool()> done) {
  absl::Status waited;
  while (!done()) {
    INLOG_RETURN_IF_ERROR(waited);
    const Signal::Ticket ticket = progress_.ticket();
    waited =
        WithoutLock(mutex_, [&] { return attachment_.runtime->Wait(progress_, ticket, deadline); });
  }
  return absl::OkStatus();
}

absl::Status SendBuffer::AdmitLocked() const {
  INLOG_RETURN_IF_ERROR(closed_);
  if (transaction_ != nullptr) return transaction_->status();
  return options_.transactional_id.empty() ? absl::OkStatus() : Misuse(kWriteOutsideTransaction);
}

absl::Status SendBuffer::AwaitRoom(size_t bytes) {
  const auto has_room = [&]() INLOG_REQUIRES(mutex_) {
    return held_bytes_ == 0 || held_bytes_ + bytes <= options_.buffer_bytes;
  };
  if (has_room()) return absl::OkStatus();
  CloseAllLocked();
  // Room is freed as callbacks run, so a callback must not wait for room.
  if (options_.when_full == WhenFull::kBlock && !callbacks_->OnCallbackThread()) {
    const absl::Status waited =
        Await(attachment_.runtime->Now() + options_.max_block, [&]() INLOG_REQUIRES(mutex_) {
          return has_room() || callbacks_->progress().WaitsForCaller();
        });
    if (absl::IsCancelled(waited) || has_room()) return waited;
  }
  return BufferFull(options_.buffer_bytes);
}

absl::Status SendBuffer::Add(const std::shared_ptr<TopicPartition>& route, const Record& record,
                             int64_t timestamp_ms, SendCallback done) {
  const int32_t partition = route->partition;
  const size_t bytes = PayloadSize(record);
  // The record must fit in one call, together with the rest of its chunk.
  constexpr size_t kRecordBytesMax = kRecordsCallBytesMax - (8 * kChunkBytesMax);
  if (bytes > kRecordBytesMax || std::ssize(record.headers) > kOutgoingItemsMax / 2) [[unlikely]] {
    return Error(Reason::kRecordTooLarge,
                 "an attached process can send a record of up to %d bytes and %d headers",
                 kRecordBytesMax, kOutgoingItemsMax / 2);
  }
  // `route` is valid only until the lock is released.
  INLOG_RETURN_IF_ERROR(failures_.TakeGap(*route));
  if (held_bytes_ + bytes > options_.buffer_bytes) [[unlikely]] {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): AwaitRoom releases the lock.
    const TopicPartition name = *route;
    INLOG_RETURN_IF_ERROR(AwaitRoom(bytes));
    INLOG_RETURN_IF_ERROR(failures_.TakeGap(name));
  }
  INLOG_RETURN_IF_ERROR(AdmitLocked());

  if (open_ == nullptr) StartChunkLocked();
  Chunk& chunk = *open_;
  chunk.records.Add(record, partition, timestamp_ms, done != nullptr);
  // A header counts too, so that a chunk's bytes also limit its number of headers.
  const size_t charge =
      bytes + (kBytesPerRecord * (1 + record.headers.size())) + (done ? kBytesPerCallback : 0);
  chunk.charged_bytes += charge;
  held_bytes_ += charge;
  chunk.silent |= !done;
  if (done) chunk.callbacks.push_back({partition, std::move(done)});
  NoteSender(chunk.senders, chunk.last_sender);
  // The linger ends when a batch could be full.
  const bool lingers = options_.linger > absl::ZeroDuration() && settled_id_ + 1 == chunk.id;
  if (chunk.charged_bytes >=
      (lingers ? std::min(options_.batch_bytes, kChunkBytesMax) : kChunkBytesMax)) [[unlikely]] {
    CloseAllLocked();
  }
  return absl::OkStatus();
}

void SendBuffer::StartChunkLocked() {
  auto chunk = std::make_shared<Chunk>(Chunk{.id = last_id_ + 1, .transaction = transaction_});
  // Records arrive faster than they leave, so this chunk will probably fill.
  if (last_id_ > settled_id_ + 1) chunk->records.Reserve(kChunkBytesMax + (kChunkBytesMax / 8));
  chunks_.push_back(chunk);
  open_ = chunk.get();
  const uint64_t id = ++last_id_;
  if (options_.linger <= absl::ZeroDuration()) return PostSending(id);
  // The timer may outlive the chunk by far, so it must not keep the buffer alive.
  attachment_.worker.PostAt(attachment_.runtime->Now() + options_.linger,
                            [weak = weak_from_this(), id] {
                              if (const auto self = weak.lock()) self->PostSending(id);
                            });
}

uint64_t SendBuffer::CloseAllLocked() {
  if (std::exchange(open_, nullptr) != nullptr && options_.linger > absl::ZeroDuration())
    PostSending(last_id_);
  return last_id_;
}

void SendBuffer::PostSending(uint64_t last_id) {
  background_->Post([self = shared_from_this(), last_id] { self->SendThrough(last_id); });
}

void SendBuffer::SendThrough(uint64_t last_id) {
  while (true) {
    ProducerLock lock(mutex_);
    if (settled_id_ >= last_id) return;
    const std::shared_ptr<Chunk> chunk = chunks_[settled_id_ - finished_id_];
    if (open_ == chunk.get()) open_ = nullptr;
    lock.unlock();
    const OutgoingRecords records = chunk->records.records();
    absl::StatusOr<SendOutcomes> outcomes = remote_->Write<&ProducerCalls::Send>(
        chunk->transaction.get(), Instant::Never(), records, chunk->refused);
    Settle(chunk, outcomes.ok() ? *std::move(outcomes) : FailAll(records, outcomes.status()));
  }
}

void SendBuffer::Settle(const std::shared_ptr<Chunk>& chunk, SendOutcomes outcomes) {
  chunk->records = {};
  std::set<TopicPartition> known;
  for (const PartitionFailure& earlier : chunk->refused) known.insert(earlier.partition);
  ProducerLock lock(mutex_);
  for (const auto& [partition, status] : outcomes.failures) {
    if (chunk->transaction != nullptr) chunk->transaction->Fail(status);
    if (!known.insert(partition).second) continue;
    // The records that wait behind the failed ones must fail too, or the log would have a gap.
    CloseAllLocked();
    const absl::Status refusal = WithMayBeWritten(status, false);
    for (const std::shared_ptr<Chunk>& later : chunks_) {
      if (later->id > chunk->id) later->refused.push_back({partition, refusal});
      if (later->id >= chunk->id) failures_.AddGap(partition, refusal, later->senders);
    }
  }
  // Post first, so that whatever a waiter posts runs after this chunk's callbacks.
  callbacks_->Post([self = shared_from_this(), chunk, outcomes = std::move(outcomes)] {
    self->Finish(*chunk, outcomes);
  });
  INLOG_CHECK(chunk->id == settled_id_ + 1);
  settled_id_ = chunk->id;
  lock.unlock();
  progress_.Notify();
}

void SendBuffer::Finish(Chunk& chunk, const SendOutcomes& outcomes) {
  ProducerLock lock(mutex_);
  // Free the room first, so that the callbacks can Send.
  held_bytes_ -= chunk.charged_bytes;
  std::vector<Chunk::Callback> callbacks = std::exchange(chunk.callbacks, {});
  lock.unlock();
  for (size_t i = 0; i < callbacks.size(); ++i) {
    callbacks_->Call("a Send callback", [&] {
      const SendOutcomes::OfRecord& outcome = outcomes.receipts.at(i);
      if (outcome.failure) return callbacks[i].done(outcomes.failures.at(*outcome.failure).status);
      callbacks[i].done(Receipt{callbacks[i].partition, outcome.offset, outcome.timestamp_ms});
    });
  }
  callbacks.clear();

  lock.lock();
  // A transaction's commit reports any failure, so its failures never count as unreported.
  for (const PartitionFailure& failure : outcomes.failures)
    failures_.Add(failure.status, chunk.senders, chunk.silent && chunk.transaction == nullptr);
  INLOG_CHECK(chunks_.front().get() == &chunk);
  finished_id_ = chunk.id;
  chunks_.pop_front();
  lock.unlock();
  progress_.Notify();
}

void SendBuffer::FailCallbacks(const absl::Status& why) {
  ProducerLock lock(mutex_);
  closed_ = why;
  // Only this thread removes chunks, and none is added any more.
  for (const auto& chunk : chunks_) {
    const std::vector<Chunk::Callback> callbacks = std::exchange(chunk->callbacks, {});
    WithoutLock(mutex_, [&] {
      for (const Chunk::Callback& callback : callbacks)
        callbacks_->Call("a Send callback", [&] { callback.done(why); });
    });
  }
}

absl::StatusOr<std::shared_ptr<GuestTransaction>> SendBuffer::EnterAppend(Instant deadline) {
  const ProducerLock lock(mutex_);
  const uint64_t last_id = CloseAllLocked();
  const absl::Status waited =
      Await(deadline, [&]() INLOG_REQUIRES(mutex_) { return settled_id_ >= last_id; });
  if (absl::IsDeadlineExceeded(waited))
    return Error(Reason::kTimedOut, "timed out behind earlier Sends");
  INLOG_RETURN_IF_ERROR(waited);
  INLOG_RETURN_IF_ERROR(AdmitLocked());
  ++appends_;
  return transaction_;
}

void SendBuffer::LeaveAppend() {
  const ProducerLock lock(mutex_);
  if (--appends_ == 0) progress_.Notify();
}

void SendBuffer::SetTransaction(std::shared_ptr<GuestTransaction> transaction) {
  const ProducerLock lock(mutex_);
  CloseAllLocked();
  if (transaction != nullptr) failures_ = {};
  transaction_.swap(transaction);
}

std::shared_ptr<GuestTransaction> SendBuffer::transaction() {
  const ProducerLock lock(mutex_);
  return transaction_;
}

absl::Status SendBuffer::AwaitOutcomes() {
  const ProducerLock lock(mutex_);
  const uint64_t last_id = CloseAllLocked();
  return Await(Instant::Never(),
               [&]() INLOG_REQUIRES(mutex_) { return settled_id_ >= last_id && appends_ == 0; });
}

absl::Status SendBuffer::Flush(absl::Duration timeout) {
  if (callbacks_->OnCallbackThread()) return Misuse(kFlushInCallback);
  const ProducerLock lock(mutex_);
  const uint64_t last_id = CloseAllLocked();
  const absl::Status waited =
      Await(attachment_.runtime->Now() + timeout, [&]() INLOG_REQUIRES(mutex_) {
        return finished_id_ >= last_id || callbacks_->progress().WaitsForCaller();
      });
  if (finished_id_ >= last_id) return failures_.Take(ThisThread());
  if (waited.ok()) return Misuse(kCallbackWaitsForCaller);
  return absl::IsDeadlineExceeded(waited) ? FlushTimedOut(timeout) : WithMayBeWritten(waited);
}

absl::Status SendBuffer::FlushAsync(DoneCallback done) {
  const auto start = [&](DoneCallback complete) {
    ProducerLock lock(mutex_);
    INLOG_RETURN_IF_ERROR(closed_);
    CloseAllLocked();
    lock.unlock();
    if (!complete) return absl::OkStatus();
    PostAfterFlush([self = shared_from_this(), thread = ThreadToken(ThisThread()),
                    complete = std::move(complete)] {
      ProducerLock held(self->mutex_);
      const absl::Status outcome = self->failures_.Take(thread);
      held.unlock();
      complete(outcome);
    });
    return absl::OkStatus();
  };
  // Without `done`, nobody would hear of a failure, so it is left for the next Flush.
  if (!done) return start(nullptr);
  return callbacks_->StartAsync("a FlushAsync callback", std::move(done), 0, start);
}

void SendBuffer::PostAfterFlush(std::function<void()> job) {
  const ProducerLock lock(mutex_);
  // Both queues keep their order, so the job follows the callbacks of the chunks so far.
  background_->Post([self = shared_from_this(), last_id = CloseAllLocked(), job = std::move(job)] {
    self->SendThrough(last_id);
    self->callbacks_->Post(job);
  });
}

void SendBuffer::AwaitCallbacks() {
  if (callbacks_->OnCallbackThread()) return;
  background_->AwaitIdle();
  callbacks_->AwaitIdle();
}

void SendBuffer::Close(const absl::Status& why) {
  const ProducerLock lock(mutex_);
  closed_.Update(why);
}

absl::Status SendBuffer::TakeUnheard() {
  const ProducerLock lock(mutex_);
  const absl::Status unheard = failures_.unheard();
  if (!unheard.ok()) failures_.Take(ThisThread()).IgnoreError();
  return unheard;
}

}  // namespace inlog::internal
