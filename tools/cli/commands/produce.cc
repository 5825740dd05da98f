#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/line_parser.h"
#include "cli/line_reader.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr char kDetails[] = R"(Properties, with their defaults:
  parse.key=false      key.separator=<TAB>
  parse.headers=false  headers.delimiter=<TAB>  headers.separator=,  headers.key.separator=:
  ignore.error=false   null.marker (not set)

Examples:
  inlog produce --dir data --topic orders < orders.txt
  echo 'o-1=paid' | inlog produce --dir data --topic orders \
      --property parse.key=true --property key.separator==)";

// Records are written without being waited for. These say when to wait after all, to learn of a
// failure: after so much input, or when the input pauses for so long.
constexpr size_t kUnconfirmedBytesMax = size_t{8} << 20;
constexpr absl::Duration kInputPause = absl::Milliseconds(10);

// Moves the lines of standard input into a topic, and keeps count of what became of them.
class Upload {
 public:
  Upload(Producer& producer, Scheduler& clock, const LineParser& parser, std::string_view topic,
         size_t record_bytes_max, Admin& admin)
      : producer_(producer),
        admin_(admin),
        clock_(clock),
        parser_(parser),
        reader_(record_bytes_max),
        record_{.topic = topic} {}

  // With `one_by_one`, each record is acknowledged before the next is sent.
  absl::Status Run(bool one_by_one) {
    const std::optional<int64_t> before = CountRecords();
    absl::Status status = SendAll(one_by_one);
    if (!write_failed_) {
      if (absl::Status confirmed = Confirm(); !confirmed.ok()) status = std::move(confirmed);
    }
    if (status.ok()) return status;
    // One partition takes lines in order and stops at the first that it refuses.
    if (const std::optional<int64_t> after = CountRecords();
        before && after && ReasonOf(status) == Reason::kDiskFull && !MayBeWritten(status)) {
      sent_ = confirmed_ = *after - *before;
    }
    std::string message = absl::StrFormat("%s\nLines written: %d.", status.message(), confirmed_);
    if (sent_ > confirmed_) {
      absl::StrAppendFormat(&message, " Lines %d to %d may or may not be.", confirmed_ + 1, sent_);
    }
    if (!absl::IsCancelled(status)) return {status.code(), message};
    PrintNote("inlog: " + message);
    return absl::OkStatus();
  }

 private:
  // Nothing unless the topic has a single partition.
  std::optional<int64_t> CountRecords() const {
    const absl::StatusOr<TopicDescription> topic = admin_.DescribeTopic(record_.topic);
    if (!topic.ok() || topic->partitions.size() != 1) return std::nullopt;
    return topic->partitions[0].offsets.end;
  }

