#include "connectors/file/file_survey.h"

#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "inlog/status.h"
#include "text/errors.h"

namespace inlog::connect {
namespace {

using Listing = std::map<std::string, FileInfo>;

bool IsRotatedName(std::string_view path, std::string_view origin) {
  if (!path.starts_with(origin)) return false;
  const std::string_view suffix = path.substr(origin.size());
  return suffix.size() >= 2 && suffix.find_first_of(".-_") == 0 &&
         suffix.find_first_of("0123456789") == 1 &&
         suffix.find_first_not_of("0123456789.-_:TZ") == std::string_view::npos;
}

absl::Status AddIfRegular(const std::string& path, Listing& listing) {
  INLOG_ASSIGN_OR_RETURN(const std::optional<FileInfo> info, InfoOf(path));
  if (info && info->regular) listing.emplace(path, *info);
  return absl::OkStatus();
}

absl::StatusOr<Listing> ListMatches(const std::string& pattern) {
  Listing listing;
  // A name such as "sales [2025].csv" stands for itself.
  INLOG_RETURN_IF_ERROR(AddIfRegular(pattern, listing));
  if (!listing.empty() || !IsPattern(pattern)) return listing;
  glob_t found = {};
  const absl::Cleanup free = [&] { globfree(&found); };
  const auto is_fatal = [](const char* /*path*/, int error) {
    return error == ENOENT || error == ENOTDIR ? 0 : 1;
  };
  const int result = glob(pattern.c_str(), 0, is_fatal,
                          &found);  // NOLINT(concurrency-mt-unsafe): only with GLOB_TILDE.
  if (result != 0 && result != GLOB_NOMATCH) return FileError("list", pattern);
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc))
    INLOG_RETURN_IF_ERROR(AddIfRegular(path, listing));
  return listing;
}

// Nothing if the file has gone, or ends before `offset`.
absl::StatusOr<std::optional<Fingerprint>> FingerprintOf(const std::string& path,
                                                         const FileInfo& info, uint64_t offset) {
  INLOG_ASSIGN_OR_RETURN(const PlainFile file, OpenIfSame(path, info.id));
  return file.is_open() ? file.FingerprintAt(offset) : std::nullopt;
}

class Surveyor {
 public:
  Surveyor(const std::string& pattern, const FollowedFiles& files)
      : pattern_(pattern), files_(files) {}

  absl::StatusOr<Survey> Run() {
    // The current files are measured before the rotated ones. So when a writer moves on to a new
    // file, no line of that is read before the last line of the old one.
    INLOG_ASSIGN_OR_RETURN(matches_, ListMatches(pattern_));
    for (const auto& [key, followed] : files_) INLOG_RETURN_IF_ERROR(FindById(key, followed));
    for (const auto& [key, followed] : files_) {
      const auto found = survey_.followed.find(key);
      const bool has_name = found != survey_.followed.end() && !found->second.detached;
      if (!has_name && followed.cursor.offset > 0)
        INLOG_RETURN_IF_ERROR(FindByContent(key, followed));
    }
    INLOG_RETURN_IF_ERROR(FindMissedRotations());
    for (const auto& [path, info] : matches_) INLOG_RETURN_IF_ERROR(Admit(path, path, info));
    return std::move(survey_);
  }

 private:
  // The paths of all that is beside `path`.
  absl::StatusOr<const std::set<std::string>*> Neighbours(const std::string& path) {
    const std::string prefix = DirectoryPrefix(path);
    const auto [entry, is_new] = directories_.try_emplace(prefix);
    if (!is_new) return &entry->second;
    const std::string name = prefix + ".";
    DIR* const directory = opendir(name.c_str());
    if (directory == nullptr) {
      if (errno == ENOENT || errno == ENOTDIR) return &entry->second;
      return FileError("list", name);
    }
    const absl::Cleanup close = [&] { closedir(directory); };
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
    while (const dirent* const found = readdir(directory))
      entry->second.insert(prefix + found->d_name);
    return &entry->second;
  }

