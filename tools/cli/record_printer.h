#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/format_flags.h"
#include "inlog/admin.h"
#include "inlog/record.h"

namespace inlog::cli {

// Writes records to standard output. Their bytes are unchanged, but made printable on a terminal.
class RecordPrinter {
 public:
  struct Printed {
    // How many of the first records were written whole.
    size_t count = 0;
    absl::Status status{};
    // The error is that the next record does not fit the encoding or a deserializer.
    bool unfit = false;
  };

  static absl::StatusOr<RecordPrinter> Create(const LineFormat& format,
                                              text::PrintOptions options = {});

  const text::Deserializers& deserializers() const { return formatter_.deserializers(); }
  // Learns how the topic's timestamps are to be labelled.
  void AddTopic(const TopicDescription& topic) { formatter_.AddTopic(topic); }

  // Prints what comes before the first record: the header of CSV.
  absl::Status Begin() const;
  // Stops early on an error, and at the end of a record once Interrupted().
  Printed Print(std::span<const RecordView> records);

 private:
  text::RecordFormatter formatter_;
  std::string text_;
  // Where each record ends in text_.
  std::vector<size_t> ends_;
};

}  // namespace inlog::cli
