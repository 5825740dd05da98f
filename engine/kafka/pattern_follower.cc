#include "kafka/pattern_follower.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "kafka/settings.h"

namespace inlog::internal::kafka {
namespace {

absl::Duration RefreshInterval(const Settings& settings) {
  int64_t given_ms = 0;
  const bool given = absl::SimpleAtoi(
      FindSetting(settings, {"topic.metadata.refresh.interval.ms"}).value_or(""), &given_ms);
  return given && given_ms > 0 ? absl::Milliseconds(given_ms) : absl::Seconds(10);
}

}  // namespace

absl::StatusOr<PatternFollower::Topics> PatternFollower::Matching(const Connection& connection,
                                                                  const Subscription& pattern) {
  INLOG_ASSIGN_OR_RETURN(Topics topics, connection.ListTopics());
  std::erase_if(topics, [&](const std::string& topic) { return !pattern.Includes(topic); });
  return topics;
}

PatternFollower::PatternFollower(const Connection& connection, Subscription pattern, Topics known,
                                 std::function<absl::Status(const Topics&)> subscribe)
    : connection_(connection),
      pattern_(std::move(pattern)),
      subscribe_(std::move(subscribe)),
      interval_(RefreshInterval(connection.settings())),
      known_(std::move(known)) {}

absl::Status PatternFollower::Start() {
  LookLater();
  return worker_.Start("inlog-pattern");
}

void PatternFollower::LookLater() {
  worker_.PostAt(connection_.scheduler().Now() + interval_, [this] { Look(); });
}

void PatternFollower::Look() {
  // A deleted topic needs no new subscription: librdkafka gives up its partitions by itself. After
  // a failure, the next look tries again.
  const absl::StatusOr<Topics> topics = Matching(connection_, pattern_);
  if (topics.ok() && !std::ranges::includes(known_, *topics) && subscribe_(*topics).ok())
    known_ = *topics;
  LookLater();
}

}  // namespace inlog::internal::kafka