  absl::StatusOr<Listing> RotatedFiles(const std::string& origin) {
    INLOG_ASSIGN_OR_RETURN(const std::set<std::string>* const paths, Neighbours(origin));
    Listing listing;
    for (auto at = paths->upper_bound(origin); at != paths->end() && at->starts_with(origin);
         ++at) {
      if (IsRotatedName(*at, origin)) INLOG_RETURN_IF_ERROR(AddIfRegular(*at, listing));
    }
    return listing;
  }

  absl::StatusOr<std::optional<Sighting>> Locate(const FollowedFile& followed) {
    const FileCursor& cursor = followed.cursor;
    const bool ours = BelongsTo(cursor, pattern_);
    const auto same = [&](const auto& entry) { return entry.second.id == cursor.id; };
    auto match = matches_.find(cursor.path);
    if (match == matches_.end() && ours) {
      INLOG_ASSIGN_OR_RETURN(const std::optional<FileInfo> info, InfoOf(cursor.path));
      if (info && info->id == cursor.id) return Sighting{cursor.path, cursor.origin, *info};
    }
    if (match == matches_.end() || !same(*match)) match = std::ranges::find_if(matches_, same);
    if (match != matches_.end())
      return Sighting{match->first, ours ? cursor.origin : match->first, match->second};
    if (!ours) return std::nullopt;

    std::optional<Sighting> held;
    if (followed.file.is_open()) {
      INLOG_ASSIGN_OR_RETURN(const FileInfo info, followed.file.Info());
      held = Sighting{cursor.path, cursor.origin, info, /*detached=*/true};
      if (info.deleted) return held;
    }
    INLOG_ASSIGN_OR_RETURN(const std::set<std::string>* const paths, Neighbours(cursor.path));
    for (const std::string& path : *paths) {
      // Whatever cannot be looked at is not the file.
      const std::optional<FileInfo> info = InfoOf(path).value_or(std::nullopt);
      if (info && info->id == cursor.id) return Sighting{path, cursor.origin, *info};
    }
    return held;
  }

  absl::Status FindById(int64_t key, const FollowedFile& followed) {
    INLOG_ASSIGN_OR_RETURN(const std::optional<Sighting> seen, Locate(followed));
    if (!seen || claimed_.contains(seen->info.id)) return absl::OkStatus();
    if (seen->info != followed.info) {
      const uint64_t offset = followed.cursor.offset;
      INLOG_ASSIGN_OR_RETURN(const std::optional<Fingerprint> fingerprint,
                             followed.file.is_open()
                                 ? followed.file.FingerprintAt(offset)
                                 : FingerprintOf(seen->path, seen->info, offset));
      if (fingerprint != followed.cursor.fingerprint || seen->info.size < offset)
        return absl::OkStatus();
    }
    Claim(key, *seen);
    return absl::OkStatus();
  }

  absl::Status FindByContent(int64_t key, const FollowedFile& followed) {
    const FileCursor& cursor = followed.cursor;
    if (!BelongsTo(cursor, pattern_)) return absl::OkStatus();
    uint64_t offset = cursor.offset;
    std::optional<Fingerprint> wanted = cursor.fingerprint;
    const auto held = survey_.followed.find(key);
    // Give up an open file only for one that also has the lines that can still be read in it.
    if (held != survey_.followed.end() && !followed.failed &&
        !(followed.drained && followed.drained->size == held->second.info.size)) {
      offset = held->second.info.size;
      INLOG_ASSIGN_OR_RETURN(wanted, followed.file.FingerprintAt(offset));
    }
    INLOG_ASSIGN_OR_RETURN(Listing candidates, RotatedFiles(cursor.origin));
    INLOG_RETURN_IF_ERROR(AddIfRegular(cursor.origin, candidates));
    std::optional<Sighting> shorter;
    for (const auto& [path, info] : candidates) {
      if (claimed_.contains(info.id) || !wanted) continue;
      INLOG_ASSIGN_OR_RETURN(const std::optional<Fingerprint> found,
                             FingerprintOf(path, info, std::min(offset, info.size)));
      if (info.size >= offset && found == wanted) {
        Claim(key, {path, cursor.origin, info});
        return absl::OkStatus();
      }
      // Lines that were written between the copy and the truncation have been read, but are not in
      // it.
      if (info.size < offset && path != cursor.origin && found && found->head == wanted->head)
        shorter = {path, cursor.origin, info};
    }
    if (shorter && held == survey_.followed.end()) Claim(key, *shorter);
    return absl::OkStatus();
  }

