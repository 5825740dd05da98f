#include "cli/output_file.h"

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
