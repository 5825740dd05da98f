#include "bench/machine.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "cli/text.h"

namespace inlog::load {
namespace {

// What follows the colon on the first line that starts with `name`.
std::string ProcField(const char* path, const char* name) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(name)) continue;
    return std::string(absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
  }
  return "";
}

uint64_t ProcBytes(const char* path, const char* name) {
  return std::strtoull(ProcField(path, name).c_str(), nullptr, 10) * 1024;
}

// Retention may have removed the file since it was listed.
absl::Status SyncFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor < 0 || fdatasync(descriptor) != 0 ? errno : 0;
  if (descriptor >= 0) close(descriptor);
  if (error == 0 || error == ENOENT) return absl::OkStatus();
  return absl::ErrnoToStatus(error, "cannot sync " + path);
}

}  // namespace

int64_t CpuTimeNs() {
  timespec time = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

int64_t AnonymousMemoryBytes() {
  return static_cast<int64_t>(ProcBytes("/proc/self/status", "RssAnon"));
}

std::string DescribeMachine() {
  utsname system = {};
  uname(&system);
  const std::string model = ProcField("/proc/cpuinfo", "model name");
  return absl::StrFormat("%d × %s, %s, Linux %s", std::thread::hardware_concurrency(),
                         model.empty() ? system.machine : model,
                         cli::FormatBytes(ProcBytes("/proc/meminfo", "MemTotal")), system.release);
}

absl::StatusOr<std::string> MakeScratchDirectory(const std::string& parent) {
  std::string path = parent + "/inlog-bench-XXXXXX";
  if (mkdtemp(path.data()) != nullptr) return path;
  return absl::ErrnoToStatus(errno, "cannot make a directory in " + parent);
}

bool IsInMemory(const std::string& directory) {
  struct statfs about = {};
  return statfs(directory.c_str(), &about) == 0 &&
         (about.f_type == TMPFS_MAGIC || about.f_type == RAMFS_MAGIC);
}

uint64_t FreeBytes(const std::string& directory) {
  return std::filesystem::space(directory).available;
}

absl::Status SyncSegments(const std::string& directory) {
  absl::Status status;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.path().extension() == ".log") status.Update(SyncFile(entry.path()));
  }
  return status;
}

}  // namespace inlog::load
