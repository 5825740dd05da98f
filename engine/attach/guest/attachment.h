// The root object of an attached engine. It holds the link to whichever process holds the
// directory.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "attach/guest/holder_link.h"
#include "client/guards/call_guard.h"
#include "controller/topic.h"
#include "core/engine_context.h"

namespace inlog::internal {

// A producer or a consumer, as its engine sees it. Any thread may call these.
class GuestHandle {
 public:
  virtual ~GuestHandle() = default;

  // These two must not wait.
  virtual void OnHolderChanged() {}
  virtual void OnReady() {}
  // Null for a producer.
  virtual const Assignor* assignor() const { return nullptr; }
  // Finishes the writes that were accepted, because the engine is closing.
  virtual absl::Status Drain() { return absl::OkStatus(); }
};

// What to do with a call that a holder may have carried out before it died.
enum class IfInDoubt : uint8_t { kRepeat, kFail };

using RemoteTopic = BasicTopic<TopicPartition>;

// It relies on a HolderFollower to set the link. Safe to call from any thread.
class Attachment final : public ClientContext {
 public:
  Attachment(EngineOptions engine_options, Env engine_env)
      : ClientContext(std::move(engine_options), std::move(engine_env)) {}

  CallGuard NewGuard() const { return CallGuard(env.out_of_memory); }
  // Starts a public call, and fails if the engine is closing.
  absl::Status Enter() const { return closing ? EngineClosed() : absl::OkStatus(); }

  // Returns a link that has not ended and is not `refused`. Fails once the directory has been out
  // of reach for too long. Returns null at the deadline, or when `interrupted` is set and
  // Interrupt() is called.
  absl::StatusOr<std::shared_ptr<HolderLink>> AwaitLink(
      const HolderLink* refused, Instant deadline = Instant::Never(),
      const std::atomic<bool>* interrupted = nullptr);
  void Interrupt() { link_changed_.Notify(); }
  // Null while there is no holder.
  std::shared_ptr<HolderLink> link();
  // Either a new link, or the error that calls now get in place of waiting for one.
  void SetLink(const absl::StatusOr<std::shared_ptr<HolderLink>>& link);

  // Returns `call(link)`. If the holder goes away, repeats the call under the next holder.
  template <typename Call>
  auto WithHolder(IfInDoubt if_in_doubt, const Call& call, Instant deadline = Instant::Never())
      -> decltype(call(link())) {
    for (std::shared_ptr<HolderLink> used;;) {
      INLOG_ASSIGN_OR_RETURN(used, AwaitLink(used.get(), deadline));
      if (used == nullptr) return Error(Reason::kTimedOut, "timed out while the holder changed");
      auto result = call(used);
      const absl::Status& status = StatusOf(result);
      if (!IsDisconnected(status) || (MayBeWritten(status) && if_in_doubt == IfInDoubt::kFail))
        return result;
      env.RarePath("call repeated under the next holder");
    }
  }
  // For a method that needs no producer or consumer.
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> Call(IfInDoubt if_in_doubt, const Arguments&... arguments) {
    INLOG_RETURN_IF_ERROR(Enter());
    return WithHolder(if_in_doubt, [&](const std::shared_ptr<HolderLink>& holder) {
      return holder->Call<kMethod>({}, arguments...);
    });
  }

  // The topic is marked outdated within a second, and by ForgetTopics.
  absl::StatusOr<std::shared_ptr<const RemoteTopic>> FindOrCreateTopic(std::string_view name);
  void ForgetTopics();

  int64_t NewHandleNumber() { return ++handles_made_; }
  // Never zero.
  int64_t NewResumeToken() const { return static_cast<int64_t>(env.scheduler->Random() >> 1) | 1; }
  // Fails if the engine is closing.
  absl::Status Register(int64_t number, std::weak_ptr<GuestHandle> handle);
  // Null if the handle is gone.
  std::shared_ptr<GuestHandle> FindHandle(int64_t number);
  std::vector<std::shared_ptr<GuestHandle>> handles();

  // A queue for work that may wait for the holder, but never for the application.
  std::shared_ptr<CallbackQueue> NewBackgroundQueue() { return background.NewQueue(nullptr); }
  CallbackThreads background{
      env.callback_scheduler != nullptr ? env.callback_scheduler : env.scheduler, env.out_of_memory,
      "inlog-attached"};
  // Runs timers, and writes notices.
  Worker worker{env.scheduler};

 private:
  Signal link_changed_{"a process to hold the directory"};
  std::atomic<int64_t> handles_made_{0};

  std::mutex mutex_;
  std::shared_ptr<HolderLink> link_ INLOG_GUARDED_BY(mutex_);
  absl::Status out_of_reach_ INLOG_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<const RemoteTopic>> topics_ INLOG_GUARDED_BY(mutex_);
  uint64_t topics_forgotten_ INLOG_GUARDED_BY(mutex_) = 0;
  std::map<int64_t, std::weak_ptr<GuestHandle>> handles_ INLOG_GUARDED_BY(mutex_);
  size_t handles_after_pruning_ INLOG_GUARDED_BY(mutex_) = 0;
};

absl::StatusOr<std::unique_ptr<Producer>> MakeProducer(
    const std::shared_ptr<Attachment>& attachment, ProducerOptions options);
absl::StatusOr<std::unique_ptr<Consumer>> MakeConsumer(
    const std::shared_ptr<Attachment>& attachment, ConsumerOptions options);
absl::StatusOr<std::unique_ptr<ShareConsumer>> MakeShareConsumer(
    const std::shared_ptr<Attachment>& attachment, const ShareConsumerOptions& options);
std::unique_ptr<Admin> MakeAdmin(const std::shared_ptr<Attachment>& attachment);

}  // namespace inlog::internal
