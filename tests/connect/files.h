// Reading and writing the files and databases of connectors.
#pragma once

#include <sqlite3.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "support/must.h"

namespace inlog::test {

inline std::string TextOfFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// The contents of the directory's files, in the order of their names. Hidden files are left out.
inline std::vector<std::string> TextsIn(const std::string& directory) {
  std::vector<std::string> texts;
  for (const std::filesystem::path& path :
       std::set<std::filesystem::path>(std::filesystem::directory_iterator(directory), {})) {
    if (!path.filename().string().starts_with('.')) texts.push_back(TextOfFile(path));
  }
  return texts;
}

// Runs statements, and returns each row as "1|a|NULL". Creates the database if it is missing.
inline std::vector<std::string> RunSql(const std::string& database, const std::string& sql) {
  sqlite3* connection = nullptr;
  sqlite3_open(database.c_str(), &connection);
  std::vector<std::string> rows;
  const auto add = [](void* into, int count, char** values, char** /*names*/) {
    std::string& row = static_cast<std::vector<std::string>*>(into)->emplace_back();
    for (int i = 0; i < count; ++i)
      row += std::string(i > 0 ? "|" : "") + (values[i] != nullptr ? values[i] : "NULL");
    return 0;
  };
  const int code = sqlite3_exec(connection, sql.c_str(), add, &rows, nullptr);
  const std::string error = sqlite3_errmsg(connection);
  sqlite3_close(connection);
  Require(code == SQLITE_OK, "%s: %s", sql, error);
  return rows;
}

}  // namespace inlog::test
