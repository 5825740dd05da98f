#include "base/lock.h"
#include "client/contract.h"
#include "client/guards/guarded_producer.h"
#include "client/handles.h"
#include "client/producer/blocking_append.h"
#include "client/producer/record_accumulator.h"
#include "client/producer/router.h"
#include "client/producer/thread_routers.h"
#include "client/producer/transaction_manager.h"
#include "keys/key_condition.h"

namespace inlog::internal {
namespace {

// The engine's Producer, inside a GuardedProducer. Append writes on the caller's thread, and Send
// goes through the RecordAccumulator. Both rely on a Router to choose the partition.
class EngineProducer {
 public:
  EngineProducer(ProducerOptions options, const Client& client,
                 std::shared_ptr<RecordAccumulator> queue,
                 std::shared_ptr<TransactionManager> transaction_manager)
      : client_(client),
        acks_(options.acks),
        compression_(options.compression),
        delivery_timeout_(options.delivery_timeout),
        router_(client, std::move(options.partitioner)),
        queue_(std::move(queue)),
        transaction_manager_(std::move(transaction_manager)) {}

  TransactionManager* transactions() { return transaction_manager_.get(); }

  absl::Status Close() {
    if (queue_->callbacks().OnCallbackThread()) return Misuse(kCloseInCallback);
    EndWrites();
    const absl::Status flushed = queue_->Flush(absl::InfiniteDuration());
    AwaitAsyncCalls();
    return flushed;
  }

  void Abandon() {
    if (!client_.core().env.out_of_memory->happened()) EndWrites();
    queue_->Abandon();
    AwaitAsyncCalls();
    Core& core = client_.core();
    const ScopedLock lock(core.accumulators_mutex);
    std::erase_if(core.accumulators, [](const auto& queue) { return queue->IsAbandonedAndIdle(); });
  }

  absl::StatusOr<Receipt> AppendBatch(std::span<const Record> records,
                                      const AppendOptions& options) {
    INLOG_RETURN_IF_ERROR(client_.Enter(kStepWrite));
    Router* const router = own_routers_.Find();
    if (router == nullptr || queue_->has_queues()) [[unlikely]]
      return Checked(AppendUnderLock(records, options));
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition>* route,
                           records.size() == 1 ? router->Route(records.first<1>(), nullptr)
                                               : router->Route(records, nullptr));
    return AppendTo(**route, records, options, nullptr);
  }

  absl::Status Send(const Record& record, SendCallback done) {
    return Checked(Enqueue(record, std::move(done)));
  }

  absl::Status Flush(absl::Duration timeout) {
    // This does not call Enter, because Flush must report outcomes even after the engine has
    // closed.
    INLOG_RETURN_IF_ERROR(client_.Acknowledge("flush"));
    return queue_->Flush(timeout);
  }

  absl::Status FlushAsync(DoneCallback done) {
    INLOG_RETURN_IF_ERROR(client_.Enter("flush"));
    return queue_->FlushAsync(std::move(done));
  }

 private:
  void EndWrites() {
    queue_->Close(ProducerClosed());
    // Now every append takes the lock, and finds the queue closed.
    own_routers_.Disable();
    if (transaction_manager_ != nullptr) transaction_manager_->Close();
  }

  // After the last flush, only the callbacks of FlushAsync and CommitTransactionAsync can be left.
  void AwaitAsyncCalls() {
    if (!client_.killed()) queue_->callbacks().AwaitIdle();
  }

  // Returns the outcome of a write. A failure is first reported to the transaction, if there is
  // one.
  absl::Status Checked(absl::Status written) {
    return written.ok() || transaction_manager_ == nullptr
               ? std::move(written)
               : transaction_manager_->NoteFailedWrite(written);
  }
  absl::StatusOr<Receipt> Checked(absl::StatusOr<Receipt> written) {
    return written.ok() ? std::move(written) : Checked(written.status());
  }

  absl::Status Enqueue(const Record& record, SendCallback done) {
    INLOG_RETURN_IF_ERROR(client_.Enter(kStepWrite));
    const int64_t timestamp_ms =
        record.timestamp_ms ? *record.timestamp_ms : client_.runtime().WallTimeMs();
    ProducerLock lock(queue_->mutex());
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition>* route,
                           router_.Route({&record, 1}, &queue_->mutex()));
    if (queue_->HasRoom(record)) [[likely]]
      return queue_->Add(*route, record, timestamp_ms, std::move(done));
    const std::shared_ptr<Partition> partition = *route;
    INLOG_RETURN_IF_ERROR(queue_->AwaitRoom(record));
    return queue_->Add(partition, record, timestamp_ms, std::move(done));
  }

