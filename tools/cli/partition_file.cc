#include "cli/partition_file.h"

#include <limits>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/errors.h"
#include "cli/input_file.h"
#include "cli/json_input.h"

namespace inlog::cli {
namespace {

std::optional<int32_t> IdOf(const Json* json) {
  const int64_t number = WholeNumber(json).value_or(-1);
  if (number < 0 || number > std::numeric_limits<int32_t>::max()) return std::nullopt;
  return static_cast<int32_t>(number);
}

absl::StatusOr<std::string> ReadTopic(const Json& json) {
  const std::optional<std::string_view> topic = TextOf(FieldOf(json, "topic"));
  if (!topic) return Invalid("it has no \"topic\"");
  return std::string(*topic);
}

absl::StatusOr<PartitionEntry> ReadEntry(const Json& json) {
  PartitionEntry entry;
  INLOG_ASSIGN_OR_RETURN(entry.partition.topic, ReadTopic(json));
  const std::optional<int32_t> partition = IdOf(FieldOf(json, "partition"));
  if (!partition) return Invalid("its \"partition\" must be a whole number from 0");
  entry.partition.partition = *partition;
  if (const Json* offset = FieldOf(json, "offset")) {
    entry.offset = WholeNumber(offset);
    if (!entry.offset) return Invalid("its \"offset\" must be a whole number");
  }
  if (const Json* replicas = FieldOf(json, "replicas"); IsList(replicas)) {
    for (const Json& broker : replicas->GetArray()) {
      const std::optional<int32_t> id = IdOf(&broker);
      if (!id) return Invalid("its \"replicas\" must be broker ids");
      entry.replicas.push_back(*id);
    }
  }
  return entry;
}

template <typename Item>
absl::StatusOr<std::vector<Item>> ReadList(const std::string& path, const char* name,
                                           absl::StatusOr<Item> (*read)(const Json&)) {
  INLOG_ASSIGN_OR_RETURN(const std::string text, ReadInputFile(path));
  JsonReader reader;
  const absl::StatusOr<const Json*> json = reader.Parse(text);
  if (!json.ok()) return Invalid("%s is not JSON: %s", path, json.status().message());
  if (const Json* version = FieldOf(**json, "version");
      version != nullptr && WholeNumber(version) != 1) {
    return Invalid("%s has another \"version\" than 1", path);
  }
  const Json* list = FieldOf(**json, name);
  if (!IsList(list) || list->Empty()) return Invalid("%s lists no \"%s\"", path, name);
  std::vector<Item> items;
  for (const Json& each : list->GetArray()) {
    absl::StatusOr<Item> item = read(each);
    if (!item.ok()) {
      return Invalid("%s, entry %d: %s", path, items.size() + 1, item.status().message());
    }
    items.push_back(*std::move(item));
  }
  return items;
}

}  // namespace

absl::StatusOr<std::vector<PartitionEntry>> ReadPartitionFile(const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(auto entries, ReadList(path, "partitions", ReadEntry));
  std::set<TopicPartition> seen;
  for (const PartitionEntry& entry : entries) {
    if (seen.insert(entry.partition).second) continue;
    return Invalid("%s names %s twice", path, entry.partition.ToString());
  }
  return entries;
}

absl::StatusOr<std::vector<std::string>> ReadTopicFile(const std::string& path) {
  return ReadList(path, "topics", ReadTopic);
}

std::string FormatPartitionFile(const std::vector<PartitionEntry>& entries) {
  // No topic's name needs escaping.
  const auto append = [](std::string* out, const PartitionEntry& entry) {
    absl::StrAppendFormat(out, R"({"topic":"%s","partition":%d,"replicas":[%s]})",
                          entry.partition.topic, entry.partition.partition,
                          absl::StrJoin(entry.replicas, ","));
  };
  return absl::StrFormat(R"({"version":1,"partitions":[%s]})", absl::StrJoin(entries, ",", append));
}

std::vector<TopicPartition> PartitionsOf(const std::vector<PartitionEntry>& entries) {
  std::vector<TopicPartition> partitions;
  for (const PartitionEntry& entry : entries) partitions.push_back(entry.partition);
  return partitions;
}

}  // namespace inlog::cli
