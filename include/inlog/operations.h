// Checking and repairing a directory, and exchanging partitions with Kafka. docs/operations.md is
// the manual. The memory that these operations use does not grow with the size of a log.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/admin.h"
#include "inlog/types.h"

namespace inlog {

// Reports the progress of a long operation about every megabyte, on the thread that started the
// operation. The total is an estimate. Returning false cancels the operation, which fails with
// kClosed. May be null.
using ProgressCallback = std::function<bool(uint64_t done_bytes, uint64_t total_bytes)>;

// One problem that Verify or Repair found.
struct Finding {
  enum class Kind : uint8_t {
    kRecords,         // `offsets` cannot be read from this replica.
    kStrayBytes,      // A segment has bytes that belong to no offset. No record is affected.
    kDerivedFile,     // An index, or another file that can be made again, is wrong or missing.
    kReplicasDiffer,  // This replica and the leader are both sound, and differ at `offsets`.
    kUnavailable,     // A broker, a partition or a file could not be read at all.
    kUnknownLog,      // A broker has a log that the metadata does not know.
    kStore,           // The metadata, or a store of the application's, is damaged.
  };

  Kind kind = Kind::kRecords;
  std::optional<TopicPartition> partition{};
  // 0 if the finding is not about a single broker.
  BrokerId broker = 0;
  // The offsets affected. For stray bytes or an index, these are the whole segment's offsets.
  std::optional<OffsetRange> offsets{};
  // Whether Repair can fix the problem without losing data.
  bool repairable = false;
  // A whole sentence for a person, with the partition, file and byte named.
  std::string message{};
};

struct VerifyOptions {
  // Empty: all topics, and the stores.
  std::string topic{};
  // Decodes every record. If false, only compressed batches are decoded, and other batches are
  // checked by their checksums.
  bool decode = false;
  ProgressCallback on_progress{};
};

struct VerifyReport {
  // What was read and found intact. Batches, records and bytes are counted once for each replica.
  int64_t partitions = 0;
  int64_t replicas = 0;
  int64_t batches = 0;
  int64_t records = 0;
  uint64_t bytes = 0;
  // Empty if all is well.
  std::vector<Finding> findings{};
  // Facts that are useful but are not damage, such as a torn write that the next Open will cut.
  std::vector<std::string> notes{};
};

struct RepairOptions {
  std::string directory{};
  // Needed only if cluster.layout is lost and the brokers are not in `directory`.
  std::vector<std::string> broker_directories{};
  // As EngineOptions::open_without_majority.
  bool without_majority = false;
  // Gives up the offsets that no replica can read, so that consumers skip them without an error.
  // Other offsets do not change, and the damaged bytes are kept in a file beside the segment.
  bool give_up = false;
  // Limits checking, healing and giving up to this topic. Empty: all.
  std::string topic{};
  ProgressCallback on_progress{};
  // These two are as in EngineOptions.
  bool allow_network_filesystem = false;
  absl::Duration lock_timeout = absl::ZeroDuration();
};

struct LostRange {
  TopicPartition partition{};
  OffsetRange offsets{};

  friend bool operator==(const LostRange&, const LostRange&) = default;
};

struct RepairReport {
  // What was done, a sentence each.
  std::vector<std::string> actions{};
  std::vector<LostRange> given_up{};
  // What is still wrong. Empty if all is well.
  std::vector<Finding> remaining{};
};

// Heals damaged replicas, and saves whatever is readable in damaged metadata and stores. Lost
// metadata is rebuilt from the logs: topics and their records come back, but settings and committed
// offsets do not.
//
// Fails with kDirectoryLocked if an engine holds the directory. All changes are durable on return.
// After a crash during Repair, run it again. An error's message lists what was done before the
// error.
absl::StatusOr<RepairReport> Repair(const RepairOptions& options);

// What ImportPartition or Engine::Export copied.
struct TransferReport {
  OffsetRange offsets{};
  // Without transaction markers.
  int64_t records = 0;
  uint64_t bytes = 0;
  // A sentence for each way in which the copy differs from its source, such as an open transaction
  // that is aborted in the copy.
  std::vector<std::string> notes{};
};

struct ImportOptions {
  // Created if it is missing or empty.
  std::string directory{};
  // The partition must never have been written to. Its topic is created or grown if necessary.
  TopicPartition partition{};
  // A partition's directory as Kafka writes it. It is only read.
  std::string source{};
  // These two are used only if the topic has to be created.
  int32_t replication_factor = 1;
  Settings settings{};
  ProgressCallback on_progress{};
  // These two are as in EngineOptions.
  bool allow_network_filesystem = false;
  absl::Duration lock_timeout = absl::ZeroDuration();
};

// Imports a Kafka partition's records, keeping their offsets, gaps and timestamps. The records are
// durable on return. After an error or a crash, the partition has all of the records or none.
//
// Fails with kUnsupportedFormat for a message format older than 2, with kCorruption for a damaged
// batch, and with kDirectoryLocked if an engine holds the directory.
absl::StatusOr<TransferReport> ImportPartition(const ImportOptions& options);

// As the flags of kafka-dump-log.
struct DumpOptions {
  // A line for each record as well as for each batch.
  bool deep_iteration = false;
  // Like `deep_iteration`, and also prints keys and values.
  bool print_data = false;
  // These two check an index instead of listing it. The first checks the index alone, and the
  // second checks it against its segment.
  bool index_sanity_check = false;
  bool verify_index_only = false;
  // Stops before a batch that would go past this many bytes of a segment.
  std::optional<int64_t> max_bytes{};
};

// Calls `print` with each line that kafka-dump-log prints for a .log, .index, .timeindex or
// .txnindex file, without the newline. Keys and values are not escaped. Stops if `print` returns an
// error. If the file is damaged, prints everything readable and then fails with kCorruption. Does
// not lock the directory.
absl::Status DumpFile(const std::string& path, const DumpOptions& options,
                      const std::function<absl::Status(std::string_view line)>& print);

}  // namespace inlog
