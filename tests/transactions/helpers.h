#pragma once

#include "support/engine_fixture.h"

namespace inlog::test {

inline std::unique_ptr<Producer> Transacting(Cluster& cluster, const std::string& id = "id",
                                             ProducerOptions options = {}) {
  options.transactional_id = id;
  return Must(cluster.NewProducer(options));
}

// Each value is its own key.
inline void Write(Producer& producer, const TopicPartition& to, const Strings& values) {
  for (const std::string& value : values)
    Must(producer.Append(
        {.topic = to.topic, .partition = to.partition, .key = value, .value = value}));
}

inline void Committed(Producer& producer, const TopicPartition& to, const Strings& values) {
  Must(producer.BeginTransaction());
  Write(producer, to, values);
  Must(producer.CommitTransaction());
}

inline void Aborted(Producer& producer, const TopicPartition& to, const Strings& values) {
  Must(producer.BeginTransaction());
  Write(producer, to, values);
  Must(producer.AbortTransaction());
}

inline Strings Visible(Cluster& cluster, const TopicPartition& partition,
                       Isolation isolation = Isolation::kReadCommitted) {
  return Values(
      Must(Must(cluster.NewConsumer({.isolation = isolation}))->Read(partition, {0, INT64_MAX})));
}

}  // namespace inlog::test
