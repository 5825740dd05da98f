// The embedded cluster: a data directory, and the threads that serve and maintain it.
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
  // An existing inlog directory, an empty directory, or a path to create. A directory that inlog
  // creates is private to the process's user. Files that inlog writes belong to the directory's
  // owner, and grant no more access than the directory did at Open.
  std::string directory{};
  // If false, a directory that is missing or empty fails with kNotFound.
  bool create_if_missing = true;
  // Reads an existing directory without locking or changing it, and keeps following it as other
  // engines open, write and close it. While another engine has the directory, this engine shows
  // that engine's state some tens of milliseconds later. Otherwise it shows what the next Open
  // would find after recovery. It checks for changes a few dozen times a second. Calls that would
  // write, and joining a group, fail with kReadOnly.
  bool read_only = false;
  // Creates an unknown topic when it is first written to or subscribed to. The new topic is made
  // from `topic_template`, whose name is ignored.
  bool auto_create_topics = false;
  TopicSpec topic_template{};
  // How long after a write the engine syncs kProcessCrash topics and stores every log's recovery
  // point (how far the log is synced). A shorter interval means that a power cut loses fewer
  // records from such topics, and that recovery has less to read.
  absl::Duration sync_interval = absl::Seconds(1);
  // Called for each event, routine or not, including the events of recovery during Open. The calls
  // come one at a time, on a callback thread. This sends them to Abseil's log:
  //
  //   .on_event = [](const inlog::Event& event) { LOG(LEVEL(event.severity)) << event; }
  std::function<void(const Event& event)> on_event{};

  // The most disk space that all brokers together may use; 0 means no limit. It must be at least 1
  // MiB, and at least 512 KiB for each broker. At 90% of the budget, a write is refused or waits
  // for old segments to be deleted, as the topic setting disk.budget.policy says.
  int64_t disk_budget_bytes = 0;
  // How often the engine checks for retention and compaction work. It also checks whenever a
  // segment's worth of bytes has been written.
  absl::Duration cleaning_interval = absl::Seconds(10);
  // The most memory that compaction uses for keys, at 20 bytes for each key; at least 1 KiB. A log
  // with more keys than fit is compacted in several passes.
  size_t compaction_memory_bytes = size_t{256} << 20;

  // How many brokers a new directory gets, up to 64; 0 means 1. The layout is stored, so later
  // opens may omit `brokers` and `broker_directories`. Asking an existing directory for more
  // brokers than it has is an error.
  int32_t brokers = 0;
  // A directory for each broker, in place of "<directory>/broker-<id>". Pass them to a later Open
  // to say where brokers have moved, or to restore a cluster whose `directory` was lost. Open
  // fails with kForeignDirectory if another directory, such as the original of a copy, still uses
  // one of the brokers.
  std::vector<std::string> broker_directories{};
  // A follower that has not caught up with its leader for this long leaves the in-sync set. With
  // several brokers, a broker whose disk has not answered for this long, and for at least a second,
  // is taken offline. The broker restarts automatically when its disk answers.
  absl::Duration replica_lag_max = absl::Seconds(30);
  // With several brokers, each broker reads all of its logs this often and at this rate, to find
  // damage while another replica still has the records. An interval of absl::InfiniteDuration()
  // turns scrubbing off.
  absl::Duration scrub_interval = absl::Hours(24);
  int64_t scrub_bytes_per_second = int64_t{32} << 20;
  // Opens the cluster from the remaining brokers even if a majority of the brokers' directories is
  // gone. Changes and records that only the missing brokers had are lost, even if those brokers
  // come back. This also accepts metadata that has lost its latest changes. It has no effect on a
  // healthy cluster.
  bool open_without_majority = false;
  // A directory on NFS, SMB, CephFS or AFS is refused with kUnsupported, since its lock may not
  // keep other machines out. Set this only if no other machine will ever open it.
  bool allow_network_filesystem = false;

  // Lets other processes use the directory through this engine: see OpenOrAttach. The engine then
  // listens on the Unix socket "inlog.sock" in `directory`, and serves only users who may write to
  // that directory.
  bool allow_attaching = false;
  // How long Open waits while another process holds the directory. If this is positive, or if
  // `allow_attaching` is set, Open also asks that process to hand the directory over. An `inlog`
  // command does so, and Open then waits for it whatever this timeout is.
  absl::Duration lock_timeout = absl::ZeroDuration();
};

