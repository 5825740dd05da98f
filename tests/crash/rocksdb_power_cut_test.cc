// Real RocksDB, as the engine configures it, on the in-memory disk, which tears, drops and reorders
// the sectors that were not synced. RocksDB has threads of its own, so a seed does not replay
// exactly.
#include <unistd.h>

#include <thread>

#include "core/open.h"
#include "crash/workload.h"
#include "env/rocksdb/store.h"
#include "env/scoped_runtime.h"
#include "env/store_rows.h"
#include "inlog/status_macros.h"
#include "inlog/testing/gtest.h"
#include "support/must.h"
#include "support/status.h"
#include "support/store_choice_disk.h"
#include "testing/mount.h"

namespace inlog::test {
namespace {

using internal::OpenMode;
using internal::StoreRows;
using internal::StoreSize;
using testing::DiskOp;

class RocksDbDisk final : public StoreChoiceDisk {
 public:
  RocksDbDisk(std::shared_ptr<Disk> files, uint64_t buffer_bytes)
      : StoreChoiceDisk(std::move(files)), buffer_bytes_(buffer_bytes) {}

  absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& directory,
                                                   OpenMode mode) override {
    return internal::OpenRocksDbStore({files_, directory, StoreSize::kSmall, buffer_bytes_}, mode);
  }
  absl::StatusOr<std::unique_ptr<Store>> OpenLargeStore(const std::string& directory,
                                                        OpenMode mode) override {
    return internal::OpenRocksDbStore({files_, directory, StoreSize::kLarge, buffer_bytes_}, mode);
  }

 private:
  const uint64_t buffer_bytes_;
};

// One disk, and the processes that use it in turn.
class FailingMachine {
 public:
  explicit FailingMachine(uint64_t seed)
      : rng(seed),
        disk_(std::make_shared<internal::MemoryDisk>(internal::MemoryDisk::Options{.seed = seed},
                                                     std::make_shared<internal::Trace>())) {}

  // Starts a process that is killed, or loses power, within so many changes to the disk.
  internal::Env Boot(int64_t changes_max) {
    disk_->Fence();
    disk_->Heal("");
    const auto crash = rng.OneIn(5) ? internal::DiskFault::kKill : internal::DiskFault::kPowerCut;
    disk_->CrashAt(crash, {.op = DiskOp::kChange, .skip = rng.Between(0, changes_max)});
    auto runtime = std::make_shared<internal::ScopedRuntime>(scheduler_, nullptr, "");
    const auto on_crash = [runtime](bool /*power_cut*/) {
      runtime->Cancel(MakeError(Reason::kKilled, "it crashed"));
    };
    return {runtime,
            std::make_shared<RocksDbDisk>(
                std::make_shared<internal::Mount>(disk_, scheduler_, on_crash), buffer_bytes_)};
  }
  internal::Env BootForGood() { return Boot(int64_t{1} << 60); }

  std::string RandomBytes(int64_t size_max) {
    std::string bytes(static_cast<size_t>(rng.Between(0, size_max)), '\0');
    for (size_t i = 0; i < bytes.size(); i += 7) bytes[i] = static_cast<char>(rng.Next());
    return bytes;
  }

  internal::Rng rng;

