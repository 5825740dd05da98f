#include "core/engine_context.h"

#include "env/files.h"
#include "metadata/layout.h"

namespace inlog::internal {

std::shared_ptr<CallbackQueue> ClientContext::NewCallbackQueue(std::shared_ptr<Runtime> client) {
  return callbacks.NewQueue([this, client = std::move(client)](std::string_view what,
                                                               absl::FunctionRef<void()> callback) {
    if (ReasonOf(client->status()) != Reason::kKilled) reporter.RunCallback(what, callback);
  });
}

void CompleteContext(const std::shared_ptr<ClientContext>& context) {
  const Env& env = context->env;
  const auto on_loss = [weak = std::weak_ptr(context)](const absl::Status& loss) {
    if (const auto held = weak.lock()) held->reporter.ReportFailure(Event::Kind::kDamage, {}, loss);
  };
  context->runtime = std::make_shared<ScopedRuntime>(
      env.scheduler, env.disk, JoinPath(context->options.directory, kStoresDirectoryName), on_loss);
  if (!env.threads_can_run_out) return;
  env.out_of_memory->Prepare([weak = std::weak_ptr(context)](const absl::Status& why) {
    const auto held = weak.lock();
    if (held == nullptr) return;
    held->callbacks.FailAll(why);
    held->reporter.ReportFailure(Event::Kind::kOutOfMemory, {}, why);
  });
}

}  // namespace inlog::internal
