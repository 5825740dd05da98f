#include "client/producer/router.h"

namespace inlog::internal {
namespace {

template <typename Function>
auto WithoutAnyLock(ProducerMutex* held, Function function) {
  if (held == nullptr) return function();
  AssumeHeld(*held);
  return WithoutLock(*held, function);
}

}  // namespace

absl::StatusOr<const std::shared_ptr<Partition>*> Router::RouteByPartitioner(
    std::span<const Record> records, const TopicRoute& route, ProducerMutex* held) {
  const std::shared_ptr<const Topic> topic = route.topic;
  WatchThreadForExit();
  size_t bytes = 0;
  INLOG_ASSIGN_OR_RETURN(const int32_t chosen,
                         WithoutAnyLock(held, [&] { return Choose(records, *topic, bytes); }));
  chosen_ = topic->partitions[static_cast<size_t>(std::max(chosen, 0))];
  return &chosen_;
}

absl::Status Router::CheckAgainstClock(int64_t timestamp_ms, const Topic& topic) const {
  const int64_t now_ms = client_.runtime().WallTimeMs();
  last_wall_time_ms_.store(now_ms, std::memory_order_relaxed);
  const int64_t limit_ms = topic.config.timestamp_after_max_ms;
  // LogAppendTime replaces the record's timestamp.
  if (timestamp_ms - limit_ms <= now_ms || topic.config.log_append_time) return absl::OkStatus();
  return Error(Reason::kInvalidArgument,
               "the timestamp %d is too far ahead of the clock, which is at %d milliseconds: "
               "message.timestamp.after.max.ms of topic %s is %d",
               timestamp_ms, now_ms, topic.row.name, limit_ms);
}

absl::StatusOr<Router::TopicRoute*> Router::Find(std::string_view topic, ProducerMutex* held) {
  const auto known = routes_.find(topic);
  if (known != routes_.end() && !known->second.topic->outdated) return last_ = &known->second;

  uint64_t random = 0;
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<const Topic> found, WithoutAnyLock(held, [&] {
                           auto result = client_.FindOrCreateTopic(topic);
                           if (result.ok()) random = client_.runtime().Random();
                           return result;
                         }));
  if (routes_.size() > 2 * routes_after_pruning_) {
    std::erase_if(routes_, [](const auto& entry) { return entry.second.topic->outdated.load(); });
    routes_after_pruning_ = routes_.size();
  }
  const auto first = static_cast<int32_t>(random % found->partitions.size());
  last_ = &routes_[std::string(topic)];
  *last_ = {std::move(found), first};
  return last_;
}

}  // namespace inlog::internal
