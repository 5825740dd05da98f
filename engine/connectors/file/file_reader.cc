#include "connectors/file/file_reader.h"

#include <algorithm>

#include "connectors/file/file_settings.h"
#include "text/errors.h"

namespace inlog::connect {
namespace {

// Four times the default max.message.bytes, because JSON and CSV spell some bytes with several.
constexpr size_t kRecordBytesMax = size_t{64} << 20;

bool IsCompressed(std::string_view start) {
  return start.starts_with("\x1F\x8B\x08") || start.starts_with("\x28\xB5\x2F\xFD") ||
         start.starts_with("\xFD\x37zXZ") || start.starts_with("PK\x03\x04") ||
         (start.starts_with("BZh") && start.find("1AY&SY") == 4);
}

}  // namespace

FileReader::FileReader(const Options& options, const PlainFile& file, FileCursor& cursor,
                       uint64_t end, bool ends_last_line)
    : options_(options),
      file_(file),
      cursor_(cursor),
      end_(end),
      ends_last_line_(ends_last_line),
      lines_(kRecordBytesMax, text::LoneCrIn(options.format),
             [this](std::span<char> buffer) { return Fill(buffer); }),
      record_{.topic = options.topic} {}

absl::StatusOr<FileReader::Outcome> FileReader::Read(SourceBatch& batch) {
  if (!started_) INLOG_RETURN_IF_ERROR(Start());
  if (!abandoned_ && (next_ < end_ || ends_last_line_)) INLOG_RETURN_IF_ERROR(Refill());
  if (abandoned_) return Outcome::kAbandoned;

  const absl::Status added = AddLines(batch);
  const size_t tail_bytes = std::min<uint64_t>(cursor_.offset, Fingerprint::kTailBytes);
  window_.erase(0, cursor_.offset - tail_bytes - window_start_);
  window_start_ = cursor_.offset - tail_bytes;
  cursor_.fingerprint = Fingerprint::Of(std::string_view(head_).substr(0, cursor_.offset),
                                        std::string_view(window_).substr(0, tail_bytes));
  INLOG_RETURN_IF_ERROR(added);
  if (abandoned_) return Outcome::kAbandoned;
  return (ends_last_line_ ? lines_.ended() : next_ == end_) ? Outcome::kDrained : Outcome::kMore;
}

std::string FileReader::Unfinished() const {
  if (cursor_.offset == end_) return "";
  if (open_lines_ > 0)
    return internal::Formatted("line %d is not read yet, because a quote in it is still open",
                               cursor_.lines + 1);
  const bool has_cr = window_.find('\r', cursor_.offset - window_start_) < window_.size() - 1;
  return internal::Formatted(
      "line %d is not read yet, because no newline ends it%s. If nothing more will be written, set "
      "last.line.wait.ms=0",
      cursor_.lines + 1, has_cr ? " (a CR alone does not)" : "");
}

absl::Status FileReader::Start() {
  INLOG_ASSIGN_OR_RETURN(parser_, text::NewRecordParser(options_.format, options_.columns,
                                                        options_.topic.empty(), options_.unit));
  // Otherwise a power cut could take lines from the file that the topic keeps, and the file would
  // be read again. Some filesystems cannot sync, which must not stop the reading.
  file_.Sync().IgnoreError();
  if (cursor_.offset > 0) {
    if (!options_.format.text()) INLOG_RETURN_IF_ERROR(ReadHeader());
    lines_.Jump();
  }
  next_ = cursor_.offset;
  window_start_ = next_ - std::min<uint64_t>(next_, Fingerprint::kTailBytes);
  INLOG_ASSIGN_OR_RETURN(head_, file_.Read(0, std::min<uint64_t>(next_, Fingerprint::kHeadBytes)));
  INLOG_ASSIGN_OR_RETURN(window_, file_.Read(window_start_, next_ - window_start_));
  if (Fingerprint::Of(head_, window_) != cursor_.fingerprint) abandoned_ = true;
  const bool cr_ends_lines = text::LoneCrIn(options_.format) != text::LineReader::LoneCr::kData;
  owes_newline_ = cursor_.lines > 0 && !window_.ends_with('\n');
  after_cr_ = cr_ends_lines && window_.ends_with('\r');
  started_ = true;
  return absl::OkStatus();
}

// The first line shows how lines end, and CSV's header names the columns.
absl::Status FileReader::ReadHeader() {
  bool is_first = true;
  while (!abandoned_ && !lines_.ended() && line_end() < cursor_.offset &&
         (is_first || parser_->needs_header())) {
    const std::optional<std::string_view> line = lines_.Next();
    if (!line) {
      INLOG_RETURN_IF_ERROR(Refill());
      continue;
    }
    is_first = false;
    if (!parser_->needs_header()) continue;
    const absl::Status parsed = parser_->Parse(*line, lines_.ending(), record_).status();
    if (!parsed.ok())
      return Permanent(
          text::Invalid("the header of %s: %s", cursor_.path, InTermsOfSettings(parsed).message()));
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> FileReader::Fill(std::span<char> buffer) {
  buffer = buffer.first(std::min<uint64_t>(buffer.size(), end_ - next_));
  INLOG_ASSIGN_OR_RETURN(const size_t count, file_.Read(next_, buffer));
  // Checking after the read shows that the bytes continue those before the cursor.
  INLOG_ASSIGN_OR_RETURN(const std::optional<Fingerprint> fingerprint,
                         file_.FingerprintAt(cursor_.offset));
  if (count < buffer.size() || fingerprint != cursor_.fingerprint) {
    abandoned_ = true;
    return 0;
  }
  const std::string_view bytes(buffer.data(), count);
  if (next_ == 0 && IsCompressed(bytes))
    return text::Invalid("the file is compressed; unpack it, or use a pattern that leaves it out");
  if (started_) {
    head_ += bytes.substr(0, Fingerprint::kHeadBytes - head_.size());
    window_ += bytes;
  }
  next_ += count;
  return count;
}

absl::Status FileReader::Refill() {
  absl::Status refilled = lines_.Refill();
  if (refilled.ok() || ReasonOf(refilled) == Reason::kIoError) return refilled;
  return Permanent(AtRecord(refilled));
}

absl::Status FileReader::AddLines(SourceBatch& batch) {
  using Found = text::RecordParser::Found;
  // Lines that are read together share a timestamp: reading the clock for each is slow.
  const int64_t now_ms = batch.runtime().WallTimeMs();
  while (const std::optional<std::string_view> line = lines_.Next()) {
    if (std::exchange(owes_newline_, false) && (line->empty() || !after_cr_)) {
      if (!line->empty()) INLOG_RETURN_IF_ERROR(batch.Reject(line, GrownLine()));
      cursor_.offset = line_end();
      continue;
    }
    ++open_lines_;
    record_.timestamp_ms = now_ms;
    const bool in_header = parser_->needs_header();
    const absl::StatusOr<Found> found = parser_->Parse(*line, lines_.ending(), record_);
    if (!found.ok()) {
      // Without its header, the next row would be taken for one.
      if (in_header) return Permanent(AtRecord(found.status()));
      INLOG_RETURN_IF_ERROR(Reject(found.status(), batch));
      abandoned_ = options_.format.csv();
      if (abandoned_) return absl::OkStatus();
    } else if (*found == Found::kPart) {
      if (line_end() - cursor_.offset > kRecordBytesMax)
        return Permanent(
            AtRecord(text::Invalid("a quote is still open after %d bytes", kRecordBytesMax)));
    } else if (const absl::Status added =
                   *found == Found::kRecord ? batch.Add(record_) : absl::OkStatus();
               !added.ok()) {
      INLOG_RETURN_IF_ERROR(Reject(added, batch));
    } else {
      Advance();
    }
  }
  if (!lines_.ended()) return absl::OkStatus();
  if (open_lines_ > 0) return Reject(text::Invalid("a quote is never closed"), batch);
  Advance();  // Past a byte-order mark that is all the file has.
  return absl::OkStatus();
}

absl::Status FileReader::Reject(const absl::Status& error, SourceBatch& batch) {
  const std::string_view input = std::string_view(window_).substr(
      cursor_.offset - window_start_, line_end() - lines_.ending().size() - cursor_.offset);
  INLOG_RETURN_IF_ERROR(batch.Reject(input, AtRecord(error)));
  Advance();
  return absl::OkStatus();
}

absl::Status FileReader::GrownLine() const {
  return text::Invalid(
      "%s, line %d: it had no newline when it was stored as a record, and has grown since. To "
      "store "
      "the rest as a record too, insert a newline after byte %d of the file. For a file that is "
      "still being written, raise last.line.wait.ms",
      cursor_.path, cursor_.lines, cursor_.offset);
}

absl::Status FileReader::AtRecord(const absl::Status& error) const {
  return internal::Reworded(error,
                            internal::Formatted("%s, line %d: %s", cursor_.path, cursor_.lines + 1,
                                                InTermsOfSettings(error).message()));
}

void FileReader::Advance() {
  cursor_.offset = line_end();
  cursor_.lines += std::exchange(open_lines_, 0);
}

}  // namespace inlog::connect
