// Running a topology.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/cluster.h"
#include "inlog/result.h"
#include "inlog/streams/metrics.h"
#include "inlog/streams/query.h"
#include "inlog/streams/topology.h"

namespace inlog::streams {

enum class Guarantee : uint8_t {
  // Outputs, state and offsets are committed in one transaction.
  kExactlyOnce,
  // Outputs are visible before the commit, and can be written again after a failure. Each input
  // still changes the state exactly once.
  kAtLeastOnce,
};

struct Failure {
  enum class Outcome : uint8_t {
    // Everything before the failed record is committed, and the record itself had no effect. Other
    // tasks continue. The record is tried again when the task next starts.
    kTaskStopped,
    // The record went to the dead-letter topic and had no other effect. Its task continues.
    kDeadLettered,
    // The cluster or a store failed. After a pause, the thread restarts from its last commit.
    kRetrying,
    // Records were deleted before they were read, and the task continues after them.
    kRecordsGone,
    // A window that the record belongs to had closed, or a lookup and a table's change came in the
    // wrong order. So a result may be wrong. The record went to the late topic, if there is one.
    // Its
    // task continues.
    kLate,
  };

  Outcome outcome = Outcome::kRetrying;
  // Set if the failure concerns one partition or one record.
  std::optional<TopicPartition> partition{};
  std::optional<Offset> offset{};
  absl::Status error{};

  // A sentence for a person.
  std::string ToString() const;
};

struct ApplicationOptions {
  // The name of the group, and the prefix of the topics and stores that the application creates. It
  // follows the rules for a topic's name. Instances with the same id share the work, and must have
  // the same topology.
  std::string id{};
  // 1 to 1024. Each thread is a member of the group.
  int32_t threads = 1;
  Guarantee guarantee = Guarantee::kExactlyOnce;
  // How long work may stay uncommitted, checked between records. Must be less than
  // `transaction_timeout`.
  absl::Duration commit_interval = absl::Milliseconds(100);
  // The topic for records that fail. It must exist, and the topology must not read it. The records
  // get the headers that inlog/listener.h lists. Empty: a record that fails stops its task.
  std::string dead_letter_topic{};
  // Called for every failure, on any of the application's threads. Exceptions from it are ignored.
  std::function<void(const Failure& failure)> on_failure{};

  // How many bytes of store rows each thread may cache. A full cache is committed and emptied.
  size_t cache_bytes = size_t{64} << 20;
  // For the topics that the application creates. Unset: the greatest among its input topics.
  std::optional<int32_t> replication_factor{};
  // How often committed records are deleted from repartition topics. Stop also deletes them.
  absl::Duration purge_interval = absl::Seconds(30);

  // Makes the members static, so that a restarted instance takes over at once from one that died.
  // The id must be unique among the instances, and stay the same across restarts. If it is empty
  // and an instance dies while the cluster keeps running, the instance's tasks wait for the two
  // timeouts below.
  std::string instance_id{};
  absl::Duration session_timeout = absl::Seconds(45);
  absl::Duration transaction_timeout = absl::Minutes(1);

  // Start accepts any change to what these stores hold, and records the new meaning. List a store
  // only if its old rows are still right, as after renaming a C++ type. Remove it from the list
  // after that start, or later changes to it are not checked either.
  std::vector<std::string> compatible_stores{};

