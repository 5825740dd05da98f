#include "controller/topic.h"

#include "base/names.h"

namespace inlog::internal {

TopicId RandomId(Scheduler& scheduler) {
  TopicId id;
  // As in Kafka, no id looks like a command-line flag.
  while (id == TopicId() || id.ToString().starts_with('-')) {
    for (uint8_t& byte : id.bytes) byte = static_cast<uint8_t>(scheduler.Random());
  }
  return id;
}

absl::Status CheckTopicName(std::string_view name) {
  const std::optional<std::string> problem = FileNameProblem(name);
  if (!problem) return absl::OkStatus();
  return Error(Reason::kInvalidTopicName, "the topic name %s %s", Quoted(name), *problem);
}

absl::Status NoSuchTopic(std::string_view name) {
  INLOG_RETURN_IF_ERROR(CheckTopicName(name));
  return Error(Reason::kUnknownTopic, "unknown topic %s: it does not exist", Quoted(name));
}

absl::Status NoSuchPartition(std::string_view topic, int32_t partition, int64_t partitions) {
  return Error(Reason::kUnknownPartition, "topic %s has no partition %d; its last is %d", topic,
               partition, partitions - 1);
}

}  // namespace inlog::internal
