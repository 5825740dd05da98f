// The files of a partition's directory, under Kafka's names.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "inlog/types.h"

namespace inlog::internal {

inline constexpr std::string_view kLogSuffix = ".log";
inline constexpr std::string_view kOffsetIndexSuffix = ".index";
inline constexpr std::string_view kTimeIndexSuffix = ".timeindex";
inline constexpr std::string_view kAbortIndexSuffix = ".txnindex";
inline constexpr std::string_view kKeyIndexSuffix = ".keyindex";
// A segment that is being written to replace other segments, or a new file of the key index.
// Recovery removes it.
inline constexpr std::string_view kStagedSuffix = ".staged";
// An empty file. While it exists, the segment may be the new one while its indexes are still the
// old ones.
inline constexpr std::string_view kReplacingSuffix = ".replacing";
// In the broker's directory.
inline constexpr std::string_view kJournalSuffix = ".journal";
inline constexpr std::string_view kEpochsFileName = "leader-epoch-checkpoint";
inline constexpr std::string_view kTransactionsFileName = "transaction-checkpoint";
inline constexpr std::string_view kLogStartFileName = "log-start-offset";
inline constexpr std::string_view kIdentityFileName = "partition.metadata";

// "<directory>/00000000000000000042.log"
std::string SegmentPath(std::string_view directory, Offset base, std::string_view suffix);
// The base offset, if `name` is that of a segment's file with this suffix.
std::optional<Offset> ParseSegmentName(std::string_view name, std::string_view suffix);

}  // namespace inlog::internal
