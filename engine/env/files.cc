#include "env/files.h"

#include "base/errors.h"
#include "env/channel.h"

namespace inlog::internal {

absl::Status CheckPath(const std::string& path) {
  // An address would be taken as a relative path, and quietly give a new, empty directory.
  const bool is_address = path.starts_with("inlog://") || path.starts_with("kafka://");
  if (!path.empty() && path.find('\0') == std::string::npos && !is_address) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "%s is not the path of a directory", Quoted(path));
}

std::string JoinPath(std::string_view directory, std::string_view name) {
  std::string path(directory);
  if (!path.ends_with('/')) path += '/';
  return path.append(name);
}

std::string ResolvePath(std::string_view directory, std::string_view path) {
  return path.starts_with('/') ? std::string(path) : JoinPath(directory, path);
}

std::string ParentOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == 0 || slash == std::string_view::npos ? "/" : std::string(path.substr(0, slash));
}

absl::StatusOr<std::string> ReadWholeFile(File& file) {
  INLOG_ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  std::string contents(size, '\0');
  INLOG_ASSIGN_OR_RETURN(const size_t read, file.Read(0, contents));
  contents.resize(read);
  return contents;
}

absl::StatusOr<std::string> ReadWholeFile(Disk& disk, const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, disk.Open(path, OpenMode::kExisting));
  return ReadWholeFile(*file);
}

absl::StatusOr<std::string> ReadIfPresent(Disk& disk, const std::string& path) {
  absl::StatusOr<std::string> bytes = ReadWholeFile(disk, path);
  return ReasonOf(bytes.status()) == Reason::kNotFound ? "" : bytes;
}

absl::StatusOr<std::vector<DirectoryEntry>> Occupants(Disk& disk, const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(std::vector<DirectoryEntry> entries, disk.List(path));
  std::erase_if(entries, [](const DirectoryEntry& entry) {
    return entry.name == "lost+found" || entry.name == kSocketFileName;
  });
  return entries;
}

absl::StatusOr<std::unique_ptr<File>> WriteWholeFile(Disk& disk, const std::string& path,
                                                     std::string_view contents) {
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk.Open(path, OpenMode::kReplace));
  INLOG_RETURN_IF_ERROR(file->Write(0, contents));
  return file;
}

absl::Status ReplaceFileDurably(Disk& disk, const std::string& path, std::string_view contents) {
  const std::string temporary = path + ".tmp";
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<File> file,
                         WriteWholeFile(disk, temporary, contents));
  INLOG_RETURN_IF_ERROR(file->Sync());
  INLOG_RETURN_IF_ERROR(disk.Rename(temporary, path));
  return disk.SyncDirectory(ParentOf(path));
}

absl::Status CreateDirectoriesDurably(Disk& disk, const std::string& path) {
  const std::string parent = ParentOf(path);
  absl::Status created = disk.CreateDirectory(path);
  if (ReasonOf(created) == Reason::kNotFound && parent != path) {
    INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, parent));
    created = disk.CreateDirectory(path);
  }
  INLOG_RETURN_IF_ERROR(created);
  return disk.SyncDirectory(parent);
}

uint64_t TreeSize(Disk& disk, const std::string& path) {
  uint64_t size = 0;
  for (const DirectoryEntry& entry : disk.List(path).value_or(std::vector<DirectoryEntry>())) {
    const std::string child = JoinPath(path, entry.name);
    if (entry.is_directory) {
      size += TreeSize(disk, child);
    } else if (const auto file = disk.Open(child, OpenMode::kExisting); file.ok()) {
      size += (*file)->Size().value_or(0);
    }
  }
  return size;
}

absl::Status MoveTree(Disk& disk, const std::string& from, const std::string& to) {
  absl::Status renamed = disk.Rename(from, to);
  if (renamed.ok()) return renamed;
  const absl::StatusOr<std::vector<DirectoryEntry>> entries = disk.List(from);
  if (!entries.ok()) return renamed;
  INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, to));
  for (const DirectoryEntry& entry : *entries)
    INLOG_RETURN_IF_ERROR(MoveTree(disk, JoinPath(from, entry.name), JoinPath(to, entry.name)));
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(to));
  return disk.Remove(from);
}

absl::Status RemoveTree(Disk& disk, const std::string& path) {
  const absl::StatusOr<std::vector<DirectoryEntry>> entries = disk.List(path);
  if (ReasonOf(entries.status()) == Reason::kNotFound) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(entries.status());
  for (const DirectoryEntry& entry : *entries) {
    const std::string child = JoinPath(path, entry.name);
    INLOG_RETURN_IF_ERROR(entry.is_directory ? RemoveTree(disk, child) : disk.Remove(child));
  }
  return disk.Remove(path);
}

}  // namespace inlog::internal
