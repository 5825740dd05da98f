#include "cli/upload.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "cli/console.h"
#include "cli/errors.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

// Records are sent without waiting for each. To learn of failures, the upload waits for them after
// this much input, or when the input pauses for this long.
constexpr size_t kUnconfirmedBytesMax = size_t{8} << 20;
constexpr absl::Duration kInputPause = absl::Milliseconds(10);

}  // namespace

Upload::Upload(Cluster& cluster, Producer& producer, text::RecordParser& parser, Options options)
    : cluster_(cluster),
      producer_(producer),
      parser_(parser),
      options_(std::move(options)),
      reader_(options_.line_bytes_max, options_.lone_cr,
              [repeatable = options_.repeatable](std::span<char> buffer) {
                return repeatable ? repeatable->Read(buffer) : ReadInput(buffer);
              }),
      record_{.topic = options_.topic},
      prompts_(InputIsTerminal() && NotesGoToTerminal()) {}

absl::Status Upload::Run() {
  // One partition takes records in order and stops at the first that it refuses. Its end offset
  // does not give their number, because other processes may write there too.
  if (HasOnePartition()) {
    count_ = [this](const absl::StatusOr<Receipt>& result) {
      if (result.ok()) acknowledged_.fetch_add(1, std::memory_order_relaxed);
    };
  }
  absl::Status status = SendAll();
  if (!write_failed_) {
    if (absl::Status confirmed = Confirm(); !confirmed.ok()) status = std::move(confirmed);
  }
  if (status.ok()) return status;
  if (count_ && ReasonOf(status) == Reason::kDiskFull && !MayBeWritten(status))
    sent_ = confirmed_ = acknowledged_;
  std::string message =
      absl::StrFormat("%s\n%s written: %d.", status.message(), options_.unit, confirmed_);
  if (sent_ > confirmed_) {
    absl::StrAppendFormat(&message, " %s %d to %d may or may not be.", options_.unit,
                          confirmed_ + 1, sent_);
  }
  return {status.code(), message};
}

absl::Status Upload::RunInTransaction(bool commits) {
  absl::Status status = SendAll();
  if (status.ok()) status = Confirm();
  // Ctrl-C also ends the program that feeds this one, which looks like the end of the input.
  if (status.ok() && Interrupted()) status = absl::CancelledError("interrupted");
  if (status.ok() && commits) {
    status = producer_.CommitTransaction();
    if (!status.ok() && MayBeWritten(status)) {
      return {status.code(), absl::StrFormat("%s\n%s written: either all %d or none.",
                                             status.message(), options_.unit, sent_)};
    }
  }
  if (status.ok()) return status;
  // If the abort fails, the transaction is aborted when this process has ended.
  producer_.AbortTransaction().IgnoreError();
  aborted_ = true;
  return {status.code(), absl::StrFormat("%s\nThe transaction was aborted. %s written: 0.",
                                         status.message(), options_.unit)};
}

bool Upload::HasOnePartition() const {
  const absl::StatusOr<TopicDescription> topic = cluster_.admin().DescribeTopic(options_.topic);
  return topic.ok() && topic->partitions.size() == 1;
}

absl::Status Upload::SendAll() {
  ProgressBar progress("Writing");
  const uint64_t total_bytes = InputFileBytes();
  if (prompts_) PrintNote("Type a record on each line. Ctrl-D ends the input.");
  while (!reader_.ended()) {
    if (total_bytes > 0) progress.Update(reader_.bytes_read(), total_bytes);
    if (reader_.bytes_read() - confirmed_bytes_ >= kUnconfirmedBytesMax ||
        !InputIsReady(kInputPause)) {
      INLOG_RETURN_IF_ERROR(Confirm());
    }
    INLOG_RETURN_IF_ERROR(AwaitInput());
    INLOG_RETURN_IF_ERROR(SendArrived());
  }
  return part_lines_ == 0 ? absl::OkStatus() : AtRecord(Invalid("a quote is never closed"));
}

absl::Status Upload::AwaitInput() {
  // Lines that were pasted together get one prompt.
  const bool prompted = prompts_ && !InputIsReady(absl::ZeroDuration());
  if (prompted) ShowPrompt("> ");
  const absl::Status refilled = reader_.Refill();
  if (prompted && (reader_.ended() || !refilled.ok())) ShowPrompt("\n");
  if (!absl::IsOutOfRange(refilled)) return refilled;
  return AtRecord(Invalid("%s, %s", refilled.message(), options_.limit_name));
}

absl::Status Upload::SendArrived() {
  // Lines that arrive together share a timestamp: reading the clock for each is slow.
  const int64_t now_ms = cluster_.runtime().WallTimeMs();
  for (; const std::optional<std::string_view> line = reader_.Next(); ++lines_) {
    record_.timestamp_ms = now_ms;
    if (const absl::Status sent = SendLine(*line); !sent.ok()) return AtRecord(sent);
    if (!options_.one_by_one) continue;
    INLOG_RETURN_IF_ERROR(Confirm());
    if (Interrupted()) return absl::CancelledError("interrupted");
  }
  return absl::OkStatus();
}

absl::Status Upload::SendLine(std::string_view line) {
  using Found = text::RecordParser::Found;
  if (lines_ == 0 && reader_.ending().empty() && line.find('\r') != std::string_view::npos) {
    PrintNote(
        "inlog: warning: the whole input is one record, because a CR alone does not end a line. "
        "If it should, pass the input through: tr '\\r' '\\n'");
  }
  INLOG_ASSIGN_OR_RETURN(const Found found, parser_.Parse(line, reader_.ending(), record_));
  if (found == Found::kPart) {
    part_bytes_ += line.size() + reader_.ending().size();
    if (part_bytes_ > options_.line_bytes_max) {
      return Invalid("a quote is still open after %d bytes, %s", options_.line_bytes_max,
                     options_.limit_name);
    }
    ++part_lines_;
    return absl::OkStatus();
  }
  if (found == Found::kRecord) {
    INLOG_RETURN_IF_ERROR(producer_.Send(record_, count_));
    ++sent_;
  }
  part_lines_ = 0;
  part_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status Upload::Confirm() {
  absl::Status flushed = producer_.Flush();
  write_failed_ = !flushed.ok();
  if (!write_failed_) confirmed_ = sent_;
  // If several records were unconfirmed, some may have been written before one was refused.
  if (sent_ == confirmed_ + 1 && !MayBeWritten(flushed)) sent_ = confirmed_;
  confirmed_bytes_ = reader_.bytes_read();
  return flushed;
}

// Names the first line of the record that is being read.
absl::Status Upload::AtRecord(const absl::Status& status) const {
  return {status.code(),
          absl::StrFormat("line %d: %s", lines_ - part_lines_ + 1, status.message())};
}

}  // namespace inlog::cli
