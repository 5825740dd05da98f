// A thin layer over SQLite's C interface.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace inlog::connect {

// What a column holds. `type` is one of SQLite's, and says which other field counts.
struct SqlValue {
  static SqlValue Integer(int64_t number) { return {.type = SQLITE_INTEGER, .integer = number}; }
  static SqlValue Text(std::string_view text) {
    return {.type = SQLITE_TEXT, .bytes = std::string(text)};
  }

  int type = SQLITE_NULL;
  int64_t integer = 0;
  double real = 0;
  std::string bytes{};
};
using SqlRow = std::vector<SqlValue>;

// An error that trying again cannot mend, such as a broken constraint, is Permanent.
class Statement {
 public:
  Statement() = default;
  explicit Statement(sqlite3_stmt* statement) : statement_(statement) {}

  bool is_prepared() const { return statement_ != nullptr; }
  // `values` must stay as they are until Reset.
  absl::Status Bind(std::span<const SqlValue> values);
  // Returns whether there is a row.
  absl::StatusOr<bool> Step();
  void Reset() { sqlite3_reset(statement_.get()); }
  // Binds, steps once and resets. An expression that fails on the values is Permanent too.
  absl::Status Run(std::span<const SqlValue> values);
  // Copies the current row.
  void Get(SqlRow& row);

 private:
  friend class Database;

  struct Finalize {
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

struct SqlColumn {
  std::string name{};
  std::string type{};
  bool not_null = false;
  // Its place in the primary key, from 1. Otherwise zero.
  int64_t key_rank = 0;
  bool autoincrement = false;
  bool generated = false;
};

struct SqlTable {
  // Ignores case, as SQLite does.
  std::optional<size_t> Find(std::string_view column) const;
  // Like Find, with an error that lists the columns.
  absl::StatusOr<size_t> Require(std::string_view column) const;

  // Whether that column is another name for the rowid.
  bool IsRowid(size_t column) const;
  // Whether a new row can get the rowid of a deleted one.
  bool ReusesRowids() const;

  std::string name{};
  std::vector<SqlColumn> columns{};
  // False for a view, and for a table WITHOUT ROWID.
  bool has_rowids = false;
};

// Makes a name safe to put into SQL.
std::string QuotedName(std::string_view name);

class Database {
 public:
  enum class Access : uint8_t { kRead, kWrite };

  // Never creates the file.
  static absl::StatusOr<Database> Open(const std::string& path, Access access);

  absl::StatusOr<Statement> Prepare(const std::string& sql);
  // Runs one statement, and returns all its rows.
  absl::StatusOr<std::vector<SqlRow>> Query(const std::string& sql, const SqlRow& values = {});
  absl::Status Execute(const std::string& sql, const SqlRow& values = {}) {
    return Query(sql, values).status();
  }
  // Fails with kNotFound if there is no such table or view.
  absl::StatusOr<SqlTable> Describe(const std::string& table);
  // The table and the column from which a view's column takes its values unchanged. A table's
  // column is its own origin. Nothing if the view computes the values.
  absl::StatusOr<std::optional<std::pair<std::string, std::string>>> OriginOf(
      const std::string& table, const std::string& column);
  // Does nothing outside a transaction.
  void Rollback();

 private:
  struct Close {
    void operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
  };
  std::unique_ptr<sqlite3, Close> connection_;
  std::string path_;
};

}  // namespace inlog::connect
