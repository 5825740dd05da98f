#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "cli/repeatable_input.h"
#include "inlog/cluster.h"
#include "text/line_reader.h"
#include "text/record_parser.h"

namespace inlog::cli {

// Sends the lines of standard input to topics, and counts how many were sent and acknowledged.
class Upload {
 public:
  struct Options {
    // Empty if each line names its own topic.
    std::string topic{};
    size_t line_bytes_max = 0;
    // Where that limit comes from.
    const char* limit_name = "";
    // What the counts call the input: "Lines" or "Records".
    const char* unit = "";
    text::LineReader::LoneCr lone_cr = text::LineReader::LoneCr::kData;
    // Each record is acknowledged before the next is sent.
    bool one_by_one = false;
    // If not null, the input is read through it.
    RepeatableInput* repeatable = nullptr;
  };

  Upload(Cluster& cluster, Producer& producer, text::RecordParser& parser, Options options);

  // An error's message says how much was written. An interrupt gives a Cancelled error.
  absl::Status Run();
  // Like Run, but in the producer's open transaction. Any error aborts the transaction.
  absl::Status RunInTransaction(bool commits);
  // Whether that has failed, and certainly without committing.
  bool aborted() const { return aborted_; }

 private:
  bool HasOnePartition() const;
  absl::Status SendAll();
  absl::Status AwaitInput();
  absl::Status SendArrived();
  absl::Status SendLine(std::string_view line);
  absl::Status Confirm();
  absl::Status AtRecord(const absl::Status& status) const;

  Cluster& cluster_;
  Producer& producer_;
  text::RecordParser& parser_;
  const Options options_;
  text::LineReader reader_;
  Record record_;
  int64_t lines_ = 0;
  // The lines and the bytes of a record that continues on the next line.
  int64_t part_lines_ = 0;
  size_t part_bytes_ = 0;
  const bool prompts_;
  int64_t sent_ = 0;
  int64_t confirmed_ = 0;
  uint64_t confirmed_bytes_ = 0;
  bool write_failed_ = false;
  bool aborted_ = false;
  // Counts each acknowledgement in `acknowledged_`. Null if that count would say nothing.
  SendCallback count_;
  std::atomic<int64_t> acknowledged_ = 0;
};

}  // namespace inlog::cli
