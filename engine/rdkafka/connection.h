#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "rdkafka/address.h"

namespace inlog::internal::rdkafka {

// How long a client waits before it tries again to reach the cluster, or a partition in it.
inline constexpr absl::Duration kRetryDelay = absl::Milliseconds(100);

// A client's way to its cluster. The cluster can be down, and can come back as another object. Safe
// to call from any thread.
class Connection {
 public:
  // `on_down` runs once for each outage, with its cause.
  Connection(Scheduler& scheduler, std::function<void(const absl::Status&)> on_down)
      : scheduler_(scheduler),
        on_down_(std::move(on_down)),
        connecting_(scheduler, "a connection") {}

  // Only the first call has an effect. Until then, the cluster is down.
  void SetEndpoint(Endpoint endpoint);
  // May open the directory, so only the client's own tasks should call it. An error is transient.
  absl::StatusOr<std::shared_ptr<Cluster>> Get();
  // Null unless the cluster is connected already.
  std::shared_ptr<Cluster> Peek();
  // Closes the engine, if this client was its last user. Call it after the tasks have ended.
  void Close();

  // These two may be used only after Get has succeeded, or while has_endpoint().
  const Endpoint& endpoint() const { return *endpoint_; }
  const BrokerSettings& settings() const { return endpoint_->settings; }
  bool has_endpoint() const { return has_endpoint_; }

 private:
  Scheduler& scheduler_;
  const std::function<void(const absl::Status&)> on_down_;
  std::optional<Endpoint> endpoint_;
  std::atomic<bool> has_endpoint_{false};

  // Guards the next two.
  Mutex connecting_;
  absl::Status last_failure_;
  Instant next_try_;

  std::mutex mutex_;
  std::shared_ptr<Cluster> cluster_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal::rdkafka
