#include "attach/holder/hosted_producer.h"

#include "client/contract.h"
#include "client/guards/guarded_producer.h"
#include "client/handles.h"

namespace inlog::internal {

// Sends the records of one call, and collects their outcomes.
class HostedProducer::SendRound {
 public:
  SendRound(const Holder& holder, std::vector<std::string> topics)
      : holder_(holder), topics_(std::move(topics)) {}

  absl::Status SendAll(Producer& producer, const OutgoingRecords& records,
                       const std::vector<PartitionFailure>& refused) {
    std::map<TopicPartition, absl::Status> refusals;
    for (const auto& [partition, status] : refused) refusals[partition] = status;
    OutgoingRecordsReader reader(records);
    // The callbacks use these two from another thread, so they must never grow.
    const auto count = static_cast<size_t>(std::clamp<int64_t>(
        records.count, 0, std::min(kOutgoingItemsMax, std::ssize(records.bytes))));
    entries_.resize(count);
    size_t receipts = 0;
    Record record;
    for (size_t i = 0; reader.Next(record); ++i) {
      if (reader.wants_receipt() && receipts_.empty()) receipts_.resize(count - i);
      Entry& entry =
          entries_[i] = {static_cast<uint32_t>(reader.topic_index()), record.partition.value_or(0),
                         reader.wants_receipt() ? static_cast<int32_t>(receipts++) : -1};
      if (!refusals.empty()) [[unlikely]] {
        if (const auto found = refusals.find(NameOf(entry)); found != refusals.end()) {
          Fail(entry, found->second);
          continue;
        }
      }
      const auto done = [this, &entry](const absl::StatusOr<Receipt>& result) {
        if (!result.ok()) return Fail(entry, result.status());
        if (entry.receipt >= 0) ReceiptOf(entry) = {{}, result->offset, result->timestamp_ms};
      };
      if (const absl::Status sent = producer.Send(record, done); !sent.ok()) [[unlikely]]
        Fail(entry, refusals[NameOf(entry)] = sent);
    }
    receipts_wanted_ = receipts;
    return reader.status();
  }

  // Call this after the callbacks have run.
  SendOutcomes TakeOutcomes() {
    receipts_.resize(receipts_wanted_);
    const ScopedLock lock(mutex_);
    return {std::move(failures_), std::move(receipts_)};
  }

 private:
  struct Entry {
    uint32_t topic;
    int32_t partition;
    // An index into `receipts_`, or -1.
    int32_t receipt;
  };

  TopicPartition NameOf(const Entry& entry) const {
    return {topics_[entry.topic], entry.partition};
  }
  SendOutcomes::OfRecord& ReceiptOf(const Entry& entry) {
    return receipts_[static_cast<size_t>(entry.receipt)];
  }

  void Fail(const Entry& entry, const absl::Status& status) {
    const ScopedLock lock(mutex_);
    // Many records fail for one cause, so each partition lists a cause only once in a row.
    auto& [cause, index] = last_failures_[{entry.topic, entry.partition}];
    if (std::exchange(cause, status) != status) {
      index = failures_.size();
      failures_.push_back({NameOf(entry), holder_.ForGuest(status)});
    }
    if (entry.receipt >= 0) ReceiptOf(entry).failure = index;
  }

  const Holder& holder_;
  const std::vector<std::string> topics_;
  std::vector<Entry> entries_;
  std::vector<SendOutcomes::OfRecord> receipts_;
  size_t receipts_wanted_ = 0;

