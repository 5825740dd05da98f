#include <algorithm>
#include <ranges>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "base/formatted.h"
#include "inlog/metrics.h"

namespace inlog {
namespace {

bool IsUtf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    if (lead < 0x80) continue;
    const size_t more = lead >= 0xF0 ? 3 : (lead >= 0xE0 ? 2 : 1);
    if (lead < 0xC2 || lead > 0xF4 || at + more > text.size()) return false;
    uint32_t code = lead & (0x3FU >> more);
    for (const char next : text.substr(at, more)) {
      if ((next & 0xC0) != 0x80) return false;
      code = (code << 6) | (static_cast<uint8_t>(next) & 0x3FU);
    }
    at += more;
    const bool overlong = code < (more == 3 ? 0x10000U : (more == 2 ? 0x800U : 0x80U));
    if (overlong || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return false;
  }
  return true;
}

// A scraper drops the whole page for one label that is not UTF-8, so such a name is C-escaped.
std::string LabelValue(const std::string& text) {
  const bool plain = IsUtf8(text) && std::ranges::none_of(text, [](char byte) {
                       return byte != '\n' && (static_cast<uint8_t>(byte) < 0x20 || byte == 0x7F);
                     });
  return absl::StrReplaceAll(plain ? text : absl::CHexEscape(text),
                             {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
}

std::string Labels(const TopicPartition& partition) {
  return internal::Formatted(R"(topic="%s",partition="%d")", LabelValue(partition.topic),
                             partition.partition);
}
std::string Labels(const PartitionMetrics& one) { return Labels(one.partition); }
std::string Labels(const BrokerMetrics& one) {
  return internal::Formatted(R"(broker="%d")", one.id);
}
std::string Labels(const GroupLag& one) {
  return internal::Formatted(R"(group="%s",%s)", LabelValue(one.group), Labels(one.partition));
}

class Page {
 public:
  void Family(std::string_view name, std::string_view type, std::string_view help) {
    text += internal::Formatted("# HELP inlog_%s %s\n# TYPE inlog_%s %s\n", name, help, name, type);
  }
  template <typename Value>
  void One(std::string_view name, std::string_view help, Value value) {
    Family(name, TypeOf(name), help);
    text += internal::Formatted("inlog_%s %d\n", name, value);
  }
  template <typename Items, typename Get>
  void Each(std::string_view name, std::string_view help, Items& items, Get get) {
    Family(name, TypeOf(name), help);
    for (const auto& item : items)
      text += internal::Formatted("inlog_%s{%s} %d\n", name, Labels(item), std::invoke(get, item));
  }
  // Leaves out the items for which `get` returns nothing.
  template <typename Get>
  void Seconds(std::string_view name, std::string_view help, const std::vector<GroupLag>& lags,
               Get get) {
    Family(name, "gauge", help);
    for (const GroupLag& lag : lags) {
      const std::optional<absl::Duration> time = std::invoke(get, lag);
      if (!time) continue;
      text += internal::Formatted("inlog_%s{%s} %.3f\n", name, Labels(lag),
                                  absl::ToDoubleSeconds(*time));
    }
  }
  void Histogram(std::string_view name, std::string_view help, const LatencyHistogram& histogram) {
    Family(name, "histogram", help);
    for (const LatencyHistogram::Bucket& bucket : histogram.buckets) {
      text += internal::Formatted("inlog_%s_bucket{le=\"%g\"} %d\n", name,
                                  absl::ToDoubleSeconds(bucket.at_most), bucket.count);
    }
    text += internal::Formatted(
        "inlog_%1$s_bucket{le=\"+Inf\"} %2$d\ninlog_%1$s_sum %3$.9f\ninlog_%1$s_count %2$d\n", name,
        histogram.count, absl::ToDoubleSeconds(histogram.sum));
  }

  std::string text;

 private:
  static std::string_view TypeOf(std::string_view name) {
    return name.ends_with("_total") ? "counter" : "gauge";
  }
};

}  // namespace

std::string EngineMetrics::ToPrometheus() const {
  using One = PartitionMetrics;
  Page page;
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
  page.Each("group_lag", "The end offset minus the group's committed offset.", lags,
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
  return std::move(page.text);
}

}  // namespace inlog
