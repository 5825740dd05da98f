#include "simulation/group_model.h"

#include <algorithm>
#include <set>

#include "base/errors.h"

namespace inlog::scenario {

GroupModel::GroupModel(Run& run, std::string name)
    : run_(run),
      name_(std::move(name)),
      assignor_(run.OneOf({StickyAssignor, RangeAssignor, RoundRobinAssignor})()) {}

absl::Status GroupModel::Recover() {
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                         run_.sim().engine().NewConsumer({.group = name_}));
  for (const TopicPartition& partition : run_.logs().partitions()) {
    // What a power cut took is no longer handled or committed: others will get its offsets.
    Progress& progress = progress_[partition];
    progress.handled = std::min(progress.handled, run_.logs().KnownEnd(partition));
    progress.committed = std::min(progress.committed, progress.handled);
    INLOG_ASSIGN_OR_RETURN(const auto stored, consumer->Committed(partition));
    const Offset found = stored ? stored->offset : 0;
    run_.Require(progress.committed <= found && found <= progress.handled,
                 "%s resumes %s at %d, but committed %d and handled %d", name_,
                 partition.ToString(), found, progress.committed, progress.handled);
    progress.committed = found;
  }
  return absl::OkStatus();
}

std::optional<std::string> GroupModel::Unfinished() {
  for (const TopicPartition& partition : run_.logs().partitions()) {
    if (progress_[partition].handled < run_.logs().KnownEnd(partition)) {
      return name_ + " lags in " + partition.ToString();
    }
  }
  return std::nullopt;
}

void GroupModel::Delivered(std::span<const RecordView> records) {
  const TopicPartition partition = records.front().topic_partition();
  const Progress& progress = progress_[partition];
  Offset next = records.front().offset;
  run_.Require(progress.committed <= next && next <= progress.handled,
               "%s got %s@%d, but committed %d and handled %d", name_, partition.ToString(), next,
               progress.committed, progress.handled);
  if (next < progress.handled) run_.RarePath("record handled again");
  for (const RecordView& record : records) {
    run_.logs().Saw(record);
    run_.Require(record.offset == next++ && record.topic_partition() == partition,
                 "%s got a batch of %s with a gap", name_, partition.ToString());
  }
}

void GroupModel::Handled(const TopicPartition& partition, Offset end) {
  progress_[partition].handled = std::max(progress_[partition].handled, end);
}

void GroupModel::Committed(const Ends& ends) {
  for (const auto& [partition, end] : ends) {
    progress_[partition].committed = std::max(progress_[partition].committed, end);
  }
}

std::vector<std::string> TopicsOf(const LogModel& logs) {
  std::set<std::string> topics;
  for (const TopicPartition& partition : logs.partitions()) topics.insert(partition.topic);
  return {topics.begin(), topics.end()};
}

}  // namespace inlog::scenario
