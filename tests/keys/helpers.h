// These work on the topic "t".
#pragma once

#include <map>

#include "transactions/helpers.h"

namespace inlog::test {

using Offsets = std::vector<Offset>;

inline const Settings kKeyIndex{{"key.index", "true"}};

inline Offset Put(Producer& producer, std::string_view key, NullableBytes value = "v") {
  return Must(producer.Append({.topic = "t", .key = key, .value = value})).offset;
}

inline absl::StatusOr<Receipt> PutIf(Producer& producer, std::string_view key, Offset expected,
                                     std::string_view value = "v") {
  return producer.Append({.topic = "t", .key = key, .value = value},
                         {.expected_key_offset = expected});
}

// `count` records in batches of `batch_size`, whose keys "k0", "k1", ... take turns.
inline void PutMany(Cluster& cluster, int count, int keys, size_t batch_size = 50) {
  const std::unique_ptr<Producer> producer = Must(cluster.NewProducer());
  RecordBatch batch;
  for (int i = 0; i < count; ++i) {
    batch.Add({.topic = "t", .key = "k" + std::to_string(i % keys), .value = std::to_string(i)});
    if (batch.size() < batch_size && i + 1 < count) continue;
    Must(producer->AppendBatch(batch));
    batch.Clear();
  }
}

inline Offsets OffsetsOf(Cluster& cluster, KeyQuery query) {
  query.topic = "t";
  Offsets offsets;
  for (const RecordView& record : Must(cluster.ReadKey(query))) offsets.push_back(record.offset);
  return offsets;
}

// Reads each key of partition 0 in both directions, and also the keys in `others`.
inline void ExpectIndexEqualsScan(Cluster& cluster, const Strings& others = {"absent"}) {
  std::map<std::string, Offsets> scanned;
  for (const std::string& key : others) scanned[key];
  for (const RecordView& record : Must(Must(cluster.NewConsumer())->Read(kT0, {0, INT64_MAX})))
    scanned[std::string(*record.key)].push_back(record.offset);
  for (auto& [key, offsets] : scanned) {
    ASSERT_EQ(OffsetsOf(cluster, {.partition = 0, .key = key}), offsets) << key;
    std::ranges::reverse(offsets);
    ASSERT_EQ(OffsetsOf(cluster, {.partition = 0, .key = key, .direction = Direction::kBackward}),
              offsets)
        << key;
  }
}

}  // namespace inlog::test
