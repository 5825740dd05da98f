#include "attach/guest/remote_producer.h"

#include "client/contract.h"

namespace inlog::internal {

absl::Status GuestTransaction::status() {
  if (!failed_) return absl::OkStatus();
  const ScopedLock lock(mutex_);
  return failure_;
}

void GuestTransaction::Fail(const absl::Status& cause) {
  const ScopedLock lock(mutex_);
  failure_.Update(RemoteProducer::AbortedBy(cause));
  failed_ = true;
}

absl::Status RemoteProducer::AbortedBy(const absl::Status& cause) {
  const Reason reason = ReasonOf(cause);
  if (reason == Reason::kFenced || reason == Reason::kTransactionAborted ||
      absl::IsCancelled(cause))
    return WithMayBeWritten(cause, false);
  return Error(Reason::kTransactionAborted, "%s: %s", kAbortedAdvice, cause.message());
}

absl::Status RemoteProducer::BindTo(const std::shared_ptr<HolderLink>& link) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, binding_.Lock());
  if (link == link_) return absl::OkStatus();
  const IdClaim claim{resume_token_, /*resumes=*/link_ != nullptr};
  const absl::Status made = link->Call<&SessionCalls::NewProducer>({}, number_, options_, claim);
  if (made.ok()) link_ = link;
  return WithMayBeWritten(made, false);
}

void RemoteProducer::Destroy() {
  const absl::StatusOr<Mutex::Guard> guard = binding_.Lock();
  if (guard.ok() && link_ != nullptr)
    link_->Call<&SessionCalls::Destroy>({}, number_).IgnoreError();
}

}  // namespace inlog::internal
