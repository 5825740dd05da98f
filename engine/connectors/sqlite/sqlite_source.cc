// The position is the rising column's value in the last row that was read. Rows with the same value
// are told apart by their rowids. Where there are none, as in a view, a poll reads all such rows.
#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "connectors/sqlite/json_values.h"
#include "inlog/connect/sqlite.h"
#include "text/errors.h"
#include "text/strings.h"

namespace inlog::connect {
namespace {

class SqliteSource final : public Source {
 public:
  explicit SqliteSource(SqliteSourceOptions options)
      : options_(std::move(options)),
        position_key_(absl::AsciiStrToLower(options_.table + "." + options_.rising_column)) {}

  absl::Status Open(const SourcePositions& positions) override {
    INLOG_ASSIGN_OR_RETURN(database_, Database::Open(options_.database, Database::Access::kRead));
    drained_version_.reset();
    last_.clear();
    if (const auto stored = positions.find(position_key_); stored != positions.end()) {
      JsonObjectReader reader;
      INLOG_ASSIGN_OR_RETURN(const simdjson::dom::object fields,
                             reader.Parse(stored->second, "the stored position"));
      for (const auto field : fields)
        INLOG_RETURN_IF_ERROR(reader.Convert(field, last_.emplace_back()));
    }
    return ReadSchema();
  }

