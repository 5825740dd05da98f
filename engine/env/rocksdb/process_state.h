// Protects RocksDB's global state, which was not made for a process that forks, or that exits while
// a database is open.
#pragma once

namespace inlog::internal {

// Create one around each call into RocksDB. Near the end of exit(), RocksDB's globals are
// destroyed. That first waits for these objects, and a thread that then creates one sleeps until
// the process has ended.
class UsingRocksDb {
 public:
  UsingRocksDb();
  UsingRocksDb(const UsingRocksDb&) = delete;
  UsingRocksDb& operator=(const UsingRocksDb&) = delete;
  ~UsingRocksDb();

  // For long work, on a thread that has such an object: sleeps here if exit() is waiting for it.
  static void SleepIfExiting();
};

// Create one around opening or closing a database, which takes global locks of RocksDB. A fork
// waits for these objects, so that the child does not find such a lock held.
class OpeningOrClosingRocksDb {
 public:
  OpeningOrClosingRocksDb();
  OpeningOrClosingRocksDb(const OpeningOrClosingRocksDb&) = delete;
  OpeningOrClosingRocksDb& operator=(const OpeningOrClosingRocksDb&) = delete;
  ~OpeningOrClosingRocksDb();
};

// Call this after RocksDB has failed to start its timer's thread. The timer then believes that the
// thread runs, and would end the process when it tries to join that thread. The caller must have no
// OpeningOrClosingRocksDb.
void ResetRocksDbTimer();

}  // namespace inlog::internal
