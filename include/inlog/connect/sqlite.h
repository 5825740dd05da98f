// The connectors for SQLite. Link inlog::connect_sqlite. Each opens a connection of its own to a
// database that exists. docs/connectors.md has the details.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "inlog/connect.h"

namespace inlog::connect {

struct SqliteSourceOptions {
  std::string database{};
  std::string table{};
  // No new row may have a lower value in it than an earlier row. It should have an index.
  std::string rising_column{};
  std::string topic{};
  // Empty: the key is null.
  std::string key_column{};
  // Empty: the value is the row as a JSON object. Otherwise a NULL gives a tombstone.
  std::string value_column{};
  // A promise that the table's newest row is never deleted. SQLite gives a new row the rowid of
  // such a row, unless the table has AUTOINCREMENT. So without either, a source that depends on
  // rowids is refused.
  bool append_only = false;
};

// Reads each row exactly once, in the order of the rising column. It never writes to the database.
absl::StatusOr<std::unique_ptr<Source>> NewSqliteSource(SqliteSourceOptions options);

struct SqliteSinkOptions {
  std::string database{};
  // It must exist. The positions are in the table "inlog_positions", which the sink creates.
  std::string table{};
  // Whether a record updates the row that has its key, if there is one.
  bool upsert = false;
  // The columns that identify a row. Empty: the table's primary key.
  std::vector<std::string> key_columns{};
  // The fields to store. Empty: all, and a field that has no column is an error.
  std::vector<std::string> fields{};
};

// Stores the fields of each value, a JSON object, in the columns of the same names. A tombstone
// deletes the row that has its key. Each record takes effect exactly once.
absl::StatusOr<std::unique_ptr<Sink>> NewSqliteSink(SqliteSinkOptions options);

}  // namespace inlog::connect
