// Finds out where each followed file is now, and which files are new.
//
//   What happened                           How it shows                     Then
//   lines were appended                     same id, same fingerprint        go on
//   renamed, as by logrotate                the id has another name          go on there
//   copied, and then truncated              a rotated name has the           go on in the copy, and
//                                           fingerprint                      read the original anew
//   copied, and not yet truncated           a rotated name repeats its       wait
//                                           original
//   saved again, as by an editor            its name has the fingerprint     go on there
//   rotated twice while nobody looked       a newer rotated name is unknown  read that file too
//   deleted, or moved to another directory  only the descriptor is left      go on until it is idle
//   anything else                           the fingerprint is nowhere       read its name anew
//
// A rotated name is the original name with a number or a date added: "app.log.1",
// "app.log-20250131".
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/file/file_cursor.h"

namespace inlog::connect {

struct FollowedFile {
  FileCursor cursor{};
  // If it is open, the file stays readable after it is deleted.
  PlainFile file{};
  // The file's state when the cursor was last found to fit it.
  std::optional<FileInfo> info{};
  // Whether no name leads to the file any more.
  bool detached = false;
  // The state in which all its whole lines have been read, and what is left over then.
  std::optional<FileInfo> drained{};
  std::string unfinished{};
  // Whether the last read has stopped at an error.
  bool failed = false;
};
// By the key of its position.
using FollowedFiles = std::map<int64_t, FollowedFile>;

struct Sighting {
  std::string path{};
  std::string origin{};
  FileInfo info{};
  bool detached = false;

  // Whether both are one file under one name. It may have grown in between.
  friend bool operator==(const Sighting& a, const Sighting& b) {
    return a.path == b.path && a.origin == b.origin && a.info.id == b.info.id &&
           a.detached == b.detached;
  }
};

struct Survey {
  // The followed files that are missing here are lost.
  std::map<int64_t, Sighting> followed{};
  std::vector<Sighting> fresh{};
  // The paths that only repeat their originals so far.
  std::vector<std::string> copies{};
};

// Whether `file` is to be taken as a pattern.
bool IsPattern(const std::string& file);

// False if the connector's setting has changed since the file was first read.
bool BelongsTo(const FileCursor& cursor, const std::string& pattern);

// Changes nothing. Files can be rotated meanwhile, so trust only a result that comes twice.
absl::StatusOr<Survey> SurveyFiles(const std::string& pattern, const FollowedFiles& files);

// Returns a file that is not open if `path` is no longer the file `id`.
absl::StatusOr<PlainFile> OpenIfSame(const std::string& path, const FileId& id);

}  // namespace inlog::connect
