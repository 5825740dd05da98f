// Looking after a directory: checking and repairing it, and exchanging partitions with Kafka.
// docs/operations.md has the whole story. Memory does not grow with the size of a log.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/admin.h"
#include "inlog/types.h"

namespace inlog {

// Hears how far long work has come, every megabyte or so, on the thread that asked for the work.
// The total is an estimate. Returning false ends the work with kClosed. May be null.
using ProgressCallback = std::function<bool(uint64_t done_bytes, uint64_t total_bytes)>;

// One thing that is wrong.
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
  // 0 if it is about no one broker.
  BrokerId broker = 0;
  // For stray bytes and an index, those of the whole segment.
  std::optional<OffsetRange> offsets{};
  // Whether Repair can put it right without giving anything up.
  bool repairable = false;
  // A whole sentence for a person, with the partition, file and byte named.
  std::string message{};
};

struct VerifyOptions {
  // Empty: all topics, and the stores.
  std::string topic{};
  // Decodes every record. Without this, only compressed batches are decoded, and the others are
  // judged by their checksums.
  bool decode = false;
  ProgressCallback on_progress{};
};

struct VerifyReport {
  // What was read and found sound. Each replica's batches, records and bytes count.
  int64_t partitions = 0;
  int64_t replicas = 0;
  int64_t batches = 0;
  int64_t records = 0;
  uint64_t bytes = 0;
  // Empty if all is well.
  std::vector<Finding> findings{};
  // What is no damage but worth knowing, such as a torn write that the next open will cut.
  std::vector<std::string> notes{};
};

struct RepairOptions {
  std::string directory{};
  // Needed only if cluster.layout is lost and the brokers are not in `directory`.
  std::vector<std::string> broker_directories{};
  // As EngineOptions::open_without_majority.
  bool without_majority = false;
  // Gives up the offsets that no replica can read: consumers then pass over them without an error.
  // Other offsets stay as they are, and the damaged bytes are kept in a file beside the segment.
  bool give_up = false;
  // Limits checking, healing and giving up to this topic. Empty: all.
  std::string topic{};
  ProgressCallback on_progress{};
  // As in EngineOptions.
  bool allow_network_filesystem = false;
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

// Heals what can be healed, and saves what can be read of damaged metadata and stores. What the
// metadata has lost is filled in from the logs: topics and their records come back, but not
// settings and committed offsets. Needs the directory to itself, or fails with kDirectoryLocked.
// All is durable on return, and after a crash it must be run again. An error's message lists what
// was done before it.
absl::StatusOr<RepairReport> Repair(const RepairOptions& options);

// What ImportPartition or Engine::Export copied.
struct TransferReport {
  OffsetRange offsets{};
  // Without transaction markers.
  int64_t records = 0;
  uint64_t bytes = 0;
  // A sentence for each way in which the copy departs from its source, such as a transaction that
  // was open and is aborted in the copy.
  std::vector<std::string> notes{};
};

struct ImportOptions {
  // Created if it is missing or empty.
  std::string directory{};
  // Must never have been written to. The topic is created or grown to have it.
  TopicPartition partition{};
  // A partition's directory as Kafka writes it. It is only read.
  std::string source{};
  // These two are for a topic that has to be created.
  int32_t replication_factor = 1;
  Settings settings{};
  ProgressCallback on_progress{};
  // As in EngineOptions.
  bool allow_network_filesystem = false;
};

// Copies a Kafka partition's records in with their offsets, gaps and timestamps. A message format
// older than 2 fails with kUnsupportedFormat and a damaged batch with kCorruption. After an error
// or a crash the partition has all of the records or none. Needs the directory to itself, or fails
// with kDirectoryLocked. Durable on return.
absl::StatusOr<TransferReport> ImportPartition(const ImportOptions& options);

// As the flags of kafka-dump-log.
struct DumpOptions {
  // A line for each record as well as for each batch.
  bool deep_iteration = false;
  // The same, with keys and values.
  bool print_data = false;
  // These two check an index and do not list it: on its own, and against its segment.
  bool index_sanity_check = false;
  bool verify_index_only = false;
  // Stops before a batch that would go past this many bytes of a segment.
  std::optional<int64_t> max_bytes{};
};

// Gives `print` each line that kafka-dump-log prints for a .log, .index, .timeindex or .txnindex
// file, without its newline. Keys and values are in it as they are. Stops at an error from `print`.
// If the file is damaged, fails with kCorruption after printing all that can be read. Takes no
// lock.
absl::Status DumpFile(const std::string& path, const DumpOptions& options,
                      const std::function<absl::Status(std::string_view line)>& print);

}  // namespace inlog
