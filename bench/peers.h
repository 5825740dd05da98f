// RocksDB and SQLite used as a log: a record's offset is its key, or the start of its key.
#pragma once

#include <benchmark/benchmark.h>

#include "fixtures.h"

namespace inlog::bench {

// Each iteration stores the workload's records atomically, at its durability.
void AppendToRocksDb(benchmark::State& state, const Workload& workload);
void AppendToSqlite(benchmark::State& state, const Workload& workload);

// The same with keyed records, and with the iterations shared among `threads`.
void AppendKeyedToRocksDb(benchmark::State& state, const Workload& workload, size_t threads);
void AppendKeyedToSqlite(benchmark::State& state, const Workload& workload, size_t threads);
using KeyedPeer = decltype(&AppendKeyedToRocksDb);

// Each iteration reads one record of 100 bytes, in a scan from the start.
void ScanRocksDb(benchmark::State& state);
void ScanSqlite(benchmark::State& state);

}  // namespace inlog::bench
