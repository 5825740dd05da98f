// Whole-file and whole-directory operations on any Disk.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "env/disk.h"

namespace inlog::internal {

// Fails unless `path` could name a file.
absl::Status CheckPath(const std::string& path);

std::string JoinPath(std::string_view directory, std::string_view name);
// `path` is absolute, or relative to `directory`.
std::string ResolvePath(std::string_view directory, std::string_view path);
// `path` must be absolute.
std::string ParentOf(std::string_view path);

absl::StatusOr<std::string> ReadWholeFile(File& file);
absl::StatusOr<std::string> ReadWholeFile(Disk& disk, const std::string& path);
// Empty if it is missing.
absl::StatusOr<std::string> ReadIfPresent(Disk& disk, const std::string& path);

// A directory's entries except lost+found, which even a new filesystem has.
absl::StatusOr<std::vector<DirectoryEntry>> Occupants(Disk& disk, const std::string& path);

// Creates or empties `path` and writes `contents`, without a sync.
absl::StatusOr<std::unique_ptr<File>> WriteWholeFile(Disk& disk, const std::string& path,
                                                     std::string_view contents);

// A power cut leaves the whole old file or the whole new one; after OK, the new one.
absl::Status ReplaceFileDurably(Disk& disk, const std::string& path, std::string_view contents);

// Creates `path` and any missing parents, and syncs the entries that lead to it.
absl::Status CreateDirectoriesDurably(Disk& disk, const std::string& path);

// The bytes in the files below `path`, leaving out what cannot be read.
uint64_t TreeSize(Disk& disk, const std::string& path);

// Moves a file or a directory to `to`, which does not exist, without a sync. Where a directory
// cannot be renamed, as in a lower layer of overlayfs, its entries move one by one in order of
// name.
absl::Status MoveTree(Disk& disk, const std::string& from, const std::string& to);

// Removes a directory and all below it, without a sync. OK if it does not exist.
absl::Status RemoveTree(Disk& disk, const std::string& path);

}  // namespace inlog::internal
