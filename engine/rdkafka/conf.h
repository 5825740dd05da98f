// What stands behind rd_kafka_conf_t and rd_kafka_topic_conf_t.
#pragma once

#include <memory>
#include <span>

#include "rdkafka/interceptors.h"
#include "rdkafka/settings.h"

namespace inlog::internal::rdkafka {

using PartitionerCallback = int32_t (*)(const rd_kafka_topic_t*, const void* key, size_t key_size,
                                        int32_t partitions, void* topic_opaque,
                                        void* message_opaque);
using LogCallback = void (*)(const rd_kafka_t*, int level, const char* facility, const char* text);
using CommitCallback = void (*)(rd_kafka_t*, Code, rd_kafka_topic_partition_list_t*, void* opaque);
using ConsumeCallback = void (*)(rd_kafka_message_t*, void* opaque);

class TopicConf : public Opaque<TopicConf, rd_kafka_topic_conf_t> {
 public:
  TopicConf() = default;

  SettingValues values{SettingScope::kTopic};
  PartitionerCallback partitioner = nullptr;
  void* opaque = nullptr;
};

// Any of them may be null.
struct Callbacks {
  void* opaque = nullptr;
  void (*background_event)(rd_kafka_t*, rd_kafka_event_t*, void*) = nullptr;
  void (*delivery)(rd_kafka_t*, const rd_kafka_message_t*, void*) = nullptr;
  void (*legacy_delivery)(rd_kafka_t*, void* payload, size_t, Code, void*, void*) = nullptr;
  ConsumeCallback consume = nullptr;
  // It has the same type as a commit's callback.
  CommitCallback rebalance = nullptr;
  CommitCallback commit = nullptr;
  void (*error)(rd_kafka_t*, int, const char*, void*) = nullptr;
  LogCallback log = rd_kafka_log_print;
  int (*statistics)(rd_kafka_t*, char*, size_t, void*) = nullptr;
  void (*token_refresh)(rd_kafka_t*, const char*, void*) = nullptr;
};

class Conf : public Opaque<Conf, rd_kafka_conf_t> {
 public:
  Conf() = default;
  Conf(const Conf&) = delete;
  Conf& operator=(const Conf&) = delete;
  ~Conf() { interceptors.on_destroy.Call(); }

  // Leaves out the settings whose names start with one of `prefixes`. Interceptors are not copied,
  // but can add themselves to the copy.
  std::unique_ptr<Conf> Duplicate(std::span<const char*> prefixes) const;
  // Asks the interceptors first. Also accepts a topic's setting, for the default topic.
  rd_kafka_conf_res_t Set(const char* name, const char* value, std::string& error);
  TopicConf& EnsureDefaultTopic();
  // Whether the application has asked for this type of event.
  bool WantsEvents(int type) const { return (values.Integer("enabled_events") & type) != 0; }

  SettingValues values{SettingScope::kGlobal};
  // Null until a topic's setting is given.
  std::unique_ptr<TopicConf> default_topic;
  Callbacks callbacks;
  ConfInterceptors interceptors;

 private:
  // The settings that an interceptor has taken. A copy's interceptors get them too.
  std::vector<std::pair<std::string, std::optional<std::string>>> intercepted_;
};

}  // namespace inlog::internal::rdkafka
