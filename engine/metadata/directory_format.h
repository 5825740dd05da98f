// Creating inlog's directories, and telling them from other directories.
//
// Each has a marker file: "inlog.format" in an engine's directory, "broker.identity" in a broker's.
// While a directory is being created, the marker's name ends in ".new". So a half-made directory is
// recognized as inlog's, and as holding no data yet.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "env/disk.h"

namespace inlog::internal {

// inlog.format has the line "inlog <version>" and, from version 2 on, the line "crc <CRC-32C of the
// first line>". Version 2 only adds to the files of version 1, so an upgrade rewrites only
// inlog.format. The older release then refuses the directory, which is necessary because it would
// not keep the additions up to date.
inline constexpr int kFormatVersion = 2;

// This file exists in a backup or an export until all its other files are written.
inline constexpr std::string_view kUnfinishedFileName = "inlog.unfinished";

using Claim = absl::StatusOr<std::unique_ptr<DirectoryLock>>;
// Fills a new directory, durably. It may be called again after a crash.
using Initializer = std::optional<absl::FunctionRef<absl::Status()>>;

// These lock `directory` and check its marker file. If the directory is missing or empty, they
// create it, or fail with kNotFound if there is no `initialize`.
Claim ClaimEngineDirectory(Disk& disk, const std::string& directory, Initializer initialize);
Claim ClaimBrokerDirectory(Disk& disk, const std::string& directory, const TopicId& cluster,
                           BrokerId broker, Initializer initialize);

// Fails with kForeignDirectory if `directory` holds kUnfinishedFileName.
absl::Status CheckFinished(Disk& disk, const std::string& directory);

// Durably writes an engine's marker file into a directory that was filled by other means.
absl::Status MarkEngineDirectory(Disk& disk, const std::string& directory);

// Writes a broker's marker file if it is missing or damaged, and returns whether it did. It keeps a
// marker that names another cluster, or another broker for which `is_misplaced` is true.
absl::StatusOr<bool> MarkBrokerDirectory(Disk& disk, const std::string& directory,
                                         const TopicId& cluster, BrokerId broker,
                                         absl::FunctionRef<bool(BrokerId)> is_misplaced);

// The cluster whose broker `broker` lives in `directory`, if any.
std::optional<TopicId> ClusterOfBroker(Disk& disk, const std::string& directory, BrokerId broker);
// Like ClusterOfBroker, for a caller that must not mistake a failed read for another broker.
absl::StatusOr<bool> HoldsBroker(Disk& disk, const std::string& directory, const TopicId& cluster,
                                 BrokerId broker);

}  // namespace inlog::internal
