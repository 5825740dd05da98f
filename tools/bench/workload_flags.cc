#include "bench/workload_flags.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/input_file.h"
#include "cli/properties.h"

namespace inlog::load {
namespace {

using Words = std::vector<std::string>;

// In the order of their enums.
const Words kCodecs(internal::kCodecNames.begin(), internal::kCodecNames.end());
const Words kCommits = {"auto", "poll", "record"};

template <typename Enum>
Enum Chosen(const Words& choices, const std::optional<std::string>& word) {
  return static_cast<Enum>(word ? std::ranges::find(choices, *word) - choices.begin() : 0);
}

void Spell(const std::string& name, const bool* given, Words& words) {
  if (*given) words.push_back(name);
}
template <typename Value>
void Spell(const std::string& name, const std::optional<Value>* value, Words& words) {
  if (*value) words.push_back(absl::StrCat(name, " ", **value));
}
void Spell(const std::string& name, const std::optional<absl::Duration>* value, Words& words) {
  if (*value) words.push_back(absl::StrCat(name, " ", absl::FormatDuration(**value)));
}
void Spell(const std::string& name, const Words* values, Words& words) {
  for (const std::string& value : *values) words.push_back(absl::StrCat(name, " ", value));
}

bool Outside(std::optional<int64_t> value, int64_t least, int64_t most) {
  return value && (*value < least || *value > most);
}

std::optional<double> ParseSkew(const std::optional<std::string>& text) {
  double skew = 0;
  if (text && !(absl::SimpleAtod(*text, &skew) && skew >= 0 && skew <= 10)) return std::nullopt;
  return skew;
}

absl::StatusOr<Words> ReadPayloads(const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const std::string text, cli::ReadInputFile(path));
  Words payloads = absl::StrSplit(text, '\n', absl::SkipEmpty());
  if (payloads.empty()) return cli::Invalid("%s has no line to send", path);
  return payloads;
}

}  // namespace

std::vector<cli::Flag> WorkloadFlags::flags() {
  return {
      {"--record-size", "BYTES", &record_size, "Of each value, which is random (default 100)"},
      {"--payload-file", "FILE", &payload_file, "Or its lines are the values, in turn"},
      {"--keys", "N", &keys, "How many different keys (default 0: null keys)"},
      {"--skew", "S", &skew, "Zipf's exponent for the keys, such as 1.2 (default 0: even)"},
      {"--headers", "N", &headers, "On each record, with values of 16 bytes (default 0)"},
      {"--partitions", "N", &partitions, "Of the topic (default 1)"},
      {"--replicas", "N", &replicas, "Of each partition, each on a broker (default 1)"},
      {.name = "--durability",
       .value_name = "MODE",
       .target = &durability,
       .help = "power-loss (default) or process-crash",
       .choices = {"power-loss", "process-crash"}},
      {"--config", "NAME=VALUE", &config, "A setting of the topic; may be repeated"},
      {"--producers", "N", &producers, "Threads that write, each with a producer (default 1)"},
      {"--share-producer", "", &share_producer, "They all use one producer"},
      {"--rate", "N", &rate, "Records a second, in all (default: as many as possible)"},
      {"--append", "N", &append, "Append N records a call and wait, in place of Send"},
      {"--batch-bytes", "BYTES", &batch_bytes, "The most in a batch of Send (default 262144)"},
      {"--linger-ms", "MS", &linger_ms, "How long such a batch waits for more (default 0)"},
      {.name = "--codec",
       .value_name = "CODEC",
       .target = &codec,
       .help = "none (default), gzip, snappy, lz4 or zstd",
       .choices = kCodecs},
      {"--transaction", "N", &transaction, "Write in transactions of N records"},
      {"--groups", "N", &groups, "Groups, each of which reads everything (default 1)"},
      {"--consumers", "N", &consumers, "Members of each group, a thread each (default 1)"},
      {.name = "--commit",
       .value_name = "WHEN",
       .target = &commit,
       .help = "auto (default: every 5 s), or after each poll or record",
       .choices = kCommits},
      {"--poll-records", "N", &poll_records, "The most that a poll returns (default 500)"},
      {"--max-lag", "N", &max_lag, "Producers wait while a group is N records behind"},
      {"--spin", "", &spin, "Consumers poll without sleeping"},
      {"--replay", "", &replay, "Consumers begin once everything is written"},
  };
}

std::string WorkloadFlags::ToString() const {
  WorkloadFlags copy = *this;
  Words words;
  for (const cli::Flag& flag : copy.flags()) {
    std::visit([&](const auto* target) { Spell(flag.name, target, words); }, flag.target);
  }
  return absl::StrJoin(words, " ");
}

