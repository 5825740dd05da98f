// Just enough of SQLite. Every failure throws.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;

namespace shop {

// Closing it rolls back a transaction that is still open.
class Database {
 public:
  using Value = std::variant<std::monostate, int64_t, std::string>;
  using Row = std::vector<Value>;

  explicit Database(const std::string& path);

  // Runs one statement, with `arguments` in the place of its question marks.
  std::vector<Row> Run(const char* sql, std::initializer_list<Value> arguments = {});

 private:
  void Check(int code) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace shop
