#include "broker/pending_deletion.h"

#include <set>

#include "log/identity.h"
#include "log/log_directory.h"

namespace inlog::internal {

std::vector<PendingDeletionRow> ConfirmDeletions(Disk& disk, const std::string& home,
                                                 std::vector<PendingDeletionRow> rows) {
  const auto directory_of = [&](const PendingDeletionRow& row) {
    return JoinPath(home, TopicPartition{row.topic, row.partition}.ToString());
  };
  std::erase_if(rows, [&](const PendingDeletionRow& row) {
    return ReadTopicId(disk, directory_of(row)).value_or(row.topic_id) != row.topic_id;
  });
  std::set<TopicId> created;
  for (const PendingDeletionRow& row : rows) {
    if (row.being_created && HasBeenWritten(disk, directory_of(row))) created.insert(row.topic_id);
  }
  std::erase_if(rows, [&](const PendingDeletionRow& row) {
    return row.being_created && created.contains(row.topic_id);
  });
  return rows;
}

}  // namespace inlog::internal
