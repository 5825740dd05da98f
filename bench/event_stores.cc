#include "event_stores.h"

#include <benchmark/benchmark.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>

#include <array>
#include <mutex>
#include <thread>

#include "databases.h"

namespace inlog::bench {
namespace {

constexpr size_t kIdBytes = 16;

// An aggregate's id, followed by a version in big-endian order.
class EventKey {
 public:
  explicit EventKey(size_t aggregate, int64_t version = 0) {
    std::ranges::copy(std::string_view("order-"), bytes_.begin());
    for (size_t at = kIdBytes; at-- > 6; aggregate /= 10)
      bytes_[at] = static_cast<char>('0' + (aggregate % 10));
    for (size_t at = bytes_.size(); at-- > kIdBytes; version >>= 8)
      bytes_[at] = static_cast<char>(version & 0xFF);
  }

  std::string_view id() const { return {bytes_.data(), kIdBytes}; }
  std::string_view whole() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::array<char, kIdBytes + 8> bytes_{};
};

// Calls `add(aggregate, version, event)` for each event that a store starts with.
template <typename Add>
void Fill(size_t aggregates, Add add) {
  Payloads payloads;
  for (int64_t version = 0; version < int64_t{kEventsPerAggregate}; ++version) {
    for (size_t aggregate = 0; aggregate < aggregates; ++aggregate)
      add(aggregate, version, payloads.Next(kEventBytes));
  }
}

// A reader looks at each event's bytes.
size_t Touch(const char* event, size_t size) {
  char last = event[size - 1];
  benchmark::DoNotOptimize(last);
  return size;
}

class InlogAggregates final : public AggregateStore {
 public:
  InlogAggregates(size_t aggregates, size_t batch_records) : aggregates_(aggregates) {
    Admin& admin = bed_.engine().admin();
    Must(admin.AlterTopic(kTopic, {{"key.index", "true"}}));
    RecordBatch batch;
    Fill(aggregates, [&](size_t aggregate, int64_t /*version*/, std::string_view event) {
      batch.Add({.topic = kTopic, .key = EventKey(aggregate).id(), .value = event});
      if (batch.size() < batch_records) return;
      Must(bed_.producer().AppendBatch(batch));
      batch.Clear();
    });
    bed_.RequireRecords(static_cast<int64_t>(aggregates * kEventsPerAggregate));
    // Like the peers, it starts with no background work left.
    for (double before = 0, now = 1; now != before;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1100));
      before = std::exchange(now, DiskBytes(bed_.directory()));
      if (Must(admin.DescribeTopic(kTopic)).partitions[0].key_index_lag > 0) before = 0;
    }
  }

  void SetDurability(Durability durability) override {
    const char* const name = durability == Durability::kPowerLoss ? "power-loss" : "process-crash";
    Must(bed_.engine().admin().AlterTopic(kTopic, {{"durability", name}}));
  }

  int64_t FirstVersion(size_t aggregate) const override {
    return static_cast<int64_t>((aggregates_ * (kEventsPerAggregate - 1)) + aggregate);
  }

  bool Append(size_t aggregate, int64_t& version, std::string_view event) override {
    const absl::StatusOr<Receipt> receipt =
        bed_.producer().Append({.topic = kTopic, .key = EventKey(aggregate).id(), .value = event},
                               {.expected_key_offset = version});
    if (!receipt.ok() && ReasonOf(receipt.status()) == Reason::kUnexpectedKeyOffset) return false;
    version = Must(receipt).offset;
    return true;
  }

  size_t Load(size_t aggregate) override {
    size_t bytes = 0;
    for (const RecordView& record :
         Must(bed_.engine().ReadKey({.topic = kTopic, .key = EventKey(aggregate).id()})))
      bytes += Touch(record.value->data(), record.value->size());
    return bytes;
  }

 private:
  const size_t aggregates_;
  Bed bed_{Durability::kProcessCrash};
};

class RocksDbAggregates final : public AggregateStore {
 public:
  explicit RocksDbAggregates(size_t aggregates) : db_(Options()) {
    rocksdb::WriteBatch batch;
    rocksdb::WriteOptions bulk;
    bulk.disableWAL = true;
    Fill(aggregates, [&](size_t aggregate, int64_t version, std::string_view event) {
      Check(batch.Put(EventKey(aggregate, version).whole(), event));
      if (batch.Count() < 1000) return;
      Check(db_->Write(bulk, &batch));
      batch.Clear();
    });
    Check(db_->CompactRange({}, nullptr, nullptr));
  }

  void SetDurability(Durability durability) override {
    write_options_.sync = durability == Durability::kPowerLoss;
  }

