#include "connectors/sqlite/database.h"

#include <algorithm>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "inlog/listener.h"
#include "text/errors.h"
#include "text/strings.h"

namespace inlog::connect {
namespace {

absl::Status LastError(sqlite3* connection) {
  const int code = sqlite3_errcode(connection);
  const std::string message = sqlite3_errmsg(connection);
  if (code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG)
    return Permanent(MakeError(Reason::kInvalidArgument, message));
  const char* const file = sqlite3_db_filename(connection, "main");
  Reason reason = Reason::kIoError;
  if (code == SQLITE_BUSY) reason = Reason::kTimedOut;
  if (code == SQLITE_FULL) reason = Reason::kDiskFull;
  return MakeError(reason,
                   internal::Formatted("%s: %s", file != nullptr ? file : "SQLite", message));
}

int BindValue(sqlite3_stmt* statement, int index, const SqlValue& value) {
  switch (value.type) {
    case SQLITE_INTEGER:
      return sqlite3_bind_int64(statement, index, value.integer);
    case SQLITE_FLOAT:
      return sqlite3_bind_double(statement, index, value.real);
    case SQLITE_TEXT:
      return sqlite3_bind_text64(statement, index, value.bytes.data(), value.bytes.size(), nullptr,
                                 SQLITE_UTF8);
    case SQLITE_BLOB:
      return sqlite3_bind_blob64(statement, index, value.bytes.data(), value.bytes.size(), nullptr);
    default:
      return sqlite3_bind_null(statement, index);
  }
}

}  // namespace

absl::Status Statement::Bind(std::span<const SqlValue> values) {
  for (int index = 0; const SqlValue& value : values) {
    if (BindValue(statement_.get(), ++index, value) != SQLITE_OK)
      return LastError(sqlite3_db_handle(statement_.get()));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Statement::Step() {
  const int code = sqlite3_step(statement_.get());
  if (code == SQLITE_ROW || code == SQLITE_DONE) return code == SQLITE_ROW;
  return LastError(sqlite3_db_handle(statement_.get()));
}

absl::Status Statement::Run(std::span<const SqlValue> values) {
  INLOG_RETURN_IF_ERROR(Bind(values));
  absl::Status ran = Step().status();
  if (!ran.ok() && sqlite3_errcode(sqlite3_db_handle(statement_.get())) == SQLITE_ERROR)
    ran = Permanent(text::Invalid("%s", ran.message()));
  Reset();
  return ran;
}

void Statement::Get(SqlRow& row) {
  sqlite3_stmt* const statement = statement_.get();
  row.resize(static_cast<size_t>(sqlite3_column_count(statement)));
  for (int index = 0; SqlValue& value : row) {
    value.type = sqlite3_column_type(statement, index);
    value.integer = value.type == SQLITE_INTEGER ? sqlite3_column_int64(statement, index) : 0;
    value.real = value.type == SQLITE_FLOAT ? sqlite3_column_double(statement, index) : 0;
    value.bytes.clear();
    if (value.type == SQLITE_TEXT || value.type == SQLITE_BLOB) {
      const void* const bytes = value.type == SQLITE_TEXT ? sqlite3_column_text(statement, index)
                                                          : sqlite3_column_blob(statement, index);
      if (bytes != nullptr) {
        value.bytes.assign(static_cast<const char*>(bytes),
                           static_cast<size_t>(sqlite3_column_bytes(statement, index)));
      } else if (sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM) {
        throw std::bad_alloc();
      }
    }
    ++index;
  }
}

std::optional<size_t> SqlTable::Find(std::string_view column) const {
  const auto found = std::ranges::find_if(columns, [&](const SqlColumn& own) {
    return absl::EqualsIgnoreCase(own.name, text::ForAbseil(column));
  });
  if (found == columns.end()) return std::nullopt;
  return static_cast<size_t>(found - columns.begin());
}

absl::StatusOr<size_t> SqlTable::Require(std::string_view column) const {
  if (const std::optional<size_t> found = Find(column)) return *found;
  const auto append_name = [](std::string* out, const SqlColumn& own) { *out += own.name; };
  return Permanent(text::Invalid("the table '%s' has no column '%.100s'; it has %.500s", name,
                                 column, absl::StrJoin(columns, ", ", append_name)));
}

bool SqlTable::IsRowid(size_t column) const {
  return has_rowids && columns[column].key_rank == 1 &&
         absl::EqualsIgnoreCase(columns[column].type, "INTEGER") &&
         std::ranges::count(columns, 2, &SqlColumn::key_rank) == 0;
}

bool SqlTable::ReusesRowids() const {
  return has_rowids && std::ranges::none_of(columns, &SqlColumn::autoincrement);
}

std::string QuotedName(std::string_view name) {
  return '"' + absl::StrReplaceAll(text::ForAbseil(name), {{"\"", "\"\""}}) + '"';
}

absl::StatusOr<Database> Database::Open(const std::string& path, Access access) {
  if (path.empty() || path.find('\0') != std::string::npos)
    return text::Invalid("the setting 'database' must name a file");
  // SQLite gives names such as ":memory:" and "file:a?b" other meanings.
  const std::string plain = path.starts_with('/') ? path : "./" + path;
  // Even a reader must be able to roll back what a killed writer has left. SQLite opens a protected
  // file for reading only.
  sqlite3* connection = nullptr;
  const int opened = sqlite3_open_v2(plain.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.connection_.reset(connection);
  database.path_ = path;
  if (opened != SQLITE_OK) {
    return MakeError(
        Reason::kNotFound,
        internal::Formatted("cannot open the database %s: %s", path,
                            std::generic_category().message(sqlite3_system_errno(connection))));
  }
  // Otherwise the quoted name of a column that was dropped would be read as a string.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  constexpr int kBusyMs = 5000;
  sqlite3_busy_timeout(connection, kBusyMs);
  // Only EXTRA also makes the removal of a rollback journal, which is the commit, survive a power
  // cut.
  INLOG_RETURN_IF_ERROR(database.Execute(access == Access::kRead ? "PRAGMA query_only = 1"
                                                                 : "PRAGMA synchronous = EXTRA"));
  return database;
}

absl::StatusOr<Statement> Database::Prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    return LastError(connection_.get());
  return Statement(statement);
}

absl::StatusOr<std::vector<SqlRow>> Database::Query(const std::string& sql, const SqlRow& values) {
  INLOG_ASSIGN_OR_RETURN(Statement statement, Prepare(sql));
  INLOG_RETURN_IF_ERROR(statement.Bind(values));
  std::vector<SqlRow> rows;
  while (true) {
    INLOG_ASSIGN_OR_RETURN(const bool has_row, statement.Step());
    if (!has_row) return rows;
    statement.Get(rows.emplace_back());
  }
}

absl::StatusOr<SqlTable> Database::Describe(const std::string& table) {
  INLOG_ASSIGN_OR_RETURN(
      const std::vector<SqlRow> rows,
      Query(
          R"(SELECT name, type, "notnull", pk, hidden FROM pragma_table_xinfo(?) WHERE hidden != 1)",
          {SqlValue::Text(table)}));
  if (rows.empty() || table.find('\0') != std::string::npos)
    return MakeError(Reason::kNotFound, internal::Formatted("%s has no table '%s'", path_, table));
  INLOG_ASSIGN_OR_RETURN(const std::vector<SqlRow> ordinary,
                         Query("SELECT 1 FROM pragma_table_list(?) WHERE type = 'table' AND NOT wr",
                               {SqlValue::Text(table)}));
  SqlTable described{.name = table, .has_rowids = !ordinary.empty()};
  for (const SqlRow& row : rows) {
    int autoincrement = 0;
    if (described.has_rowids && row[3].integer == 1 &&
        sqlite3_table_column_metadata(connection_.get(), nullptr, table.c_str(),
                                      row[0].bytes.c_str(), nullptr, nullptr, nullptr, nullptr,
                                      &autoincrement) != SQLITE_OK)
      return LastError(connection_.get());
    described.columns.push_back({row[0].bytes, row[1].bytes, row[2].integer != 0, row[3].integer,
                                 autoincrement != 0, row[4].integer != 0});
  }
  return described;
}

absl::StatusOr<std::optional<std::pair<std::string, std::string>>> Database::OriginOf(
    const std::string& table, const std::string& column) {
  INLOG_ASSIGN_OR_RETURN(const Statement select,
                         Prepare("SELECT " + QuotedName(column) + " FROM " + QuotedName(table)));
  const char* const origin_table = sqlite3_column_table_name(select.statement_.get(), 0);
  const char* const origin_column = sqlite3_column_origin_name(select.statement_.get(), 0);
  if (origin_table == nullptr || origin_column == nullptr) return std::nullopt;
  return std::pair<std::string, std::string>(origin_table, origin_column);
}

void Database::Rollback() {
  if (sqlite3_get_autocommit(connection_.get()) == 0)
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace inlog::connect
