#include "env/rocksdb/process_state.h"

#include <pthread.h>
#include <rocksdb/db.h>
#include <rocksdb/file_checksum.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <unordered_map>

#include "base/check.h"
#include "base/process.h"

// rocksdb::PeriodicTaskScheduler::Default(), which is in no public header. Null if the library has
// no such function.
extern "C" [[gnu::weak]] char* RocksDbTimer() asm("_ZN7rocksdb21PeriodicTaskScheduler7DefaultEv");

namespace inlog::internal {
namespace {

// Counts the threads that are inside some code, and can keep more from entering. It has no mutex
// and no destructor, so it works during a fork and during exit().
class Gate {
 public:
  void Enter() {
    for (++inside_; closers_ > 0; ++inside_) {
      Leave();
      while (closers_ > 0) usleep(kPollMicros);
    }
  }
  void Leave() { --inside_; }

  // Gives up after two seconds, because a thread may be inside a call to a disk that hangs.
  void CloseAndWait() {
    ++closers_;
    for (int polls = 0; inside_ > 0 && polls < 2'000'000 / kPollMicros; ++polls)
      usleep(kPollMicros);
  }
  void Open() { --closers_; }
  bool is_closed() const { return closers_ > 0; }
  void Reset() { inside_ = closers_ = 0; }

 private:
  static constexpr int kPollMicros = 500;

  std::atomic<int> inside_{0};
  std::atomic<int> closers_{0};
};

constinit Gate calls;
constinit Gate opens_and_closes;
// Set on the thread that runs exit(), which must never wait at `calls`.
constinit thread_local bool is_exiting_thread = false;

// All databases share one timer, whose thread no option turns off. A child process inherits the
// timer without its thread. It would hang in the timer's destructor at exit(), and could hang when
// it opens a database. RocksDB offers no way to reset the timer, so the child overwrites it with
// the bytes that it had before its first use.
class UnusedTimer {
 public:
  // The timer's size is not public. Its last member is an empty hash table, whose first word points
  // at its own last word. If no such table is found, nothing is saved.
  [[gnu::no_sanitize("address")]] void Save() {
    if (RocksDbTimer == nullptr) return;
    constexpr size_t kTableWords = sizeof(std::unordered_map<int, int>) / sizeof(void*);
    auto* const timer = reinterpret_cast<void**>(RocksDbTimer());
    for (size_t end = kTableWords; end <= words_.size() && timer_ == nullptr; ++end) {
      if (timer[end - kTableWords] != static_cast<void*>(&timer[end - 1])) continue;
      timer_ = timer;
      size_ = end;
    }
    std::copy_n(timer, size_, words_.begin());
  }
  void Restore() const { std::copy_n(words_.begin(), size_, timer_); }

 private:
  void** timer_ = nullptr;
  size_t size_ = 0;
  std::array<void*, 64> words_{};
};

constinit UnusedTimer unused_timer;

// RocksDB creates many globals at their first use, and exit() destroys globals in the reverse order
// of their creation. So this creates them before any global of the program, which can then still
// use and close an engine in its destructor.
[[gnu::constructor(102)]] void PrepareRocksDb() {
  rocksdb::Options options;
  options.file_checksum_gen_factory = rocksdb::GetFileChecksumGenCrc32cFactory();
  options.table_factory->ValidateOptions(options, options).PermitUncheckedError();
  rocksdb::GetRocksBuildProperties();
  unused_timer.Save();

  const auto in_child = [] {
    calls.Reset();
    opens_and_closes.Reset();
    unused_timer.Restore();
  };
  INLOG_CHECK(pthread_atfork([] { opens_and_closes.CloseAndWait(); },
                             [] { opens_and_closes.Open(); }, in_child) == 0);
  INLOG_CHECK(std::atexit([] {
                RaiseExitStage(ExitStage::kAbandoning);
                is_exiting_thread = true;
                calls.CloseAndWait();
              }) == 0);
}

}  // namespace

UsingRocksDb::UsingRocksDb() {
  if (is_exiting_thread) StopProcess("a store was used after exit() had destroyed RocksDB");
  calls.Enter();
}

UsingRocksDb::~UsingRocksDb() { calls.Leave(); }

void UsingRocksDb::SleepIfExiting() {
  if (!calls.is_closed()) return;
  calls.Leave();
  calls.Enter();
}

OpeningOrClosingRocksDb::OpeningOrClosingRocksDb() { opens_and_closes.Enter(); }
OpeningOrClosingRocksDb::~OpeningOrClosingRocksDb() { opens_and_closes.Leave(); }

void ResetRocksDbTimer() {
  opens_and_closes.CloseAndWait();
  unused_timer.Restore();
  opens_and_closes.Open();
}

}  // namespace inlog::internal
