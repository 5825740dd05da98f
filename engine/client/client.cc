#include "client/client.h"

#include "coordinator/store_answer.h"
#include "keys/read_key.h"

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

absl::StatusOr<Records> Client::ReadKey(const KeyQuery& query) const {
  INLOG_RETURN_IF_ERROR(Enter("read key"));
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<ReadablePartition> partition,
                         reader().FindPartitionOfKey(query));
  return internal::ReadKey(*partition, query, *runtime_);
}

absl::Status Client::AwaitStored(absl::FunctionRef<absl::Status(CommitDone)> start) const {
  const auto answer = std::make_shared<StoreAnswer>();
  INLOG_RETURN_IF_ERROR(start(StoreAnswer::Setter(answer)));
  const absl::Status outcome = answer->Await(*runtime_);
  return killed() ? WithMayBeWritten(runtime_->status()) : outcome;
}

}  // namespace inlog::internal
