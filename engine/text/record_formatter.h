#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "inlog/admin.h"
#include "inlog/record.h"
#include "text/csv_printer.h"
#include "text/deserializer.h"
#include "text/encoding.h"

namespace inlog::text {

// What only says how to print, and has no meaning for reading.
struct PrintOptions {
  std::optional<std::string> key_deserializer{};
  std::optional<std::string> value_deserializer{};
  std::optional<std::string> columns{};
  // If set, it appends a record's bytes in place of a plain copy.
  void (*escape)(std::string_view bytes, std::string& out) = nullptr;
};

// Turns records into lines as Kafka's console consumer does,
// "CreateTime:5<TAB>Partition:0<TAB>Offset:7<TAB>h:v<TAB>key<TAB>value", or into JSON lines or CSV.
class RecordFormatter {
 public:
  static absl::StatusOr<RecordFormatter> Create(const LineFormat& format, PrintOptions options);

  const Deserializers& deserializers() const { return deserializers_; }
  // Learns how the topic's timestamps are to be labelled.
  void AddTopic(const TopicDescription& topic);

  // What comes before the first record. Only CSV has a header.
  std::string HeaderLine() const { return csv_ ? csv_->Header() : ""; }
  // Fails, and appends nothing, if the record does not fit the encoding or a deserializer.
  absl::Status Append(const RecordView& record, std::string& out);

 private:
  absl::Status AppendStructured(const RecordView& record, std::string& out);
  absl::Status AppendText(const RecordView& record, std::string& out);
  absl::Status AppendHeaders(const RecordView& record, std::string& out);
  absl::Status AppendBytes(const RecordView& record, Part part, NullableBytes bytes,
                           std::string& out);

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

  decltype(PrintOptions::escape) escape_ = nullptr;
  std::set<std::string, std::less<>> append_time_topics_;
};

}  // namespace inlog::text
