#include "connectors/sqlite/table_writer.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "text/errors.h"
#include "text/strings.h"

namespace inlog::connect {
namespace {

bool Has(const std::vector<size_t>& columns, size_t column) {
  return std::ranges::find(columns, column) != columns.end();
}

// Each column's quoted name replaces every $ of `pattern`.
std::string JoinColumns(const SqlTable& table, const std::vector<size_t>& columns,
                        std::string_view pattern, const char* separator) {
  return absl::StrJoin(columns, separator, [&](std::string* out, size_t column) {
    for (const char character : pattern)
      character == '$' ? * out += QuotedName(table.columns[column].name) : * out += character;
  });
}

}  // namespace

absl::Status TableWriter::ReadSchema() {
  inserts_.clear();
  INLOG_ASSIGN_OR_RETURN(table_, database_.Describe(options_.table));
  key_columns_.clear();
  for (const std::string& name : options_.key_columns) {
    INLOG_ASSIGN_OR_RETURN(key_columns_.emplace_back(), table_.Require(name));
  }
  for (size_t i = 0; options_.key_columns.empty() && i < table_.columns.size(); ++i) {
    if (table_.columns[i].key_rank > 0) key_columns_.push_back(i);
  }
  wanted_.assign(table_.columns.size(), options_.fields.empty());
  for (const size_t column : key_columns_) wanted_[column] = wanted_[column] || options_.upsert;
  for (const std::string& name : options_.fields) {
    INLOG_ASSIGN_OR_RETURN(const size_t column, table_.Require(name));
    wanted_[column] = true;
  }
  if (options_.upsert &&
      (key_columns_.empty() || !database_.Prepare(InsertSql(key_columns_, 1)).ok()))
    return Permanent(text::Invalid(
        "to upsert, the table '%s' needs a primary key, or a unique index on key.columns",
        table_.name));
  delete_ = {};
  return absl::OkStatus();
}

absl::Status TableWriter::Write(std::span<const RecordView> records) {
  queued_rows_ = 0;
  for (const RecordView& record : records) INLOG_RETURN_IF_ERROR(Queue(record));
  return Flush();
}

absl::Status TableWriter::Queue(const RecordView& record) {
  shape_.clear();
  if (!record.value) {
    if (key_columns_.empty())
      return Permanent(
          text::Invalid("it is a tombstone, but the table '%s' has no primary key; set key.columns",
                        table_.name));
    INLOG_RETURN_IF_ERROR(Permanent(ReadKey(record.key)));
    INLOG_RETURN_IF_ERROR(Flush());
    if (!delete_.is_prepared()) {
      INLOG_ASSIGN_OR_RETURN(
          delete_, database_.Prepare("DELETE FROM " + QuotedName(table_.name) + " WHERE " +
                                     JoinColumns(table_, key_columns_, "$ = ?", " AND ")));
    }
    return delete_.Run(std::span(row_).first(shape_.size()));
  }
  if (absl::Status read = ReadValue(*record.value); !read.ok()) return Permanent(read);
  // A plain insert leaves a primary key to SQLite, if the value has none.
  if (options_.upsert || !options_.key_columns.empty()) {
    if (absl::Status read = ReadKey(record.key); !read.ok()) return Permanent(read);
  }
  if (shape_.empty()) return Permanent(text::Invalid("the value has no field to store"));
  if (shape_ != queued_shape_) {
    INLOG_RETURN_IF_ERROR(Flush());
    queued_shape_ = shape_;
  }
  const size_t start = queued_rows_ * shape_.size();
  if (queue_.size() < start + shape_.size()) queue_.resize(start + shape_.size());
  for (size_t i = 0; i < shape_.size(); ++i) {
    SqlValue& queued = queue_[start + i];
    queued.type = row_[i].type;
    queued.integer = row_[i].integer;
    queued.real = row_[i].real;
    if (queued.type == SQLITE_TEXT || queued.type == SQLITE_BLOB) queued.bytes = row_[i].bytes;
  }
  return ++queued_rows_ == RowsPerStatement() ? Flush() : absl::OkStatus();
}

SqlValue& TableWriter::NextValue(size_t column) {
  shape_.push_back(column);
  if (row_.size() < shape_.size()) row_.emplace_back();
  return row_[shape_.size() - 1];
}

absl::Status TableWriter::ReadValue(std::string_view json) {
  INLOG_ASSIGN_OR_RETURN(const simdjson::dom::object object, json_.Parse(json, "the value"));
  for (const simdjson::dom::key_value_pair field : object) {
    // Most records have the fields of the one before.
    std::optional<size_t> column;
    if (shape_.size() < queued_shape_.size()) column = queued_shape_[shape_.size()];
    if (!column || *column >= table_.columns.size() || table_.columns[*column].name != field.key)
      column = table_.Find(field.key);
    if (!column && options_.fields.empty()) return table_.Require(field.key).status();
    if (!column || !wanted_[*column]) continue;
    if (table_.columns[*column].generated)
      return text::Invalid("the column '%s' is generated; leave it out with the setting 'fields'",
                           table_.columns[*column].name);
    if (Has(shape_, *column)) return text::Invalid("the field '%.100s' comes twice", field.key);
    INLOG_RETURN_IF_ERROR(json_.Convert(field, NextValue(*column)));
  }
  return absl::OkStatus();
}

// Takes the key columns that the value has not given from the record's key.
absl::Status TableWriter::ReadKey(NullableBytes key) {
  for (const size_t column : key_columns_) {
    const std::string& name = table_.columns[column].name;
    if (!Has(shape_, column) && key) {
      const absl::StatusOr<simdjson::dom::object> object = json_.Parse(*key, "the key");
      if (object.ok()) {
        for (const simdjson::dom::key_value_pair field : *object) {
          if (table_.Find(field.key) == column && !Has(shape_, column))
            INLOG_RETURN_IF_ERROR(json_.Convert(field, NextValue(column)));
        }
      } else if (key_columns_.size() == 1) {
        // The column's affinity turns "7" into a number.
        NextValue(column) = {.type = text::IsUtf8(*key) ? SQLITE_TEXT : SQLITE_BLOB,
                             .bytes = std::string(*key)};
      }
    }
    const auto at = static_cast<size_t>(std::ranges::find(shape_, column) - shape_.begin());
    if (at == shape_.size() || row_[at].type == SQLITE_NULL)
      return text::Invalid("neither its value nor its key gives the key column '%s'", name);
  }
  return absl::OkStatus();
}

size_t TableWriter::RowsPerStatement() const {
  constexpr size_t kValuesMax = 256;
  return std::max<size_t>(1, kValuesMax / queued_shape_.size());
}

absl::Status TableWriter::Flush() {
  constexpr size_t kShapesMax = 64;
  const size_t rows = std::exchange(queued_rows_, 0);
  if (rows == 0) return absl::OkStatus();
  if (inserts_.size() >= kShapesMax && !inserts_.contains(queued_shape_)) inserts_.clear();
  Inserts& inserts = inserts_[queued_shape_];
  const size_t at_once = rows == RowsPerStatement() ? rows : 1;
  Statement& insert = at_once > 1 ? inserts.many : inserts.one;
  if (!insert.is_prepared()) {
    INLOG_ASSIGN_OR_RETURN(insert, database_.Prepare(InsertSql(queued_shape_, at_once)));
  }
  const size_t width = queued_shape_.size();
  for (size_t row = 0; row < rows; row += at_once)
    INLOG_RETURN_IF_ERROR(insert.Run(std::span(queue_).subspan(row * width, at_once * width)));
  return absl::OkStatus();
}

std::string TableWriter::InsertSql(const Shape& shape, size_t rows) const {
  const std::vector<std::string> values(rows, "(" + JoinColumns(table_, shape, "?", ",") + ")");
  std::string sql = "INSERT INTO " + QuotedName(table_.name) + " (" +
                    JoinColumns(table_, shape, "$", ",") + ") VALUES " + absl::StrJoin(values, ",");
  if (!options_.upsert) return sql;
  Shape others = shape;
  std::erase_if(others, [&](size_t column) { return Has(key_columns_, column); });
  sql += " ON CONFLICT (" + JoinColumns(table_, key_columns_, "$", ",") + ") DO ";
  return sql + (others.empty()
                    ? "NOTHING"
                    : "UPDATE SET " + JoinColumns(table_, others, "$ = excluded.$", ","));
}

}  // namespace inlog::connect
