// All that the holder keeps for one guest.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "attach/holder/hosted_producer.h"
#include "attach/holder/hosted_share_consumer.h"

namespace inlog::internal {

// Safe to call from any thread. `holder` must outlive it.
class GuestSession final : public SessionCalls {
 public:
  static constexpr size_t kHandlesMax = 16'384;

  // `has_own_rights` is as in AcceptedChannel.
  GuestSession(Holder& holder, std::shared_ptr<Channel> notices, bool has_own_rights);

  Holder& holder() const { return holder_; }
  GuestNotices& notices() const { return *notices_; }
  // Null if there is no such handle.
  std::shared_ptr<HostedConsumer> FindConsumer(int64_t handle);
  std::shared_ptr<HostedProducer> FindProducer(int64_t handle);
  std::shared_ptr<HostedShareConsumer> FindShareConsumer(int64_t handle);

  // Acts on the guest's notices until the guest leaves, breaks the protocol or misses a heartbeat.
  void ReadNotices();
  // End will shut this channel down. Returns false if the session has ended already.
  bool Adopt(const std::shared_ptr<Channel>& calls);
  void WakeConsumers();
  // Makes the guest's members leave their groups, and aborts its transactions. With
  // `finish_replies`, the channels for calls are left to end by themselves.
  void End(bool finish_replies);

  absl::Status NewProducer(int64_t handle, ProducerOptions options, IdClaim claim) override;
  absl::Status NewConsumer(int64_t handle, ConsumerOptions options, bool has_on_ready,
                           ConsumerState state) override;
  absl::Status NewShareConsumer(int64_t handle, ShareConsumerOptions options,
                                MemberToken token) override;
  absl::Status Destroy(int64_t handle) override;
  absl::Status DestroyAll() override;
  absl::StatusOr<TopicLimits> FindTopic(std::string_view topic) override;
  absl::StatusOr<KeyPage> ReadKey(KeyQuery query) override;
  absl::StatusOr<BrokerId> AddBroker(std::string directory) override;
  absl::Status RebuildBroker(BrokerId id, std::string directory) override;
  absl::Status AwaitInSync(absl::Duration timeout) override;

 private:
  struct Hosted {
    std::shared_ptr<HostedProducer> producer{};
    std::shared_ptr<HostedConsumer> consumer{};
    std::shared_ptr<HostedShareConsumer> share_consumer{};

    void Wake() const {
      if (consumer != nullptr) consumer->Wake();
      if (share_consumer != nullptr) share_consumer->Wake();
    }
  };

  Hosted Find(int64_t handle);
  absl::Status Keep(int64_t handle, const Hosted& hosted);
  // Returns false if the notice is malformed.
  bool Obey(std::string_view notice, absl::Duration& silence_max);
  void DestroyHandles(bool may_resume);
  absl::Status CheckMayUse(const std::string& directory) const;

  Holder& holder_;
  const bool has_own_rights_;
  // Cancelling it ends the waits of the guest's consumers.
  const std::shared_ptr<ScopedRuntime> runtime_;
  const Client client_;
  const std::shared_ptr<GuestNotices> notices_;

  std::mutex mutex_;
  std::map<int64_t, Hosted> handles_ INLOG_GUARDED_BY(mutex_);
  std::vector<std::weak_ptr<Channel>> channels_ INLOG_GUARDED_BY(mutex_);
  bool ended_ INLOG_GUARDED_BY(mutex_) = false;
};

}  // namespace inlog::internal
