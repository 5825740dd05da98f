#include "listener/handler_call.h"

#include "absl/cleanup/cleanup.h"

namespace inlog {
namespace {

class NoHandler final : public HandlerContext {
 public:
  int32_t attempt() const override { return 1; }
  bool should_stop() const override { return false; }
  absl::Status Sleep(absl::Duration /*duration*/) const override {
    return MakeError(Reason::kMisuse, "only a listener's handler can sleep through its context");
  }
};

constinit const NoHandler kNoHandler;
constinit thread_local const HandlerContext* running_handler = nullptr;

}  // namespace

const HandlerContext& HandlerContext::Current() {
  return running_handler != nullptr ? *running_handler : kNoHandler;
}

namespace internal {

absl::Status HandlerCall::Run(absl::FunctionRef<absl::Status()> calls) {
  const Instant started = context_.runtime->Now();
  running_handler = this;
  ++context_.counters.busy_members;
  const absl::Cleanup end = [&] {
    running_handler = nullptr;
    took_ = context_.runtime->Now() - started;
    context_.counters.handler_nanos += absl::ToInt64Nanoseconds(took_);
    --context_.counters.busy_members;
  };
  try {
    return calls();
  } catch (...) {
    return CaughtError("the handler");
  }
}

absl::Status HandlerCall::Sleep(absl::Duration duration) const {
  Runtime& runtime = *context_.runtime;
  const absl::Status waited =
      runtime.Await(signal_, runtime.Now() + duration, [this] { return should_stop(); });
  if (absl::IsDeadlineExceeded(waited)) return absl::OkStatus();
  if (!waited.ok()) return waited;
  return MakeError(Reason::kClosed,
                   lock_lost_ ? "the record's lock is lost" : "the listener is stopping");
}

}  // namespace internal
}  // namespace inlog
