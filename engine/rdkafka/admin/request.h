#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "rdkafka/admin/object.h"
#include "rdkafka/admin/options.h"
#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {

// The event that answers an admin call. It has an item for each thing that was asked about.
class AdminResult final : public Event {
 public:
  AdminResult(Client& owner, rd_kafka_event_type_t event_type);
  static const AdminObjects& ItemsOf(const rd_kafka_event_t* result) {
    return static_cast<const AdminResult&>(Event::Of(result)).items;
  }

  AdminObjects items;
};

// An admin call on its way. Add its items, and then call Submit or Reject once.
class AdminRequest {
 public:
  // Where the application looks for failures. Each of librdkafka's calls has its own rule.
  enum class Failures : uint8_t {
    kInItems,
    kInItemsOnceAnswered,  // If no item got an answer, the event fails and has no items.
    kInEvent,              // If an item fails, the event fails and has no items.
  };

  // `options` may be null.
  AdminRequest(rd_kafka_t* rk, rd_kafka_event_type_t type, const rd_kafka_AdminOptions_t* options,
               rd_kafka_queue_t* rkqu);

  const AdminOptions& options() const { return options_; }

  // `step(cluster, item)` runs later, so it must own what it uses. It is repeated while it fails
  // with IsTransient(). Another failure becomes the item's.
  template <typename Item = AdminObject, typename Step>
  Item& Add(std::string_view name, Step step) {
    Item& item = work_->result->items.Add<Item>(name);
    work_->pending.push_back({&item, [&item, step = std::move(step)](Cluster& cluster) mutable {
                                return step(cluster, item);
                              }});
    return item;
  }

  void Submit(Failures failures);
  // Answers at once that the arguments are wrong.
  void Reject(std::string why);
  // Answers, as soon as there is a cluster, that inlog does not have this feature.
  void SubmitUnsupported(const char* feature);

 private:
  struct Pending {
    AdminObject* item;
    Requests::Attempt step;
  };
  struct Work {
    absl::Status Attempt(Cluster& cluster);
    void Finish(Failures failures, const Failure& failure);
    void FailEvent(Failure failure);

    std::unique_ptr<AdminResult> result;
    std::shared_ptr<Queue> queue;
    std::vector<Pending> pending;
  };

  Client& client_;
  const AdminOptions options_;
  const std::shared_ptr<Work> work_ = std::make_shared<Work>();
};

// Runs `step` for each entry, whose error it may set. A failure also becomes the entry's error.
// Returns a transient failure if there was one, so `step` must be safe to repeat.
absl::Status ForEachEntry(const PartitionList& list,
                          const std::function<absl::Status(ListEntry&)>& step);

// The topic's description of this partition, or kUnknownTopic or kUnknownPartition.
absl::StatusOr<PartitionDescription> DescribePartition(Cluster& cluster,
                                                       const TopicPartition& partition);

template <typename Name>
bool HasDuplicates(std::vector<Name> names) {
  std::ranges::sort(names);
  return std::ranges::adjacent_find(names) != names.end();
}

}  // namespace inlog::internal::rdkafka
