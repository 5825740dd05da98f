#include "cli/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

namespace inlog::cli {
namespace {

absl::Status CannotWrite(const std::string& path, int error) {
  return absl::ErrnoToStatus(error, "cannot write " + path);
}

}  // namespace

absl::Status PrepareFileForRecords(const std::string& path, const std::string& directory) {
  struct stat data{};
  struct stat output{};
  if (stat(directory.c_str(), &data) != 0) return CannotWrite(path, errno);
  const mode_t allowed = S_IRWXU | (data.st_mode & (S_IRWXG | S_IRWXO));
  if (stat(path.c_str(), &output) != 0) {
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, allowed & DEFFILEMODE);
    if (file < 0 || close(file) != 0 || stat(path.c_str(), &output) != 0)
      return CannotWrite(path, errno);
  }
  // Members of another group count as others in the data directory.
  const mode_t for_group = output.st_gid == data.st_gid ? allowed : (allowed & S_IRWXO) << 3;
  const mode_t mode = output.st_mode & ((allowed & ~mode_t{S_IRWXG}) | (for_group & S_IRWXG));
  if (!S_ISREG(output.st_mode) || mode == (output.st_mode & ALLPERMS)) return absl::OkStatus();
  return chmod(path.c_str(), mode) == 0 ? absl::OkStatus() : CannotWrite(path, errno);
}

absl::Status WriteOutputFile(const std::string& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  if (file.is_open() && file << text) file.close();
  return file ? absl::OkStatus() : CannotWrite(path, errno);
}

absl::Status CheckOutputFile(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return CannotWrite(path, EISDIR);
  const std::string parent = std::filesystem::path(path).parent_path() / ".";
  const bool writable =
      access(path.c_str(), W_OK) == 0 || (errno == ENOENT && access(parent.c_str(), W_OK) == 0);
  return writable ? absl::OkStatus() : CannotWrite(path, errno);
}

}  // namespace inlog::cli
