#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "rdkafka/client.h"

namespace re2 {
class RE2;
}  // namespace re2

namespace inlog::internal::rdkafka {

// Regular expressions that are searched for in the names of topics.
class TopicPatterns {
 public:
  // Returns false if the pattern is not valid.
  bool Add(const std::string& pattern);
  bool Matches(const std::string& topic) const;
  bool empty() const { return patterns_.empty(); }

 private:
  std::vector<std::shared_ptr<const re2::RE2>> patterns_;
};

// The topics of topic.blacklist, which the client acts as if it did not see.
TopicPatterns BlacklistOf(const Client& client);

// What the application has subscribed to: names, and patterns that start with '^'.
class Subscription {
 public:
  struct Topics {
    // Both sorted.
    std::vector<std::string> existing;
    std::vector<std::string> missing;
  };

  // Null if the list is empty, or has an empty name or a pattern that is not valid.
  static std::shared_ptr<const Subscription> Parse(const rd_kafka_topic_partition_list_t* list);

  const std::vector<TopicPartition>& as_given() const { return as_given_; }
  bool has_patterns() const { return !patterns_.empty(); }
  // Also creates the topics that are named and missing, if the client's settings ask for that.
  absl::StatusOr<Topics> Resolve(Client& client, Cluster& cluster) const;

 private:
  std::vector<TopicPartition> as_given_;
  std::set<std::string> names_;
  TopicPatterns patterns_;
};

}  // namespace inlog::internal::rdkafka