struct AttachOptions {
  // Whether this process may hold the directory. If false, OpenOrAttach and later calls fail with
  // kNotFound while no other process holds it.
  bool may_hold = true;
  // Gives the directory up when a process without this setting asks for it, and then attaches to
  // that process. Set it in a tool, so that a service never has to wait for the tool.
  bool hands_over = false;
  // How long a call waits for a holder that shows no sign of life, or for a holder that allows
  // attaching after the previous one has gone. The call then fails with kDisconnected or
  // kDirectoryLocked. A later call works again once there is a holder that answers.
  absl::Duration timeout = absl::Seconds(10);
};

struct BrokerDescription {
  BrokerId id = 0;
  std::string directory{};
  // OK while the broker is running; otherwise the reason why it is not.
  absl::Status status{};
};

// Safe to call from any thread. An engine installs no signal handler, prints nothing, and opens no
// socket unless its options ask for one. Unless it is read-only, it uses no CPU while idle. Engines
// in one process share only their allowance of descriptors and mappings, and two threads for
// RocksDB. docs/embedding.md says what happens at a fork, at exit and when memory runs out.
class Engine : public Cluster {
 public:
  // Locks the directory and, after a crash, recovers it. Open leaves the directory untouched and
  // fails if another engine has locked it (kDirectoryLocked, naming that process), if it has a
  // newer format (kUnsupportedFormat), or if its files are not inlog's (kForeignDirectory).
  static absl::StatusOr<std::unique_ptr<Engine>> Open(EngineOptions options);
  // Opens the directory with `allow_attaching` set if no process holds it, and otherwise attaches
  // to the holder, which then carries out this engine's calls with its own options. Fails with
  // kDirectoryLocked if the holder does not allow attaching, with kNotAuthorized if this user may
  // not write to the directory, and with kUnsupported if the holder is another version of inlog.
  //
  // When the holder closes, one attached process opens the directory and the others attach to it.
  // Producers and consumers go on, and no record is lost or repeated. If the holder dies instead,
  // the writes that it had not answered fail with kDisconnected and MayBeWritten(), and members of
  // groups resume at their commits. docs/attaching.md has the details and the limits.
  static absl::StatusOr<std::unique_ptr<Engine>> OpenOrAttach(EngineOptions options,
                                                              const AttachOptions& attach = {});
  // The process that holds `directory`, such as "process 4242 (orders)". Nothing if there is none.
  // This neither locks the directory nor disturbs that process.
  static std::optional<std::string> HolderOf(const std::string& directory);

  // Refuses new calls, finishes the Sends and commits in progress, ends every wait, joins the
  // threads, syncs everything and unlocks the directory. The destructor calls Close too, and a
  // repeated call returns the first call's result.
  //
  // Returns an error if something could not be synced, or if a Send outside a transaction failed
  // and no callback or Flush has reported the failure. Close waits for callbacks and for the tasks
  // of runtime(), such as handlers. So from one of those it fails with kMisuse and does nothing,
  // and the destructor stops the process with a message.
  //
  // Closing needs a little memory. If there is none at all, Close fails with kOutOfResources and
  // can be called again, and the destructor leaves the engine in memory with its directory locked.
  virtual absl::Status Close() = 0;

