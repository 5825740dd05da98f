#include "metadata/directory_format.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "env/files.h"
#include "format/crc32c.h"
#include "log/identity.h"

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
constexpr const char* kBrokerIdentityFileName = "broker.identity";

std::string FormatText(int version = kFormatVersion) {
  const std::string line = Formatted("inlog %d\n", version);
  return Formatted("%scrc %08x\n", line, Crc32c(line));
}

// Nothing if the text is damaged.
std::optional<int> ParseFormat(const std::string& text) {
  const std::pair<absl::string_view, absl::string_view> lines =
      absl::StrSplit(text, absl::MaxSplits('\n', 1));
  absl::string_view first = lines.first;
  int version = 0;
  if (!absl::ConsumePrefix(&first, "inlog ") || !absl::SimpleAtoi(first, &version) || version < 1)
    return std::nullopt;
  // A power cut during an upgrade can leave zeros where the checksum goes.
  const bool has_checksum = !lines.second.empty() && lines.second.front() != '\0';
  if (has_checksum && !text.starts_with(FormatText(version))) return std::nullopt;
  return version;
}

// In place, so that a full disk does not prevent it.
absl::Status UpgradeFormat(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<File> file,
                         disk.Open(JoinPath(directory, kFormatFileName), OpenMode::kExisting));
  INLOG_RETURN_IF_ERROR(file->Write(0, FormatText()));
  return file->Sync();
}
std::string IdentityText(const TopicId& cluster, BrokerId broker) {
  return Formatted("broker %d of %s\n", broker, cluster.ToString());
}

std::optional<std::pair<BrokerId, TopicId>> ParseBrokerIdentity(const std::string& text) {
  const std::vector<std::string> words = absl::StrSplit(text, absl::ByAnyChar(" \n"));
  BrokerId broker = 0;
  if (words.size() != 5 || !absl::SimpleAtoi(words[1], &broker)) return std::nullopt;
  const std::optional<TopicId> cluster = TopicId::Parse(words[3]);
  if (!cluster || IdentityText(*cluster, broker) != text) return std::nullopt;
  return std::pair(broker, *cluster);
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
  // Sync even if the marker existed: the process that renamed it may have been killed before this
  // line.
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  return lock;
}

}  // namespace

Claim ClaimEngineDirectory(Disk& disk, const std::string& directory, Initializer initialize) {
  const auto check = [&](const std::string& found) {
    const std::optional<int> version = ParseFormat(found);
    if (!version) {
      return Error(Reason::kCorruption,
                   "%s/inlog.format does not name a format version: it holds %s", directory,
                   Quoted(found));
    }
    if (*version <= kFormatVersion)
      return found.starts_with(FormatText()) ? absl::OkStatus() : UpgradeFormat(disk, directory);
    return Error(Reason::kUnsupportedFormat,
                 "%s has format version %d, from a newer inlog; this one reads up to version %d",
                 directory, *version, kFormatVersion);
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
                        {kBrokerIdentityFileName, identity, "inlog broker's directory", check},
                        initialize);
}

absl::StatusOr<bool> MarkBrokerDirectory(Disk& disk, const std::string& directory,
                                         const TopicId& cluster, BrokerId broker,
                                         absl::FunctionRef<bool(BrokerId)> is_misplaced) {
  const std::string path = JoinPath(directory, kBrokerIdentityFileName);
  const absl::StatusOr<std::string> found = ReadIfPresent(disk, path);
  if (!found.ok() || *found == IdentityText(cluster, broker)) return false;
  const std::optional<std::pair<BrokerId, TopicId>> named = ParseBrokerIdentity(*found);
  if (named && (!IsSameButForDamage(named->second, cluster) ||
                (named->first != broker && is_misplaced(named->first)))) {
    return false;
  }
  INLOG_RETURN_IF_ERROR(ReplaceFileDurably(disk, path, IdentityText(cluster, broker)));
  return true;
}

std::optional<TopicId> ClusterOfBroker(Disk& disk, const std::string& directory, BrokerId broker) {
  const std::optional<std::pair<BrokerId, TopicId>> named = ParseBrokerIdentity(
      ReadWholeFile(disk, JoinPath(directory, kBrokerIdentityFileName)).value_or(""));
  return named && named->first == broker ? std::optional(named->second) : std::nullopt;
}

absl::StatusOr<bool> HoldsBroker(Disk& disk, const std::string& directory, const TopicId& cluster,
                                 BrokerId broker) {
  INLOG_ASSIGN_OR_RETURN(const std::string found,
                         ReadIfPresent(disk, JoinPath(directory, kBrokerIdentityFileName)));
  return found == IdentityText(cluster, broker);
}

}  // namespace inlog::internal
