#include <ranges>

#include "base/prometheus_page.h"
#include "inlog/metrics.h"

namespace inlog {
namespace {

using internal::Formatted;
using internal::PrometheusLabel;

std::string Labels(const TopicPartition& partition) {
  return Formatted(R"(%s,partition="%d")", PrometheusLabel("topic", partition.topic),
                   partition.partition);
}
std::string Labels(const std::string& group, const TopicPartition& partition) {
  return Formatted("%s,%s", PrometheusLabel("group", group), Labels(partition));
}
std::string Labels(const PartitionMetrics& one) { return Labels(one.partition); }
std::string Labels(const BrokerMetrics& one) { return Formatted(R"(broker="%d")", one.id); }
std::string Labels(const GroupLag& one) { return Labels(one.group, one.partition); }
std::string Labels(const SharePartitionMetrics& one) {
  return Labels(one.group, one.state.partition);
}

class EnginePage : public internal::PrometheusPage {
 public:
  EnginePage() : PrometheusPage("inlog_") {}

  template <typename Items, typename Get>
  void Each(std::string_view name, std::string_view help, Items& items, Get get) {
    Family(name, help);
    for (const auto& item : items) Sample(Labels(item), std::invoke(get, item));
  }
  // Leaves out the items for which `get` returns nothing.
  template <typename Get>
  void Seconds(std::string_view name, std::string_view help, const std::vector<GroupLag>& lags,
               Get get) {
    Family(name, help);
    for (const GroupLag& lag : lags) {
      if (const std::optional<absl::Duration> time = std::invoke(get, lag))
        Sample(Labels(lag), Formatted("%.3f", absl::ToDoubleSeconds(*time)));
    }
  }
  void Histogram(std::string_view name, std::string_view help, const LatencyHistogram& histogram) {
    Family(name, help, "histogram");
    for (const LatencyHistogram::Bucket& bucket : histogram.buckets)
      Sample(Formatted(R"(le="%g")", absl::ToDoubleSeconds(bucket.at_most)), bucket.count,
             "_bucket");
    Sample(R"(le="+Inf")", histogram.count, "_bucket");
    Sample("", Formatted("%.9f", absl::ToDoubleSeconds(histogram.sum)), "_sum");
    Sample("", histogram.count, "_count");
  }
};

}  // namespace

std::string EngineMetrics::ToPrometheus() const {
  using One = PartitionMetrics;
  EnginePage page;
  page.One("healthy", "1 unless a disk has failed, a broker was lost or damage was not healed.",
           healthy);
  page.Each("records_in_total", "Records written.", partitions, &One::records_in);
  page.Each("bytes_in_total", "Bytes of the batches written.", partitions, &One::bytes_in);
  page.Each("records_out_total", "Records given to consumers.", partitions, &One::records_out);
  page.Each("bytes_out_total", "Bytes of the records given to consumers.", partitions,
            &One::bytes_out);
  auto online = partitions | std::views::filter([](const One& one) { return !one.offline; });
  page.Each("partition_start_offset", "The first offset.", online,
            [](const One& one) { return one.offsets.start; });
  page.Each("partition_end_offset", "The end of what consumers can see.", online,
            [](const One& one) { return one.offsets.end; });
  page.Each("partition_size_bytes", "Bytes in the leader's segments.", online, &One::size_bytes);
  page.Each("partition_in_sync_replicas", "Replicas in the in-sync set.", partitions,
            &One::in_sync);
  page.One("under_replicated_partitions", "Partitions with a replica out of sync.",
           under_replicated_partitions);
  page.One("offline_partitions", "Partitions without a leader.", offline_partitions);
  page.Each("group_lag", "Records that the group has not committed or finished.", lags,
            &GroupLag::records);
  page.Seconds("group_lag_seconds", "The age of the first record that the group has not committed.",
               lags, &GroupLag::time_lag);
  page.Seconds("group_commit_timestamp_seconds", "When the group's offset last changed.", lags,
               [](const GroupLag& lag) {
                 return lag.commit_time ? std::optional(*lag.commit_time - absl::UnixEpoch())
                                        : std::nullopt;
               });
  page.Each("group_stuck", "1 while a member waits at a record that it cannot handle.", lags,
            &GroupLag::stuck);
  using Shared = SharePartitionDescription;
  const auto share = [&](std::string_view name, std::string_view help, auto Shared::* member) {
    page.Each(name, help, share_partitions,
              [&](const SharePartitionMetrics& one) { return one.state.*member; });
  };
  share("share_in_flight_records", "Records that members hold.", &Shared::in_flight);
  share("share_delayed_records", "Records that wait for a time.", &Shared::delayed);
  share("share_parked_records", "Records that wait for an operator.", &Shared::parked);
  share("share_lost_records_total", "Offsets deleted before they were finished.", &Shared::lost);
  share("share_at_limit", "1 while too many records are unfinished to start more.",
        &Shared::at_limit);
  page.One("open_transactions", "Transactions that can block readers.", open_transactions);
  page.One("oldest_transaction_age_seconds", "The age of the oldest open transaction.",
           absl::ToInt64Seconds(oldest_transaction_age));
  page.Each("broker_up", "1 while the broker runs.", brokers, &BrokerMetrics::running);
  page.Each("disk_bytes", "Bytes in the broker's segments.", brokers, &BrokerMetrics::disk_bytes);
  page.One("healed_batches_total", "Damaged batches replaced from another replica.",
           healed_batches);
  page.One("producer_buffer_bytes", "Bytes in the producers' buffers.", producer_buffer_bytes);
  page.One("producer_buffer_limit_bytes", "The size of the producers' buffers.",
           producer_buffer_limit_bytes);

  page.Histogram("append_seconds", "Time taken by Append and AppendBatch.", append_latency);
  page.Histogram("send_seconds", "Time from the first Send of a batch to its acknowledgement.",
                 send_latency);
  page.Histogram("commit_seconds", "Time taken to commit offsets.", commit_latency);
  page.Histogram("transaction_seconds", "Time taken to commit a transaction.", transaction_latency);
  page.Histogram("sync_seconds", "Time taken to sync a replica's log.", sync_latency);
  return std::move(page).text();
}

}  // namespace inlog
