// A topology and its inputs, drawn from a seed, with the results that a batch evaluation gives.
#pragma once

#include <set>

#include "inlog/streams.h"
#include "streams/batch.h"
#include "testing/rng.h"

namespace inlog::test {

class DrawnQuery {
 public:
  using Topic = TypedTopic<std::string, int64_t>;

  struct Input {
    std::string topic;
    int32_t partition;
    std::string key;
    // Null deletes a table's key.
    batch::Number value;
    int64_t time_ms;
  };

  explicit DrawnQuery(uint64_t seed);

  const streams::Topology& topology() const { return topology_; }
  // In the order in which to write them. Each partition is in order within every operator's grace.
  // The last record of each topic is in only one partition. It closes all windows, and has no
  // result.
  const std::vector<Input>& inputs() const { return inputs_; }

  void CreateTopics(Admin& admin, int32_t replication_factor = 1) const;
  static absl::Status Write(Producer& producer, const Input& input);
  // Fails the test unless each output topic has what the batch evaluation gives.
  void ExpectResults(Cluster& cluster) const;

 private:
  // What may be assumed of the order in which records arrive. Each includes those before it.
  enum class Order : uint8_t {
    kWithinGrace,
    // Only operators have delayed them, so a lookup needs no grace.
    kDelayed,
    kByTime,
    kByDistinctTimes,
  };
  struct Stream {
    streams::Stream<std::string, int64_t> handle;
    batch::Events events;
    Order order;
    // The topics that it comes from, as bits.
    unsigned topics;
  };
  struct Table {
    streams::Table<std::string, int64_t> handle;
    batch::History history;
    // Otherwise only the last rows of the history are right.
    bool changes_on_time;
    unsigned topics;
  };

  void DrawInputs();
  template <typename T>
  T Pick(const std::vector<T>& all) {
    // Recent ones are likelier, which makes long chains.
    return all[all.size() - 1 - std::min(rng_.Below(all.size()), rng_.Below(all.size()))];
  }
  absl::Duration DrawGrace() {
    return absl::Milliseconds(disorder_ms_ + (rng_.OneIn(3) ? rng_.Between(1, 9) : 0));
  }

  static Stream Rekeyed(const Stream& in);
  void AddStateless();
  void AddWindows();
  void AddStreamJoin();
  void AddLookup();
  void AddAggregate();
  void AddDerivedTable();
  void AddTableJoin();

  internal::Rng rng_;
  const int32_t partitions_ = static_cast<int32_t>(rng_.Between(1, 4));
  const int64_t disorder_ms_ = rng_.OneIn(3) ? rng_.Between(1, 8) : 0;
  streams::Topology topology_;
  std::set<std::string> input_topics_;
  std::vector<Input> inputs_;
  std::vector<Stream> streams_;
  std::vector<Table> tables_;
};

}  // namespace inlog::test
