#include "metrics/metrics.h"

#include <set>

#include "client/group_description.h"
#include "client/producer/record_accumulator.h"
#include "client/share/share_description.h"
#include "env/files.h"

namespace inlog::internal {
namespace {

LatencyHistogram Histogram(const LatencyMeter& meter) {
  LatencyHistogram histogram{.sum = absl::Nanoseconds(meter.sum_nanos.load())};
  for (size_t i = 0; i < meter.counts.size(); ++i) {
    histogram.count += meter.counts[i];
    if (i == LatencyMeter::kBoundsMicros.size()) break;
    histogram.buckets.push_back(
        {absl::Microseconds(LatencyMeter::kBoundsMicros[i]), histogram.count});
  }
  return histogram;
}

void AddProducerBuffers(Core& core, EngineMetrics& metrics) {
  const ScopedLock lock(core.accumulators_mutex);
  for (const std::shared_ptr<RecordAccumulator>& accumulator : core.accumulators) {
    metrics.producer_buffer_bytes += accumulator->held_bytes();
    metrics.producer_buffer_limit_bytes += accumulator->buffer_bytes();
  }
}

ReadablePartitions AllPartitions(const ClusterReader& cluster) {
  ReadablePartitions all;
  for (const std::string& name : cluster.ListTopics()) {
    if (const auto topic = cluster.FindTopic(name); topic.ok())
      all.insert(all.end(), (*topic)->partitions.begin(), (*topic)->partitions.end());
  }
  return all;
}

std::vector<GroupLag> Lags(const ClusterReader& cluster, absl::Time now) {
  std::vector<GroupLag> lags;
  for (const std::string& name : cluster.ListGroups()) {
    const GroupDescription group = DescribeGroup(cluster, name, now);
    std::set<TopicPartition> stuck;
    for (const MemberDescription& member : group.members) {
      for (const StuckRecord& record : member.stuck) stuck.insert(record.partition);
    }
    for (const GroupPartition& entry : group.partitions) {
      const auto partition = cluster.FindPartition(entry.partition);
      if (!entry.end || !partition.ok()) continue;
      const Offset next = entry.committed.value_or((*partition)->start_offset());
      lags.push_back({name, entry.partition, std::max<int64_t>(0, *entry.end - next),
                      entry.time_lag, entry.commit_time, stuck.contains(entry.partition)});
    }
  }
  return lags;
}

void AddShareGroups(const ClusterReader& cluster, absl::Time now, EngineMetrics& metrics) {
  for (const std::string& name : cluster.ListShareGroups()) {
    const absl::StatusOr<ShareGroupDescription> group = DescribeShareGroup(cluster, name, now);
    if (!group.ok()) continue;
    for (const SharePartitionDescription& one : group->partitions) {
      metrics.share_partitions.push_back({name, one});
      if (one.lag) metrics.lags.push_back({name, one.partition, *one.lag, one.time_lag});
    }
  }
  std::ranges::stable_sort(metrics.lags, {}, &GroupLag::group);
}

void AddTransactions(const ClusterReader& cluster, absl::Time now, EngineMetrics& metrics) {
  for (const TransactionDescription& transaction : cluster.ListTransactions()) {
    ++metrics.open_transactions;
    if (transaction.transactional_id.empty()) continue;
    metrics.oldest_transaction_age =
        std::max(metrics.oldest_transaction_age, now - transaction.start_time);
  }
}

}  // namespace

EngineMetrics Measure(EngineContext& context, const std::vector<BrokerDescription>& brokers,
                      bool healthy) {
  const Meters& meters = *context.env.meters;
  const absl::Time now = context.env.scheduler->WallTime();
  EngineMetrics metrics{.healthy = healthy,
                        .healed_batches = meters.healed_batches,
                        .sync_latency = Histogram(meters.sync),
                        .append_latency = Histogram(meters.append),
                        .send_latency = Histogram(meters.send),
                        .commit_latency = Histogram(meters.commit),
                        .transaction_latency = Histogram(meters.transaction),
                        .lags = Lags(context.reader(), now)};
  AddShareGroups(context.reader(), now, metrics);
  AddTransactions(context.reader(), now, metrics);
  if (auto* const core = dynamic_cast<Core*>(&context)) AddProducerBuffers(*core, metrics);
  std::map<std::string, uint64_t> bytes_in_directory;
  for (const std::shared_ptr<ReadablePartition>& partition : AllPartitions(context.reader())) {
    const PartitionRow state = partition->state();
    const std::vector<ReadablePartition::Source> sources = partition->Sources();
    const ReadablePartition::Traffic in = partition->written();
    const ReadablePartition::Traffic out = partition->read();
    PartitionMetrics& one = metrics.partitions.emplace_back(
        PartitionMetrics{.partition = partition->name(),
                         .offsets = partition->offsets().value_or(OffsetRange()),
                         .records_in = in.records,
                         .bytes_in = in.bytes,
                         .records_out = out.records,
                         .bytes_out = out.bytes,
                         .replicas = static_cast<int32_t>(state.replicas.size()),
                         .in_sync = static_cast<int32_t>(state.in_sync.size()),
                         .offline = sources.empty()});
    for (const ReadablePartition::Source& source : sources) {
      const uint64_t size = source.contents->SizeBytes();
      if (&source == &sources.front()) one.size_bytes = size;
      bytes_in_directory[ParentOf(source.contents->context().directory)] += size;
    }
    metrics.records_in += in.records;
    metrics.bytes_in += in.bytes;
    metrics.records_out += out.records;
    metrics.bytes_out += out.bytes;
    metrics.under_replicated_partitions += one.in_sync < one.replicas ? 1 : 0;
    metrics.offline_partitions += one.offline ? 1 : 0;
  }
  for (const BrokerDescription& broker : brokers) {
    metrics.brokers.push_back(
        {broker.id, broker.status.ok(), bytes_in_directory[broker.directory]});
    metrics.disk_bytes += metrics.brokers.back().disk_bytes;
  }
  return metrics;
}

}  // namespace inlog::internal
