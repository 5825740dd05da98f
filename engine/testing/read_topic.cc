#include "inlog/testing/read_topic.h"

#include "base/errors.h"

namespace inlog::testing {

absl::StatusOr<Records> ReadTopic(Cluster& cluster, std::string_view topic) {
  INLOG_ASSIGN_OR_RETURN(const TopicDescription description, cluster.admin().DescribeTopic(topic));
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer, cluster.NewConsumer());
  std::vector<RecordView> views;
  std::vector<std::shared_ptr<const void>> owners;
  for (const PartitionDescription& partition : description.partitions) {
    INLOG_ASSIGN_OR_RETURN(Records records, consumer->Read({description.name, partition.partition},
                                                           partition.offsets));
    views.insert(views.end(), records.begin(), records.end());
    owners.push_back(std::make_shared<const Records>(std::move(records)));
  }
  return Records(std::move(views), std::move(owners));
}

}  // namespace inlog::testing
