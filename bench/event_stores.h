// The same event store on inlog, RocksDB and SQLite. Each starts with five events of 100 bytes for
// each aggregate, which were written one version at a time over all aggregates.
#pragma once

#include <memory>
#include <string_view>

#include "fixtures.h"

namespace inlog::bench {

inline constexpr size_t kEventsPerAggregate = 5;
inline constexpr size_t kEventBytes = 100;

// Aggregates are named by numbers, and have ids of 16 characters.
class AggregateStore {
 public:
  virtual ~AggregateStore() = default;

  virtual void SetDurability(Durability durability) = 0;
  // The version that the aggregate had after the filling.
  virtual int64_t FirstVersion(size_t /*aggregate*/) const { return kEventsPerAggregate - 1; }
  // Appends if the aggregate is at `version`, and then advances `version`. Safe from any thread.
  virtual bool Append(size_t aggregate, int64_t& version, std::string_view event) = 0;
  // Reads every event of the aggregate, and returns their bytes.
  virtual size_t Load(size_t aggregate) = 0;
};

// A topic of one partition with a key index. It is filled with batches of this many records.
std::unique_ptr<AggregateStore> NewInlogAggregates(size_t aggregates, size_t batch_records = 1);
// Keys of id and version, Bloom filters on the id, a cache of 256 MiB, and 1,024 striped locks.
std::unique_ptr<AggregateStore> NewRocksDbAggregates(size_t aggregates);
// A table with a unique id and version. `clustered` makes it WITHOUT ROWID, which loads faster and
// appends slower.
std::unique_ptr<AggregateStore> NewSqliteAggregates(size_t aggregates, bool clustered);

}  // namespace inlog::bench
