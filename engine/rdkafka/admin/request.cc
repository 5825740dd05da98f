#include "rdkafka/admin/request.h"

namespace inlog::internal::rdkafka {

AdminRequest::AdminRequest(rd_kafka_t* rk, rd_kafka_event_type_t type,
                           const rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* rkqu)
    : client_(Client::Of(rk)),
      options_(options != nullptr ? AdminOptions::Of(options)
                                  : AdminOptions(client_, RD_KAFKA_ADMIN_OP_ANY)) {
  work_->result = std::make_unique<AdminResult>(client_, type);
  work_->result->opaque = options_.opaque;
  work_->queue = QueueHandle::Of(rkqu).queue;
}

void AdminRequest::Submit(Failures failures) {
  client_.requests().Post(
      DeadlineAfter(client_.scheduler(), options_.timeout_ms),
      [work = work_](Cluster& cluster) { return work->Attempt(cluster); },
      [work = work_, failures](const Failure& failure) { work->Finish(failures, failure); });
}

void AdminRequest::Reject(std::string why) {
  work_->FailEvent({RD_KAFKA_RESP_ERR__INVALID_ARG, std::move(why)});
  work_->queue->Push(std::move(work_->result));
}

void AdminRequest::SubmitUnsupported(const char* feature) {
  Add("", [feature](Cluster& /*cluster*/, AdminObject& /*item*/) {
    return MakeError(Reason::kUnsupported, Formatted("inlog has no %s", feature));
  });
  Submit(Failures::kInEvent);
}

// An item that has its answer is not repeated, because creating a topic twice would fail.
absl::Status AdminRequest::Work::Attempt(Cluster& cluster) {
  absl::Status transient;
  std::erase_if(pending, [&](const Pending& next) {
    const absl::Status status = next.step(cluster);
    if (IsTransient(status)) {
      transient = status;
      return false;
    }
    if (!status.ok()) next.item->failure = Failure(status);
    return true;
  });
  return transient;
}

void AdminRequest::Work::Finish(Failures failures, const Failure& failure) {
  for (const Pending& unanswered : pending) unanswered.item->failure = failure;
  if (failures == Failures::kInItemsOnceAnswered && pending.size() == result->items.size())
    FailEvent(failure);
  for (size_t i = 0; failures == Failures::kInEvent && i < result->items.size(); ++i) {
    if (const Failure& own = result->items.At(i)->failure; own.failed()) FailEvent(own);
  }
  queue->Push(std::move(result));
}

void AdminRequest::Work::FailEvent(Failure failure) {
  pending.clear();
  result->failure = std::move(failure);
  result->items = {};
}

absl::Status ForEachEntry(const PartitionList& list,
                          const std::function<absl::Status(ListEntry&)>& step) {
  absl::Status transient;
  for (ListEntry& entry : Entries(list.get())) {
    entry.err = kNoError;
    const absl::Status status = step(entry);
    if (IsTransient(status)) transient = status;
    if (!status.ok()) entry.err = CodeOf(status);
  }
  return transient;
}

absl::StatusOr<PartitionDescription> DescribePartition(Cluster& cluster,
                                                       const TopicPartition& partition) {
  INLOG_ASSIGN_OR_RETURN(TopicDescription topic, cluster.admin().DescribeTopic(partition.topic));
  if (const auto index = static_cast<size_t>(partition.partition); index < topic.partitions.size())
    return std::move(topic.partitions[index]);
  return MakeError(Reason::kUnknownPartition,
                   Formatted("topic %s has no partition %d", partition.topic, partition.partition));
}

}  // namespace inlog::internal::rdkafka
