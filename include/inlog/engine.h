// The embedded cluster: a directory, and the threads that look after it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/admin.h"
#include "inlog/cluster.h"
#include "inlog/event.h"
#include "inlog/metrics.h"
#include "inlog/operations.h"

namespace inlog {

struct EngineOptions {
  // An inlog directory, an empty one, or a path to create. One that inlog creates is private to the
  // process's user. What inlog writes in it is no more open than the directory is at Open, and
  // belongs to its owner.
  std::string directory{};
  // If false, a directory that is missing or empty fails with kNotFound.
  bool create_if_missing = true;
  // Looks at a directory that exists without locking or changing it, and follows it as other
  // engines open, write and close it. While one runs, this one shows what that one does, some tens
  // of milliseconds later; while none does, what the next would find. It wakes a few dozen times a
  // second to look. Whatever would write fails with kReadOnly, as does joining a group.
  bool read_only = false;
  // Creates an unknown topic when it is first written or subscribed to, like `topic_template`
  // (whose name is ignored).
  bool auto_create_topics = false;
  TopicSpec topic_template{};
  // How long after a write the engine syncs kProcessCrash topics, and notes how far every log is
  // synced. It bounds what a power cut can take from such a topic, and what recovery must read.
  absl::Duration sync_interval = absl::Seconds(1);
  // Runs on the engine's delivery thread, also for what Open found.
  std::function<void(const Event& event)> on_event{};

  // The most disk that all brokers together may use: at least 1 MiB, and 512 KiB for each broker; 0
  // means no limit. Writes are refused, or make room, from nine tenths of it on: see the topic
  // setting disk.budget.policy.
  int64_t disk_budget_bytes = 0;
  // How often retention and compaction are looked into, besides whenever a segment's worth has been
  // written.
  absl::Duration cleaning_interval = absl::Seconds(10);
  // The most that compaction keeps in memory for keys, at 20 bytes each; 1 KiB or more. A log with
  // more takes several passes.
  size_t compaction_memory_bytes = size_t{256} << 20;

  // How many brokers a new directory gets, up to 64; 0 means 1. The layout is remembered, so later
  // opens may leave these two out. Asking for more brokers than there are is an error.
  int32_t brokers = 0;
  // A directory for each broker, in place of "<directory>/broker-<id>". Given again later, they say
  // where brokers have moved to, or bring back a cluster whose `directory` was lost.
  std::vector<std::string> broker_directories{};
  // A follower that has not caught up with its leader for this long leaves the in-sync set. With
  // several brokers, one whose disk has not answered for this long, and for at least a second, is
  // taken offline. It starts again by itself when the disk answers.
  absl::Duration replica_lag_max = absl::Seconds(30);
  // With several brokers, each reads all of its logs this often and this fast, to find damage while
  // another replica still has the records. absl::InfiniteDuration() turns that off.
  absl::Duration scrub_interval = absl::Hours(24);
  int64_t scrub_bytes_per_second = int64_t{32} << 20;
  // Opens although most brokers' directories are gone, from whatever the rest hold. Changes and
  // records that only the missing ones had are lost, even if they come back. It also opens
  // metadata that has lost its last changes, as it is. No effect otherwise.
  bool open_without_majority = false;
  // A directory on NFS, SMB, CephFS or AFS is refused with kUnsupported, since its lock may not
  // keep other machines out. Set this only if no other machine will ever open it.
  bool allow_network_filesystem = false;
};

struct BrokerDescription {
  BrokerId id = 0;
  std::string directory{};
  // OK while it runs; otherwise why it does not.
  absl::Status status{};
};

// Safe to call from any thread. It opens no socket, installs no signal handler, prints nothing and
// uses no CPU while idle. Two engines in one process share nothing.
class Engine : public Cluster {
 public:
  // Locks the directory and, after a crash, recovers it. A directory that is locked, of a newer
  // format or someone else's is refused (kDirectoryLocked, kUnsupportedFormat, kForeignDirectory)
  // and left untouched; the first of these names the process that has it.
  static absl::StatusOr<std::unique_ptr<Engine>> Open(EngineOptions options);

