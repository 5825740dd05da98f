#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/encoding.h"
#include "inlog/admin.h"
#include "inlog/record.h"

namespace inlog::cli {

// Writes records to standard output as Kafka's console consumer does:
// "CreateTime:5<TAB>Partition:0<TAB>Offset:7<TAB>h:v<TAB>key<TAB>value", or as JSON lines. Their
// bytes are unchanged, but made printable on a terminal.
class RecordPrinter {
 public:
  struct Printed {
    // How many of the first records were written whole.
    size_t count = 0;
    absl::Status status{};
    // The error is that the next record does not fit the encoding.
    bool unfit = false;
  };

  static absl::StatusOr<RecordPrinter> Create(const LineFormat& format);

  // Learns how the topic's timestamps are to be labelled.
  void AddTopic(const TopicDescription& topic);

  // Stops early on an error, and at the end of a record once Interrupted().
  Printed Print(std::span<const RecordView> records);

 private:
  absl::Status AppendJson(const RecordView& record);
  void AppendRecord(const RecordView& record);
  void AppendHeaders(const HeadersView& headers);
  void AppendBytes(NullableBytes bytes);

  // Set for JSON lines.
  std::optional<Encoding> encoding_;
  bool print_timestamp_ = false;
  bool print_partition_ = false;
  bool print_offset_ = false;
  bool print_epoch_ = false;
  bool print_headers_ = false;
  bool print_key_ = false;
  bool print_value_ = true;
  std::string key_separator_ = "\t";
  std::string line_separator_ = "\n";
  std::string headers_separator_ = ",";
  std::string null_literal_ = "null";

  bool terminal_ = false;
  std::set<std::string, std::less<>> append_time_topics_;
  std::string text_;
  // Where each record ends in text_.
  std::vector<size_t> ends_;
};

}  // namespace inlog::cli