  bool Append(size_t aggregate, int64_t& version, std::string_view event) override {
    const EventKey key(aggregate, version + 1);
    const std::lock_guard lock(locks_[aggregate % locks_.size()]);
    rocksdb::PinnableSlice existing;
    const rocksdb::Status found = db_->Get({}, db_->DefaultColumnFamily(), key.whole(), &existing);
    if (found.ok()) return false;
    if (!found.IsNotFound()) Check(found);
    Check(db_->Put(write_options_, key.whole(), event));
    ++version;
    return true;
  }

  size_t Load(size_t aggregate) override {
    rocksdb::ReadOptions options;
    options.prefix_same_as_start = true;
    const std::unique_ptr<rocksdb::Iterator> events(db_->NewIterator(options));
    size_t bytes = 0;
    for (events->Seek(EventKey(aggregate).whole()); events->Valid(); events->Next())
      bytes += Touch(events->value().data(), events->value().size());
    return bytes;
  }

 private:
  static rocksdb::Options Options() {
    rocksdb::BlockBasedTableOptions tables;
    tables.block_cache = rocksdb::NewLRUCache(size_t{256} << 20);
    tables.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    rocksdb::Options options;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
    options.prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(kIdBytes));
    return options;
  }

  RocksDb db_;
  rocksdb::WriteOptions write_options_;
  std::array<std::mutex, 1024> locks_;
};

class SqliteAggregates final : public AggregateStore {
 public:
  SqliteAggregates(size_t aggregates, bool clustered) {
    db_.Execute("PRAGMA cache_size=-262144");
    db_.Execute(clustered ? "CREATE TABLE events(id BLOB, version INTEGER, event BLOB, "
                            "PRIMARY KEY(id, version)) WITHOUT ROWID"
                          : "CREATE TABLE events(id BLOB, version INTEGER, event BLOB, "
                            "UNIQUE(id, version))");
    insert_ = db_.Prepare("INSERT INTO events VALUES(?, ?, ?)");
    select_ = db_.Prepare("SELECT event FROM events WHERE id = ? ORDER BY version");
    db_.Execute("BEGIN");
    Fill(aggregates, [&](size_t aggregate, int64_t version, std::string_view event) {
      Require(Insert(aggregate, version, event), "a new event to be inserted");
    });
    db_.Execute("COMMIT; PRAGMA wal_checkpoint(RESTART)");
  }

  void SetDurability(Durability durability) override { db_.SetDurability(durability); }

  bool Append(size_t aggregate, int64_t& version, std::string_view event) override {
    const std::lock_guard lock(mutex_);
    if (!Insert(aggregate, version + 1, event)) return false;
    ++version;
    return true;
  }

  size_t Load(size_t aggregate) override {
    const EventKey key(aggregate);
    sqlite3_bind_blob64(select_.get(), 1, key.id().data(), kIdBytes, nullptr);
    size_t bytes = 0;
    while (sqlite3_step(select_.get()) == SQLITE_ROW) {
      const auto* const event = static_cast<const char*>(sqlite3_column_blob(select_.get(), 0));
      bytes += Touch(event, static_cast<size_t>(sqlite3_column_bytes(select_.get(), 0)));
    }
    sqlite3_reset(select_.get());
    return bytes;
  }

 private:
  bool Insert(size_t aggregate, int64_t version, std::string_view event) {
    const EventKey key(aggregate);
    sqlite3_bind_blob64(insert_.get(), 1, key.id().data(), kIdBytes, nullptr);
    sqlite3_bind_int64(insert_.get(), 2, version);
    sqlite3_bind_blob64(insert_.get(), 3, event.data(), event.size(), nullptr);
    const int inserted = sqlite3_step(insert_.get());
    if (inserted != SQLITE_CONSTRAINT) db_.Check(inserted, SQLITE_DONE);
    sqlite3_reset(insert_.get());
    return inserted == SQLITE_DONE;
  }

  Sqlite db_{Durability::kProcessCrash};
  Sqlite::Statement insert_;
  Sqlite::Statement select_;
  std::mutex mutex_;
};

}  // namespace

std::unique_ptr<AggregateStore> NewInlogAggregates(size_t aggregates, size_t batch_records) {
  return std::make_unique<InlogAggregates>(aggregates, batch_records);
}

std::unique_ptr<AggregateStore> NewRocksDbAggregates(size_t aggregates) {
  return std::make_unique<RocksDbAggregates>(aggregates);
}

std::unique_ptr<AggregateStore> NewSqliteAggregates(size_t aggregates, bool clustered) {
  return std::make_unique<SqliteAggregates>(aggregates, clustered);
}

}  // namespace inlog::bench
