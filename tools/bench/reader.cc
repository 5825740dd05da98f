#include "bench/reader.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "bench/record_source.h"
#include "inlog/status_macros.h"

namespace inlog::load {

Reader::Reader(const Workload& workload, size_t group, std::unique_ptr<Consumer> consumer,
               RunState& run_state)
    : workload_(workload),
      group_(group),
      run_state_(run_state),
      next_offsets_(static_cast<size_t>(workload.topic.partitions)),
      consumer_(std::move(consumer)) {}

absl::Status Reader::Subscribe() {
  const auto gain = [this](const auto& partitions) { partitions_held_ += std::ssize(partitions); };
  const auto lose = [this](const auto& partitions) { partitions_held_ -= std::ssize(partitions); };
  return consumer_->Subscribe({workload_.topic.name},
                              {.on_assigned = gain, .on_revoked = lose, .on_lost = lose});
}

absl::Status Reader::Run(const std::atomic<bool>& stop) {
  for (bool last = false; !last;) {
    last = stop;
    const absl::Duration timeout = absl::Milliseconds(last || workload_.spin ? 0 : 100);
    INLOG_ASSIGN_OR_RETURN(const Records records, consumer_->Poll(timeout));
    if (!records.empty()) INLOG_RETURN_IF_ERROR(Handle(records));
  }
  return absl::OkStatus();
}

absl::Status Reader::Handle(const Records& records) {
  const int64_t now_ns = run_state_.NowNs();
  const int64_t before = tally_.records;
  RunState::Group& progress = run_state_.groups[group_];
  for (const RecordView& record : records) {
    Offset& next = next_offsets_.at(static_cast<size_t>(record.partition));
    if (record.offset < next) {
      return absl::DataLossError(absl::StrFormat("partition %d gave offset %d after offset %d",
                                                 record.partition, record.offset, next - 1));
    }
    next = record.offset + 1;
    if (!record.value) {
      ++progress.primers;
      continue;
    }
    tally_.Add(record);
    if (std::cmp_greater(record.headers.size(), workload_.headers) && !workload_.replay) {
      const Stamp stamp = Stamp::Of(record);
      latency_.Add(now_ns - stamp.due_ns, stamp.weight);
    }
    if (workload_.commits == Commits::kEachRecord) {
      INLOG_RETURN_IF_ERROR(consumer_->Commit({{record.topic_partition(), next}}));
    }
  }
  if (workload_.commits == Commits::kEachPoll) INLOG_RETURN_IF_ERROR(consumer_->Commit());
  end_ns_ = run_state_.NowNs();
  progress.consumed += tally_.records - before;
  return absl::OkStatus();
}

}  // namespace inlog::load