  // Refuses new calls, finishes the Sends and commits under way, ends every wait, joins the
  // threads, syncs everything and unlocks the directory. Returns an error if something could not be
  // synced, or if a Send outside a transaction failed, and neither a callback nor a Flush has said
  // so. The destructor calls it too. Not to be called from a callback, or a task of runtime().
  virtual absl::Status Close() = 0;

  // Hands the broker's partitions over to other replicas, then syncs and closes its logs. Its copy
  // of the metadata goes on. Every broker starts when the engine is opened. Both do nothing if the
  // broker is in that state already.
  virtual absl::Status StopBroker(BrokerId id) = 0;
  // Recovers its logs and returns. It then catches up and rejoins the in-sync sets, but takes no
  // leadership that another broker has. Fails if its directory is missing or empty.
  virtual absl::Status StartBroker(BrokerId id) = 0;
  // `directory` is empty or does not exist; "" means "<the engine's>/broker-<id>". The new broker
  // gets replicas of new topics, and those that are moved to it.
  absl::StatusOr<BrokerId> AddBroker() { return AddBroker(""); }
  virtual absl::StatusOr<BrokerId> AddBroker(const std::string& directory) = 0;
  // Starts a broker that is not running on an empty directory, which it fills from the others. ""
  // means the path that it had. Partitions that had no other replica start again, empty.
  absl::Status RebuildBroker(BrokerId id) { return RebuildBroker(id, ""); }
  virtual absl::Status RebuildBroker(BrokerId id, const std::string& directory) = 0;
  // Does not wait for a broker that is starting or stopping, which counts as not running.
  virtual std::vector<BrokerDescription> DescribeBrokers() = 0;
  // Waits until every replica on a running broker is in sync and every move is complete.
  virtual absl::Status AwaitInSync(absl::Duration timeout) = 0;
  // Reads every running replica in full, now, and heals what it can. Returns the first damage that
  // no replica could make good.
  virtual absl::Status Scrub() = 0;

  // Applies the topic's retention and compaction now, to every running replica, and returns when
  // that is done. Compaction then takes in the newest records too, unless min.compaction.lag.ms
  // holds them. An empty `topic` means all.
  virtual absl::Status Clean(std::string_view topic) = 0;

  // These three also work on a read-only engine, and hold up no writer.
  //
  // Copies the topics, committed offsets and transactions as they are at one moment during the
  // call, and the stores of runtime() as they were before it. `directory` is empty or does not
  // exist, and gets all of the brokers. Only the process's user can read the copy, and opening it
  // is the restore. Durable on return. After
  // kCorruption the copy is whole but for the offsets that the error names, which could not be
  // read; after any other error, or a crash, there is none that can be opened.
  absl::Status Backup(const std::string& directory) { return Backup(directory, nullptr); }
  virtual absl::Status Backup(const std::string& directory,
                              const ProgressCallback& on_progress) = 0;
  // Reads every batch and index of every running replica, and every store. Changes nothing. Damage
  // is in the report; an error means that the check could not be made.
  absl::StatusOr<VerifyReport> Verify() { return Verify({}); }
  virtual absl::StatusOr<VerifyReport> Verify(const VerifyOptions& options) = 0;
  // Writes the partition's records as a partition directory for Kafka, durably. `directory` is
  // empty or does not exist, and is left so after an error.
  absl::StatusOr<TransferReport> Export(const TopicPartition& partition,
                                        const std::string& directory) {
    return Export(partition, directory, nullptr);
  }
  virtual absl::StatusOr<TransferReport> Export(const TopicPartition& partition,
                                                const std::string& directory,
                                                const ProgressCallback& on_progress) = 0;

  // Takes time by the partitions, and reads no file. A read-only engine counts only its own reads.
  virtual EngineMetrics Metrics() = 0;
  // OK, or the first disk failure, lost broker or unhealed damage seen since Open.
  virtual absl::Status Health() const = 0;
  // The last 256 events, oldest first.
  virtual std::vector<Event> RecentEvents() const = 0;
};

}  // namespace inlog
