#include "cli/line_reader.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "absl/strings/str_format.h"
#include "cli/console.h"
#include "cli/text.h"
#include "inlog/status_macros.h"

namespace inlog::cli {
namespace {

// Small enough to stay in the processor's cache until it is sent.
constexpr size_t kReadBytes = size_t{256} << 10;

}  // namespace

std::optional<std::string_view> LineReader::Next() {
  std::string_view line = unread();
  const size_t newline = line.find('\n', searched_);
  const bool terminated = newline != std::string_view::npos;
  if (!terminated && !ended_) {
    searched_ = line.size();
    return std::nullopt;
  }
  searched_ = 0;
  start_ = terminated ? start_ + newline + 1 : end_;
  line = line.substr(0, newline);
  if (first_) line = WithoutByteOrderMark(line);
  if (!terminated && line.empty()) return std::nullopt;
  if (terminated && line.ends_with('\r')) line.remove_suffix(1);
  first_ = false;
  return line;
}

absl::Status LineReader::Refill() {
  // Allow for a line's separators and ending. If the record may fit, the producer decides.
  constexpr size_t kSlackBytes = size_t{64} << 10;
  if (unread().size() > line_bytes_max_ + kSlackBytes) {
    return absl::OutOfRangeError(absl::StrFormat("it is longer than %d bytes", line_bytes_max_));
  }
  if (start_ > 0) {
    std::memmove(buffer_.data(), unread().data(), unread().size());
    end_ -= start_;
    start_ = 0;
  }
  buffer_.resize(std::max(buffer_.size(), end_ + kReadBytes));

  INLOG_ASSIGN_OR_RETURN(const size_t count,
                         ReadInput(std::span(buffer_).subspan(end_, kReadBytes)));
  end_ += count;
  ended_ = count == 0;
  bytes_read_ += count;
  // Splitting UTF-16 at its LF bytes would garble the text.
  return first_ ? RefuseUtf16(unread(), "the input") : absl::OkStatus();
}

}  // namespace inlog::cli
