#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "connectors/sqlite/json_values.h"
#include "inlog/connect/sqlite.h"

namespace inlog::connect {

// Turns records into inserts, upserts and deletions, in the caller's transaction.
class TableWriter {
 public:
  TableWriter(Database& database, const SqliteSinkOptions& options)
      : database_(database), options_(options) {}

  // Call it first, and whenever the schema may have changed.
  absl::Status ReadSchema();
  // Puts many rows into one statement, which is faster, so an error does not say which record
  // caused it. After an error, roll the transaction back.
  absl::Status Write(std::span<const RecordView> records);

 private:
  // The columns to which a record gives values, in its order.
  using Shape = std::vector<size_t>;
  struct Inserts {
    Statement one;
    Statement many;
  };

  absl::Status Queue(const RecordView& record);
  // These two add to `shape_` and `row_`.
  absl::Status ReadValue(std::string_view json);
  absl::Status ReadKey(NullableBytes key);
  SqlValue& NextValue(size_t column);
  absl::Status Flush();
  size_t RowsPerStatement() const;
  std::string InsertSql(const Shape& shape, size_t rows) const;

  Database& database_;
  const SqliteSinkOptions& options_;
  SqlTable table_;
  Shape key_columns_;
  // By column.
  std::vector<bool> wanted_;
  std::map<Shape, Inserts> inserts_;
  Statement delete_;
  JsonObjectReader json_;

  // The current record. Values are never removed from `row_` or `queue_`, so they keep their
  // memory.
  Shape shape_;
  SqlRow row_;
  // The rows that wait for a statement, one after another.
  Shape queued_shape_;
  SqlRow queue_;
  size_t queued_rows_ = 0;
};

}  // namespace inlog::connect
