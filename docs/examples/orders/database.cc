#include "database.h"

#include <sqlite3.h>

#include <stdexcept>

namespace shop {
namespace {

Database::Value Column(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return sqlite3_column_int64(statement, column);
  const unsigned char* text = sqlite3_column_text(statement, column);
  return std::string(text, text + sqlite3_column_bytes(statement, column));
}

}  // namespace

Database::Database(const std::string& path) : connection_(nullptr, sqlite3_close) {
  sqlite3* connection = nullptr;
  const int opened = sqlite3_open(path.c_str(), &connection);
  connection_.reset(connection);
  Check(opened);
  Check(sqlite3_busy_timeout(connection, 30'000));
}

std::vector<Database::Row> Database::Run(const char* sql, std::initializer_list<Value> arguments) {
  sqlite3_stmt* statement = nullptr;
  Check(sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int index = 0;
  for (const Value& argument : arguments) {
    ++index;
    if (const auto* number = std::get_if<int64_t>(&argument)) {
      Check(sqlite3_bind_int64(statement, index, *number));
    } else if (const auto* text = std::get_if<std::string>(&argument)) {
      Check(sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC,
                                SQLITE_UTF8));
    }
  }
  std::vector<Row> rows;
  int stepped = SQLITE_OK;
  while ((stepped = sqlite3_step(statement)) == SQLITE_ROW) {
    Row& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      row.push_back(Column(statement, column));
    }
  }
  Check(stepped);
  return rows;
}

void Database::Check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return;
  throw std::runtime_error(std::string("SQLite: ") + sqlite3_errmsg(connection_.get()));
}

}  // namespace shop
