#include "rdkafka/topic.h"

#include "rdkafka/client.h"
#include "rdkafka/conf_rules.h"
#include "rdkafka/partitioners.h"

namespace inlog::internal::rdkafka {
namespace {

Compression CodecOf(const SettingValues& global, const SettingValues& topic) {
  const std::string own = topic.String("compression.codec");
  const std::string name = own == "inherit" ? global.String("compression.codec") : own;
  return static_cast<Compression>(std::ranges::find(kCodecNames, name) - kCodecNames.begin());
}

}  // namespace

Topic::Options::Options(const Conf& global, const TopicConf& given)
    : conf(given),
      partitioner(given.partitioner != nullptr
                      ? given.partitioner
                      : FindPartitioner(given.values.String("partitioner"))),
      sticky_time(HashesNullKeys(partitioner)
                      ? absl::ZeroDuration()
                      : global.values.Milliseconds("sticky.partitioning.linger.ms")),
      message_timeout(given.values.Integer("message.timeout.ms") == 0
                          ? absl::InfiniteDuration()
                          : given.values.Milliseconds("message.timeout.ms")),
      compression(CodecOf(global.values, given.values)),
      wants_acknowledgement(given.values.Integer("acks") != 0) {}

Topic::Topic(Client& owner, std::string name, const TopicConf& conf)
    : client(owner), name_(std::move(name)) {
  Retain(&conf);
  Release();
}

void Topic::Retain(const TopicConf* conf) {
  if (handles_++ != 0 || conf == nullptr) return;
  const ScopedLock lock(mutex_);
  auto known = std::ranges::find_if(all_options_, [&](const auto& options) {
    return options->conf.partitioner == conf->partitioner && options->conf.opaque == conf->opaque &&
           options->conf.values.changed() == conf->values.changed();
  });
  if (known == all_options_.end())
    known = all_options_.insert(known, std::make_unique<Options>(client.conf(), *conf));
  options_ = known->get();
}

absl::StatusOr<TopicDescription> Topic::Describe(Cluster& cluster, const BrokerSettings* creator) {
  INLOG_RETURN_IF_ERROR(ValidateTopicSpec({.name = name_}));
  absl::StatusOr<TopicDescription> found = cluster.admin().DescribeTopic(name_);
  if (ReasonOf(found.status()) == Reason::kUnknownTopic) {
    partitions_ = 0;
    if (creator == nullptr || !creator->creates_topics) return found;
    INLOG_RETURN_IF_ERROR(creator->CreateTopic(cluster, name_));
    found = cluster.admin().DescribeTopic(name_);
  }
  if (!found.ok()) return found;
  timestamp_type_ = found->effective_settings["message.timestamp.type"] == "LogAppendTime"
                        ? RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME
                        : RD_KAFKA_TIMESTAMP_CREATE_TIME;
  described_at_ = client.scheduler().Now().nanos;
  const ScopedLock lock(mutex_);
  offline_.clear();
  for (const PartitionDescription& partition : found->partitions) {
    if (!partition.leader) offline_.push_back(partition.partition);
  }
  partitions_ = static_cast<int32_t>(found->partitions.size());
  return found;
}

bool Topic::IsAvailable(int32_t partition) {
  const ScopedLock lock(mutex_);
  return partition >= 0 && partition < partitions() &&
         !std::ranges::binary_search(offline_, partition);
}

int32_t Topic::ChoosePartition(const Message& message, int32_t partitions) {
  const Options& chosen = options();
  const rd_kafka_message_t& fields = message.fields;
  const bool has_no_key =
      fields.key == nullptr ||
      (fields.key_len == 0 && chosen.partitioner == rd_kafka_msg_partitioner_consistent_random);
  if (!has_no_key || chosen.sticky_time == absl::ZeroDuration()) {
    return chosen.partitioner(handle(), fields.key, fields.key_len, partitions, chosen.conf.opaque,
                              fields._private);
  }
  int32_t partition = sticky_partition_.load(std::memory_order_relaxed);
  if (message.produced_at.nanos >= sticky_until_.load(std::memory_order_relaxed) ||
      partition >= partitions) {
    sticky_partition_ = partition =
        rd_kafka_msg_partitioner_random(handle(), nullptr, 0, partitions, nullptr, nullptr);
    sticky_until_ = (message.produced_at + chosen.sticky_time).nanos;
  }
  return partition;
}

void Topic::AddTraffic(int32_t partition, Traffic traffic) {
  const ScopedLock lock(mutex_);
  traffic_[partition].Add(traffic);
}

std::map<int32_t, Topic::Traffic> Topic::traffic() {
  const ScopedLock lock(mutex_);
  return traffic_;
}

const BrokerSettings* CreatorFor(Client& client) {
  const SettingValues& settings = client.settings();
  const bool creates = settings.IsSet("allow.auto.create.topics")
                           ? settings.Boolean("allow.auto.create.topics")
                           : client.type() == RD_KAFKA_PRODUCER;
  return creates ? &client.connection().settings() : nullptr;
}

absl::Duration RefreshInterval(const Client& client, absl::Duration longest) {
  const absl::Duration wanted =
      client.settings().Milliseconds("topic.metadata.refresh.interval.ms");
  return wanted > absl::ZeroDuration() ? std::min(wanted, longest) : longest;
}

Topic& Topics::Get(std::string_view name) {
  Topic* const last = last_.load(std::memory_order_acquire);
  if (last != nullptr && last->name() == name) return *last;
  const ScopedLock lock(mutex_);
  auto found = topics_.find(name);
  if (found == topics_.end()) {
    found = topics_
                .try_emplace(std::string(name), client_, std::string(name),
                             *client_.conf().default_topic)
                .first;
  }
  last_.store(&found->second, std::memory_order_release);
  return found->second;
}

std::vector<Topic*> Topics::All() {
  const ScopedLock lock(mutex_);
  std::vector<Topic*> all;
  for (auto& [name, topic] : topics_) all.push_back(&topic);
  return all;
}

extern "C" {

rd_kafka_topic_t* rd_kafka_topic_new(rd_kafka_t* rk, const char* topic,
                                     rd_kafka_topic_conf_t* conf) {
  constexpr size_t kNameBytesMax = 512;
  Client& client = Client::Of(rk);
  const std::unique_ptr<TopicConf> given(conf != nullptr ? &TopicConf::Of(conf) : nullptr);
  absl::Status valid;
  if (given != nullptr) valid = FinishTopicConf(client.type(), client.conf(), *given);
  if (!valid.ok()) client.log().Write(LOG_ERR, "TOPICCONF", std::string(valid.message()));
  if (topic == nullptr || Text(topic).size() > kNameBytesMax || !valid.ok()) {
    SetLastError(RD_KAFKA_RESP_ERR__INVALID_ARG);
    return nullptr;
  }
  Topic& found = client.topics().Get(topic);
  found.Retain(given.get());
  return found.handle();
}

void rd_kafka_topic_destroy(rd_kafka_topic_t* rkt) { Topic::Of(rkt).Release(); }
const char* rd_kafka_topic_name(const rd_kafka_topic_t* rkt) {
  return Topic::Of(rkt).name().c_str();
}
void* rd_kafka_topic_opaque(const rd_kafka_topic_t* rkt) {
  return Topic::Of(rkt).options().conf.opaque;
}
int rd_kafka_topic_partition_available(const rd_kafka_topic_t* rkt, int32_t partition) {
  return Topic::Of(rkt).IsAvailable(partition);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