  std::mutex mutex_;
  std::vector<PartitionFailure> failures_ INLOG_GUARDED_BY(mutex_);
  std::map<std::pair<uint32_t, int32_t>, std::pair<absl::Status, size_t>> last_failures_
      INLOG_GUARDED_BY(mutex_);
};

HostedProducer::HostedProducer(Holder& holder, FindConsumer find_consumer)
    : holder_(holder),
      find_consumer_(std::move(find_consumer)),
      sending_(*holder.core->runtime, "an attached producer's earlier records") {}

HostedProducer::~HostedProducer() = default;

absl::Status HostedProducer::Open(ProducerOptions options, const IdClaim& claim) {
  transactional_id_ = options.transactional_id;
  resume_token_ = claim.resume_token;
  // The guest has done the buffering and the lingering. Each call of Send ends with a flush, so the
  // size of one call bounds this buffer.
  options.buffer_bytes = std::numeric_limits<int32_t>::max();
  options.linger = absl::Hours(1);
  // The engine's runtime, and not the session's, so that a flush always waits for its callbacks.
  const Client client(holder_.core, holder_.core->runtime);
  INLOG_ASSIGN_OR_RETURN(producer_, MakeProducer(client, std::move(options), claim));
  return absl::OkStatus();
}

void HostedProducer::Close(bool may_resume) {
  producer_->Close().IgnoreError();
  EndTransaction();
  if (!may_resume && !transactional_id_.empty())
    holder_.core->transactions.ForgetClaim(transactional_id_, resume_token_);
}

absl::StatusOr<Receipt> HostedProducer::Append(OutgoingRecords records, AppendOptions options) {
  OutgoingRecordsReader reader(records);
  std::vector<Record> batch;
  for (Record record; reader.Next(record);) batch.push_back(std::exchange(record, {}));
  INLOG_RETURN_IF_ERROR(reader.status());
  return producer_->AppendBatch(batch, options);
}

absl::StatusOr<SendOutcomes> HostedProducer::Send(OutgoingRecords records,
                                                  std::vector<PartitionFailure> refused) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, sending_.Lock());
  if (round_ != nullptr) return Holder::Leaving();
  if (std::ranges::any_of(refused, [](const auto& failure) { return failure.status.ok(); }))
    return Error(Reason::kInvalidArgument, "a refusal must be an error");
  round_ = std::make_unique<SendRound>(holder_, records.topics);
  const absl::Status decoded = round_->SendAll(*producer_, records, refused);
  // The callbacks have reported the failures.
  producer_->Flush().IgnoreError();
  if (!holder_.core->runtime->status().ok()) return WithMayBeWritten(Holder::Leaving());
  SendOutcomes outcomes = std::exchange(round_, nullptr)->TakeOutcomes();
  if (!decoded.ok()) return WithMayBeWritten(decoded);
  return outcomes;
}

absl::Status HostedProducer::Link(int64_t handle, absl::FunctionRef<absl::Status(Consumer&)> call) {
  std::shared_ptr<HostedConsumer> hosted = find_consumer_(handle);
  if (hosted == nullptr) return ConsumerClosed();
  absl::Status linked;
  INLOG_RETURN_IF_ERROR(hosted->Use(nullptr, [&] {
    linked = call(hosted->consumer());
    const ScopedLock lock(mutex_);
    if (linked.ok()) linked_ = hosted;
  }));
  return linked;
}

absl::Status HostedProducer::Begin(int64_t consumer) {
  // The transaction would have to be aborted, so let it begin under the next holder.
  Gate::Pass pass = holder_.conversations.Enter();
  if (pass == nullptr) return Holder::Leaving();
  const auto begin = [&](Consumer& linked) { return producer_->BeginTransaction(linked); };
  INLOG_RETURN_IF_ERROR(consumer != 0 ? Link(consumer, begin) : producer_->BeginTransaction());
  const ScopedLock lock(mutex_);
  transaction_ = std::move(pass);
  return absl::OkStatus();
}

absl::Status HostedProducer::AddOffsets(int64_t consumer,
                                        std::optional<std::vector<CommittedOffset>> offsets) {
  return Link(consumer,
              [&](Consumer& linked) { return producer_->AddOffsets(linked, std::move(offsets)); });
}

absl::Status HostedProducer::AddGroupOffsets(GroupMetadata member,
                                             std::vector<CommittedOffset> offsets) {
  return producer_->AddGroupOffsets(member, std::move(offsets));
}

absl::Status HostedProducer::AddAccepted(AcceptedRecords accepted) {
  return dynamic_cast<AcceptingProducer&>(*producer_).AddAccepted(std::move(accepted));
}

absl::Status HostedProducer::Commit() {
  ScopedLock lock(mutex_);
  const std::shared_ptr<HostedConsumer> linked = linked_;
  lock.unlock();
  absl::Status outcome;
  const auto commit = [&] { outcome = producer_->CommitTransaction(); };
  // A commit reads the consumer's positions, so the consumer must not be destroyed meanwhile.
  if (linked == nullptr) {
    commit();
  } else if (const absl::Status used = linked->Use(nullptr, commit); !used.ok()) {
    producer_->AbortTransaction().IgnoreError();
    outcome = Error(Reason::kNotAssigned, "cannot commit: %s", used.message());
  }
  EndTransaction();
  return outcome;
}

absl::Status HostedProducer::Abort() {
  const absl::Status aborted = producer_->AbortTransaction();
  EndTransaction();
  return aborted;
}

void HostedProducer::EndTransaction() {
  std::shared_ptr<HostedConsumer> linked;
  const ScopedLock lock(mutex_);
  transaction_.reset();
  linked.swap(linked_);
}

}  // namespace inlog::internal
