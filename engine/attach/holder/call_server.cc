#include "attach/holder/call_server.h"

#include <array>

#include "client/contract.h"

namespace inlog::internal {
namespace {

class CallServer final : public CallingGuest {
 public:
  CallServer(GuestSession& session, Channel& channel) : session_(session), channel_(channel) {}

  // Answers calls. Returns true only at a kCallbackEnded that reports success.
  bool Serve() {
    while (true) {
      const absl::StatusOr<std::string> message =
          channel_.Receive(kRecordsCallBytesMax, Instant::Never());
      if (ReasonOf(message.status()) == Reason::kRecordTooLarge) return Refuse(message.status());
      if (!message.ok()) return false;
      WireReader in(*message);
      Frame frame{};
      bool returned = false;
      ReadField(in, frame);
      if (frame == Frame::kCallbackEnded && depth_ > 0 && Decode(in, returned)) return returned;
      const std::optional<std::string> reply =
          frame == Frame::kCall ? Answer(in, Methods()) : std::nullopt;
      if (!reply) return Refuse(Error(Reason::kInvalidArgument, "the call is malformed"));
      if (!channel_.Send(*reply, Instant::Never()).ok()) return false;
    }
  }

  bool CallBack(const ConsumerProgress& progress, size_t which,
                const std::vector<TopicPartition>& partitions) override {
    // A callback can poll another consumer, whose callback then nests. This protects the stack.
    constexpr int kDepthMax = 16;
    const Gate::Pass pass = session_.holder().conversations.Force();
    if (depth_ == kDepthMax) return false;
    const std::string request = Encode(Frame::kCallback, progress, which, partitions);
    ++depth_;
    const bool returned = channel_.Send(request, Instant::Never()).ok() && Serve();
    --depth_;
    return returned;
  }

 private:
  using Progress = std::optional<ConsumerProgress>;

  // Always returns false.
  bool Refuse(const absl::Status& why) {
    channel_.Send(Encode(Frame::kReply, Progress(), why), Instant::Never()).IgnoreError();
    channel_.Shutdown();
    return false;
  }

  // Returns the reply, or nothing if the call is malformed.
  template <auto... kMethods>
  std::optional<std::string> Answer(WireReader& in, MethodList<kMethods...> /*methods*/) {
    static constexpr std::array kInvokers{&CallServer::Invoke<kMethods>...};
    const auto method = static_cast<size_t>(in.Varint());
    const int64_t handle = in.Varint();
    if (!in.ok() || method >= kInvokers.size()) return std::nullopt;
    // The calls of a callback are part of a call that has passed already.
    Gate& gate = session_.holder().calls;
    const Gate::Pass pass = depth_ > 0 ? gate.Force() : gate.Enter();
    if (pass == nullptr) return Encode(Frame::kReply, Progress(), Holder::Leaving());
    return (this->*kInvokers[method])(handle, in);
  }

  template <auto kMethod>
  std::optional<std::string> Invoke(int64_t handle, WireReader& in) {
    typename TraitsOf<kMethod>::Arguments arguments;
    const auto decode = [&](auto&... each) { return Decode(in, each...); };
    if (in.left() > kCallBytesMax<kMethod> || !std::apply(decode, arguments)) return std::nullopt;
    Progress progress;
    ResultOf<kMethod> result = absl::UnknownError("");
    using Class = typename TraitsOf<kMethod>::Class;
    const absl::Status used = WithTarget<Class>(handle, progress, [&](Class& target) {
      result = std::apply([&](auto&... each) { return (target.*kMethod)(std::move(each)...); },
                          arguments);
    });
    const absl::Status& failure = used.ok() ? StatusOf(result) : used;
    if (failure.ok()) return Encode(Frame::kReply, progress, result);
    return Encode(Frame::kReply, progress, session_.holder().ForGuest(failure));
  }

  template <typename Class>
  absl::Status WithTarget(int64_t handle, Progress& progress,
                          absl::FunctionRef<void(Class&)> call) {
    if constexpr (std::is_same_v<Class, SessionCalls>) {
      call(session_);
    } else if constexpr (std::is_same_v<Class, Admin>) {
      call(session_.holder().engine.admin());
    } else if constexpr (std::is_same_v<Class, Engine>) {
      call(session_.holder().engine);
    } else if constexpr (std::is_same_v<Class, ProducerCalls>) {
      const std::shared_ptr<HostedProducer> producer = session_.FindProducer(handle);
      if (producer == nullptr) return ProducerClosed();
      call(*producer);
    } else if constexpr (std::is_same_v<Class, ShareCalls>) {
      const std::shared_ptr<HostedShareConsumer> consumer = session_.FindShareConsumer(handle);
      if (consumer == nullptr) return ConsumerClosed();
      call(*consumer);
    } else if constexpr (std::is_same_v<Class, ConsumerCalls>) {
      return WithConsumer(handle, progress, [&](HostedConsumer& hosted) { call(hosted); });
    } else {
      return WithConsumer(handle, progress,
                          [&](HostedConsumer& hosted) { call(hosted.consumer()); });
    }
    return absl::OkStatus();
  }

  absl::Status WithConsumer(int64_t handle, Progress& progress,
                            absl::FunctionRef<void(HostedConsumer&)> call) {
    const std::shared_ptr<HostedConsumer> hosted = session_.FindConsumer(handle);
    if (hosted == nullptr) return ConsumerClosed();
    absl::Status called;
    // The inner Use ends early if a callback fails, and the guest needs the progress even then.
    INLOG_RETURN_IF_ERROR(hosted->Use(this, [&] {
      called = hosted->Use(this, [&] { call(*hosted); });
      progress = hosted->TakeProgress();
    }));
    return called;
  }

  GuestSession& session_;
  Channel& channel_;
  // How many callbacks are running in the guest.
  int depth_ = 0;
};

}  // namespace

void ServeCalls(GuestSession& session, Channel& channel) { CallServer(session, channel).Serve(); }

}  // namespace inlog::internal
