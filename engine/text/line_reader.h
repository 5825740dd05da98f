#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace inlog::text {

// Splits its input into lines. A line ends with LF, CRLF or the end of the input. A UTF-8
// byte-order mark is removed from the first line. Memory grows with the longest line, not with the
// input.
class LineReader {
 public:
  // What a CR without an LF is. With kMayEndLines it ends lines too, if it ends the first one.
  enum class LoneCr : uint8_t { kData, kMayEndLines };

  // Fills the front of `buffer`, and returns how many bytes that was. Zero ends the input.
  using Input = std::function<absl::StatusOr<size_t>(std::span<char> buffer)>;

  LineReader(size_t line_bytes_max, LoneCr lone_cr, Input input)
      : input_(std::move(input)),
        line_bytes_max_(line_bytes_max),
        cr_ends_lines_(lone_cr == LoneCr::kMayEndLines) {}

  // The next complete line that has arrived, if any. It is valid until Refill().
  std::optional<std::string_view> Next();
  // The bytes that ended that line. Empty at the end of the input.
  std::string_view ending() const { return ending_; }

  // Waits for more input, once Next() has run out. Fails if the input is UTF-16, and with
  // OutOfRange if the line that is arriving has passed the limit.
  absl::Status Refill();

  // Whether the input has ended, though Next() may still have lines.
  bool ended() const { return ended_; }
  uint64_t bytes_read() const { return bytes_read_; }
  // The bytes that were read, and that Next() has not returned yet.
  size_t bytes_waiting() const { return end_ - start_; }

  // Drops those bytes, because the input now continues at the start of a later line.
  void Jump() {
    start_ = end_ = searched_ = 0;
    ended_ = first_ = false;
  }

 private:
  std::string_view unread() const { return {buffer_.data() + start_, end_ - start_}; }

  Input input_;
  size_t line_bytes_max_;
  bool cr_ends_lines_;
  std::string_view ending_;
  std::vector<char> buffer_;
  size_t start_ = 0;
  size_t end_ = 0;
  // How much of unread() is known to hold no newline.
  size_t searched_ = 0;
  uint64_t bytes_read_ = 0;
  bool ended_ = false;
  bool first_ = true;
};

}  // namespace inlog::text