  absl::Status Poll(SourceBatch& batch) override {
    // One transaction, so that the checks and the rows see the same state.
    INLOG_RETURN_IF_ERROR(database_.Execute("BEGIN"));
    const absl::Cleanup end = [&] { database_.Rollback(); };
    INLOG_ASSIGN_OR_RETURN(const std::vector<SqlRow> version,
                           database_.Query("PRAGMA data_version"));
    if (drained_version_ != version.at(0).at(0).integer) {
      INLOG_RETURN_IF_ERROR(ReadSchema());
      INLOG_RETURN_IF_ERROR(CheckNoRowIsMissed());
      size_t count = 0;
      const absl::Status read = ReadRows(batch, count);
      if (count > 0) INLOG_RETURN_IF_ERROR(StorePosition(batch));
      INLOG_RETURN_IF_ERROR(read);
      if (count == 0) drained_version_ = version[0][0].integer;
    }
    if (!behind_.empty()) batch.ReportWaiting(behind_);
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kRowsPerPoll = 2000;

  absl::Status ReadSchema() {
    INLOG_ASSIGN_OR_RETURN(table_, database_.Describe(options_.table));
    INLOG_ASSIGN_OR_RETURN(rising_, table_.Require(options_.rising_column));
    for (const std::string& name : {options_.key_column, options_.value_column}) {
      if (!name.empty()) INLOG_RETURN_IF_ERROR(table_.Require(name).status());
    }
    for (const SqlColumn& column : table_.columns) {
      if (!text::IsUtf8(column.name))
        return Permanent(
            text::Invalid("a column of '%s' has a name that is not UTF-8", table_.name));
    }
    const bool is_rowid = table_.IsRowid(rising_);
    may_be_null_ = !is_rowid && !table_.columns[rising_].not_null;
    breaks_ties_ = !is_rowid && table_.has_rowids && !table_.Find("_rowid_");
    is_unique_ = is_rowid || breaks_ties_;
    return CheckRowids();
  }

  // A row that gets the rowid of a deleted one can look exactly like that one, so the source could
  // not notice that it has missed the row.
  absl::Status CheckRowids() {
    const std::string& column = table_.columns[rising_].name;
    INLOG_ASSIGN_OR_RETURN(const auto origin, database_.OriginOf(table_.name, column));
    reuses_ids_ = false;
    if (!origin) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(const SqlTable table, database_.Describe(origin->first));
    // A view can also name the rowid itself, which is no column of the table.
    const std::optional<size_t> index = table.Find(origin->second);
    reuses_ids_ = table.ReusesRowids() && (!index || table.IsRowid(*index));
    if (options_.append_only || !table.ReusesRowids()) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(
        const std::vector<SqlRow> unique,
        database_.Query(
            R"(SELECT 1 FROM pragma_index_list(?) AS list WHERE "unique" AND NOT partial )"
            "AND (SELECT group_concat(name) FROM pragma_index_info(list.name)) = ?",
            {SqlValue::Text(table.name), SqlValue::Text(origin->second)}));
    if (!reuses_ids_ && (!breaks_ties_ || !unique.empty())) return absl::OkStatus();
    return Permanent(text::Invalid(
        "the table '%s' has no INTEGER PRIMARY KEY AUTOINCREMENT, so once its newest row is "
        "deleted, SQLite uses that row's id again, and the source would miss rows. Declare such a "
        "key; or, if the newest row is never deleted, set append.only=true",
        table.name));
  }

  // AUTOINCREMENT notes the highest id that the table has ever had.
  absl::Status CheckSequence() {
    INLOG_ASSIGN_OR_RETURN(
        const std::vector<SqlRow> reached,
        database_.Query("SELECT 1 FROM sqlite_sequence WHERE name = ? COLLATE NOCASE AND seq >= ?",
                        {SqlValue::Text(table_.name), last_[0]}));
    if (!reached.empty()) return absl::OkStatus();
    return Permanent(text::Invalid(
        "the table '%s' has never had the last row that was read (%s), so it was created again or "
        "restored, and its new rows would be missed. Reset the connector",
        table_.name, NameOf(last_[0])));
  }

  absl::Status CheckNoRowIsMissed() {
    const std::string table = QuotedName(table_.name);
    const std::string column = QuotedName(table_.columns[rising_].name);
    if (may_be_null_) {
      INLOG_ASSIGN_OR_RETURN(const auto rows, database_.Query("SELECT 1 FROM " + table + " WHERE " +
                                                              column + " IS NULL LIMIT 1"));
      if (!rows.empty())
        return Permanent(text::Invalid("a row of '%s' has NULL in the rising column '%s'",
                                       table_.name, options_.rising_column));
    }
    behind_.clear();
    if (last_.empty()) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(
        const auto rows,
        database_.Query("SELECT EXISTS (SELECT 1 FROM " + table + " WHERE " + column +
                            " >= ?), EXISTS (SELECT 1 FROM " + table + ")",
                        {last_[0]}));
    if (rows.at(0).at(0).integer != 0) return absl::OkStatus();
    if (reuses_ids_) {
      return Permanent(
          text::Invalid("the last row that was read (%s) is no longer in '%s', so SQLite will give "
                        "new rows ids that were already "
                        "read. Declare the column AUTOINCREMENT, or never delete the newest row; "
                        "then reset the connector",
                        NameOf(last_[0]), table_.name));
    }
    if (table_.columns[rising_].autoincrement) return CheckSequence();
    if (rows[0].at(1).integer != 0) {
      behind_ = internal::Formatted(
          "every row of '%s' comes before the last one that was read (%s). If the table is new, "
          "reset the connector",
          table_.name, NameOf(last_[0]));
    }
    return absl::OkStatus();
  }

  std::string Select() const {
    const std::string column = QuotedName(table_.columns[rising_].name);
    std::string sql = "SELECT ";
    for (const SqlColumn& each : table_.columns) sql += QuotedName(each.name) + ", ";
    sql += (breaks_ties_ ? "_rowid_" : "NULL") + (" FROM " + QuotedName(table_.name));
    if (last_.size() == 1) sql += " WHERE " + column + " > ?1";
    if (last_.size() == 2)
      sql += " WHERE " + column + " >= ?1 AND (" + column + " > ?1 OR _rowid_ > ?2)";
    sql += " ORDER BY " + column + (breaks_ties_ ? ", _rowid_" : "");
    return is_unique_ ? sql + " LIMIT " + std::to_string(kRowsPerPoll) : sql;
  }

  // `count` becomes the number of rows up to `last_`, if no later row was added.
  absl::Status ReadRows(SourceBatch& batch, size_t& count) {
    last_.resize(std::min<size_t>(last_.size(), breaks_ties_ ? 2 : 1));
    const SqlRow start = last_;
    INLOG_ASSIGN_OR_RETURN(Statement select, database_.Prepare(Select()));
    INLOG_RETURN_IF_ERROR(select.Bind(start));
    for (SqlRow row;; ++count) {
      const absl::StatusOr<bool> has_row = select.Step();
      // Without an order among equal values, there is no position between them.
      if (!has_row.ok() && !is_unique_) count = 0;
      if (!has_row.value_or(false)) return has_row.status();
      select.Get(row);
      const SqlValue& value = row[rising_];
      const bool is_tie = !is_unique_ && count > 0 && IsSameValue(value, last_[0]);
      if (count >= kRowsPerPoll && !is_tie) return absl::OkStatus();
      if (absl::Status added = AddRow(row, batch); !added.ok()) {
        if (is_tie) count = 0;
        return added;
      }
      last_.resize(breaks_ties_ ? 2 : 1);
      last_[0] = value;
      if (breaks_ties_) last_[1] = row.back();
    }
  }

  static bool IsSameValue(const SqlValue& a, const SqlValue& b) {
    if (a.type == SQLITE_TEXT || b.type == SQLITE_TEXT)
      return a.type == b.type && absl::EqualsIgnoreCase(a.bytes, b.bytes);
    return static_cast<double>(a.integer) + a.real == static_cast<double>(b.integer) + b.real;
  }

  absl::Status AddRow(const SqlRow& row, SourceBatch& batch) {
    const SqlValue& rising = row[rising_];
    const auto at_row = [&](const absl::Status& error) {
      return internal::Reworded(
          error, internal::Formatted("the row of '%s' with %s: %s", table_.name, NameOf(rising),
                                     error.message()));
    };
    if (std::string json; rising.type != SQLITE_INTEGER &&
                          (rising.type == SQLITE_BLOB || !AppendAsJson(rising, json).ok()))
      return Permanent(
          at_row(text::Invalid("a rising column must hold finite numbers or UTF-8 text")));
    Record record{.topic = options_.topic};
    if (!options_.key_column.empty())
      record.key = AsBytes(row[*table_.Find(options_.key_column)], key_);
    absl::Status added;
    if (options_.value_column.empty()) {
      added = SpellRow(row);
      record.value = value_;
    } else {
      record.value = AsBytes(row[*table_.Find(options_.value_column)], value_);
    }
    if (added.ok()) added = batch.Add(record);
    return added.ok() ? added : batch.Reject(record.value, at_row(added));
  }

  // After an error, `value_` has the row with the bytes of each bad column in base64.
  absl::Status SpellRow(const SqlRow& row) {
    absl::Status spelt;
    value_.assign(1, '{');
    for (size_t i = 0; i < table_.columns.size(); ++i) {
      text::AppendJsonString(table_.columns[i].name, value_);
      value_ += ':';
      if (const absl::Status appended = AppendAsJson(row[i], value_); !appended.ok()) {
        spelt.Update(
            text::Invalid("in the column '%s', %s", table_.columns[i].name, appended.message()));
        std::string scratch;
        spelt.Update(AppendAsJson(
            {.type = SQLITE_BLOB, .bytes = std::string(*AsBytes(row[i], scratch))}, value_));
      }
      value_ += ',';
    }
    value_.back() = '}';
    return spelt;
  }

  absl::Status StorePosition(SourceBatch& batch) const {
    std::string json = R"({"value":)";
    INLOG_RETURN_IF_ERROR(AppendAsJson(last_[0], json));
    if (last_.size() > 1) json += R"(,"rowid":)" + std::to_string(last_[1].integer);
    batch.SetPosition(position_key_, json + "}");
    return absl::OkStatus();
  }

  std::string NameOf(const SqlValue& rising) const {
    std::string scratch;
    return internal::Formatted("%s = %.100s", options_.rising_column,
                               AsBytes(rising, scratch).value_or("NULL"));
  }

  const SqliteSourceOptions options_;
  const std::string position_key_;
  Database database_;
  SqlTable table_;
  size_t rising_ = 0;
  bool reuses_ids_ = false;
  bool may_be_null_ = false;
  // Whether the rowid is part of the order, and whether the order has no ties.
  bool breaks_ties_ = false;
  bool is_unique_ = false;

  // The position. Empty before the first row.
  SqlRow last_;
  // The database has no new row for as long as it has this version.
  std::optional<int64_t> drained_version_;
  std::string behind_;
  std::string key_;
  std::string value_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Source>> NewSqliteSource(SqliteSourceOptions options) {
  if (options.database.empty() || options.table.empty() || options.rising_column.empty() ||
      options.topic.empty())
    return text::Invalid(
        "a SQLite source needs the settings database, table, rising.column and topic");
  return std::make_unique<SqliteSource>(std::move(options));
}

}  // namespace inlog::connect
