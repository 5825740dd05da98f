#include "rdkafka/partitioners.h"

#include "inlog/crc32_partitioner.h"
#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {

PartitionerCallback FindPartitioner(std::string_view name) {
  if (name == "random") return rd_kafka_msg_partitioner_random;
  if (name == "consistent") return rd_kafka_msg_partitioner_consistent;
  if (name == "murmur2") return rd_kafka_msg_partitioner_murmur2;
  if (name == "murmur2_random") return rd_kafka_msg_partitioner_murmur2_random;
  if (name == "fnv1a") return rd_kafka_msg_partitioner_fnv1a;
  if (name == "fnv1a_random") return rd_kafka_msg_partitioner_fnv1a_random;
  INLOG_CHECK(name == "consistent_random");
  return rd_kafka_msg_partitioner_consistent_random;
}

bool HashesNullKeys(PartitionerCallback partitioner) {
  return partitioner == rd_kafka_msg_partitioner_consistent ||
         partitioner == rd_kafka_msg_partitioner_murmur2 ||
         partitioner == rd_kafka_msg_partitioner_fnv1a;
}

extern "C" {

int32_t rd_kafka_msg_partitioner_random(const rd_kafka_topic_t* rkt, const void* /*key*/,
                                        size_t /*keylen*/, int32_t partition_cnt,
                                        void* /*rkt_opaque*/, void* /*msg_opaque*/) {
  Topic& topic = Topic::Of(rkt);
  const auto first = static_cast<int32_t>(topic.client.scheduler().Random() %
                                          static_cast<uint64_t>(partition_cnt));
  for (int32_t step = 0; step < partition_cnt; ++step) {
    if (topic.IsAvailable((first + step) % partition_cnt)) return (first + step) % partition_cnt;
  }
  return first;
}

int32_t rd_kafka_msg_partitioner_consistent(const rd_kafka_topic_t* /*rkt*/, const void* key,
                                            size_t keylen, int32_t partition_cnt,
                                            void* /*rkt_opaque*/, void* /*msg_opaque*/) {
  return Crc32PartitionForKey(Message::Bytes(key, keylen).value_or(""), partition_cnt);
}

int32_t rd_kafka_msg_partitioner_murmur2(const rd_kafka_topic_t* /*rkt*/, const void* key,
                                         size_t keylen, int32_t partition_cnt, void* /*rkt_opaque*/,
                                         void* /*msg_opaque*/) {
  return PartitionForKey(Message::Bytes(key, keylen).value_or(""), partition_cnt);
}

// As the Go client Sarama has it: the absolute value of the hash as a signed number.
int32_t rd_kafka_msg_partitioner_fnv1a(const rd_kafka_topic_t* /*rkt*/, const void* key,
                                       size_t keylen, int32_t partition_cnt, void* /*rkt_opaque*/,
                                       void* /*msg_opaque*/) {
  uint32_t hash = 0x811c9dc5;
  for (const char byte : Message::Bytes(key, keylen).value_or(""))
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x01000193;
  return static_cast<int32_t>(std::abs(int64_t{static_cast<int32_t>(hash)}) % partition_cnt);
}

#define INLOG_RANDOM_WITHOUT_KEY(name, has_key)                                                  \
  int32_t rd_kafka_msg_partitioner_##name##_random(const rd_kafka_topic_t* rkt, const void* key, \
                                                   size_t keylen, int32_t partition_cnt,         \
                                                   void* rkt_opaque, void* msg_opaque) {         \
    const auto choose =                                                                          \
        (has_key) ? rd_kafka_msg_partitioner_##name : rd_kafka_msg_partitioner_random;           \
    return choose(rkt, key, keylen, partition_cnt, rkt_opaque, msg_opaque);                      \
  }
INLOG_RANDOM_WITHOUT_KEY(consistent, keylen != 0)
INLOG_RANDOM_WITHOUT_KEY(murmur2, key != nullptr)
INLOG_RANDOM_WITHOUT_KEY(fnv1a, key != nullptr)

}  // extern "C"
}  // namespace inlog::internal::rdkafka