  absl::Status SendAll(bool one_by_one) {
    while (!reader_.ended()) {
      if (unconfirmed_bytes_ >= kUnconfirmedBytesMax || !InputIsReady(kInputPause)) {
        if (absl::Status confirmed = Confirm(); !confirmed.ok()) return confirmed;
      }
      if (absl::Status refilled = reader_.Refill(); !refilled.ok()) {
        if (!absl::IsOutOfRange(refilled)) return refilled;
        return AtNextLine(absl::OutOfRangeError(
            absl::StrFormat("%s, the topic's max.message.bytes", refilled.message())));
      }
      // Lines that arrive together share a timestamp: reading the clock for each is slow.
      record_.timestamp_ms = clock_.WallTimeMs();
      while (const std::optional<std::string_view> line = reader_.Next()) {
        if (const absl::Status sent = Send(*line); !sent.ok()) return AtNextLine(sent);
        if (!one_by_one) continue;
        if (absl::Status confirmed = Confirm(); !confirmed.ok()) return confirmed;
        if (Interrupted()) return absl::CancelledError("interrupted");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Send(std::string_view line) {
    if (absl::Status parsed = parser_.Parse(line, record_); !parsed.ok()) return parsed;
    if (absl::Status sent = producer_.Send(record_); !sent.ok()) return sent;
    ++sent_;
    unconfirmed_bytes_ += line.size() + 1;
    return absl::OkStatus();
  }

  absl::Status Confirm() {
    absl::Status flushed = producer_.Flush();
    write_failed_ = !flushed.ok();
    if (!write_failed_) confirmed_ = sent_;
    unconfirmed_bytes_ = 0;
    return flushed;
  }

  absl::Status AtNextLine(const absl::Status& status) const {
    return {status.code(), absl::StrFormat("line %d: %s", sent_ + 1, status.message())};
  }

  Producer& producer_;
  Admin& admin_;
  Scheduler& clock_;
  const LineParser& parser_;
  LineReader reader_;
  Record record_;
  int64_t sent_ = 0;
  int64_t confirmed_ = 0;
  size_t unconfirmed_bytes_ = 0;
  bool write_failed_ = false;
};

absl::StatusOr<size_t> RecordBytesMax(Admin& admin, const std::string& name) {
  absl::StatusOr<TopicDescription> topic = admin.DescribeTopic(name);
  if (!topic.ok()) return topic.status();
  size_t bytes = 0;
  if (!absl::SimpleAtoi(topic->effective_settings["max.message.bytes"], &bytes)) {
    return absl::InternalError("the topic has no max.message.bytes");
  }
  return bytes;
}

class ProduceCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "produce",
        .summary = "Write each line of standard input to a topic as a record",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--topic", "NAME", &topic_, "The topic", /*required=*/true},
                {"--sync", "", &sync_, "Wait for each record's acknowledgement before the next"},
                {"--batch-size", "BYTES", &batch_bytes_, "The most to gather into one batch"},
                {"--compression-codec", "CODEC", &codec_, "none, gzip, snappy, lz4 or zstd"},
                {"--property,--reader-property", "NAME=VALUE", &properties_,
                 "How to read a line; may repeat"},
            },
        .details = kDetails,
    };
  }

  absl::Status Prepare() override {
    constexpr std::array kCodecs{"none", "gzip", "snappy", "lz4", "zstd"};
    const auto* const codec = std::ranges::find(kCodecs, codec_.value_or("none"));
    if (codec == kCodecs.end())
      return absl::InvalidArgumentError(
          "--compression-codec must be none, gzip, snappy, lz4 or zstd");
    compression_ = static_cast<Compression>(codec - kCodecs.begin());
    parser_ = LineParser::Create(properties_);
    return parser_.status();
  }

  absl::Status Run(Session& session) override {
    const absl::StatusOr<Engine*> engine = session.Open(*directory_);
    if (!engine.ok()) return engine.status();
    const absl::StatusOr<size_t> record_bytes_max = RecordBytesMax((*engine)->admin(), *topic_);
    if (!record_bytes_max.ok()) return record_bytes_max.status();

    ProducerOptions options = {.max_block = absl::InfiniteDuration(), .compression = compression_};
    if (batch_bytes_) options.batch_bytes = static_cast<size_t>(*batch_bytes_);
    const absl::StatusOr<std::unique_ptr<Producer>> producer = (*engine)->NewProducer(options);
    if (!producer.ok()) return producer.status();
    return Upload(**producer, (*engine)->runtime(), *parser_, *topic_, *record_bytes_max,
                  (*engine)->admin())
        .Run(sync_);
  }

 private:
  std::optional<std::string> directory_;
  std::optional<std::string> topic_;
  bool sync_ = false;
  std::optional<int32_t> batch_bytes_;
  std::optional<std::string> codec_;
  Compression compression_ = Compression::kNone;
  std::vector<std::string> properties_;

  absl::StatusOr<LineParser> parser_;
};

}  // namespace

std::unique_ptr<Command> NewProduceCommand() { return std::make_unique<ProduceCommand>(); }

}  // namespace inlog::cli
