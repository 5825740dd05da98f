#include "snapshot/loader.h"

#include "env/overlay_disk.h"

namespace inlog::internal {

SnapshotLoader::SnapshotLoader(std::shared_ptr<Disk> disk, const std::string& directory,
                               DryRun dry_run)
    : disk_(std::move(disk)),
      dry_run_(std::move(dry_run)),
      live_file_(*disk_, directory),
      snapshot_{.directory = directory} {}

absl::StatusOr<SnapshotLoader::Update> SnapshotLoader::Look() {
  Update update;
  if (const std::optional<DirectoryHolder> holder = disk_->HolderOf(snapshot_.directory)) {
    recovered_after_.reset();
    INLOG_ASSIGN_OR_RETURN(update.current,
                           live_file_.Follow(holder->token, snapshot_.rows, update.changed));
    if (update.current) {
      snapshot_.disk = disk_;
      snapshot_.live = true;
    }
    return update;
  }

  const int64_t last_owner = live_file_.LastWriter();
  if (recovered_after_ == last_owner) return Update{.current = true};
  absl::StatusOr<ClusterSnapshot> recovered = dry_run_(NewOverlayDisk(disk_));
  // Discard the result if an owner has opened the directory meanwhile. That owner may have changed
  // any file, and may have written records that are not yet safe to show.
  if (disk_->HolderOf(snapshot_.directory) || live_file_.LastWriter() != last_owner) return update;
  INLOG_RETURN_IF_ERROR(recovered.status());
  for (StoreWrite& write : Difference(snapshot_.rows, recovered->rows))
    update.changed.push_back(std::move(write.key));
  snapshot_ = *std::move(recovered);
  snapshot_.live = false;
  live_file_.Rewind();
  recovered_after_ = last_owner;
  update.current = true;
  return update;
}

}  // namespace inlog::internal