  [[gnu::noinline]] absl::StatusOr<Receipt> AppendUnderLock(std::span<const Record> records,
                                                            const AppendOptions& options) {
    ProducerLock lock(queue_->mutex());
    INLOG_RETURN_IF_ERROR(queue_->status());
    // With a partitioner, no thread gets its own router. The partitioner could call Append itself,
    // and so invalidate the route that its caller is using.
    if (!router_.has_partitioner() && transaction_manager_ == nullptr) own_routers_.Offer(client_);
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition>* route,
                           router_.Route(records, &queue_->mutex()));
    const std::shared_ptr<Partition> partition = *route;
    INLOG_RETURN_IF_ERROR(queue_->AwaitSettled(*partition, options.timeout));
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<LiveTransaction> transaction,
                           queue_->AdmitLocked());
    if (transaction != nullptr) transaction->EnterWrite();
    lock.unlock();
    absl::StatusOr<Receipt> receipt = AppendTo(*partition, records, options, transaction.get());
    if (transaction == nullptr) return receipt;
    // Abort before LeaveWrite, which releases a commit that is waiting for this write.
    if (!receipt.ok()) client_.core().transactions.Abort(transaction, receipt.status());
    transaction->LeaveWrite();
    return receipt;
  }

  absl::StatusOr<Receipt> AppendTo(Partition& partition, std::span<const Record> records,
                                   const AppendOptions& options, LiveTransaction* transaction) {
    // Reading the clock twice would double the time of an append that does not wait for the disk.
    if (const uint32_t weight = partition.SampleAppend(); weight > 0) [[unlikely]]
      return TimedAppend(partition, records, options, transaction, weight);
    return Encode(partition, records, options, transaction);
  }

  [[gnu::noinline]] absl::StatusOr<Receipt> TimedAppend(Partition& partition,
                                                        std::span<const Record> records,
                                                        const AppendOptions& options,
                                                        LiveTransaction* transaction,
                                                        uint32_t weight) {
    const Env& env = client_.context().env;
    const Instant started = env.scheduler->Now();
    absl::StatusOr<Receipt> receipt = Encode(partition, records, options, transaction);
    if (receipt.ok()) env.meters->append.Note(env.scheduler->Now() - started, weight);
    return receipt;
  }

  absl::StatusOr<Receipt> Encode(Partition& partition, std::span<const Record> records,
                                 const AppendOptions& options, LiveTransaction* transaction) {
    const Compression codec = partition.CodecFor(compression_);
    if (codec == Compression::kNone && !options.expected_key_offset) [[likely]] {
      return Write(partition, options, transaction,
                   [&](const WriteRequest& request, const std::shared_ptr<Watcher>& watcher) {
                     return partition.Append(records, request, watcher);
                   });
    }
    return EncodeOutsideLock(partition, records, codec, options, transaction);
  }

  absl::StatusOr<Receipt> EncodeOutsideLock(Partition& partition, std::span<const Record> records,
                                            Compression codec, const AppendOptions& options,
                                            LiveTransaction* transaction) {
    std::optional<KeyCondition> condition;
    if (options.expected_key_offset) {
      INLOG_RETURN_IF_ERROR(KeyCondition::Check(records, *options.expected_key_offset));
      condition.emplace(partition, *records.front().key, *options.expected_key_offset);
    }
    BatchBuilder batch;
    INLOG_RETURN_IF_ERROR(batch.Assign(records, client_.runtime().WallTimeMs()));
    if (codec != Compression::kNone) batch.Compress(codec);
    absl::StatusOr<Receipt> receipt =
        Write(partition, options, transaction,
              [&](const WriteRequest& request, const std::shared_ptr<Watcher>& watcher) {
                return condition ? condition->Append(batch, request, watcher)
                                 : partition.Append(batch, request, watcher);
              });
    if (!receipt.ok() && condition) return condition->Explain(receipt.status());
    return receipt;
  }

  // `append` is as TryAppend.
  template <typename Append>
  absl::StatusOr<Receipt> Write(Partition& partition, const AppendOptions& options,
                                LiveTransaction* transaction, const Append& append) {
    const WriteRequest request{
        .acks = acks_, .expected_end = options.expected_end, .transaction = transaction};
    const absl::StatusOr<std::optional<AppendInfo>> first = append(request, nullptr);
    if (first.ok() && first->has_value() && (*first)->acknowledged) [[likely]]
      return Answer(partition, **first, transaction);
    INLOG_ASSIGN_OR_RETURN(const AppendInfo written,
                           FinishAppend(partition, append, request, first, client_.runtime(),
                                        std::min(options.timeout, delivery_timeout_)));
    return Answer(partition, written, transaction);
  }

  absl::StatusOr<Receipt> Answer(const Partition& partition, const AppendInfo& written,
                                 LiveTransaction* transaction) {
    if (transaction != nullptr) transaction->NoteAcknowledged(partition, written);
    INLOG_RETURN_IF_ERROR(client_.Acknowledge(kStepAcknowledge));
    return Receipt{partition.name().partition, written.offsets.start, written.timestamp_ms};
  }

  const Client client_;
  const Acks acks_;
  const Compression compression_;
  const absl::Duration delivery_timeout_;
  Router router_;
  const std::shared_ptr<RecordAccumulator> queue_;
  // Null without a transactional id.
  std::shared_ptr<TransactionManager> transaction_manager_;
  ThreadRouters own_routers_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> MakeProducer(const Client& client,
                                                       ProducerOptions options,
                                                       const IdClaim& claim) {
  INLOG_RETURN_IF_ERROR(client.Enter("new producer"));
  INLOG_RETURN_IF_ERROR(client.CheckWritable());
  INLOG_RETURN_IF_ERROR(CheckProducerOptions(options));
  Core& core = client.core();
  auto queue = RecordAccumulator::Make(client, options);
  std::shared_ptr<TransactionManager> transaction_manager;
  if (!options.transactional_id.empty()) {
    INLOG_ASSIGN_OR_RETURN(transaction_manager,
                           TransactionManager::Make(client, options, claim, queue));
  }
  {
    const ScopedLock lock(core.accumulators_mutex);
    if (core.closing) return EngineClosed();
    core.accumulators.push_back(queue);
  }
  return MakeHandle<GuardedProducer<EngineProducer>>(client.NewGuard(), std::move(options), client,
                                                     std::move(queue),
                                                     std::move(transaction_manager));
}

absl::Status DrainProducers(Core& core) {
  std::vector<std::shared_ptr<RecordAccumulator>> queues;
  {
    const ScopedLock lock(core.accumulators_mutex);
    queues.swap(core.accumulators);
  }
  absl::Status unheard;
  for (const std::shared_ptr<RecordAccumulator>& queue : queues) unheard.Update(queue->Drain());
  return unheard;
}

}  // namespace inlog::internal
