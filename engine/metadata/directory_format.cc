#include "metadata/directory_format.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "env/files.h"

namespace inlog::internal {
namespace {

struct Marker {
  std::string name;
  std::string contents;
  // Such as "inlog directory".
  std::string kind;
  absl::FunctionRef<absl::Status(const std::string& found)> check;
};

constexpr const char* kFormatFileName = "inlog.format";
constexpr const char* kIdentityFileName = "broker.identity";

std::string FormatText() { return absl::StrFormat("inlog %d\n", kFormatVersion); }
std::string IdentityPrefix(BrokerId broker) { return absl::StrFormat("broker %d of ", broker); }

std::string IdentityText(const TopicId& cluster, BrokerId broker) {
  return IdentityPrefix(broker) + cluster.ToString() + "\n";
}

absl::Status Unfinished(const std::string& directory) {
  return Error(Reason::kForeignDirectory,
               "%s holds a backup or an export that did not finish; remove it, and make it again",
               directory);
}

absl::Status Make(Disk& disk, const std::string& directory, const Marker& marker,
                  absl::FunctionRef<absl::Status()> initialize) {
  const std::string path = JoinPath(directory, marker.name);
  INLOG_ASSIGN_OR_RETURN(const auto file, WriteWholeFile(disk, path + ".new", marker.contents));
  INLOG_RETURN_IF_ERROR(file->Sync());
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, directory));
  INLOG_RETURN_IF_ERROR(initialize());
  return disk.Rename(path + ".new", path);
}

Claim ClaimDirectory(Disk& disk, const std::string& directory, const Marker& marker,
                     Initializer initialize) {
  const auto not_there = [&](std::string_view how) {
    return Error(Reason::kNotFound, "there is no %s at %s: it is %s", marker.kind, directory, how);
  };
  Claim lock = disk.Lock(directory);
  if (ReasonOf(lock.status()) == Reason::kNotFound) {
    if (!initialize) return not_there("missing");
    INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, directory));
    lock = disk.Lock(directory);
  }
  INLOG_RETURN_IF_ERROR(lock.status());

  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, Occupants(disk, directory));
  const auto has = [&](const std::string& name) {
    return std::any_of(entries.begin(), entries.end(),
                       [&](const DirectoryEntry& entry) { return entry.name == name; });
  };
  if (has(std::string(kUnfinishedFileName))) return Unfinished(directory);
  if (has(marker.name)) {
    INLOG_ASSIGN_OR_RETURN(const std::string found,
                           ReadWholeFile(disk, JoinPath(directory, marker.name)));
    INLOG_RETURN_IF_ERROR(marker.check(found));
  } else if (!entries.empty() && !has(marker.name + ".new")) {
    return Error(Reason::kForeignDirectory,
                 "%s is not an %s and is not empty: it holds %s, but no %s", directory, marker.kind,
                 Quoted(entries.front().name), marker.name);
  } else {
    INLOG_RETURN_IF_ERROR(initialize ? Make(disk, directory, marker, *initialize)
                                     : not_there("empty"));
  }
  // Also when it was there: the process that renamed it may have been killed before this line.
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  return lock;
}

}  // namespace

Claim ClaimEngineDirectory(Disk& disk, const std::string& directory, Initializer initialize) {
  const auto check = [&](const std::string& found) {
    absl::string_view first_line = *absl::StrSplit(found, '\n').begin();
    int version = 0;
    if (!absl::ConsumePrefix(&first_line, "inlog ") || !absl::SimpleAtoi(first_line, &version) ||
        version < 1) {
      return Error(Reason::kCorruption,
                   "%s/inlog.format does not name a format version: it holds %s", directory,
                   Quoted(found));
    }
    if (version <= kFormatVersion) return absl::OkStatus();
    return Error(Reason::kUnsupportedFormat,
                 "%s has format version %d, from a newer inlog; this one reads up to version %d",
                 directory, version, kFormatVersion);
  };
  return ClaimDirectory(disk, directory, {kFormatFileName, FormatText(), "inlog directory", check},
                        initialize);
}

absl::Status CheckFinished(Disk& disk, const std::string& directory) {
  const bool marked = disk.Open(JoinPath(directory, kUnfinishedFileName), OpenMode::kExisting).ok();
  return marked ? Unfinished(directory) : absl::OkStatus();
}

absl::Status MarkEngineDirectory(Disk& disk, const std::string& directory) {
  return ReplaceFileDurably(disk, JoinPath(directory, kFormatFileName), FormatText());
}

Claim ClaimBrokerDirectory(Disk& disk, const std::string& directory, const TopicId& cluster,
                           BrokerId broker, Initializer initialize) {
  const std::string identity = IdentityText(cluster, broker);
  const auto check = [&](const std::string& found) {
    if (found == identity) return absl::OkStatus();
    return Error(Reason::kForeignDirectory, "%s belongs to %s, and not to %s", directory,
                 Quoted(found), Quoted(identity));
  };
  return ClaimDirectory(disk, directory,
                        {kIdentityFileName, identity, "inlog broker's directory", check},
                        initialize);
}

absl::StatusOr<bool> MarkBrokerDirectory(Disk& disk, const std::string& directory,
                                         const TopicId& cluster, BrokerId broker) {
  const std::string path = JoinPath(directory, kIdentityFileName);
  const absl::StatusOr<std::string> found = ReadWholeFile(disk, path);
  if (found.ok() ? found->starts_with("broker ") : ReasonOf(found.status()) != Reason::kNotFound)
    return false;
  INLOG_RETURN_IF_ERROR(ReplaceFileDurably(disk, path, IdentityText(cluster, broker)));
  return true;
}

std::optional<TopicId> ClusterOfBroker(Disk& disk, const std::string& directory, BrokerId broker) {
  const std::string found =
      ReadWholeFile(disk, JoinPath(directory, kIdentityFileName)).value_or("");
  const std::string prefix = IdentityPrefix(broker);
  if (!found.starts_with(prefix) || !found.ends_with('\n')) return std::nullopt;
  return TopicId::Parse(
      std::string_view(found).substr(prefix.size(), found.size() - prefix.size() - 1));
}

}  // namespace inlog::internal
