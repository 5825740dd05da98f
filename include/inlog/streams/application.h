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

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/cluster.h"
#include "inlog/streams/query.h"
#include "inlog/streams/topology.h"

namespace inlog::streams {

enum class Guarantee : uint8_t {
  // Outputs, state and offsets are committed in one transaction.
  kExactlyOnce,
  // Outputs are visible without waiting for the commit, and are written again after a failure.
  // State is still exact.
  kAtLeastOnce,
};

struct Failure {
  enum class Outcome : uint8_t {
    // All before the record is committed, and nothing of it. The other tasks go on. It is tried
    // again when the task next starts.
    kTaskStopped,
    // The record had no other effect, and its task goes on.
    kDeadLettered,
    // The cluster or a store failed. The thread goes back to its last commit, after a pause.
    kRetrying,
    // Records were deleted before they were read, and the task goes on after them.
    kRecordsGone,
  };

  Outcome outcome = Outcome::kRetrying;
  // Where the failure has them.
  std::optional<TopicPartition> partition{};
  std::optional<Offset> offset{};
  absl::Status error{};

  // A sentence for a person.
  std::string ToString() const;
};

struct ApplicationOptions {
  // Names the group, and begins the names of the topics and stores that the application makes. It
  // has the characters of a topic's name. Instances with one id share the work, and must have the
  // same topology.
  std::string id{};
  // 1 to 1024. Each is a member of the group.
  int32_t threads = 1;
  Guarantee guarantee = Guarantee::kExactlyOnce;
  // How long work may stay uncommitted. It is checked between records.
  absl::Duration commit_interval = absl::Milliseconds(100);
  // An existing topic, which the topology does not read, for the records that fail. They get the
  // headers that inlog/listener.h lists. Empty: such a record stops its task.
  std::string dead_letter_topic{};
  // Hears of every failure, on any of the application's threads. What it throws is ignored.
  std::function<void(const Failure& failure)> on_failure{};

  // What each thread may hold of its stores' rows. A full cache is committed and emptied.
  size_t cache_bytes = size_t{64} << 20;
  // For the topics that it creates. Unset: the greatest among those that it reads.
  std::optional<int32_t> replication_factor{};
  // How often repartition topics drop what is committed. They also do so at Stop.
  absl::Duration purge_interval = absl::Seconds(30);

  // Unique among the instances, and the same after a restart, which then takes over at once from
  // one that died. It makes the members static. Empty: an instance that dies while its cluster goes
  // on holds up its tasks for these two timeouts.
  std::string instance_id{};
  absl::Duration session_timeout = absl::Seconds(45);
  absl::Duration transaction_timeout = absl::Minutes(1);
};

// Safe to call from any thread. It may outlive its cluster, whose closing stops it without a last
// commit.
class Application {
 public:
  // Checks the topology against the cluster, creates the changelog and repartition topics that are
  // missing, and starts the threads, which come from the cluster's runtime. It takes a copy of the
  // topology. A new application reads its topics from the start.
  static absl::StatusOr<std::unique_ptr<Application>> Start(Cluster& cluster,
                                                            const Topology& topology,
                                                            ApplicationOptions options);

  // Stops, however long that takes. Not to be called from one of its own threads.
  virtual ~Application() = default;

  // OK once all that was in the input topics at the call is processed and committed, by any
  // instance, with all that follows from it through the topics that the topology both writes and
  // reads. This instance's stores then show it. Fails with kTimedOut, or as soon as one of this
  // instance's tasks has stopped or a thread has failed five times in a row. With a loop, it needs
  // a moment at which the loop's topics get nothing new.
  virtual absl::Status WaitUntilCaughtUp(absl::Duration timeout) = 0;

  // OK, or what needs attention: a task that has stopped, a thread that is retrying, records that
  // were gone, or that the application has stopped.
  virtual absl::Status Health() const = 0;

  // How many records this instance has dropped since it started, because every window or session
  // that they belong to had closed, or that came to a join of streams after their window and its
  // grace. One that is processed again after a failed commit counts again.
  virtual int64_t LateRecords() const = 0;

  // Lets the records in hand finish, commits and leaves the group. OK: all that was processed is
  // committed. One of its own threads passes a timeout of zero, or gets kMisuse. After that or
  // kTimedOut the stop goes on in the background.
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
