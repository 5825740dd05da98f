// What is wrong with a workload's flags.
#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "bench/rate_search.h"
#include "bench/workload_flags.h"
#include "cli/properties.h"
#include "inlog/units.h"

namespace inlog::load {
namespace {

constexpr int32_t kValueBytesMax = 512 << 20;

bool Outside(std::optional<int64_t> value, int64_t least, int64_t most) {
  return value && (*value < least || *value > most);
}

absl::Status CheckRecordsAndTopics(const WorkloadFlags& flags) {
  INLOG_RETURN_IF_ERROR(flags.ParseSkew().status());
  INLOG_ASSIGN_OR_RETURN(const auto settings, cli::ParsePairs(flags.config));
  return cli::FirstMistake({
      {flags.record_size && flags.payload_file, "--payload-file takes the place of --record-size"},
      {flags.record_sizes && (flags.record_size || flags.payload_file),
       "--record-sizes takes the place of --record-size and --payload-file"},
      {flags.payload_delimiter && !flags.payload_file, "--payload-delimiter needs --payload-file"},
      {Outside(flags.record_size, 0, kValueBytesMax), "--record-size is at most 536870912"},
      {flags.skew && flags.keys.value_or(0) == 0, "--skew needs --keys"},
      {Outside(flags.headers, 0, 10'000), "--headers is at most 10000"},
      {Outside(flags.topics, 1, 10'000), "--topics is from 1 to 10000"},
      {Outside(flags.partitions, 1, 100'000), "--partitions is from 1 to 100000"},
      {int64_t{flags.topics.value_or(1)} * flags.partitions.value_or(1) > 100'000,
       "--topics times --partitions is at most 100000"},
      {flags.keys > 0 && flags.keys < flags.topics,
       "--keys is at least --topics, because each key belongs to one topic"},
      {Outside(flags.replicas, 1, 64), "--replicas is from 1 to 64"},
      {settings.contains("durability"), "give the durability with --durability, not with --config"},
  });
}

absl::Status CheckProducers(const WorkloadFlags& flags) {
  INLOG_RETURN_IF_ERROR(flags.ParseRate().status());
  INLOG_RETURN_IF_ERROR(flags.ParseCodec().status());
  INLOG_ASSIGN_OR_RETURN(const Acks acks, flags.ParseAcks());
  INLOG_ASSIGN_OR_RETURN(const std::vector<RecordSize> sizes, flags.ParseSizes());
  const int64_t call_records = flags.append.value_or(1);
  const bool transactional = flags.transaction || flags.transaction_ms;
  return cli::FirstMistake({
      {Outside(flags.producers, 1, 1024), "--producers is from 1 to 1024"},
      {Outside(flags.append, 1, 1'000'000), "--append is from 1 to 1000000"},
      {call_records * std::ranges::max(sizes, {}, &RecordSize::bytes).bytes > 1 << 30,
       "--append times the largest record size is at most 1 GiB"},
      {call_records * flags.headers.value_or(0) > 1'000'000,
       "--append times --headers is at most 1000000"},
      {flags.append && (flags.batch_bytes || flags.buffer_bytes || flags.linger_ms),
       "--batch-bytes, --buffer-bytes and --linger-ms do not go with --append"},
      {Outside(flags.batch_bytes, 1, 1 << 30), "--batch-bytes is from 1 to 1073741824"},
      {flags.buffer_bytes == 0, "--buffer-bytes is at least 1"},
      {flags.transaction == 0, "--transaction is at least 1"},
      {Outside(flags.transaction_ms, 1, 600'000), "--transaction-duration-ms is from 1 to 600000"},
      {transactional && flags.share_producer, "transactions do not go with --share-producer"},
      {transactional && acks != Acks::kAll, "transactions need --acks all"},
      {transactional && flags.conditional, "transactions do not go with --conditional"},
  });
}

absl::Status CheckConsumers(const WorkloadFlags& flags) {
  const int64_t partitions = int64_t{flags.topics.value_or(1)} * flags.partitions.value_or(1);
  return cli::FirstMistake({
      {flags.consumers == 0, "--consumers is at least 1; --groups 0 runs without any"},
      {flags.consumers > partitions && !flags.share_groups,
       "--consumers is at most --partitions times --topics, or some would idle"},
      {int64_t{flags.groups.value_or(1)} * flags.consumers.value_or(1) > 4096,
       "--groups times --consumers is at most 4096"},
      {flags.poll_records == 0, "--poll-records is at least 1"},
      {flags.fetch_size == 0, "--fetch-size is at least 1"},
      {flags.fetch_size && flags.share_groups, "--fetch-size does not go with --share-groups"},
      {flags.order_by_key && (!flags.share_groups || flags.keys.value_or(0) == 0),
       "--order-by-key needs --share-groups and --keys"},
      {flags.groups == 0 && cli::CountGiven(flags.consumers, flags.share_groups, flags.commit,
                                            flags.poll_records, flags.fetch_size, flags.max_lag,
                                            flags.spin, flags.replay, flags.backlog) > 0,
       "with --groups 0 there are no consumers to set up"},
      {flags.replay && flags.max_lag, "--max-lag does not go with --replay"},
      {Outside(flags.backlog, 1, 1'000'000'000'000), "--backlog is from 1 to 1000000000000"},
      {flags.backlog && flags.replay, "--backlog does not go with --replay"},
      {flags.max_lag && flags.max_lag < flags.backlog, "--max-lag is at least --backlog"},
  });
}

absl::Status CheckKeyIndex(const WorkloadFlags& flags) {
  return cli::FirstMistake({
      {flags.key_index && flags.keys.value_or(0) == 0, "--key-index needs --keys"},
      {(flags.conditional || flags.key_readers) && !flags.key_index,
       "--conditional and --key-readers need --key-index"},
      {flags.conditional && !flags.append, "--conditional needs --append"},
      {flags.conditional && flags.keys < flags.producers,
       "with --conditional each producer has its own keys, so --keys is at least --producers"},
      {Outside(flags.key_readers, 1, 1024), "--key-readers is from 1 to 1024"},
      {flags.lookup_records && !flags.key_readers, "--lookup-records needs --key-readers"},
      {flags.lookup_records == 0, "--lookup-records is at least 1"},
  });
}

}  // namespace

absl::Status WorkloadFlags::Check() const {
  INLOG_RETURN_IF_ERROR(CheckRecordsAndTopics(*this));
  INLOG_RETURN_IF_ERROR(CheckProducers(*this));
  INLOG_RETURN_IF_ERROR(CheckConsumers(*this));
  return CheckKeyIndex(*this);
}

absl::StatusOr<std::vector<RecordSize>> WorkloadFlags::ParseSizes() const {
  if (!record_sizes) return std::vector<RecordSize>{{.bytes = record_size.value_or(100)}};
  std::vector<RecordSize> sizes;
  for (const absl::string_view item : absl::StrSplit(*record_sizes, ',')) {
    const std::vector<std::string> parts = absl::StrSplit(item, absl::MaxSplits(':', 1));
    const absl::StatusOr<int64_t> bytes = ParseBytes(parts.front());
    if (!bytes.ok()) return cli::Invalid("--record-sizes: %s", bytes.status().message());
    if (*bytes > kValueBytesMax)
      return cli::Invalid("--record-sizes are at most %d", kValueBytesMax);
    RecordSize& size = sizes.emplace_back(RecordSize{.bytes = static_cast<int32_t>(*bytes)});
    if (parts.size() == 2 && !(absl::SimpleAtoi(parts.back(), &size.weight) && size.weight > 0)) {
      return cli::Invalid("--record-sizes: a weight is a whole number from 1, not '%s'",
                          parts.back());
    }
  }
  return sizes;
}

absl::StatusOr<double> WorkloadFlags::ParseSkew() const {
  double number = 0;
  if (!skew || (absl::SimpleAtod(*skew, &number) && number >= 0 && number <= 10)) return number;
  return absl::InvalidArgumentError("--skew is a number from 0 to 10, such as 1.2");
}

absl::StatusOr<std::optional<int64_t>> WorkloadFlags::ParseRate() const {
  if (!rate || rate == "-1") return std::optional<int64_t>();
  if (int64_t number = 0; absl::SimpleAtoi(*rate, &number) && !Outside(number, 1, kRateMax)) {
    return std::optional(number);
  }
  return cli::Invalid("--rate is from 1 to %d, or -1 for full speed, not '%s'", kRateMax, *rate);
}

absl::StatusOr<Acks> WorkloadFlags::ParseAcks() const {
  if (!acks || acks == "all" || acks == "-1") return Acks::kAll;
  if (acks == "1") return Acks::kLeader;
  return cli::Invalid("--acks is all, -1 or 1, not '%s'%s", *acks,
                      acks == "0" ? ": inlog acknowledges every record" : "");
}

absl::StatusOr<Compression> WorkloadFlags::ParseCodec() const {
  const auto& names = internal::kCodecNames;  // In the order of the enum.
  const auto found = std::ranges::find(names, codec.value_or("none"));
  if (found != names.end()) return static_cast<Compression>(found - names.begin());
  return cli::Invalid("the codec is none, gzip, snappy, lz4 or zstd, not '%s'", *codec);
}

}  // namespace inlog::load
