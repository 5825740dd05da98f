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
#include "cli/csv_printer.h"
#include "cli/deserializer.h"
#include "cli/encoding.h"
#include "inlog/admin.h"
#include "inlog/record.h"

namespace inlog::cli {

// The flags that only say how to print, and have no meaning for `produce`.
struct PrintFlags {
  std::vector<Flag> flags();

  std::optional<std::string> key_deserializer{};
  std::optional<std::string> value_deserializer{};
  std::optional<std::string> columns{};
};

// Writes records to standard output as Kafka's console consumer does:
// "CreateTime:5<TAB>Partition:0<TAB>Offset:7<TAB>h:v<TAB>key<TAB>value", as JSON lines or as CSV.
// Their bytes are unchanged, but made printable on a terminal.
class RecordPrinter {
 public:
  struct Printed {
    // How many of the first records were written whole.
    size_t count = 0;
    absl::Status status{};
    // The error is that the next record does not fit the encoding or a deserializer.
    bool unfit = false;
  };

  static absl::StatusOr<RecordPrinter> Create(const LineFormat& format, PrintFlags flags = {});

  const Deserializers& deserializers() const { return deserializers_; }
  // Learns how the topic's timestamps are to be labelled.
  void AddTopic(const TopicDescription& topic);

  // Prints what comes before the first record: the header of CSV.
  absl::Status Begin() const;
  // Stops early on an error, and at the end of a record once Interrupted().
  Printed Print(std::span<const RecordView> records);

 private:
  absl::Status AppendRecord(const RecordView& record);
  absl::Status AppendText(const RecordView& record);
  absl::Status AppendHeaders(const RecordView& record);
  absl::Status AppendBytes(const RecordView& record, Part part, NullableBytes bytes);

  Deserializers deserializers_;
  bool jsonl_ = false;
  std::optional<CsvPrinter> csv_;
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
