// The rules that tie one setting to another.
#pragma once

#include "rdkafka/conf.h"

namespace inlog::internal::rdkafka {

// Fails if settings contradict each other. Otherwise fills in the defaults that depend on other
// settings, and the default topic.
absl::Status FinishConf(rd_kafka_type_t type, Conf& conf);
// The same for a topic of a client whose `conf` is finished.
absl::Status FinishTopicConf(rd_kafka_type_t type, const Conf& conf, TopicConf& topic);

}  // namespace inlog::internal::rdkafka
