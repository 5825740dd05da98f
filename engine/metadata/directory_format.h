// Telling inlog's directories from any other, and making them.
//
// Each has a marker file: "inlog.format" in an engine's, "broker.identity" in a broker's. While a
// directory is being made the marker's name ends in ".new", so a half-made one is known as ours and
// as holding nothing yet.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "env/disk.h"

namespace inlog::internal {

// inlog.format has the line "inlog <version>" and, from version 2 on, the line "crc <CRC-32C of the
// first line>". Version 2 adds to the files of version 1, so a directory is upgraded by rewriting
// inlog.format alone. That keeps out the older release, which would not keep the additions right.
inline constexpr int kFormatVersion = 2;

// In a backup or an export from before its first file until after its last.
inline constexpr std::string_view kUnfinishedFileName = "inlog.unfinished";

using Claim = absl::StatusOr<std::unique_ptr<DirectoryLock>>;
// Fills a new directory, durably. It may be called again after a crash.
using Initializer = std::optional<absl::FunctionRef<absl::Status()>>;

// These lock `directory` and check its marker. If it is missing or empty they make it or, with no
// `initialize`, fail with kNotFound.
Claim ClaimEngineDirectory(Disk& disk, const std::string& directory, Initializer initialize);
Claim ClaimBrokerDirectory(Disk& disk, const std::string& directory, const TopicId& cluster,
                           BrokerId broker, Initializer initialize);

// Fails with kForeignDirectory if `directory` holds kUnfinishedFileName.
absl::Status CheckFinished(Disk& disk, const std::string& directory);

// Makes a directory that was filled by other means an engine's, durably.
absl::Status MarkEngineDirectory(Disk& disk, const std::string& directory);

// The same for a broker's, if its marker is missing or damaged. Returns whether it did. A marker of
// another cluster's is left alone. So is one that names a broker for which `is_misplaced`.
absl::StatusOr<bool> MarkBrokerDirectory(Disk& disk, const std::string& directory,
                                         const TopicId& cluster, BrokerId broker,
                                         absl::FunctionRef<bool(BrokerId)> is_misplaced);

// The cluster whose broker `broker` lives in `directory`, if any.
std::optional<TopicId> ClusterOfBroker(Disk& disk, const std::string& directory, BrokerId broker);

}  // namespace inlog::internal
