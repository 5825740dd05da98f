// Who owns, and who may use, the files and directories that a disk creates. docs/operations.md has
// the rules as an operator sees them.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "env/posix/file.h"

namespace inlog::internal {

// Safe to call from any thread.
class Permissions {
 public:
  // Only the process's own user may use what is created.
  Permissions() = default;
  // What is created belongs to the owner of the data in `directory`, and is no more open than the
  // directory. If that does not exist, it is private.
  static Permissions Like(const std::string& directory,
                          const std::vector<std::string>& broker_directories);

  // Opens the file, and creates it if it is missing. `flags` are those of open(2), without O_CREAT.
  absl::StatusOr<std::shared_ptr<Descriptor>> OpenOrCreate(const std::string& path,
                                                           int flags) const;
  // OK if it exists.
  absl::Status CreateDirectory(const std::string& path) const;

 private:
  static constexpr uid_t kSameUser = static_cast<uid_t>(-1);
  static constexpr gid_t kSameGroup = static_cast<gid_t>(-1);

  bool adjusts() const { return user_ != kSameUser || group_ != kSameGroup || shares_; }
  // Sets the owner and mode of a file that this process has just created with `mode`. Removes the
  // file if that fails.
  absl::Status Adjust(const Descriptor& created, const std::string& path, mode_t mode) const;

  // The mode of a new directory, before the umask.
  mode_t mode_ = 0700;
  uid_t user_ = kSameUser;
  gid_t group_ = kSameGroup;
  // The group gets its bits whatever the umask is, since others in it depend on them.
  bool shares_ = false;
};

}  // namespace inlog::internal
