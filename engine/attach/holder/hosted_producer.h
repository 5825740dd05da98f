// The engine's producer that works for one producer of a guest.
#pragma once

#include <functional>
#include <memory>

#include "attach/holder/holder.h"
#include "attach/holder/hosted_consumer.h"

namespace inlog::internal {

// Safe to call from any thread. `holder` must outlive it.
class HostedProducer final : public ProducerCalls {
 public:
  // Returns null for a handle that the session does not know.
  using FindConsumer = std::function<std::shared_ptr<HostedConsumer>(int64_t handle)>;

  HostedProducer(Holder& holder, FindConsumer find_consumer);
  ~HostedProducer();

  absl::Status Open(ProducerOptions options, const IdClaim& claim);
  // Aborts the open transaction, and refuses further writes. Unless `may_resume`, the transactional
  // id is given up too.
  void Close(bool may_resume);

  absl::StatusOr<Receipt> Append(OutgoingRecords records, AppendOptions options) override;
  absl::StatusOr<SendOutcomes> Send(OutgoingRecords records,
                                    std::vector<PartitionFailure> refused) override;
  absl::Status Begin(int64_t consumer) override;
  absl::Status AddOffsets(int64_t consumer,
                          std::optional<std::vector<CommittedOffset>> offsets) override;
  absl::Status AddGroupOffsets(GroupMetadata member, std::vector<CommittedOffset> offsets) override;
  absl::Status AddAccepted(AcceptedRecords accepted) override;
  absl::Status Commit() override;
  absl::Status Abort() override;

 private:
  class SendRound;

  // Returns `call(consumer)`, and remembers the consumer if that is OK.
  absl::Status Link(int64_t handle, absl::FunctionRef<absl::Status(Consumer&)> call);
  void EndTransaction();

  Holder& holder_;
  const FindConsumer find_consumer_;
  std::string transactional_id_;
  int64_t resume_token_ = 0;

  Mutex sending_;
  // Guarded by `sending_`. It stays set if the engine stopped before all of its callbacks had run.
  std::unique_ptr<SendRound> round_;

  std::mutex mutex_;
  // Set while a transaction is open.
  Gate::Pass transaction_ INLOG_GUARDED_BY(mutex_);
  std::shared_ptr<HostedConsumer> linked_ INLOG_GUARDED_BY(mutex_);
  // Declared last, so that it finishes its callbacks before `round_` is destroyed.
  std::unique_ptr<Producer> producer_;
};

}  // namespace inlog::internal
