// What a guest must know about its consumer in order to rebuild it under the directory's next
// holder.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/partition_id.h"
#include "coordinator/subscription.h"
#include "inlog/consumer.h"

namespace inlog::internal {

// One held partition. The members are those of PartitionFetchState.
struct FetchProgress {
  TopicPartition partition{};
  TopicId topic_id{};
  std::optional<Position> position{};
  std::optional<Position> rewind_position{};
  // The group's commit as the consumer last knew it.
  std::optional<Offset> committed{};
  Offset delivered_end = 0;
  bool lost_uncommitted = false;
  bool has_read = false;
  bool paused = false;
};

using EndsAtSubscribing = std::map<PartitionId, std::optional<Position>>;

// Either the consumer's whole state, or what has changed in it.
struct ConsumerProgress {
  std::vector<FetchProgress> held{};
  std::vector<TopicPartition> dropped{};
  // These two are as in ConsumerCoordinator. The second is unset if it has not changed.
  std::optional<TopicPartition> dropped_midway{};
  std::optional<EndsAtSubscribing> ends_at_subscribing{};
};

// An internal interface that the engine's consumers implement in addition to Consumer. Only the
// consumer's thread may use it.
class ResumableConsumer {
 public:
  // Must be the consumer's first call. `subscription` is unset unless the consumer had subscribed.
  // `resume_token` is as in MemberSpec. Without `keeps_place`, the member starts as evicted.
  virtual absl::Status Restore(int64_t resume_token, bool keeps_place,
                               std::optional<Subscription> subscription,
                               RebalanceCallbacks callbacks, const ConsumerProgress& progress) = 0;
  // What has changed since the last call. Takes time in proportion to that.
  virtual ConsumerProgress TakeProgress() = 0;
  // Does what an aborted transaction does to its consumer.
  virtual void Rewind() = 0;

 protected:
  ~ResumableConsumer() = default;
};

}  // namespace inlog::internal
