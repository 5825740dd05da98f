// A real filesystem that is small enough to fill, and that no other process sees.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "support/temp_directory.h"

namespace inlog::test {

enum class Filesystem : uint8_t { kTmpfs, kExt4 };

class SmallDisk {
 public:
  // Moves the process, which must have one thread, into a mount namespace of its own: see
  // RanInOwnProcess. An error means that this machine or user cannot do it. ext4 needs root.
  // Its image is a new file at `image`, or in a temporary directory.
  static absl::StatusOr<std::unique_ptr<SmallDisk>> Mount(Filesystem filesystem,
                                                          const std::string& image = "");
  ~SmallDisk();

  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

  // Takes all free space but about `spare_bytes`.
  void Fill(uint64_t spare_bytes = 0);
  // Gives back what Fill took.
  void Free();
  // No file may be open for writing.
  void SetReadOnly(bool read_only);
  // For ext4: from now on its device fails every read and write.
  void BreakDevice();
  // For ext4: every change waits, as after fsfreeze, until the result is dropped. A child process
  // thaws the filesystem then, and also if this process dies or two minutes pass.
  [[nodiscard]] std::shared_ptr<void> Freeze();

 private:
  // The mount point. Fails the test unless a filesystem of its own is mounted there.
  int OpenRoot() const;

  TempDirectory outside_;
  const std::string path_ = outside_ / "disk";
};

}  // namespace inlog::test
