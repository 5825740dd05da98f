#include "rdkafka/connection.h"

#include <utility>

namespace inlog::internal::rdkafka {

void Connection::SetEndpoint(Endpoint endpoint) {
  const ScopedLock lock(mutex_);
  if (has_endpoint_) return;
  endpoint_ = std::move(endpoint);
  has_endpoint_ = true;
}

std::shared_ptr<Cluster> Connection::Peek() {
  const ScopedLock lock(mutex_);
  return cluster_ != nullptr && cluster_->runtime().status().ok() ? cluster_ : nullptr;
}

absl::StatusOr<std::shared_ptr<Cluster>> Connection::Get() {
  if (std::shared_ptr<Cluster> known = Peek()) return known;
  if (!has_endpoint_) return MakeError(Reason::kDisconnected, "bootstrap.servers is not set");
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, connecting_.Lock());
  if (std::shared_ptr<Cluster> known = Peek()) return known;
  if (!last_failure_.ok() && scheduler_.Now() < next_try_) return last_failure_;
  Close();
  absl::StatusOr<std::shared_ptr<Cluster>> found = endpoint_->connect();
  const absl::Status cause = found.ok() ? (*found)->runtime().status() : found.status();
  if (cause.ok()) {
    last_failure_ = cause;
    const ScopedLock lock(mutex_);
    return cluster_ = *std::move(found);
  }
  next_try_ = scheduler_.Now() + kRetryDelay / 2;
  const absl::Status failure = MakeError(Reason::kDisconnected, std::string(cause.message()));
  const bool is_news = std::exchange(last_failure_, failure).ok();
  guard.reset();
  if (is_news) on_down_(failure);
  return failure;
}

void Connection::Close() {
  std::shared_ptr<Cluster> released;
  const ScopedLock lock(mutex_);
  released.swap(cluster_);
}

}  // namespace inlog::internal::rdkafka