  // Like `dead_letter_topic`, for late records. Empty: they are only reported.
  std::string late_topic{};
  // How long a record waits for a partition that has nothing left to read. A record that is written
  // within this time after one with a later event time in another partition is still in order.
  // Results can come up to twice this time later. If another application writes an input, this must
  // be longer than that application takes to pass a record on.
  absl::Duration max_idle = absl::Milliseconds(250);
  // A record that would move the stream time of windows fails if its event time is further than
  // this ahead of both the wall clock and its partition's earlier records.
  absl::Duration max_time_ahead = absl::Hours(1);
};

// One running instance of a topology. Safe to call from any thread. It may outlive its cluster.
// Closing the cluster stops the application without a final commit, so call Stop first.
class Application {
 public:
  // Checks the topology against the cluster, creates any missing changelog and repartition topics,
  // and starts the threads, which come from the cluster's runtime. The topology is copied, so it
  // need not outlive the call. A new application reads its topics from the beginning.
  //
  // Fails with kInvalidArgument, and changes nothing, if the topology would misread the state that
  // an earlier one has left, if it would lose or misread records that wait in a repartition topic,
  // or if a changelog was deleted. See docs/streams-operations.md.
  static Result<std::unique_ptr<Application>> Start(Cluster& cluster, const Topology& topology,
                                                    ApplicationOptions options);

  // Calls Stop with no timeout. From one of the application's own threads that cannot work, so
  // the destructor then stops the process with a message.
  virtual ~Application() = default;

  // Returns OK once every record that was in the input topics at the time of the call is processed
  // and committed, by any instance. That includes the records that they cause in topics which the
  // topology both writes and reads. This instance's stores then show the results.
  //
  // Fails with kTimedOut, or as soon as one of this instance's tasks has stopped or a thread has
  // failed five times in a row. If the topology has a loop, the call needs a moment at which the
  // loop's topics get no new records, so steady writes to them make it time out.
  virtual absl::Status WaitUntilCaughtUp(absl::Duration timeout) = 0;

  // Returns OK once every task has been assigned, and those of this instance have restored their
  // stores. Queries then work until the next rebalance. It does not wait for unprocessed input, and
  // fails as WaitUntilCaughtUp does.
  virtual absl::Status WaitUntilRestored(absl::Duration timeout) = 0;

  // OK, or what needs attention: a stopped task, a thread that is retrying, records that were
  // deleted before they were read, or that the application has stopped. It is kLateRecord for ten
  // minutes after a late record that no late topic has kept.
  virtual absl::Status Health() const = 0;

  // How many late records this instance has seen since it started. A record is late if one
  // of its windows or sessions had closed, if a join of streams may have given up a match for it,
  // or if it came out of turn in a join of a stream and a table. It counts once for each such
  // operator. A record that is processed again after a failed commit is counted again.
  virtual int64_t LateRecords() const = 0;

  virtual ApplicationMetrics Metrics() const = 0;

  // Finishes the records in progress, commits and leaves the group. OK means that everything
  // processed is committed. The application's own threads must pass a timeout of zero; any other
  // timeout gives kMisuse. After kMisuse or kTimedOut the stop continues in the background.
  virtual absl::Status Stop(absl::Duration timeout) = 0;

  // A reader of all the store's partitions, or of just one. Fails with kInvalidArgument unless the
  // topology has a store of this name, kind and types.
  template <typename K, typename V>
  absl::StatusOr<StoreReader<K, V>> QueryStore(std::string_view name,
                                               std::optional<int32_t> partition = {}) const {
    return Reader<StoreReader<K, V>>({name, partition, typeid(K), typeid(V), false});
  }
  template <typename K, typename V>
  absl::StatusOr<WindowReader<K, V>> QueryWindows(std::string_view name,
                                                  std::optional<int32_t> partition = {}) const {
    return Reader<WindowReader<K, V>>({name, partition, typeid(K), typeid(V), true});
  }

  // For implementations.
  struct Wanted {
    std::string_view store;
    std::optional<int32_t> partition;
    const std::type_info& key;
    const std::type_info& value;
    bool windows;
  };

 private:
  virtual absl::StatusOr<std::shared_ptr<const internal::Query>> NewQuery(
      const Wanted& wanted) const = 0;

  template <typename R>
  absl::StatusOr<R> Reader(const Wanted& wanted) const {
    absl::StatusOr<std::shared_ptr<const internal::Query>> query = NewQuery(wanted);
    if (!query.ok()) return query.status();
    return R(*std::move(query));
  }
};

}  // namespace inlog::streams