absl::Status WorkloadFlags::Check() const {
  const int64_t members = int64_t{groups.value_or(1)} * consumers.value_or(1);
  const int64_t call_bytes = int64_t{record_size.value_or(100)} * append.value_or(1);
  INLOG_RETURN_IF_ERROR(cli::ParsePairs(config).status());
  return cli::FirstMistake({
      {record_size && payload_file, "--payload-file takes the place of --record-size"},
      {Outside(record_size, 0, 512 << 20), "--record-size is at most 536870912"},
      {!ParseSkew(skew), "--skew is a number from 0 to 10, such as 1.2"},
      {skew && keys.value_or(0) == 0, "--skew needs --keys"},
      {Outside(headers, 0, 10'000), "--headers is at most 10000"},
      {Outside(partitions, 1, 100'000), "--partitions is from 1 to 100000"},
      {Outside(replicas, 1, 64), "--replicas is from 1 to 64"},
      {std::ranges::any_of(config, [](auto& pair) { return pair.starts_with("durability="); }),
       "give the durability with --durability, not with --config"},
      {Outside(producers, 1, 1024), "--producers is from 1 to 1024"},
      {Outside(rate, 1, 1'000'000'000), "--rate is from 1 to 1000000000"},
      {Outside(append, 1, 1'000'000), "--append is from 1 to 1000000"},
      {call_bytes > 1 << 30, "--append times --record-size is at most 1 GiB"},
      {int64_t{append.value_or(1)} * headers.value_or(0) > 1'000'000,
       "--append times --headers is at most 1000000"},
      {append && (batch_bytes || linger_ms),
       "--batch-bytes and --linger-ms do not go with --append"},
      {Outside(batch_bytes, 1, 1 << 30), "--batch-bytes is from 1 to 1073741824"},
      {transaction == 0, "--transaction is at least 1"},
      {transaction && share_producer, "--transaction does not go with --share-producer"},
      {consumers == 0, "--consumers is at least 1; --groups 0 runs without any"},
      {consumers > partitions.value_or(1),
       "--consumers is at most --partitions, or some would idle"},
      {members > 4096, "--groups times --consumers is at most 4096"},
      {poll_records == 0, "--poll-records is at least 1"},
      {groups == 0 && cli::CountGiven(consumers, commit, poll_records, max_lag, spin, replay) > 0,
       "with --groups 0 there are no consumers to set up"},
      {replay && max_lag, "--max-lag does not go with --replay"},
  });
}

absl::StatusOr<Workload> WorkloadFlags::Resolve() const {
  Workload workload{
      .rate = rate,
      .record_bytes = record_size.value_or(100),
      .keys = keys.value_or(0),
      .skew = ParseSkew(skew).value(),
      .headers = headers.value_or(0),
      .topic = {.partitions = partitions.value_or(1),
                .replication_factor = replicas.value_or(1),
                .durability = durability == "process-crash" ? Durability::kProcessCrash
                                                            : Durability::kPowerLoss},
      .producers = producers.value_or(1),
      .share_producer = share_producer,
      .producer = {.linger = absl::Milliseconds(linger_ms.value_or(0)),
                   .compression = Chosen<Compression>(kCodecs, codec)},
      .append_records = append,
      .transaction_records = transaction,
      .groups = groups.value_or(1),
      .consumers = consumers.value_or(1),
      .commits = Chosen<Commits>(kCommits, commit),
      .poll_records = poll_records.value_or(500),
      .max_lag = max_lag,
      .spin = spin,
      .replay = replay,
  };
  INLOG_ASSIGN_OR_RETURN(workload.topic.settings, cli::ParsePairs(config));
  if (payload_file) {
    INLOG_ASSIGN_OR_RETURN(workload.payloads, ReadPayloads(*payload_file));
  }
  if (batch_bytes) workload.producer.batch_bytes = static_cast<size_t>(*batch_bytes);
  // Limit the lag. Otherwise one second of writing could leave an hour of commits to wait for.
  if (!max_lag && !replay && workload.commits != Commits::kAutomatic) {
    workload.max_lag =
        int64_t{1000} * (workload.commits == Commits::kEachPoll ? workload.poll_records : 1);
  }
  return workload;
}

std::vector<NamedWorkload> StandardSet() {
  const std::string fast = "process-crash";
  return {
      {"durable-append", {.append = 1}},
      {"durable-threads", {.producers = 16, .append = 1}},
      {"durable-send", {.durability = "power-loss"}},
      {"durable-paced", {.rate = 10'000}},
      {"fast-append", {.durability = fast, .append = 1}},
      {"fast-1KiB", {.record_size = 1024, .durability = fast}},
      {"fast-paced", {.durability = fast, .rate = 10'000, .append = 1}},
  };
}

}  // namespace inlog::load
