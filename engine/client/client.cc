#include "client/client.h"

#include "base/check.h"

namespace inlog::internal {

absl::StatusOr<std::shared_ptr<const Topic>> Client::FindOrCreateTopic(
    std::string_view name) const {
  absl::StatusOr<std::shared_ptr<const Topic>> topic = catalog().Find(name);
  if (!core_->options.auto_create_topics || ReasonOf(topic.status()) != Reason::kUnknownTopic) {
    return topic;
  }
  TopicSpec spec = core_->options.topic_template;
  spec.name = name;
  INLOG_RETURN_IF_ERROR(core_->controller.topics.CreateTopic(spec, /*if_absent=*/true));
  return catalog().Find(name);
}

absl::Status Client::AwaitStored(absl::FunctionRef<absl::Status(CommitDone)> start) const {
  struct Answer {
    Signal signal{"offsets to be stored"};
    absl::Status status;
    std::atomic<bool> known{false};
  };
  const auto outcome = std::make_shared<Answer>();
  INLOG_RETURN_IF_ERROR(start([outcome](const absl::Status& status) {
    INLOG_CHECK(!outcome->known.load());
    outcome->status = status;
    outcome->known = true;
    outcome->signal.Notify();
  }));
  const absl::Status waited =
      runtime_->Await(outcome->signal, Instant::Never(), [&] { return outcome->known.load(); });
  return outcome->known && !killed() ? outcome->status
                                     : WithMayBeWritten(waited.ok() ? runtime_->status() : waited);
}

std::shared_ptr<CallbackQueue> Client::NewCallbackQueue() const {
  return context_->callbacks.NewQueue(
      [&reporter = context_->reporter, runtime = runtime_](std::string_view what,
                                                           absl::FunctionRef<void()> callback) {
        if (ReasonOf(runtime->status()) != Reason::kKilled) reporter.RunCallback(what, callback);
      });
}

}  // namespace inlog::internal
