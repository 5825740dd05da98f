// Checks a producer's records and chooses their partitions.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "client/core.h"
#include "inlog/producer.h"

namespace inlog::internal {

using ProducerLock = std::unique_lock<RankedMutex<Rank::kProducer>>;

// Guarded by the producer's lock.
class Router {
 public:
  Router(Client client, Partitioner partitioner)
      : client_(std::move(client)), partitioner_(std::move(partitioner)) {}

  // The one partition that all of `records` go to. The pointer is good until `lock` is released.
  // This may release it for a while, to create a topic or to run the application's partitioner.
  absl::StatusOr<const std::shared_ptr<Partition>*> Route(std::span<const Record> records,
                                                          ProducerLock& lock);

 private:
  struct TopicRoute {
    std::shared_ptr<const Topic> topic;
    // Where records with a null key go, and for how many more bytes.
    int32_t sticky_partition = 0;
    int64_t sticky_bytes_left = 0;
  };

  absl::StatusOr<TopicRoute*> Find(std::string_view topic, ProducerLock& lock);
  // Nothing if no record has a preference.
  absl::StatusOr<std::optional<int32_t>> Choose(std::span<const Record> records, const Topic& topic,
                                                size_t& bytes) const;

  const Client client_;
  const Partitioner partitioner_;
  std::map<std::string, TopicRoute, std::less<>> routes_;
  TopicRoute* last_ = nullptr;
  size_t routes_after_pruning_ = 0;
  // Keeps alive what Route returned after running the application's partitioner.
  std::shared_ptr<Partition> chosen_;
};

}  // namespace inlog::internal
