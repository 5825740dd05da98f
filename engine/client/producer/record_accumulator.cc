#include "client/producer/record_accumulator.h"

#include <algorithm>

#include "base/check.h"
#include "base/hash_tables.h"
#include "client/contract.h"

namespace inlog::internal {
namespace {

// The approximate memory that a batch and a callback use, in addition to the records' bytes.
constexpr size_t kBatchOverheadBytes = 256;
constexpr size_t kCallbackOverheadBytes = 64;
constexpr size_t kSpareBuffersMax = 16;
// The sender thread rests for as long as its turn took, within these limits.
constexpr absl::Duration kRestMin = absl::Microseconds(50);
constexpr absl::Duration kRestMax = absl::Milliseconds(2);

}  // namespace

std::shared_ptr<RecordAccumulator> RecordAccumulator::Make(const Client& client,
                                                           const ProducerOptions& options) {
  auto made = std::make_shared<RecordAccumulator>(client, options);
  made->callbacks_->SetOnFailure([weak = std::weak_ptr(made)](const absl::Status& why) {
    if (const std::shared_ptr<RecordAccumulator> self = weak.lock()) self->FailCallbacks(why);
  });
  return made;
}

RecordAccumulator::RecordAccumulator(const Client& client, const ProducerOptions& options)
    : core_(client.core()),
      runtime_(client.shared_runtime()),
      buffer_bytes_(options.buffer_bytes),
      batch_bytes_(options.batch_bytes),
      max_block_(options.when_full == WhenFull::kBlock ? options.max_block : absl::ZeroDuration()),
      linger_(options.linger),
      acks_(options.acks),
      compression_(options.compression),
      delivery_timeout_(options.delivery_timeout),
      transactional_(!options.transactional_id.empty()),
      callbacks_(client.NewCallbackQueue()) {}

size_t RecordAccumulator::held_bytes() {
  const ProducerLock lock(mutex_);
  return held_bytes_;
}

absl::Status RecordAccumulator::Await(Scheduler& scheduler, Instant deadline,
                                      absl::FunctionRef<bool()> done) {
  absl::Status waited;
  while (!done()) {
    INLOG_RETURN_IF_ERROR(waited);
    const Signal::Ticket ticket = progress_.ticket();
    waited = WithoutLock(mutex_, [&] { return scheduler.Wait(progress_, ticket, deadline); });
  }
  return absl::OkStatus();
}

absl::Status RecordAccumulator::AwaitRoom(const Record& record) {
  INLOG_RETURN_IF_ERROR(closed_);
  core_.env.RarePath("send buffer full");
  if (linger_ > absl::ZeroDuration()) CloseAllLocked();
  // Room is freed as callbacks run, so a callback must not wait for room.
  if (max_block_ > absl::ZeroDuration() && !callbacks_->OnCallbackThread()) {
    absl::Status waited =
        Await(*runtime_, runtime_->Now() + max_block_, [&]() INLOG_REQUIRES(mutex_) {
          return HasRoom(record) || callbacks_->progress().WaitsForCaller();
        });
    if (waited.ok() ? HasRoom(record) : !absl::IsDeadlineExceeded(waited)) return waited;
  }
  return BufferFull(buffer_bytes_);
}

absl::Status RecordAccumulator::AwaitQueue(const Partition& partition, absl::Duration timeout) {
  const auto found = partition_queues_.find(&partition);
  if (found == partition_queues_.end()) return absl::OkStatus();
  const std::shared_ptr<PartitionQueue> partition_queue = found->second;
  if (partition_queue->settled_id == partition_queue->last_id) return absl::OkStatus();
  if (!partition_queue->waiting.empty()) partition_queue->waiting.back().open = false;
  ScheduleLocked(*partition_queue);
  const uint64_t last_id = partition_queue->last_id;
  absl::Status waited = Await(*runtime_, runtime_->Now() + timeout,
                              [&] { return partition_queue->settled_id >= last_id; });
  if (!absl::IsDeadlineExceeded(waited)) return waited;
  return Error(Reason::kTimedOut, "timed out behind earlier Sends to %s",
               partition.name().ToString());
}

absl::Status RecordAccumulator::Add(const std::shared_ptr<Partition>& partition,
                                    const Record& record, int64_t timestamp_ms, SendCallback done) {
  if (!closed_.ok()) [[unlikely]]
    return closed_;
  if (transactional_ && (transaction_ == nullptr ||
                         transaction_->state() != LiveTransaction::State::kOpen)) [[unlikely]]
    return AdmitLocked().status();
  INLOG_RETURN_IF_ERROR(failures_.TakeGap(partition->name()));
  PartitionQueue& partition_queue = QueueLocked(partition);
  SendBatch* batch = partition_queue.waiting.empty() || !partition_queue.waiting.back().open
                         ? nullptr
                         : &partition_queue.waiting.back();
  size_t size_before = batch == nullptr ? 0 : batch->records.shape().size;
  SendBatch* full = nullptr;
  if (batch == nullptr || !batch->records.Add(record, timestamp_ms, batch_bytes_)) [[unlikely]] {
    full = batch;
    // The record is added first, so that a failed allocation leaves no empty batch to be written.
    BatchBuilder records = NewBufferLocked(/*expect_full=*/full != nullptr);
    records.Add(record, timestamp_ms, batch_bytes_);
    batch = &StartBatchLocked(partition_queue, std::move(records));
    size_before = 0;
  }

  INLOG_DCHECK(batch->open && batch->transaction == transaction_);
  size_t charge = batch->records.shape().size - size_before;
  batch->silent |= !done;
  if (done) {
    batch->has_callbacks = true;
    batch->callbacks->push_back({batch->records.shape().count - 1, timestamp_ms, std::move(done)});
    charge += kCallbackOverheadBytes;
  }
  batch->charged_bytes += charge;
  held_bytes_ += charge;

  NoteSender(batch->senders, batch->last_sender);
  if (full != nullptr) [[unlikely]]
    CompressFull(partition_queue, *full);
  return absl::OkStatus();
}

void RecordAccumulator::CompressFull(PartitionQueue& partition_queue, SendBatch& batch) {
  const Compression codec = partition_queue.partition->CodecFor(compression_);
  if (codec == Compression::kNone) return;
  const std::shared_ptr<PartitionQueue> held = partition_queue.shared_from_this();
  const uint64_t id = batch.id;
  BatchBuilder records = std::exchange(batch.records, {});
  batch.compressing = true;
  WithoutLock(mutex_, [&] { records.Compress(codec); });
  // The batch has failed and left the queue if an earlier one was refused meanwhile.
  const auto found =
      std::ranges::find(held->waiting.rbegin(), held->waiting.rend(), id, &SendBatch::id);
  if (found == held->waiting.rend()) return;
  found->records = std::move(records);
  found->compressing = false;
  ScheduleLocked(*held);
}

absl::StatusOr<std::shared_ptr<LiveTransaction>> RecordAccumulator::AdmitLocked() const {
  INLOG_RETURN_IF_ERROR(closed_);
  if (transaction_ != nullptr) INLOG_RETURN_IF_ERROR(transaction_->status());
  if (transaction_ != nullptr || !transactional_) return transaction_;
  return Misuse(kWriteOutsideTransaction);
}

void RecordAccumulator::SetTransaction(std::shared_ptr<LiveTransaction> transaction) {
  const ProducerLock lock(mutex_);
  CloseAllLocked();
  INLOG_CHECK(transactional_);
  INLOG_CHECK(transaction == nullptr || transaction_ == nullptr);
  if (transaction != nullptr) failures_ = {};
  transaction_.swap(transaction);
}

std::shared_ptr<LiveTransaction> RecordAccumulator::transaction() {
  const ProducerLock lock(mutex_);
  return transaction_;
}

RecordAccumulator::PartitionQueue& RecordAccumulator::QueueLocked(
    const std::shared_ptr<Partition>& partition) {
  if (last_queue_ != nullptr && last_queue_->partition == partition) return *last_queue_;
  auto found = partition_queues_.find(partition.get());
  if (found == partition_queues_.end()) {
    MakeRoomForOneMore(partition_queues_);
    auto made = std::make_shared<PartitionQueue>(weak_from_this(), partition, acks_, compression_);
    found = partition_queues_.emplace(partition.get(), std::move(made)).first;
    has_queues_ = true;
  }
  last_queue_ = found->second.get();
  return *last_queue_;
}

BatchBuilder RecordAccumulator::NewBufferLocked(bool expect_full) {
  BatchBuilder buffer;
  if (!expect_full) return buffer;
  if (!spare_buffers_.empty()) {
    buffer = std::move(spare_buffers_.back());
    spare_buffers_.pop_back();
  }
  buffer.Reserve(batch_bytes_);
  return buffer;
}

SendBatch& RecordAccumulator::StartBatchLocked(PartitionQueue& partition_queue,
                                               BatchBuilder records) {
  INLOG_DCHECK(closed_.ok() && transactional_ == (transaction_ != nullptr));
  const bool follows_another = !partition_queue.waiting.empty();
  if (follows_another) partition_queue.waiting.back().open = false;
  const auto entry = unfinished_.emplace_hint(unfinished_.end(), batches_made_ + 1,
                                              Unfinished{partition_queue.weak_from_this()});
  SendBatch& batch = partition_queue.waiting.emplace_back();
  partition_queue.last_id = batch.id = ++batches_made_;
  batch.transaction = transaction_;
  batch.callbacks = &entry->second.callbacks;
  batch.started = runtime_->Now();
  ++unsettled_;
  batch.charged_bytes = kBatchOverheadBytes;
  held_bytes_ += kBatchOverheadBytes;
  batch.records = std::move(records);
  if (linger_ > absl::ZeroDuration()) batch.due = batch.started + linger_;
  ScheduleLocked(partition_queue, /*may_gather=*/!follows_another);
  return batch;
}

void RecordAccumulator::PartitionQueue::OnProgress() {
  const std::shared_ptr<RecordAccumulator> owner = queue.lock();
  if (owner == nullptr) return;
  const ProducerLock lock(owner->mutex_);
  owner->ScheduleLocked(*this);
}

void RecordAccumulator::ScheduleLocked(PartitionQueue& partition_queue, bool may_gather) {
  if (!std::exchange(partition_queue.scheduled, true))
    scheduled_.push_back(partition_queue.shared_from_this());
  if ((may_gather && turn_planned_) || std::exchange(turn_posted_, true)) return;
  core_.sender.Post([self = shared_from_this()] { self->ServeScheduled(); });
}

uint64_t RecordAccumulator::CloseAllLocked() {
  for (const auto& [id, batch] : unfinished_) {
    const std::shared_ptr<PartitionQueue> partition_queue = batch.queue.lock();
    if (partition_queue == nullptr || partition_queue->waiting.empty()) continue;
    if (std::exchange(partition_queue->waiting.back().open, false))
      ScheduleLocked(*partition_queue);
  }
  return batches_made_;
}

void RecordAccumulator::ServeScheduled() {
  std::vector<std::shared_ptr<PartitionQueue>> partition_queues;
  {
    const ProducerLock lock(mutex_);
    partition_queues.swap(scheduled_);
    turn_posted_ = false;
    turn_planned_ = true;
  }
  core_.sender.Cancel(rest_);
  const Instant start = runtime_->Now();
  for (const std::shared_ptr<PartitionQueue>& partition_queue : partition_queues)
    Serve(*partition_queue);

  const Instant now = runtime_->Now();
  const ProducerLock lock(mutex_);
  turn_planned_ = !scheduled_.empty();
  if (!turn_planned_ || turn_posted_) return;
  rest_ = core_.sender.PostAt(now + std::clamp(now - start, kRestMin, kRestMax),
                              [self = shared_from_this()] { self->ServeScheduled(); });
}

void RecordAccumulator::Serve(PartitionQueue& partition_queue) {
  {
    const ProducerLock lock(mutex_);
    INLOG_DCHECK(partition_queue.scheduled);
    partition_queue.scheduled = false;
  }
  const auto drive = [&] {
    SendBatches settled;
    const absl::Status refusal =
        partition_queue.writer.Drive(*runtime_, partition_queue.shared_from_this(), settled);
    if (!settled.empty() || !refusal.ok()) Conclude(partition_queue, std::move(settled), refusal);
  };
  // Drive the earlier batches first, because the open batch is written only after they are settled.
  if (!partition_queue.writer.empty()) drive();
  if (SendBatches due = TakeDue(partition_queue); !due.empty()) {
    partition_queue.writer.Add(std::move(due), runtime_->Now() + delivery_timeout_);
    drive();
  }
  PlanNextTurn(partition_queue);
}

SendBatches RecordAccumulator::TakeDue(PartitionQueue& partition_queue) {
  SendBatches due;
  const ProducerLock lock(mutex_);
  if (partition_queue.waiting.empty()) return due;
  const SendBatch& last = partition_queue.waiting.back();
  const bool keep_last =
      last.open && (!partition_queue.writer.empty() || partition_queue.waiting.size() > 1 ||
                    last.due > runtime_->Now());
  SendBatches& waiting = partition_queue.waiting;
  const auto end =
      std::ranges::find_if(waiting.begin(), keep_last ? std::prev(waiting.end()) : waiting.end(),
                           &SendBatch::compressing);
  due.splice(due.end(), waiting, waiting.begin(), end);
  return due;
}

void RecordAccumulator::Conclude(PartitionQueue& partition_queue, SendBatches settled,
                                 const absl::Status& refusal) {
  {
    const ProducerLock lock(mutex_);
    if (!refusal.ok()) {
      for (SendBatch& batch : partition_queue.waiting)
        batch.failure = WithMayBeWritten(refusal, false);
      if (partition_queue.writer.empty()) settled.splice(settled.end(), partition_queue.waiting);
      partition_queue.writer.Add(std::exchange(partition_queue.waiting, {}), Instant::Never());
      for (const SendBatches* batches :
           {&std::as_const(settled), &partition_queue.writer.batches()}) {
        for (const SendBatch& batch : *batches) {
          if (!batch.failure.ok())
            failures_.AddGap(partition_queue.partition->name(), refusal, batch.senders);
        }
      }
    }
    for (SendBatch& batch : settled) {
      INLOG_DCHECK(partition_queue.settled_id < batch.id && batch.id <= partition_queue.last_id);
      INLOG_DCHECK(batch.written.has_value() || !batch.failure.ok());
      partition_queue.settled_id = batch.id;
      BatchBuilder buffer = std::move(batch.records);
      if (buffer.capacity() != batch_bytes_ || spare_buffers_.size() == kSpareBuffersMax) continue;
      buffer.Clear();
      spare_buffers_.push_back(std::move(buffer));
    }
  }
  const int32_t partition = partition_queue.partition->name().partition;
  const Instant now = runtime_->Now();
  for (SendBatch& batch : settled) {
    if (batch.transaction != nullptr && batch.failure.ok()) {
      batch.transaction->NoteAcknowledged(*partition_queue.partition, *batch.written);
    } else if (batch.transaction != nullptr) {
      core_.transactions.Abort(batch.transaction, batch.failure);
    }
    if (batch.failure.ok()) core_.env.meters->send.Note(now - batch.started);
    if (!batch.has_callbacks) {
      Finish(batch, partition);
    } else {
      callbacks_->Post([self = shared_from_this(), finished = std::move(batch),
                        partition]() mutable { self->Finish(finished, partition); });
    }
  }
  // This comes last, so that whatever a waiter now posts runs after these batches' callbacks.
  unsettled_ -= std::ssize(settled);
  progress_.Notify();
}

void RecordAccumulator::PlanNextTurn(PartitionQueue& partition_queue) {
  const ProducerLock lock(mutex_);
  if (partition_queue.scheduled) return;
  if (partition_queue.writer.empty() && partition_queue.waiting.empty()) {
    core_.sender.Cancel(partition_queue.timer);
    INLOG_DCHECK(partition_queue.settled_id == partition_queue.last_id);
    partition_queue.partition->Unwatch(&partition_queue);
    // A queue that was removed earlier can still be woken, and its partition may have a new queue.
    const auto current = partition_queues_.find(partition_queue.partition.get());
    if (current != partition_queues_.end() && current->second.get() == &partition_queue)
      partition_queues_.erase(current);
    has_queues_ = !partition_queues_.empty();
    if (last_queue_ == &partition_queue) last_queue_ = nullptr;
    return;
  }
  // The thread that compresses asks for the next turn.
  if (partition_queue.writer.empty() && partition_queue.waiting.front().compressing) return;
  const Instant now = runtime_->Now();
  const Instant due = partition_queue.writer.empty() ? partition_queue.waiting.front().due
                                                     : partition_queue.writer.deadline();
  if (due <= now)
    return ScheduleLocked(partition_queue,
                          partition_queue.writer.empty() && partition_queue.waiting.front().open);
  // Keep a timer that fires too early. It costs only one extra turn.
  if (partition_queue.timer.first > now && partition_queue.timer.first <= due) return;
  core_.sender.Cancel(partition_queue.timer);
  partition_queue.timer =
      core_.sender.PostAt(due, [held = partition_queue.shared_from_this()] { held->OnProgress(); });
}

void RecordAccumulator::Finish(SendBatch& batch, int32_t partition) {
  std::vector<SendBatch::Callback> callbacks;
  if (batch.has_callbacks) {
    // Free the room first, so that the callbacks can Send.
    const ProducerLock lock(mutex_);
    INLOG_DCHECK(held_bytes_ >= batch.charged_bytes);
    held_bytes_ -= std::exchange(batch.charged_bytes, 0);
    callbacks.swap(*batch.callbacks);
  }
  for (const SendBatch::Callback& callback : callbacks) {
    const auto receipt = [&](const AppendInfo& written) {
      return Receipt{partition, written.offsets.start + callback.index,
                     written.log_append_time ? written.timestamp_ms : callback.timestamp_ms};
    };
    callbacks_->Call("a Send callback", [&] {
      batch.failure.ok() ? callback.done(receipt(*batch.written)) : callback.done(batch.failure);
    });
  }
  callbacks.clear();

  ProducerLock lock(mutex_);
  INLOG_DCHECK(held_bytes_ >= batch.charged_bytes);
  INLOG_DCHECK(unfinished_.contains(batch.id));
  held_bytes_ -= batch.charged_bytes;
  unfinished_.erase(batch.id);
  INLOG_DCHECK(!unfinished_.empty() || held_bytes_ == 0);
  // A transaction's commit reports any failure, so its failures never count as unreported.
  if (!batch.failure.ok())
    failures_.Add(batch.failure, batch.senders, batch.silent && !transactional_);
  AnswerFlushesLocked();
  lock.unlock();
  if (batch.has_callbacks) progress_.Notify();
}

void RecordAccumulator::FailCallbacks(const absl::Status& why) {
  ProducerLock lock(mutex_);
  closed_ = why;
  for (auto next = unfinished_.begin(); next != unfinished_.end();) {
    const uint64_t id = next->first;
    std::vector<SendBatch::Callback> callbacks = std::exchange(next->second.callbacks, {});
    lock.unlock();
    for (const SendBatch::Callback& callback : callbacks)
      callbacks_->Call("a Send callback", [&] { callback.done(why); });
    callbacks.clear();
    lock.lock();
    next = unfinished_.upper_bound(id);
  }
}

void RecordAccumulator::AnswerFlushesLocked() {
  for (; !flushes_.empty() && FinishedLocked(flushes_.front().last_id); flushes_.pop_front())
    flushes_.front().done(failures_.Take(flushes_.front().thread));
}

absl::Status RecordAccumulator::AwaitFinished(uint64_t last_id, Instant deadline) {
  if (callbacks_->OnCallbackThread()) return Misuse(kFlushInCallback);
  INLOG_RETURN_IF_ERROR(Await(*runtime_, deadline, [&]() INLOG_REQUIRES(mutex_) {
    return FinishedLocked(last_id) || callbacks_->progress().WaitsForCaller();
  }));
  return FinishedLocked(last_id) ? absl::OkStatus() : Misuse(kCallbackWaitsForCaller);
}

absl::Status RecordAccumulator::AwaitOutcomes() {
  return runtime_->Await(progress_, Instant::Never(), [&] { return unsettled_ == 0; });
}

absl::Status RecordAccumulator::Flush(absl::Duration timeout) {
  const ProducerLock lock(mutex_);
  absl::Status waited = AwaitFinished(CloseAllLocked(), runtime_->Now() + timeout);
  if (ReasonOf(waited) == Reason::kMisuse) return waited;
  // A killed client's batches finish without their callbacks.
  if (ReasonOf(runtime_->status()) == Reason::kKilled) return WithMayBeWritten(runtime_->status());
  if (waited.ok()) return failures_.Take(ThisThread());
  if (!absl::IsDeadlineExceeded(waited)) return WithMayBeWritten(waited);
  return FlushTimedOut(timeout);
}

absl::Status RecordAccumulator::FlushAsync(DoneCallback done) {
  const auto start = [&](DoneCallback complete) {
    const ProducerLock lock(mutex_);
    INLOG_RETURN_IF_ERROR(closed_);
    const uint64_t last_id = CloseAllLocked();
    INLOG_CHECK(flushes_.empty() || flushes_.back().last_id <= last_id);
    if (complete) flushes_.push_back({last_id, ThisThread(), std::move(complete)});
    AnswerFlushesLocked();
    return absl::OkStatus();
  };
  // Without `done`, nobody would hear of a failure, so it is left for the next Flush.
  if (!done) return start(nullptr);
  return callbacks_->StartAsync("a FlushAsync callback", std::move(done), 0, start);
}

void RecordAccumulator::PostAfterFlush(std::function<void()> job) {
  const ProducerLock lock(mutex_);
  flushes_.push_back(
      {CloseAllLocked(), ThisThread(),
       [this, job = std::move(job)](const absl::Status&) { callbacks_->Post(job); }});
  AnswerFlushesLocked();
}

void RecordAccumulator::Close(const absl::Status& why) {
  const ProducerLock lock(mutex_);
  closed_.Update(why);
}

void RecordAccumulator::Abandon() {
  const OutOfMemoryStop& stop = *core_.env.out_of_memory;
  const ProducerLock lock(mutex_);
  if (!stop.happened()) AwaitFinished(CloseAllLocked(), Instant::Never()).IgnoreError();
  if (stop.happened()) {
    // The callbacks must still run, and must not outlive what the application gave them.
    return WithoutLock(mutex_, [&] {
      callbacks_->Fail(stop.status());
      callbacks_->AwaitIdle();
    });
  }
  if (abandoned_) return;
  abandoned_ = true;
  if (failures_.unheard().ok() || absl::IsCancelled(failures_.unheard())) return;
  core_.reporter.Report(UnheardFailure(failures_.unheard()));
}

bool RecordAccumulator::IsAbandonedAndIdle() {
  const ProducerLock lock(mutex_);
  return abandoned_ && unfinished_.empty();
}

void RecordAccumulator::SetOnDrained(std::function<void()> finish) {
  const ProducerLock lock(mutex_);
  on_drained_.swap(finish);
}

absl::Status RecordAccumulator::Drain() {
  const ProducerLock lock(mutex_);
  closed_.Update(EngineClosed());
  CloseAllLocked();
  Await(*core_.env.scheduler, Instant::Never(), [&]() INLOG_REQUIRES(mutex_) {
    return unfinished_.empty();
  }).IgnoreError();
  if (const std::function<void()> finish = std::exchange(on_drained_, nullptr))
    WithoutLock(mutex_, [&] { finish(); });
  // Only a kill leaves flushes unanswered. They can own this object, and would keep it alive.
  std::deque<PendingFlush> unanswered = std::exchange(flushes_, {});
  WithoutLock(mutex_, [&] { unanswered.clear(); });
  const bool matters = !abandoned_ && !absl::IsCancelled(failures_.unheard());
  return matters ? WithContext(failures_.unheard(), "a Send failed") : absl::OkStatus();
}

}  // namespace inlog::internal
