// The flags, and the workload that they stand for.
#include "bench/workload_flags.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "bench/kafka_properties.h"
#include "cli/input_file.h"
#include "cli/properties.h"

namespace inlog::load {
namespace {

absl::StatusOr<std::vector<std::string>> ReadPayloads(const std::string& path,
                                                      const std::string& escaped_delimiter) {
  std::string delimiter;
  if (!absl::CUnescape(escaped_delimiter, &delimiter)) {
    return cli::Invalid("--payload-delimiter has an unknown escape: '%s'", escaped_delimiter);
  }
  INLOG_ASSIGN_OR_RETURN(std::string text, cli::ReadInputFile(path));
  text.erase(text.find_last_not_of('\n') + 1);
  std::vector<std::string> payloads = absl::StrSplit(text, delimiter, absl::SkipEmpty());
  if (payloads.empty()) return cli::Invalid("%s has no line to send", path);
  return payloads;
}

}  // namespace

std::vector<cli::Flag> WorkloadFlags::flags() {
  return {
      {"--record-size", "BYTES", &record_size, "Of each value, which is random (default 100)"},
      {"--record-sizes", "SIZE:WEIGHT,...", &record_sizes, "Or a mix, such as 100:9,16k:1"},
      {"--payload-file", "FILE", &payload_file, "Or its lines are the values, in turn"},
      {"--payload-delimiter", "TEXT", &payload_delimiter, "What separates them (default \\n)"},
      {"--keys", "N", &keys, "How many different keys (default 0: null keys)"},
      {"--skew", "S", &skew, "Zipf's exponent for the keys, such as 1.2 (default 0: even)"},
      {"--headers", "N", &headers, "On each record, with values of 16 bytes (default 0)"},
      {"--topics", "N", &topics, "Every producer and group uses them all (default 1)"},
      {"--partitions", "N", &partitions, "Of each topic (default 1)"},
      {"--replicas,--replication-factor", "N", &replicas,
       "Of each partition, each on a broker (default 1)"},
      {.name = "--durability",
       .value_name = "MODE",
       .target = &durability,
       .help = "power-loss (default) or process-crash",
       .choices = {"power-loss", "process-crash"}},
      {"--config", "NAME=VALUE", &config, "A setting of the topics; may be repeated"},
      {"--producers", "N", &producers, "Threads that write, each with a producer (default 1)"},
      {"--share-producer", "", &share_producer, "They all use one producer"},
      {"--rate,--throughput", "N", &rate, "Records a second, in all (default -1: full speed)"},
      {"--acks", "ACKS", &acks, "all (default), or 1 to wait only for the leader"},
      {"--append", "N", &append, "Append N records a call and wait, in place of Send"},
      {"--batch-bytes", "BYTES", &batch_bytes, "The most in a batch of Send (default 262144)"},
      {"--buffer-bytes", "BYTES", &buffer_bytes, "The most that Send buffers (default 32M)"},
      {"--linger-ms", "MS", &linger_ms, "How long a batch of Send waits for more (default 0)"},
      {.name = "--codec",
       .value_name = "CODEC",
       .target = &codec,
       .help = "none (default), gzip, snappy, lz4 or zstd",
       .choices = {internal::kCodecNames.begin(), internal::kCodecNames.end()}},
      {"--transaction", "N", &transaction, "Write in transactions of N records"},
      {"--transaction-duration-ms", "MS", &transaction_ms, "Or in transactions of this length"},
      {kPropertiesFlag, "NAME=VALUE", &properties, "Kafka's names for flags, such as linger.ms=5"},
      {"--groups", "N", &groups, "Groups, each of which reads everything (default 1)"},
      {"--consumers", "N", &consumers, "Members of each group, a thread each (default 1)"},
      {"--share-groups", "", &share_groups, "The groups are share groups"},
      {"--order-by-key", "", &order_by_key, "They deliver one record of a key at a time"},
      {.name = "--commit",
       .value_name = "WHEN",
       .target = &commit,
       .help = "auto (default: in the background), or after each poll or record",
       .choices = {"auto", "poll", "record"}},
      {"--poll-records", "N", &poll_records, "The most that a poll returns (default 500)"},
      {"--fetch-size", "BYTES", &fetch_size, "The same in bytes (default 50M)"},
      {"--max-lag", "N", &max_lag, "Producers wait while a group is N records behind"},
      {"--spin", "", &spin, "Consumers poll without sleeping"},
      {"--replay", "", &replay, "Consumers begin once everything is written"},
      {"--backlog", "N", &backlog, "Consumers begin N records behind, while producers write"},
      {"--key-index", "", &key_index, "The topics have a key index"},
      {"--conditional", "", &conditional, "Each append names the offset that its key must have"},
      {"--key-readers", "N", &key_readers, "Threads that read by key while producers write"},
      {"--lookup-records", "N", &lookup_records, "They read a key's newest N (default 1)"},
  };
}

absl::StatusOr<Workload> WorkloadFlags::Resolve() const {
  Workload workload{
      .rate = ParseRate().value(),
      .sizes = ParseSizes().value(),
      .keys = keys.value_or(0),
      .skew = ParseSkew().value(),
      .headers = headers.value_or(0),
      .topic_names = std::vector<std::string>(static_cast<size_t>(topics.value_or(1))),
      .producers = producers.value_or(1),
      .share_producer = share_producer,
      .producer = {.linger = absl::Milliseconds(linger_ms.value_or(0)),
                   .compression = ParseCodec().value(),
                   .acks = ParseAcks().value()},
      .append_records = append,
      .conditional = conditional,
      .transaction_records = transaction,
      .groups = groups.value_or(1),
      .consumers = consumers.value_or(1),
      .share_groups = share_groups,
      .order_by_key = order_by_key,
      .commits = commit == "poll"     ? Commits::kEachPoll
                 : commit == "record" ? Commits::kEachRecord
                                      : Commits::kAutomatic,
      .poll_records = poll_records.value_or(500),
      .poll_bytes = fetch_size,
      .max_lag = max_lag,
      .spin = spin,
      .replay = replay,
      .backlog = backlog,
      .key_readers = key_readers.value_or(0),
      .lookup_records = lookup_records.value_or(1),
  };
  workload.topic.partitions = partitions.value_or(1);
  workload.topic.replication_factor = replicas.value_or(1);
  workload.topic.durability =
      durability == "process-crash" ? Durability::kProcessCrash : Durability::kPowerLoss;
  INLOG_ASSIGN_OR_RETURN(workload.topic.settings, cli::ParsePairs(config));
  if (key_index) workload.topic.settings["key.index"] = "true";
  if (payload_file) {
    INLOG_ASSIGN_OR_RETURN(workload.payloads,
                           ReadPayloads(*payload_file, payload_delimiter.value_or("\n")));
  }
  if (batch_bytes) workload.producer.batch_bytes = static_cast<size_t>(*batch_bytes);
  if (buffer_bytes) workload.producer.buffer_bytes = static_cast<size_t>(*buffer_bytes);
  if (transaction_ms) workload.transaction_duration = absl::Milliseconds(*transaction_ms);
  // Limit the lag. Otherwise one second of writing could leave an hour of commits to wait for.
  if (!max_lag && !replay && workload.commits != Commits::kAutomatic) {
    workload.max_lag =
        backlog.value_or(0) +
        int64_t{1000} * (workload.commits == Commits::kEachPoll ? workload.poll_records : 1);
  }
  return workload;
}

}  // namespace inlog::load
