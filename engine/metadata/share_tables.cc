#include "metadata/share_tables.h"

#include <iterator>

namespace inlog::internal {

ShareGroupStates AssembleShareGroups(std::vector<ShareGroupRow> groups,
                                     std::vector<ShareMemberRow> members,
                                     std::vector<SharePartitionRow> partitions,
                                     std::vector<ShareRecordsRow> records) {
  // A repair of the metadata can leave rows whose group or partition has no row. The group then
  // gets the default settings, and reads the partition from its start.
  ShareGroupStates states;
  for (ShareGroupRow& row : groups) states[row.name].row.settings = std::move(row.settings);
  for (ShareMemberRow& row : members) {
    std::vector<ShareMemberRow>& of_group = states[row.group].members;
    of_group.push_back(std::move(row));
  }
  for (SharePartitionRow& row : partitions) {
    SharePartitionRow& placed = states[row.group].partitions[{row.topic_id, row.partition}].row;
    placed = std::move(row);
  }
  for (ShareRecordsRow& row : records) {
    auto& of_group = states[row.group].partitions;
    const auto found = of_group.find({row.topic_id, row.partition});
    if (found == of_group.end()) continue;
    std::ranges::move(row.unfinished, std::back_inserter(found->second.unfinished));
    std::ranges::move(row.delayed, std::back_inserter(found->second.delayed));
  }
  for (auto& [name, state] : states) state.row.name = name;
  return states;
}

}  // namespace inlog::internal
