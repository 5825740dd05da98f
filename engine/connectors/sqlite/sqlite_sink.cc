// Each batch is one transaction, which also stores the batch's position.
#include "absl/cleanup/cleanup.h"
#include "connectors/sqlite/table_writer.h"
#include "inlog/connect/sqlite.h"
#include "text/errors.h"

namespace inlog::connect {
namespace {

constexpr char kCreatePositions[] =
    "CREATE TABLE IF NOT EXISTS inlog_positions (connector TEXT NOT NULL, topic TEXT NOT NULL, "
    "partition_index INTEGER NOT NULL, next_offset INTEGER NOT NULL, leader_epoch INTEGER NOT "
    "NULL, "
    "topic_id TEXT NOT NULL, PRIMARY KEY (connector, topic, partition_index)) WITHOUT ROWID";
constexpr char kSelectPositions[] =
    "SELECT topic, partition_index, next_offset, leader_epoch, topic_id FROM inlog_positions WHERE "
    "connector = ?";

SinkPositions ToPositions(const std::vector<SqlRow>& rows) {
  SinkPositions positions;
  for (const SqlRow& row : rows) {
    positions[{row[0].bytes, static_cast<int32_t>(row[1].integer)}] = {
        TopicId::Parse(row[4].bytes).value_or(TopicId()), row[2].integer,
        static_cast<LeaderEpoch>(row[3].integer)};
  }
  return positions;
}

class SqliteSink final : public Sink {
 public:
  explicit SqliteSink(SqliteSinkOptions options) : options_(std::move(options)) {}

  absl::Status Open(const std::string& connector, Runtime& /*runtime*/) override {
    connector_ = connector;
    writer_.reset();
    INLOG_ASSIGN_OR_RETURN(database_, Database::Open(options_.database, Database::Access::kWrite));
    INLOG_RETURN_IF_ERROR(writer_.emplace(database_, options_).ReadSchema());
    schema_version_.reset();
    return database_.Execute(kCreatePositions);
  }

  absl::Status Put(std::span<const RecordView> records) override {
    absl::Status stored = Store(records, [&] { return writer_->Write(records); });
    if (stored.ok() || ReasonOf(stored) == Reason::kTimedOut) return FailedAt(0, stored);

    // Go through the records one by one, to find the first that fails.
    size_t index = 0;
    stored = Store(records, [&] {
      for (; index < records.size(); ++index)
        INLOG_RETURN_IF_ERROR(writer_->Write(records.subspan(index, 1)));
      return absl::OkStatus();
    });
    // If the commit has failed, as for a deferred constraint, no record is known to be the cause.
    if (stored.ok() || index == records.size()) return stored;
    const std::span<const RecordView> good = records.first(index);
    if (!good.empty()) INLOG_RETURN_IF_ERROR(Store(good, [&] { return writer_->Write(good); }));
    return FailedAt(index, stored);
  }

  absl::Status Close() override {
    writer_.reset();
    database_ = Database();
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<SinkPositions>> LoadPositions(
      const std::string& connector) override {
    INLOG_ASSIGN_OR_RETURN(Database database,
                           Database::Open(options_.database, Database::Access::kRead));
    const absl::Status found = database.Describe("inlog_positions").status();
    if (ReasonOf(found) == Reason::kNotFound) return positions_ = SinkPositions();
    INLOG_ASSIGN_OR_RETURN(const auto rows,
                           database.Query(kSelectPositions, {SqlValue::Text(connector)}));
    return positions_ = ToPositions(rows);
  }

  absl::Status StorePosition(const TopicPartition& partition, const Position& position) override {
    return Transact(partition, position, [] { return absl::OkStatus(); });
  }

 private:
  template <typename Write>
  absl::Status Store(std::span<const RecordView> records, const Write& write) {
    return Transact(records.back().topic_partition(), records.back().next_position(), write);
  }

  template <typename Write>
  absl::Status Transact(const TopicPartition& partition, const Position& position,
                        const Write& write) {
    INLOG_RETURN_IF_ERROR(database_.Execute("BEGIN IMMEDIATE"));
    const absl::Cleanup undo = [&] { database_.Rollback(); };
    SqlRow row = {SqlValue::Text(connector_), SqlValue::Text(partition.topic),
                  SqlValue::Integer(partition.partition)};
    INLOG_ASSIGN_OR_RETURN(
        const auto found,
        database_.Query(std::string(kSelectPositions) + " AND topic = ? AND partition_index = ?",
                        row));
    // After this error the positions are loaded again, so that nothing is stored twice.
    if (ToPositions(found)[partition] != positions_[partition])
      return absl::AbortedError("another process has moved this connector's position in " +
                                partition.ToString());
    INLOG_ASSIGN_OR_RETURN(const auto version, database_.Query("PRAGMA schema_version"));
    if (schema_version_ != version.at(0).at(0).integer) {
      // This is not the fault of a record, so it must not be Permanent.
      if (const absl::Status read = writer_->ReadSchema(); !read.ok())
        return {read.code(), read.message()};
      schema_version_ = version[0][0].integer;
    }
    INLOG_RETURN_IF_ERROR(write());
    row.insert(row.end(),
               {SqlValue::Integer(position.offset), SqlValue::Integer(position.leader_epoch),
                SqlValue::Text(position.topic_id.ToString())});
    INLOG_RETURN_IF_ERROR(
        database_.Execute("REPLACE INTO inlog_positions VALUES (?, ?, ?, ?, ?, ?)", row));
    INLOG_RETURN_IF_ERROR(database_.Execute("COMMIT"));
    positions_[partition] = position;
    return absl::OkStatus();
  }

  const SqliteSinkOptions options_;
  std::string connector_;
  Database database_;
  std::optional<TableWriter> writer_;
  std::optional<int64_t> schema_version_;
  // What the framework believes to be stored.
  SinkPositions positions_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sink>> NewSqliteSink(SqliteSinkOptions options) {
  if (options.database.empty() || options.table.empty())
    return text::Invalid("a SQLite sink needs the settings database and table");
  return std::make_unique<SqliteSink>(std::move(options));
}

}  // namespace inlog::connect
