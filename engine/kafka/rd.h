// librdkafka's objects as owning pointers, and its errors as statuses.
#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <span>
#include <string_view>

#include "base/errors.h"
#include "inlog/types.h"

namespace inlog::internal::kafka {

template <auto kDestroy>
struct Destroyer {
  template <typename T>
  void operator()(T* object) const {
    kDestroy(object);
  }
};
template <typename T, auto kDestroy>
using Owned = std::unique_ptr<T, Destroyer<kDestroy>>;

using RdQueue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using RdEvent = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using RdError = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;
using RdTopic = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;
using RdList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

RdList ToList(std::span<const CommittedOffset> offsets);
RdList ToList(std::span<const TopicPartition> partitions, int64_t offset);
inline std::span<rd_kafka_topic_partition_t> ItemsOf(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<size_t>(list.cnt)};
}
inline TopicPartition NameOf(const rd_kafka_topic_partition_t& item) {
  return {item.topic, item.partition};
}
CommittedOffset OffsetOf(const rd_kafka_topic_partition_t& item);
// The first error of any item in the list. The message names the item.
absl::Status FirstError(const rd_kafka_topic_partition_list_t& list, std::string_view what);

// Calls one of the functions that return an array, and its size through their last argument.
template <typename Result, typename Item>
std::span<Item* const> ArrayOf(Item** (*get)(const Result*, size_t*), const Result* result) {
  size_t count = 0;
  Item** const items = get(result, &count);
  return {items, count};
}

// "cannot <what>: <detail, or what the code means>". OK for no error.
absl::Status ToStatus(rd_kafka_resp_err_t code, std::string_view what,
                      const char* detail = nullptr);
absl::Status ToStatus(const rd_kafka_error_t* error, std::string_view what);
absl::Status Unsupported(std::string_view what);

// Rounded up, and at least 0.
int Milliseconds(absl::Duration duration);

}  // namespace inlog::internal::kafka
