// A member of a share group, which accepts every record.
#include "bench/reader.h"
#include "inlog/status_macros.h"

namespace inlog::load {
namespace {

class ShareReader final : public Reader {
 public:
  ShareReader(const Workload& workload, size_t group, std::unique_ptr<ShareConsumer> consumer,
              RunState& run_state)
      : Reader(workload, group, run_state),
        options_{.max_records = static_cast<size_t>(workload.poll_records)},
        consumer_(std::move(consumer)) {}

  absl::Status Close() override { return consumer_->Close(); }
  int64_t partitions_held() const override { return 0; }
  void Wake() override { consumer_->Wake(); }

 private:
  absl::Status Poll(absl::Duration timeout) override {
    INLOG_ASSIGN_OR_RETURN(const ShareRecords records, consumer_->Poll(timeout, options_));
    if (records.empty()) return absl::OkStatus();
    const int64_t polled_ns = NowNs();
    for (const ShareRecord& record : records) Count(record, polled_ns);
    if (workload().commits == Commits::kEachRecord) {
      for (const ShareRecord& record : records) {
        INLOG_RETURN_IF_ERROR(consumer_->Accept(record));
        INLOG_RETURN_IF_ERROR(consumer_->Commit());
      }
      return absl::OkStatus();
    }
    INLOG_RETURN_IF_ERROR(consumer_->Acknowledge({records.begin(), records.end()}, {}));
    return workload().commits == Commits::kEachPoll ? consumer_->Commit()
                                                    : consumer_->CommitAsync();
  }

  const SharePollOptions options_;
  const std::unique_ptr<ShareConsumer> consumer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> JoinShareGroup(Cluster& cluster, const Workload& workload,
                                                       size_t group, RunState& run_state) {
  // A lock that expired would hand out its record twice.
  const ShareGroupSettings settings{.order_by_key = workload.order_by_key,
                                    .lock_duration = absl::Hours(24)};
  INLOG_ASSIGN_OR_RETURN(
      std::unique_ptr<ShareConsumer> consumer,
      cluster.NewShareConsumer({.group = GroupName(workload, group), .settings = settings}));
  INLOG_RETURN_IF_ERROR(consumer->Subscribe(workload.topic_names));
  return std::make_unique<ShareReader>(workload, group, std::move(consumer), run_state);
}

}  // namespace inlog::load
