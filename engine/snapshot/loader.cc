#include "snapshot/loader.h"

#include "env/overlay_disk.h"

namespace inlog::internal {

Observer::Observer(std::shared_ptr<Disk> disk, const std::string& directory, Rehearsal rehearse)
    : disk_(std::move(disk)),
      rehearse_(std::move(rehearse)),
      live_file_(*disk_, directory),
      picture_{.directory = directory} {}

absl::StatusOr<Observer::Update> Observer::Look() {
  Update update;
  if (const std::optional<DirectoryHolder> holder = disk_->HolderOf(picture_.directory)) {
    rehearsed_after_.reset();
    INLOG_ASSIGN_OR_RETURN(update.current,
                           live_file_.Follow(holder->token, picture_.rows, update.changed));
    if (update.current) {
      picture_.disk = disk_;
      picture_.live = true;
    }
    return update;
  }

  const int64_t last_owner = live_file_.LastWriter();
  if (rehearsed_after_ == last_owner) return Update{.current = true};
  absl::StatusOr<Picture> rehearsed = rehearse_(NewShadowDisk(disk_));
  // An owner that has come meanwhile may have changed anything, and have written what is not safe.
  if (disk_->HolderOf(picture_.directory) || live_file_.LastWriter() != last_owner) return update;
  INLOG_RETURN_IF_ERROR(rehearsed.status());
  for (StoreWrite& write : Difference(picture_.rows, rehearsed->rows))
    update.changed.push_back(std::move(write.key));
  picture_ = *std::move(rehearsed);
  picture_.live = false;
  live_file_.Rewind();
  rehearsed_after_ = last_owner;
  update.current = true;
  return update;
}

}  // namespace inlog::internal
