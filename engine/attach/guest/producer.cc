#include "absl/cleanup/cleanup.h"
#include "attach/guest/transactions.h"
#include "client/guards/guarded_producer.h"

namespace inlog::internal {
namespace {

// Where a guest's router finds its topics.
struct RemoteTopics {
  absl::StatusOr<std::shared_ptr<const RemoteTopic>> FindOrCreateTopic(
      std::string_view name) const {
    return attachment.FindOrCreateTopic(name);
  }
  Runtime& runtime() const { return *attachment.runtime; }

  Attachment& attachment;
};

// The parts of a guest's producer. They can outlive the application's handle, because a producer
// that is destroyed in a callback finishes its Sends in the background.
class ProducerParts final : public GuestHandle {
 public:
  explicit ProducerParts(std::shared_ptr<RemoteProducer> producer) : remote(std::move(producer)) {
    if (!remote->options().transactional_id.empty())
      transactions = std::make_shared<GuestTransactions>(remote, buffer);
  }

  void EndWrites(const absl::Status& why) const {
    buffer->Close(why);
    if (transactions != nullptr) transactions->Close();
  }

  absl::Status Drain() override {
    EndWrites(EngineClosed());
    buffer->AwaitOutcomes().IgnoreError();
    buffer->AwaitCallbacks();
    return WithContext(buffer->TakeUnheard(), "a Send failed");
  }

  const std::shared_ptr<RemoteProducer> remote;
  const std::shared_ptr<SendBuffer> buffer = SendBuffer::Make(remote);
  // Null without a transactional id.
  std::shared_ptr<GuestTransactions> transactions;
};

// A guest's Producer, inside a GuardedProducer. It checks and routes the records of Send itself, so
// that Send reports the same errors at once as the engine's does.
class AttachedProducer {
 public:
  AttachedProducer(ProducerOptions options, std::shared_ptr<ProducerParts> parts)
      : parts_(std::move(parts)),
        remote_(*parts_->remote),
        attachment_(remote_.attachment()),
        buffer_(*parts_->buffer),
        router_({attachment_}, std::move(options.partitioner)) {}

  GuestTransactions* transactions() { return parts_->transactions.get(); }

  absl::Status Close() {
    if (buffer_.callbacks().OnCallbackThread()) return Misuse(kCloseInCallback);
    parts_->EndWrites(ProducerClosed());
    const absl::Status flushed = buffer_.Flush(absl::InfiniteDuration());
    buffer_.AwaitCallbacks();
    return flushed;
  }

  void Abandon() {
    const OutOfMemoryStop& stop = *attachment_.env.out_of_memory;
    if (stop.happened()) {
      // The callbacks must still run, and must not outlive what the application gave them.
      buffer_.callbacks().Fail(stop.status());
    } else if (!std::exchange(abandoned_, true)) {
      parts_->EndWrites(ProducerClosed());
      buffer_.PostAfterFlush([parts = parts_] {
        const absl::Status unheard = parts->buffer->TakeUnheard();
        if (!unheard.ok() && !absl::IsCancelled(unheard))
          parts->remote->attachment().reporter.Report(UnheardFailure(unheard));
        parts->remote->Destroy();
      });
    }
    buffer_.AwaitCallbacks();
  }

  absl::StatusOr<Receipt> AppendBatch(std::span<const Record> records,
                                      const AppendOptions& options) {
    INLOG_RETURN_IF_ERROR(attachment_.Enter());
    const Instant deadline =
        attachment_.runtime->Now() + std::min(options.timeout, remote_.options().delivery_timeout);
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<GuestTransaction> transaction,
                           buffer_.EnterAppend(deadline));
    // The failure comes first, because leaving releases a commit that waits for this write.
    const absl::Cleanup leave = [this] { buffer_.LeaveAppend(); };
    absl::StatusOr<Receipt> receipt = Write(records, options, transaction.get(), deadline);
    if (transaction != nullptr && !receipt.ok()) transaction->Fail(receipt.status());
    return receipt;
  }

  absl::Status Send(const Record& record, SendCallback done) {
    const absl::Status sent = Enqueue(record, std::move(done));
    if (sent.ok() || ReasonOf(sent) == Reason::kBufferFull) [[likely]]
      return sent;
    if (const auto transaction = buffer_.transaction()) transaction->Fail(sent);
    return sent;
  }

  absl::Status Flush(absl::Duration timeout) { return buffer_.Flush(timeout); }
  absl::Status FlushAsync(DoneCallback done) {
    INLOG_RETURN_IF_ERROR(attachment_.Enter());
    return buffer_.FlushAsync(std::move(done));
  }

 private:
  using Route = absl::StatusOr<const std::shared_ptr<TopicPartition>*>;

  Route RouteLocked(std::span<const Record> records) INLOG_REQUIRES(buffer_.mutex()) {
    Route route = router_.Route(records, &buffer_.mutex());
    if (route.ok() || !(absl::IsInvalidArgument(route.status()) ||
                        ReasonOf(route.status()) == Reason::kUnknownPartition)) [[likely]] {
      return route;
    }
    // Another process may have changed the topic, so that it now accepts the records.
    attachment_.ForgetTopics();
    return router_.Route(records, &buffer_.mutex());
  }

  absl::Status Enqueue(const Record& record, SendCallback done) {
    INLOG_RETURN_IF_ERROR(attachment_.Enter());
    const int64_t timestamp_ms =
        record.timestamp_ms ? *record.timestamp_ms : attachment_.runtime->WallTimeMs();
    const ProducerLock lock(buffer_.mutex());
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<TopicPartition>* route, RouteLocked({&record, 1}));
    return buffer_.Add(*route, record, timestamp_ms, std::move(done));
  }

  absl::StatusOr<Receipt> Write(std::span<const Record> records, const AppendOptions& options,
                                GuestTransaction* transaction, Instant deadline) {
    // The holder can route the records itself, unless the application's partitioner has to.
    std::optional<int32_t> partition;
    if (router_.has_partitioner()) {
      const ProducerLock lock(buffer_.mutex());
      INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<TopicPartition>* route, RouteLocked(records));
      partition = (*route)->partition;
    }
    OutgoingRecordsWriter batch;
    for (const Record& record : records) {
      batch.Add(record, partition ? partition : record.partition, record.timestamp_ms, false);
      if (batch.size_bytes() > kRecordsCallBytesMax)
        return MessageTooLarge(batch.size_bytes(), kRecordsCallBytesMax);
    }
    return remote_.Write<&ProducerCalls::Append>(transaction, deadline, batch.records(), options);
  }

  const std::shared_ptr<ProducerParts> parts_;
  RemoteProducer& remote_;
  Attachment& attachment_;
  SendBuffer& buffer_;
  BasicRouter<RemoteTopics, TopicPartition> router_;
  bool abandoned_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> MakeProducer(
    const std::shared_ptr<Attachment>& attachment, ProducerOptions options) {
  INLOG_RETURN_IF_ERROR(CheckProducerOptions(options));
  const auto remote = std::make_shared<RemoteProducer>(attachment, options);
  const auto parts = std::make_shared<ProducerParts>(remote);
  INLOG_RETURN_IF_ERROR(attachment->Register(remote->number(), parts));
  INLOG_RETURN_IF_ERROR(attachment->WithHolder(
      IfInDoubt::kRepeat,
      [&](const std::shared_ptr<HolderLink>& link) { return remote->BindTo(link); }));
  return MakeHandle<GuardedProducer<AttachedProducer>>(attachment->NewGuard(), std::move(options),
                                                       parts);
}

}  // namespace inlog::internal
