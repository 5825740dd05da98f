#include <algorithm>
#include <array>
#include <utility>

#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/format_flags.h"
#include "cli/interrupt.h"
#include "cli/properties.h"
#include "cli/repeatable_input.h"
#include "cli/target.h"
#include "cli/times.h"
#include "cli/upload.h"
#include "inlog/crc32_partitioner.h"
#include "inlog/units.h"
#include "text/parsers.h"

namespace inlog::cli {
namespace {

constexpr char kProduceDetails[] = R"(Properties, with their defaults:
  parse.key=false      key.separator=<TAB>
  parse.headers=false  headers.delimiter=<TAB>  headers.separator=,  headers.key.separator=:
  ignore.error=false   null.marker (not set)

Producer properties: acks, batch.size, buffer.memory, client.id, compression.type,
  delivery.timeout.ms, linger.ms, transactional.id, transaction.timeout.ms

Examples:
  inlog produce --dir data --topic orders < orders.txt
  inlog produce --dir data --topic orders --format jsonl < orders.jsonl
  inlog produce --dir data --topic orders --format csv --key-column id < orders.csv
  echo 'o-1=paid' | inlog produce --dir data --topic orders \
      --property parse.key=true --property key.separator==)";

// Without a linger, the engine's sender takes a few records at a time as they come, and the two
// threads spend their time handing over a lock.
constexpr int64_t kLingerMs = 5;

// JSON needs up to six bytes for one byte, and adds punctuation around each header.
constexpr size_t kJsonGrowthMax = 8;

class ProduceCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "produce",
        .summary = "Write each line of standard input to a topic as a record",
        .flags = Joined(
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--topic", "NAME", &topic_,
                 "The topic; in jsonl and csv, the default is each line's own"},
                {"--transactional-id", "ID", &transactional_id_, "Write the whole input or none"},
                {"--sync", "", &sync_, "Wait for each record's acknowledgement before the next"},
                {"--batch-size", "BYTES", &batch_bytes_, "The most to gather into one batch"},
                {"--compression-codec", "CODEC", &codec_, "none, gzip, snappy, lz4 or zstd"},
                {"--request-required-acks", "ACKS", &acks_, "all (default), or 1 for the leader's"},
                {"--producer-property,--command-property", "NAME=VALUE", &producer_properties_,
                 "A producer setting under Kafka's name; may repeat"},
            },
            Joined(FormatFlags(format_, "--property,--reader-property"),
                   Joined(ColumnFlags(columns_), {TimestampUnitFlag(unit_)}))),
        .details = kProduceDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    INLOG_RETURN_IF_ERROR(CheckFormatFlags(format_));
    INLOG_RETURN_IF_ERROR(PrepareProducer());
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {columns_.any() && !format_.csv(), "flags such as --key-column need --format csv"},
        {unit_.given() && format_.text(), "--timestamp-unit needs --format jsonl or csv"},
    }));
    return ResetParser();
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, target_.Open(session));
    INLOG_ASSIGN_OR_RETURN(const size_t record_bytes_max, RecordBytesMax(cluster->admin()));
    const Upload::Options upload = UploadOptions(record_bytes_max);
    const std::string& id = options_.transactional_id;
    std::unique_ptr<Producer> producer = session.TakeTransaction(target_.directory(), id);
    absl::Status status;
    if (producer != nullptr) {
      status = Upload(*cluster, *producer, *parser_, upload).RunInTransaction(/*commits=*/false);
      if (status.ok()) session.KeepTransaction(id, std::move(producer));
    } else {
      INLOG_ASSIGN_OR_RETURN(producer, cluster->NewProducer(options_));
      status = id.empty() ? Upload(*cluster, *producer, *parser_, upload).Run()
                          : WriteOneTransaction(*cluster, *producer, upload);
    }
    if (!absl::IsCancelled(status) || !Interrupted()) return status;
    // Return OK, so that the exit code is that of the signal.
    PrintError(status);
    return absl::OkStatus();
  }

 private:
  absl::Status ResetParser() {
    if (format_.text() && !topic_) return Invalid("--topic is required");
    INLOG_ASSIGN_OR_RETURN(parser_, text::NewRecordParser(format_, columns_, !topic_, unit_));
    return absl::OkStatus();
  }

  // A new holder of the directory aborts the transaction. The program that feeds this one may have
  // committed its own progress by then, so this command writes the whole input again by itself.
  absl::Status WriteOneTransaction(Cluster& cluster, Producer& producer, Upload::Options options) {
    std::optional<RepeatableInput> input;
    if (!target_.is_kafka()) options.repeatable = &input.emplace(target_.directory());
    while (true) {
      const std::optional<std::string> holder = Engine::HolderOf(target_.directory());
      INLOG_RETURN_IF_ERROR(producer.BeginTransaction());
      Upload upload(cluster, producer, *parser_, options);
      const absl::Status status = upload.RunInTransaction(/*commits=*/true);
      if (!upload.aborted() || !input || Interrupted()) return status;
      // ListTopics waits until the directory has a holder again.
      const bool holder_changed =
          cluster.admin().ListTopics().ok() && Engine::HolderOf(target_.directory()) != holder;
      if (!holder_changed || !input->Rewind()) return status;
      INLOG_RETURN_IF_ERROR(ResetParser());
    }
  }

  Upload::Options UploadOptions(size_t record_bytes_max) const {
    const bool text = format_.text();
    return {
        .topic = topic_.value_or(""),
        .line_bytes_max = record_bytes_max * (text ? 1 : kJsonGrowthMax),
        .limit_name = text ? "the topic's max.message.bytes" : "eight times max.message.bytes",
        .unit = text ? "Lines" : "Records",
        .lone_cr = text::LoneCrIn(format_),
        .one_by_one = sync_,
    };
  }

  absl::Status PrepareProducer() {
    std::optional<int64_t> buffer_bytes;
    std::optional<int64_t> linger_ms;
    std::optional<int64_t> delivery_timeout_ms;
    std::optional<int64_t> transaction_timeout_ms;
    std::optional<std::string> partitioner;
    std::optional<std::string> client_id;  // Unused: nothing shows a producer's client id.
    INLOG_RETURN_IF_ERROR(SetProperties(
        producer_properties_,
        {{"acks", &acks_},
         {"batch.size", Amount{&batch_bytes_, ParseBytes}},
         {"buffer.memory", Amount{&buffer_bytes, ParseBytes}},
         {"client.id", &client_id},
         {"compression.type", &codec_},
         {"delivery.timeout.ms", Amount{&delivery_timeout_ms, ParseMilliseconds}},
         {"linger.ms", Amount{&linger_ms, ParseMilliseconds}},
         {"partitioner", &partitioner},
         {"transactional.id", &transactional_id_},
         {"transaction.timeout.ms", Amount{&transaction_timeout_ms, ParseMilliseconds}}}));
    const auto* const codec = std::ranges::find(internal::kCodecNames, codec_.value_or("none"));
    const bool leader_only = acks_ == "1" || acks_ == "0";
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {codec == internal::kCodecNames.end(),
         "--compression-codec must be none, gzip, snappy, lz4 or zstd"},
        {acks_ && !leader_only && acks_ != "all" && acks_ != "-1", "acks must be all, -1, 1 or 0"},
        {partitioner && partitioner != "murmur2_random" && partitioner != "consistent_random",
         "partitioner must be murmur2_random or consistent_random"},
        {transactional_id_ == "", "transactional.id must not be empty"},
    }));
    options_.compression = static_cast<Compression>(codec - internal::kCodecNames.begin());
    if (partitioner == "consistent_random") options_.partitioner = Crc32Partitioner();
    options_.acks = leader_only ? Acks::kLeader : Acks::kAll;
    options_.transactional_id = transactional_id_.value_or("");
    // No timeout by default: the input can take any time, and a transaction does not outlive its
    // process.
    options_.transaction_timeout = transaction_timeout_ms
                                       ? absl::Milliseconds(*transaction_timeout_ms)
                                       : absl::InfiniteDuration();
    options_.max_block = absl::InfiniteDuration();
    options_.linger = absl::Milliseconds(linger_ms.value_or(kLingerMs));
    if (batch_bytes_) options_.batch_bytes = static_cast<size_t>(*batch_bytes_);
    if (buffer_bytes) options_.buffer_bytes = static_cast<size_t>(*buffer_bytes);
    if (delivery_timeout_ms) options_.delivery_timeout = absl::Milliseconds(*delivery_timeout_ms);
    return absl::OkStatus();
  }

  // The largest limit on a record's size among the topics that may be written to.
  absl::StatusOr<size_t> RecordBytesMax(Admin& admin) const {
    INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(admin, topic_));
    size_t greatest = 0;
    for (const TopicDescription& topic : topics) {
      greatest = std::max(greatest, std::stoul(topic.effective_settings.at("max.message.bytes")));
    }
    return greatest;
  }

  Target target_;
  std::optional<std::string> topic_;
  std::optional<std::string> transactional_id_;
  bool sync_ = false;
  std::optional<int64_t> batch_bytes_;
  std::optional<std::string> codec_;
  std::optional<std::string> acks_;
  std::vector<std::string> producer_properties_;
  LineFormat format_;
  text::CsvColumns columns_;
  TimestampUnit unit_;

  ProducerOptions options_;
  std::unique_ptr<text::RecordParser> parser_;
};

}  // namespace

std::unique_ptr<Command> NewProduceCommand() { return std::make_unique<ProduceCommand>(); }

}  // namespace inlog::cli
