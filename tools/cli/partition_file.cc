#include "cli/partition_file.h"

#include <limits>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/errors.h"
#include "cli/input_file.h"
#include "text/json_input.h"

namespace inlog::cli {
namespace {

using simdjson::SUCCESS;
using simdjson::dom::element;

std::optional<int32_t> IdOf(element json) {
  const int64_t number = text::WholeNumber(json).value_or(-1);
  if (number < 0 || number > std::numeric_limits<int32_t>::max()) return std::nullopt;
  return static_cast<int32_t>(number);
}

absl::StatusOr<std::string> ReadTopic(element json) {
  std::string_view topic;
  if (json["topic"].get(topic) != SUCCESS) return Invalid("it has no \"topic\"");
  return std::string(topic);
}

absl::StatusOr<PartitionEntry> ReadEntry(element json) {
  PartitionEntry entry;
  INLOG_ASSIGN_OR_RETURN(entry.partition.topic, ReadTopic(json));
  element field;
  if (json["partition"].get(field) != SUCCESS || !IdOf(field)) {
    return Invalid("its \"partition\" must be a whole number from 0");
  }
  entry.partition.partition = *IdOf(field);
  if (json["offset"].get(field) == SUCCESS) {
    entry.offset = text::WholeNumber(field);
    if (!entry.offset) return Invalid("its \"offset\" must be a whole number");
  }
  if (simdjson::dom::array replicas; json["replicas"].get(replicas) == SUCCESS) {
    for (const element broker : replicas) {
      if (!IdOf(broker)) return Invalid("its \"replicas\" must be broker ids");
      entry.replicas.push_back(*IdOf(broker));
    }
  }
  return entry;
}

template <typename Item>
absl::StatusOr<std::vector<Item>> ReadList(const std::string& path, const char* name,
                                           absl::StatusOr<Item> (*read)(element)) {
  INLOG_ASSIGN_OR_RETURN(const std::string text, ReadInputFile(path));
  simdjson::dom::parser parser;
  element json;
  if (const auto error = parser.parse(text).get(json)) {
    return Invalid("%s is not JSON: %s", path, simdjson::error_message(error));
  }
  if (element version; json["version"].get(version) == SUCCESS && text::WholeNumber(version) != 1) {
    return Invalid("%s has another \"version\" than 1", path);
  }
  simdjson::dom::array list;
  if (json[name].get(list) != SUCCESS || list.size() == 0) {
    return Invalid("%s lists no \"%s\"", path, name);
  }
  std::vector<Item> items;
  for (const element each : list) {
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
