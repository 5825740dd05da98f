// Kafka's partition.metadata, which has the id of the topic that a log belongs to.
#pragma once

#include <optional>
#include <string>

#include "env/files.h"
#include "log/file_names.h"

namespace inlog::internal {

inline constexpr std::string_view kIdentityPrefix = "version: 0\ntopic_id: ";

inline std::optional<TopicId> ParseIdentity(std::string_view text) {
  if (!text.starts_with(kIdentityPrefix)) return std::nullopt;
  return TopicId::Parse(text.substr(kIdentityPrefix.size()));
}

// Ids are random, so two that agree in most of their bytes are one id and a damaged copy of it.
inline bool IsSameButForDamage(const TopicId& a, const TopicId& b) {
  size_t equal_bytes = 0;
  for (size_t i = 0; i < a.bytes.size(); ++i) equal_bytes += a.bytes[i] == b.bytes[i] ? 1U : 0U;
  return equal_bytes >= 12;
}

// Nothing if the file is missing or damaged.
inline std::optional<TopicId> ReadTopicId(Disk& disk, const std::string& directory) {
  return ParseIdentity(ReadWholeFile(disk, JoinPath(directory, kIdentityFileName)).value_or(""));
}

}  // namespace inlog::internal