  // Hands the broker's partitions over to other replicas, then syncs and closes its logs. The
  // broker's copy of the metadata is still kept up to date. Does nothing if the broker is already
  // stopped. The stop is not remembered: Open starts every broker.
  virtual absl::Status StopBroker(BrokerId id) = 0;
  // Returns once the broker has recovered its logs. The broker then catches up and rejoins the
  // in-sync sets, but does not take leadership from another broker. Does nothing if the broker is
  // already running. Fails if its directory is missing or empty.
  virtual absl::Status StartBroker(BrokerId id) = 0;
  // `directory` must be empty or not exist; "" means "<the engine's directory>/broker-<id>". The
  // new broker gets replicas of new topics, and replicas that are moved to it.
  absl::StatusOr<BrokerId> AddBroker() { return AddBroker(""); }
  virtual absl::StatusOr<BrokerId> AddBroker(const std::string& directory) = 0;
  // Starts a broker that is not running on an empty directory, and fills that directory from the
  // other brokers. "" means the broker's previous path. Partitions that had no other replica start
  // again with no records.
  absl::Status RebuildBroker(BrokerId id) { return RebuildBroker(id, ""); }
  virtual absl::Status RebuildBroker(BrokerId id, const std::string& directory) = 0;
  // Does not wait for a broker that is starting or stopping, and reports it as not running.
  virtual std::vector<BrokerDescription> DescribeBrokers() = 0;
  // Waits until every replica on a running broker is in sync and every move is complete.
  virtual absl::Status AwaitInSync(absl::Duration timeout) = 0;
  // Reads every running replica in full, now, and heals damage from other replicas. Returns the
  // first damage that could not be healed.
  virtual absl::Status Scrub() = 0;

  // Applies the topic's retention and compaction now, to every running replica, and returns when
  // both are done. This compaction includes the newest records too, unless min.compaction.lag.ms
  // protects them. An empty `topic` means all topics.
  virtual absl::Status Clean(std::string_view topic) = 0;

  // Backup, Verify and Export also work on a read-only engine, and do not block writers.
  //
  // Copies the topics, committed offsets and transactions as they are at one moment during the
  // call. Each store of runtime() is copied as it was shortly before that moment. `directory`
  // receives all of the brokers. It must be missing, empty, or an earlier backup of this cluster
  // that was never opened for writing; otherwise the call fails with kForeignDirectory. An earlier
  // backup is replaced, and only what has changed is copied. The copy is durable on return, and
  // only the process's user can read it. To restore, open the copy.
  //
  // If records are damaged or a partition is offline, the call fails with kCorruption, and the copy
  // is complete except for the offsets that the error names. If the earlier backup has those
  // records, it is kept instead, and the call fails with kIoError. Any other failure, or a crash,
  // leaves the earlier backup or the new one, whole. A first backup then leaves no copy that can be
  // opened.
  absl::Status Backup(const std::string& directory) { return Backup(directory, nullptr); }
  virtual absl::Status Backup(const std::string& directory,
                              const ProgressCallback& on_progress) = 0;
  // Reads every batch and index of every running replica, and every store. Changes nothing. Damage
  // is in the report; an error means that the check could not be made.
  absl::StatusOr<VerifyReport> Verify() { return Verify({}); }
  virtual absl::StatusOr<VerifyReport> Verify(const VerifyOptions& options) = 0;
  // Writes the partition's records as a partition directory for Kafka, which is durable on return.
  // `directory` must be empty or not exist. After an error, what was written there is removed.
  absl::StatusOr<TransferReport> Export(const TopicPartition& partition,
                                        const std::string& directory) {
    return Export(partition, directory, nullptr);
  }
  virtual absl::StatusOr<TransferReport> Export(const TopicPartition& partition,
                                                const std::string& directory,
                                                const ProgressCallback& on_progress) = 0;

  // Takes time in proportion to the number of partitions, and reads one record for each partition
  // in which a group lags. A read-only engine counts only its own reads.
  virtual EngineMetrics Metrics() = 0;
  // OK, or the first disk failure, lost broker or unhealed damage seen since Open. Or
  // kOutOfResources, if the engine ran out of memory and has stopped.
  virtual absl::Status Health() const = 0;
  // The last 256 warnings and errors, oldest first. With kInfo, the last 256 events of any kind.
  std::vector<Event> RecentEvents() const { return RecentEvents(absl::LogSeverity::kWarning); }
  virtual std::vector<Event> RecentEvents(absl::LogSeverity severity_min) const = 0;
};

}  // namespace inlog
