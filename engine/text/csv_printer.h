#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "inlog/record.h"
#include "text/csv.h"
#include "text/deserializer.h"
#include "text/json_text.h"

namespace inlog::text {

// Writes records as rows of CSV.
class CsvPrinter {
 public:
  // `columns` is a list such as "key,value.amount". The default is all of kRecordColumns.
  static absl::StatusOr<CsvPrinter> Create(const std::optional<std::string>& columns,
                                           char separator);

  // Both include the newline. After an error, `out` may have a part of the row.
  std::string Header() const;
  absl::Status Append(const RecordView& record, Deserializers& deserializers, std::string& out);

 private:
  struct Column {
    // Unset for a member of the value, which `name` names.
    std::optional<RecordColumn> field{};
    std::string name{};
  };

  absl::Status AppendMember(const RecordView& record, const std::string& name, std::string& out);

  std::vector<Column> columns_;
  char separator_ = ',';
  JsonText json_;
};

}  // namespace inlog::text
