// The application's own files, which are outside any inlog directory.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace inlog::connect {

// Stays the same when a file is renamed. A device's number does not survive a reboot, so it is left
// out. The time of birth, where the filesystem has one, tells apart files that got the same inode.
struct FileId {
  uint64_t inode = 0;
  int64_t born_ns = 0;

  friend auto operator<=>(const FileId&, const FileId&) = default;
};

struct FileInfo {
  FileId id{};
  uint64_t size = 0;
  int64_t modified_ns = 0;
  bool regular = false;
  bool deleted = false;

  friend bool operator==(const FileInfo&, const FileInfo&) = default;
};

// Recognizes the bytes before some offset of a file, by checksums of their two ends.
struct Fingerprint {
  static constexpr size_t kHeadBytes = 1024;
  static constexpr size_t kTailBytes = 256;
  static Fingerprint Of(std::string_view head, std::string_view tail);

  uint32_t head = 0;
  uint32_t tail = 0;

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
};

// Nothing if there is no such file.
absl::StatusOr<std::optional<FileInfo>> InfoOf(const std::string& path);
// "a/" for "a/b", and "" for "b".
std::string DirectoryPrefix(const std::string& path);
absl::Status SyncDirectoryOf(const std::string& path);
// The error in errno, as "cannot ACTION PATH: cause".
absl::Status FileError(const char* action, const std::string& path);

class PlainFile {
 public:
  enum class Mode : uint8_t { kRead, kAppend, kOverwrite };

  // The last two modes create the file. Refuses anything but a regular file.
  static absl::StatusOr<PlainFile> Open(const std::string& path, Mode mode);

  PlainFile() = default;
  PlainFile(PlainFile&& other) noexcept { *this = std::move(other); }
  PlainFile& operator=(PlainFile&& other) noexcept;
  ~PlainFile();

  bool is_open() const { return descriptor_ >= 0; }
  absl::StatusOr<FileInfo> Info() const;
  // These two return fewer bytes only at the end of the file.
  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> buffer) const;
  absl::StatusOr<std::string> Read(uint64_t offset, size_t count) const;
  // Nothing if the file ends before `offset`.
  absl::StatusOr<std::optional<Fingerprint>> FingerprintAt(uint64_t offset) const;

  absl::Status Append(std::string_view bytes) const;
  // Lets the disk work while the caller prepares more. Only Sync makes anything durable.
  void StartWriteback() const;
  absl::Status Sync() const;
  absl::Status Truncate(uint64_t size) const;
  // Returns false if another open file has the lock.
  absl::StatusOr<bool> TryLock() const;

 private:
  int descriptor_ = -1;
  std::string path_;
};

}  // namespace inlog::connect