 private:
  // The least that a budget gives makes tables, compactions and new MANIFESTs common.
  const uint64_t buffer_bytes_ = rng.OneIn(4) ? internal::kStoreBufferBytesMax : 64 << 10;
  const std::shared_ptr<Scheduler> scheduler_ = internal::NewPosixScheduler();
  const std::shared_ptr<internal::MemoryDisk> disk_;
};

void CutPowerUnderAStore(uint64_t seed, StoreSize size) {
  FailingMachine machine(seed);
  internal::Rng& rng = machine.rng;
  StoreRows acknowledged;
  // What the rows are if the call that the last crash interrupted took effect.
  StoreRows in_doubt;
  for (int life = 0; life <= 12; ++life) {
    const internal::Env env =
        life < 12 ? machine.Boot(rng.OneIn(3) ? 60 : 300) : machine.BootForGood();
    const OpenMode mode =
        life < 12 && rng.OneIn(12) ? OpenMode::kReplace : OpenMode::kCreateIfMissing;
    const absl::StatusOr<std::unique_ptr<Store>> store =
        size == StoreSize::kSmall ? env.disk->OpenStore("/store", mode)
                                  : env.disk->OpenLargeStore("/store", mode);
    if (mode == OpenMode::kReplace && !store.ok()) {
      // Either the emptying or the last write is in doubt. The next open settles both.
      const auto settled =
          Must(machine.BootForGood().disk->OpenStore("/store", OpenMode::kCreateIfMissing));
      const StoreRows found = Must(internal::ReadAllRows(*settled));
      ASSERT_TRUE(found.empty() || found == acknowledged || found == in_doubt);
      acknowledged = in_doubt = found;
      continue;
    }
    if (mode == OpenMode::kReplace) acknowledged = in_doubt = {};
    const absl::StatusOr<StoreRows> found =
        store.ok() ? internal::ReadAllRows(**store) : store.status();
    if (!found.ok()) {
      ASSERT_FALSE(env.scheduler->status().ok()) << found.status();
      continue;
    }
    ASSERT_OK((*store)->LossAtOpen());
    ASSERT_TRUE(*found == acknowledged || *found == in_doubt) << "in life " << life;
    for (in_doubt = *found; life < 12;) {
      acknowledged = in_doubt;
      std::vector<StoreWrite> writes(static_cast<size_t>(rng.Between(1, 4)));
      for (StoreWrite& write : writes) {
        write.key = std::to_string(rng.Below(40));
        if (!rng.OneIn(5)) write.value = machine.RandomBytes(rng.OneIn(6) ? 70'000 : 1500);
      }
      internal::ApplyWrites(writes, in_doubt);
      if (!(*store)->Write(writes).ok()) break;
    }
  }
}

TEST(RocksDbPowerCut, TheMetadataStoreOpensWithAllThatWasAcknowledged) {
  testing::ForEachSeed({.count = CrashSeeds(60)},
                       [](uint64_t seed) { CutPowerUnderAStore(seed, StoreSize::kSmall); });
}

TEST(RocksDbPowerCut, AnApplicationsStoreOpensWithAllThatWasAcknowledged) {
  testing::ForEachSeed({.count = CrashSeeds(60)},
                       [](uint64_t seed) { CutPowerUnderAStore(seed, StoreSize::kLarge); });
}

// Counts up in a record, a commit, a setting and a store, until the process crashes.
class Counting {
 public:
  absl::Status Run(Engine& engine, int32_t brokers, FailingMachine& machine, int64_t steps) {
    INLOG_RETURN_IF_ERROR(
        engine.admin().CreateTopicIfAbsent({.name = "t", .replication_factor = brokers}));
    INLOG_ASSIGN_OR_RETURN(const auto producer, engine.NewProducer());
    INLOG_ASSIGN_OR_RETURN(const auto consumer, engine.NewConsumer({.group = "g"}));
    INLOG_ASSIGN_OR_RETURN(const auto store, engine.runtime().OpenStore("s"));
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, engine.admin().DescribeTopic("t"));
    INLOG_ASSIGN_OR_RETURN(const auto commit, consumer->Committed({"t", 0}));
    INLOG_ASSIGN_OR_RETURN(const auto row, store->Get("count"));
    EXPECT_GE(topic.partitions[0].offsets.end, count_);
    EXPECT_GE(commit ? commit->offset : 0, count_);
    EXPECT_GE(std::stoll(row.value_or("0")), count_);
    const auto setting = topic.settings.find("max.message.bytes");
    EXPECT_GE(setting == topic.settings.end() ? 0 : std::stoll(setting->second) - 9000, count_);
    EXPECT_NE(ReasonOf(engine.Health()), Reason::kCorruption) << engine.Health();

    for (; steps > 0; --steps, ++count_) {
      const int64_t next = count_ + 1;
      INLOG_RETURN_IF_ERROR(producer->Append({.topic = "t", .value = "v"}).status());
      INLOG_RETURN_IF_ERROR(consumer->Commit({{{"t", 0}, next, machine.RandomBytes(4000)}}));
      INLOG_RETURN_IF_ERROR(store->Write({{{"count", std::to_string(next)}}}));
      INLOG_RETURN_IF_ERROR(
          engine.admin().AlterTopic("t", {{"max.message.bytes", std::to_string(9000 + next)}}));
    }
    return absl::OkStatus();
  }

 private:
  int64_t count_ = 0;
};

TEST(RocksDbPowerCut, AnEngineOpensByItselfWithAllThatWasAcknowledged) {
  testing::ForEachSeed({.count = CrashSeeds(20)}, [](uint64_t seed) {
    FailingMachine machine(seed);
    const int32_t brokers = seed % 2 == 0 ? 1 : 3;
    Counting counting;
    for (int life = 0; life <= 8; ++life) {
      const internal::Env env = life < 8 ? machine.Boot(300 * brokers) : machine.BootForGood();
      const absl::StatusOr<std::unique_ptr<Engine>> engine =
          internal::OpenEngine({.directory = "/data", .brokers = brokers}, env);
      const absl::Status ran = engine.ok()
                                   ? counting.Run(**engine, brokers, machine, life < 8 ? 1000 : 1)
                                   : engine.status();
      // Taking the disk's lock waits until a crash that is under way has cancelled the runtime.
      env.disk->List("/").IgnoreError();
      ASSERT_TRUE(ran.ok() || !env.scheduler->status().ok()) << ran;
    }
  });
}

}  // namespace
}  // namespace inlog::test

// RocksDB sleeps for a second after each failed flush, and nearly every crash here fails one. The
// program's own definition comes before the C library's, and no test calls it.
// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" int usleep(useconds_t micros) {
  std::this_thread::sleep_for(std::chrono::microseconds(micros == 1'000'000 ? 100 : micros));
  return 0;
}
