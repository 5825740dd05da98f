// A member of a consumer group.
#include <map>
#include <vector>

#include "absl/strings/str_format.h"
#include "bench/reader.h"
#include "inlog/status_macros.h"

namespace inlog::load {
namespace {

class GroupReader final : public Reader {
 public:
  GroupReader(const Workload& workload, size_t group, std::unique_ptr<Consumer> consumer,
              RunState& run_state)
      : Reader(workload, group, run_state), consumer_(std::move(consumer)) {}

  absl::Status Subscribe() {
    const auto gain = [this](const auto& partitions) { held_ += std::ssize(partitions); };
    const auto lose = [this](const auto& partitions) { held_ -= std::ssize(partitions); };
    return consumer_->Subscribe(workload().topic_names,
                                {.on_assigned = gain, .on_revoked = lose, .on_lost = lose});
  }

  absl::Status Close() override { return consumer_->Close(); }
  int64_t partitions_held() const override { return held_; }
  void Wake() override { consumer_->Wake(); }

 private:
  absl::Status Poll(absl::Duration timeout) override {
    INLOG_ASSIGN_OR_RETURN(const Records records, consumer_->Poll(timeout));
    if (records.empty()) return absl::OkStatus();
    const int64_t polled_ns = NowNs();
    const Commits commits = workload().commits;
    const char* topic = nullptr;
    std::vector<Offset>* next_offsets = nullptr;
    for (const RecordView& record : records) {
      // Neighbours share the bytes of their topic's name, so most records need no search.
      if (next_offsets == nullptr || record.topic.data() != topic) {
        topic = record.topic.data();
        next_offsets = &NextOffsetsOf(record.topic);
      }
      Offset& next = next_offsets->at(static_cast<size_t>(record.partition));
      if (record.offset < next) {
        return absl::DataLossError(absl::StrFormat("partition %d gave offset %d after offset %d",
                                                   record.partition, record.offset, next - 1));
      }
      next = record.offset + 1;
      Count(record, polled_ns);
      if (commits == Commits::kEachRecord && record.value) {
        INLOG_RETURN_IF_ERROR(consumer_->Commit({{record.topic_partition(), next}}));
      }
    }
    return commits == Commits::kEachPoll ? consumer_->Commit() : absl::OkStatus();
  }

  std::vector<Offset>& NextOffsetsOf(std::string_view topic) {
    const auto found = next_offsets_.find(topic);
    if (found != next_offsets_.end()) return found->second;
    return next_offsets_.emplace(topic, static_cast<size_t>(workload().topic.partitions))
        .first->second;
  }

  std::atomic<int64_t> held_ = 0;
  // By topic and partition.
  std::map<std::string, std::vector<Offset>, std::less<>> next_offsets_;
  const std::unique_ptr<Consumer> consumer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> JoinConsumerGroup(Cluster& cluster,
                                                          const Workload& workload, size_t group,
                                                          RunState& run_state) {
  ConsumerOptions options{.group = GroupName(workload, group),
                          .auto_commit = workload.commits == Commits::kAutomatic,
                          .max_poll_records = static_cast<size_t>(workload.poll_records),
                          .max_poll_interval = absl::Hours(24)};
  if (workload.poll_bytes) options.max_poll_bytes = static_cast<size_t>(*workload.poll_bytes);
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Consumer> consumer, cluster.NewConsumer(options));
  auto reader = std::make_unique<GroupReader>(workload, group, std::move(consumer), run_state);
  INLOG_RETURN_IF_ERROR(reader->Subscribe());
  return reader;
}

}  // namespace inlog::load
