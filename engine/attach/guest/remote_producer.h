// A guest's producer as it exists under one holder after another.
#pragma once

#include <memory>

#include "attach/guest/attachment.h"

namespace inlog::internal {

class RemoteConsumer;

// A transaction lives only under the holder where it began.
class GuestTransaction {
 public:
  GuestTransaction(std::shared_ptr<HolderLink> holder, std::shared_ptr<RemoteConsumer> linked)
      : link(std::move(holder)), consumer(std::move(linked)) {}

  // OK while the transaction takes writes. Safe to call from any thread, as is Fail.
  absl::Status status();
  // Makes the commit abort the transaction. Only the first cause is kept.
  void Fail(const absl::Status& cause);

  const std::shared_ptr<HolderLink> link;
  // These two are guarded by the lock of the producer's GuestTransactions.
  std::shared_ptr<RemoteConsumer> consumer;
  std::optional<absl::Status> outcome;

 private:
  std::atomic<bool> failed_{false};
  std::mutex mutex_;
  absl::Status failure_ INLOG_GUARDED_BY(mutex_);
};

// Safe to call from any thread.
class RemoteProducer {
 public:
  RemoteProducer(std::shared_ptr<Attachment> attachment, ProducerOptions options)
      : attachment_(std::move(attachment)), options_(std::move(options)) {}

  Attachment& attachment() const { return *attachment_; }
  const ProducerOptions& options() const { return options_; }
  int64_t number() const { return number_; }

  // Makes sure that the holder has the producer.
  absl::Status BindTo(const std::shared_ptr<HolderLink>& link);
  // Destroys the holder's producer, if that holder is still there.
  void Destroy();

  // Makes a call that writes, in `transaction` unless that is null.
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> Write(GuestTransaction* transaction, Instant deadline,
                          const Arguments&... arguments) {
    const auto write = [&](const std::shared_ptr<HolderLink>& link) -> ResultOf<kMethod> {
      if (transaction == nullptr) INLOG_RETURN_IF_ERROR(BindTo(link));
      // The holder keeps the deadline itself, so this one matters only if the holder is frozen.
      return link->Call<kMethod>({number_, nullptr, deadline + absl::Seconds(1)}, arguments...);
    };
    if (transaction == nullptr) return attachment_->WithHolder(IfInDoubt::kFail, write, deadline);
    ResultOf<kMethod> result = write(transaction->link);
    if (IsDisconnected(StatusOf(result))) return AbortedBy(StatusOf(result));
    return result;
  }

  // The error for a transaction that was aborted because of `cause`.
  static absl::Status AbortedBy(const absl::Status& cause);

 private:
  const std::shared_ptr<Attachment> attachment_;
  const ProducerOptions options_;
  const int64_t number_ = attachment_->NewHandleNumber();
  const int64_t resume_token_ = attachment_->NewResumeToken();

  Mutex binding_{*attachment_->runtime, "a producer to resume under a new holder"};
  // The link under which the holder has the producer, if any. Guarded by `binding_`.
  std::shared_ptr<HolderLink> link_;
};

}  // namespace inlog::internal
