// The default durability, with keys that spread the records over many partitions.
#include "keyed.h"

#include "absl/strings/str_cat.h"
#include "fixtures.h"
#include "jvm_peers.h"
#include "peers.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr const char* kOnePartition = "one partition";
constexpr Workload kSingle{.durability = Durability::kPowerLoss};

Contender Appending(const char* name, Spread spread, int64_t calls) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kPowerLoss, spread.partitions);
    WriteToEachPartition(bed, spread.partitions);
    TimeKeyedCalls(state, kSingle, spread.threads, [&](std::span<const Record> records) {
      Must(bed.producer().Append(records.front()));
    });
    RequireTotalRecords(bed, calls + spread.partitions);
  };
  return {name, calls, run};
}

Contender Peer(const char* name, KeyedPeer append, Workload workload, size_t threads,
               int64_t calls) {
  return {name, calls, [=](benchmark::State& state) { append(state, workload, threads); }};
}

Row AppendRow(int32_t width) {
  constexpr int64_t kCalls = 32'000;
  const auto threads = static_cast<size_t>(width);
  const Spread spread{.partitions = width, .threads = threads};
  return {
      .name = absl::StrCat("keyed/append-", width),
      .title = absl::StrCat("Keyed Append, 100 B, kPowerLoss, ", width, " threads and partitions"),
      .contenders =
          WithJvmPeers({Appending("inlog", spread, kCalls),
                        Appending(kOnePartition, {.threads = threads}, kCalls),
                        Peer("RocksDB", AppendKeyedToRocksDb, kSingle, threads, kCalls / 2),
                        Peer("SQLite", AppendKeyedToSqlite, kSingle, threads, 1600)},
                       {.workload = kSingle, .keyed = spread}, {{kKafkaBroker, 3200}}),
      .comparisons = WithRatios({{kRate, "inlog", kOnePartition, AtLeast(0.75), AtLeast(1)},
                                 {kRate, "inlog", "RocksDB", AtLeast(1.5), AtLeast(3)}},
                                {"SQLite", kKafkaBroker}),
  };
}

const Registration append_16(AppendRow(16));
const Registration append_64(AppendRow(64));

constexpr size_t kSentRecords = 2'000'000;

Contender Sending(const char* name, int32_t partitions) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kPowerLoss, partitions);
    WriteToEachPartition(bed, partitions);
    KeyedSource source(kSingle);
    WarmMemory(2 * kSentRecords * kSingle.StoredBytes());
    for (auto _ : state) {
      for (size_t i = 0; i < kSentRecords; ++i) Must(bed.producer().Send(source.Next().front()));
      Must(bed.producer().Flush());
    }
    RequireTotalRecords(bed, int64_t{kSentRecords} + partitions);
    SetRate(state, kSentRecords);
  };
  return {name, 1, run};
}

// `share` holds the targets for inlog's rate as a share of its rate on one partition.
Row SendRow(int32_t partitions, std::optional<Comparison> share = std::nullopt) {
  // RocksDB and SQLite cannot write without waiting, so they get about a megabyte for each sync.
  constexpr Workload kBulk{.records = 10'000, .durability = Durability::kPowerLoss};
  std::vector<Contender> contenders = {Sending("inlog", partitions)};
  std::vector<Comparison> targets;
  if (share) {
    contenders.push_back(Sending(kOnePartition, 1));
    targets.push_back(*share);
  }
  contenders.push_back(Peer("RocksDB", AppendKeyedToRocksDb, kBulk, 1, 20));
  contenders.push_back(Peer("SQLite", AppendKeyedToSqlite, kBulk, 1, 20));
  // The broker takes more than a minute for each round on a thousand partitions.
  std::vector<JvmEntry> jvm_peers;
  if (partitions < 1000) jvm_peers.push_back({kKafkaBroker, partitions == 1 ? 500'000 : 50'000});
  return {
      .name = absl::StrCat("keyed/send-", partitions),
      .title = absl::StrCat("Keyed Send, 100 B, kPowerLoss, ", partitions,
                            partitions == 1 ? " partition" : " partitions"),
      .contenders = WithJvmPeers(std::move(contenders),
                                 {.kind = JvmJob::Kind::kSend,
                                  .workload = kSingle,
                                  .keyed = Spread{.partitions = partitions}},
                                 jvm_peers),
      .comparisons = WithRatios(std::move(targets), {"RocksDB", "SQLite", kKafkaBroker}),
  };
}

Comparison ShareOfOnePartition(double must, double goal) {
  return {kRate, "inlog", kOnePartition, AtLeast(must), AtLeast(goal)};
}

const Registration send_1(SendRow(1));
const Registration send_64(SendRow(64, ShareOfOnePartition(0.75, 0.9)));
const Registration send_1000(SendRow(1000, ShareOfOnePartition(0.4, 0.6)));

}  // namespace
}  // namespace inlog::bench
