// The rows of the metadata store. A key is the table's tag and then the row's key fields; both keys
// and values use the encodings of format/wire.h.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "inlog/admin.h"
#include "inlog/types.h"

namespace inlog::internal {

// Each row lists its fields for metadata/row_codec.h. Fields may be added only at the end of
// Value(): a row stored without them leaves them at their defaults.

struct TopicRow {
  static constexpr char kTag = 'T';
  auto Key() { return std::tie(name); }
  auto Value() { return std::tie(id, partitions, replication_factor, settings); }

  std::string name{};
  TopicId id{};
  int32_t partitions = 0;
  int32_t replication_factor = 1;
  Settings settings{};
};

// Partitions whose directories may exist and must go: those of a deleted topic, or of one that is
// still being created.
struct DoomedRow {
  static constexpr char kTag = 'D';
  auto Key() { return std::tie(topic); }
  auto Value() { return std::tie(topic_id, first, end); }

  std::string topic{};
  TopicId topic_id{};
  int32_t first = 0;
  int32_t end = 0;
};

struct PartitionRow {
  static constexpr char kTag = 'P';
  auto Key() { return std::tie(topic_id, partition); }
  auto Value() { return std::tie(leader_epoch); }

  TopicId topic_id{};
  int32_t partition = 0;
  LeaderEpoch leader_epoch = 0;
};

struct OffsetRow {
  static constexpr char kTag = 'O';
  auto Key() { return std::tie(group, topic_id, partition); }
  auto Value() { return std::tie(offset, metadata); }

  std::string group{};
  TopicId topic_id{};
  int32_t partition = 0;
  Offset offset = 0;
  std::string metadata{};

  friend bool operator==(const OffsetRow&, const OffsetRow&) = default;
};

// What a static member is given back if it returns after a restart.
struct StaticMemberRow {
  static constexpr char kTag = 'S';
  auto Key() { return std::tie(group, instance_id); }
  auto Value() { return std::tie(session_timeout_ms, topics, partitions); }

  std::string group{};
  std::string instance_id{};
  int64_t session_timeout_ms = 0;
  std::vector<std::string> topics{};
  std::vector<TopicPartition> partitions{};

  friend bool operator==(const StaticMemberRow&, const StaticMemberRow&) = default;
};

}  // namespace inlog::internal