  absl::Status FindMissedRotations() {
    std::map<std::string, int64_t> last_read_ns;
    for (const auto& [key, followed] : files_) {
      if (!BelongsTo(followed.cursor, pattern_)) continue;
      int64_t& time = last_read_ns[followed.cursor.origin];
      time = std::max(time, followed.cursor.modified_ns);
    }
    // A file that still has its first lines has not been rotated, whatever lies beside it.
    for (const auto& [key, seen] : survey_.followed) {
      if (seen.path == seen.origin && !seen.detached && files_.at(key).cursor.offset > 0)
        last_read_ns.erase(seen.origin);
    }
    for (const auto& [origin, time] : last_read_ns) {
      INLOG_ASSIGN_OR_RETURN(const Listing rotated, RotatedFiles(origin));
      for (const auto& [path, info] : rotated) {
        if (info.modified_ns > time) INLOG_RETURN_IF_ERROR(Admit(path, origin, info));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> RepeatsItsOriginal(const std::string& path, const FileInfo& info) {
    for (size_t size = path.size() - 1; size > DirectoryPrefix(path).size(); --size) {
      const auto original = matches_.find(path.substr(0, size));
      if (original == matches_.end() || !IsRotatedName(path, original->first)) continue;
      INLOG_ASSIGN_OR_RETURN(const auto own, FingerprintOf(path, info, info.size));
      INLOG_ASSIGN_OR_RETURN(const auto other,
                             FingerprintOf(original->first, original->second, info.size));
      if (own && own == other) return true;
    }
    return false;
  }

  absl::Status Admit(const std::string& path, const std::string& origin, const FileInfo& info) {
    if (!claimed_.insert(info.id).second) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(const bool is_copy, RepeatsItsOriginal(path, info));
    if (!is_copy) survey_.fresh.push_back({path, origin, info});
    if (is_copy && info.size > 0) survey_.copies.push_back(path);
    return absl::OkStatus();
  }

  void Claim(int64_t key, const Sighting& seen) {
    claimed_.insert(seen.info.id);
    survey_.followed[key] = seen;
  }

  const std::string& pattern_;
  const FollowedFiles& files_;
  Listing matches_;
  std::map<std::string, std::set<std::string>> directories_;
  std::set<FileId> claimed_;
  Survey survey_;
};

}  // namespace

bool IsPattern(const std::string& file) { return file.find_first_of("*?[") != std::string::npos; }

bool BelongsTo(const FileCursor& cursor, const std::string& pattern) {
  return cursor.origin == pattern ||
         fnmatch(pattern.c_str(), cursor.origin.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
}

absl::StatusOr<Survey> SurveyFiles(const std::string& pattern, const FollowedFiles& files) {
  return Surveyor(pattern, files).Run();
}

absl::StatusOr<PlainFile> OpenIfSame(const std::string& path, const FileId& id) {
  absl::StatusOr<PlainFile> file = PlainFile::Open(path, PlainFile::Mode::kRead);
  if (ReasonOf(file.status()) == Reason::kNotFound) return PlainFile();
  INLOG_RETURN_IF_ERROR(file.status());
  INLOG_ASSIGN_OR_RETURN(const FileInfo info, file->Info());
  if (info.id != id) return PlainFile();
  return file;
}

}  // namespace inlog::connect
