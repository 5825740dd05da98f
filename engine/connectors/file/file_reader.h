#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "connectors/file/file_cursor.h"
#include "inlog/connect.h"
#include "text/parsers.h"

namespace inlog::connect {

// Turns the lines between a cursor and some end into records, and moves the cursor.
class FileReader {
 public:
  struct Options {
    std::string topic{};
    text::LineFormat format{};
    text::CsvColumns columns{};
    text::TimestampUnit unit{};
  };
  enum class Outcome : uint8_t {
    kMore,
    kDrained,
    // The file has changed under the reader, or the parser has lost its place. Use a new reader.
    kAbandoned,
  };

  // With `ends_last_line`, the end also ends a line that has no newline.
  FileReader(const Options& options, const PlainFile& file, FileCursor& cursor, uint64_t end,
             bool ends_last_line);

  // Reads one piece of the file. Even after an error, the cursor is just past the last record that
  // was added.
  absl::StatusOr<Outcome> Read(SourceBatch& batch);
  // After kDrained: why the cursor is not at the end. Empty if it is.
  std::string Unfinished() const;

 private:
  absl::Status Start();
  absl::Status ReadHeader();
  absl::StatusOr<size_t> Fill(std::span<char> buffer);
  absl::Status Refill();
  absl::Status AddLines(SourceBatch& batch);
  absl::Status Reject(const absl::Status& error, SourceBatch& batch);
  absl::Status GrownLine() const;
  absl::Status AtRecord(const absl::Status& error) const;
  void Advance();
  uint64_t line_end() const { return next_ - lines_.bytes_waiting(); }

  const Options& options_;
  const PlainFile& file_;
  FileCursor& cursor_;
  const uint64_t end_;
  const bool ends_last_line_;
  text::LineReader lines_;
  std::unique_ptr<text::RecordParser> parser_;
  Record record_;
  // The next byte to read from the file.
  uint64_t next_ = 0;
  // The lines since the cursor, of a record that is not complete.
  int64_t open_lines_ = 0;
  bool started_ = false;
  bool abandoned_ = false;
  // The cursor is at the end of a line that had no newline when it was read.
  bool owes_newline_ = false;
  // That line ended with a CR, which is enough in this format.
  bool after_cr_ = false;

  // The fingerprint comes from the bytes that were parsed, because the file can change at any time.
  std::string head_;
  // The bytes from the start of the cursor's tail up to `next_`.
  std::string window_;
  uint64_t window_start_ = 0;
};

}  // namespace inlog::connect
