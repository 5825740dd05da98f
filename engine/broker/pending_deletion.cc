#include "broker/pending_deletion.h"

#include <set>

#include "log/identity.h"
#include "log/log_directory.h"

namespace inlog::internal {

std::vector<DoomedRow> ConfirmDoom(Disk& disk, const std::string& home,
                                   std::vector<DoomedRow> rows) {
  const auto directory_of = [&](const DoomedRow& row) {
    return JoinPath(home, TopicPartition{row.topic, row.partition}.ToString());
  };
  std::erase_if(rows, [&](const DoomedRow& row) {
    return ReadTopicId(disk, directory_of(row)).value_or(row.topic_id) != row.topic_id;
  });
  std::set<TopicId> born;
  for (const DoomedRow& row : rows) {
    if (row.unborn && HasBeenWritten(disk, directory_of(row))) born.insert(row.topic_id);
  }
  std::erase_if(rows,
                [&](const DoomedRow& row) { return row.unborn && born.contains(row.topic_id); });
  return rows;
}

}  // namespace inlog::internal
