#include "text/line_reader.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "inlog/status_macros.h"
#include "text/errors.h"
#include "text/strings.h"

namespace inlog::text {
namespace {

// Small enough to stay in the processor's cache until it is sent.
constexpr size_t kReadBytes = size_t{256} << 10;

}  // namespace

std::optional<std::string_view> LineReader::Next() {
  std::string_view line = unread();
  size_t newline =
      cr_ends_lines_ ? line.find_first_of("\r\n", searched_) : line.find('\n', searched_);
  const bool terminated = newline != std::string_view::npos;
  const bool at_cr = terminated && line[newline] == '\r';
  // Only the byte after the first CR shows whether lines end with CRLF.
  if (!ended_ && (!terminated || (first_ && at_cr && newline + 1 == line.size()))) {
    searched_ = std::min(newline, line.size());
    return std::nullopt;
  }
  if (!at_cr && terminated && newline > 0 && line[newline - 1] == '\r') --newline;
  ending_ = terminated ? line.substr(newline, 2) : std::string_view();
  if (ending_ != "\r\n") ending_ = ending_.substr(0, 1);
  line = line.substr(0, newline);
  searched_ = 0;
  start_ += line.size() + ending_.size();
  if (first_) {
    line = WithoutByteOrderMark(line);
    cr_ends_lines_ = ending_ == "\r";
  }
  if (!terminated && line.empty()) return std::nullopt;
  first_ = false;
  return line;
}

absl::Status LineReader::Refill() {
  // Allow for a line's separators and ending. If the record may fit, the producer decides.
  constexpr size_t kSlackBytes = size_t{64} << 10;
  if (unread().size() > line_bytes_max_ + kSlackBytes) {
    return absl::OutOfRangeError(
        internal::Formatted("it is longer than %d bytes", line_bytes_max_));
  }
  if (start_ > 0) {
    std::memmove(buffer_.data(), unread().data(), unread().size());
    end_ -= start_;
    start_ = 0;
  }
  buffer_.resize(std::max(buffer_.size(), end_ + kReadBytes));

  const std::span<char> room = std::span(buffer_).subspan(end_, kReadBytes);
  INLOG_ASSIGN_OR_RETURN(const size_t count, input_(room));
  end_ += count;
  ended_ = count == 0;
  bytes_read_ += count;
  // Splitting UTF-16 at its LF bytes would garble the text.
  return first_ ? RefuseUtf16(unread(), "the input") : absl::OkStatus();
}

}  // namespace inlog::text
