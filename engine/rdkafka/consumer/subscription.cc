#include "rdkafka/consumer/subscription.h"

#include <re2/re2.h>

namespace inlog::internal::rdkafka {

bool TopicPatterns::Add(const std::string& pattern) {
  auto compiled = std::make_shared<const RE2>(pattern, RE2::Quiet);
  if (!compiled->ok()) return false;
  patterns_.push_back(std::move(compiled));
  return true;
}

bool TopicPatterns::Matches(const std::string& topic) const {
  return std::ranges::any_of(
      patterns_, [&](const auto& pattern) { return RE2::PartialMatch(topic, *pattern); });
}

TopicPatterns BlacklistOf(const Client& client) {
  TopicPatterns blacklist;
  for (const std::string& pattern : SplitList(client.settings().String("topic.blacklist")))
    blacklist.Add(pattern);
  return blacklist;
}

std::shared_ptr<const Subscription> Subscription::Parse(
    const rd_kafka_topic_partition_list_t* list) {
  auto subscription = std::make_shared<Subscription>();
  subscription->as_given_ = NamesOf(list);
  for (const TopicPartition& entry : subscription->as_given_) {
    if (entry.topic.empty()) return nullptr;
    if (!entry.topic.starts_with('^')) {
      subscription->names_.insert(entry.topic);
    } else if (!subscription->patterns_.Add(entry.topic)) {
      return nullptr;
    }
  }
  return subscription->as_given_.empty() ? nullptr : subscription;
}

absl::StatusOr<Subscription::Topics> Subscription::Resolve(Client& client, Cluster& cluster) const {
  std::set<std::string> existing;
  Topics topics;
  for (const std::string& name : names_) {
    const absl::Status found =
        client.topics().Get(name).Describe(cluster, CreatorFor(client)).status();
    if (IsTransient(found)) return found;
    found.ok() ? void(existing.insert(name)) : topics.missing.push_back(name);
  }
  if (has_patterns()) {
    const TopicPatterns blacklist = BlacklistOf(client);
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> all, cluster.admin().ListTopics());
    for (const std::string& name : all) {
      if (patterns_.Matches(name) && !blacklist.Matches(name)) existing.insert(name);
    }
  }
  topics.existing.assign(existing.begin(), existing.end());
  return topics;
}

}  // namespace inlog::internal::rdkafka
