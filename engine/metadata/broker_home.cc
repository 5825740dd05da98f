#include "metadata/broker_home.h"

#include "base/errors.h"
#include "env/files.h"

namespace inlog::internal {
namespace {

constexpr std::string_view kHomeFileName = "engine.directory";

const std::string& NameOfBroker(const Layout& layout, BrokerId id) {
  return layout.brokers[static_cast<size_t>(id - 1)].directory;
}

// The broker's directory with links resolved. Nothing if a copy of the engine's directory gets its
// own copy of the broker, or if the broker cannot be reached.
std::optional<std::string> PathIfShareable(Disk& disk, const std::string& directory,
                                           const std::string& name) {
  const std::string named = ResolvePath(directory, name);
  absl::StatusOr<std::string> real = disk.Absolute(named);
  if (!real.ok() || (*real == named && !name.starts_with('/'))) return std::nullopt;
  return *std::move(real);
}

}  // namespace

absl::Status CheckBrokerHome(Disk& disk, const std::string& directory, const Layout& layout,
                             BrokerId id) {
  const auto path = PathIfShareable(disk, directory, NameOfBroker(layout, id));
  if (!path) return absl::OkStatus();
  const std::string stored = ReadWholeFile(disk, JoinPath(*path, kHomeFileName)).value_or("");
  for (const std::string& home : {stored, ParentOf(*path)}) {
    if (!home.starts_with('/') || disk.IsSameDirectory(home, directory)) continue;
    // A home that cannot be read counts as lost, because its disk may have died.
    const std::optional<Layout> its = ReadLayoutIn(disk, home).value_or(std::nullopt);
    if (!its || its->cluster != layout.cluster || id > std::ssize(its->brokers) ||
        !disk.IsSameDirectory(ResolvePath(home, NameOfBroker(*its, id)), *path)) {
      continue;
    }
    return Error(Reason::kForeignDirectory,
                 "%s cannot use broker %d in %s, because %s uses it: a copy of a directory does "
                 "not include the brokers outside it. Make a backup to get a separate copy. If "
                 "this directory replaces the other, remove the other's %s",
                 directory, id, *path, home, kLayoutFileName);
  }
  return absl::OkStatus();
}

absl::Status CheckBrokerHomes(Disk& disk, const std::string& directory, const Layout& layout) {
  for (BrokerId id = 1; id <= std::ssize(layout.brokers); ++id)
    INLOG_RETURN_IF_ERROR(CheckBrokerHome(disk, directory, layout, id));
  return absl::OkStatus();
}

Claim ClaimBrokerFor(Disk& disk, const std::string& directory, const Layout& layout, BrokerId id,
                     Initializer initialize) {
  INLOG_RETURN_IF_ERROR(CheckBrokerHome(disk, directory, layout, id));
  const std::string& name = NameOfBroker(layout, id);
  Claim claim =
      ClaimBrokerDirectory(disk, ResolvePath(directory, name), layout.cluster, id, initialize);
  const std::optional<std::string> path = PathIfShareable(disk, directory, name);
  if (!claim.ok() || !path) return claim;
  const std::string file = JoinPath(*path, kHomeFileName);
  if (ReadWholeFile(disk, file).value_or("") == directory) return claim;
  const absl::Status stored = ReplaceFileDurably(disk, file, directory);
  if (ReasonOf(stored) != Reason::kDiskFull) INLOG_RETURN_IF_ERROR(stored);
  return claim;
}

}  // namespace inlog::internal
