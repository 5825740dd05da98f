// The graph of operators that an Application runs.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "inlog/streams/internal/flow.h"
#include "inlog/streams/stream.h"
#include "inlog/streams/table.h"
#include "inlog/typed_topic.h"

namespace inlog::streams {

// Building a topology never fails; Application::Start reports the first mistake. Only one thread at
// a time may use a topology and its handles (streams and tables). A topology may read each topic
// only once, but the resulting handle can be used any number of times.
class Topology {
 public:
  Topology() = default;
  Topology(Topology&&) = default;
  Topology& operator=(Topology&&) = default;

  // `timestamp(value)` or `timestamp(const RecordView&)` gives a record's event time, in
  // milliseconds since the Unix epoch. Without that function, the event time is the record's own
  // timestamp. A negative event time fails the record. The function may be called more than once
  // for a record.
  template <typename K, typename V, typename F = std::nullptr_t>
  Stream<K, V> ReadStream(const TypedTopic<K, V>& topic, F timestamp = nullptr) {
    return Stream<K, V>(
        internal::AddSource(graph_, SourceOf(topic, Extracting<V>(std::move(timestamp)))));
  }

  // The records of several topics, in the order of their event times. The topics need not be
  // partitioned alike, so the stream is repartitioned before it is grouped or joined.
  template <typename K, typename V, typename F = std::nullptr_t>
  Stream<K, V> ReadStreams(const std::vector<TypedTopic<K, V>>& topics, F timestamp = nullptr) {
    std::vector<internal::Source> sources;
    sources.reserve(topics.size());
    for (const TypedTopic<K, V>& topic : topics)
      sources.push_back(SourceOf(topic, Extracting<V>(timestamp)));
    return Stream<K, V>(internal::AddSources(graph_, std::move(sources)));
  }

  // Like ReadStreams, for every topic whose whole name matches the name of `pattern`, which is a
  // regular expression in RE2's syntax. A new topic is found within five seconds, and is read from
  // its beginning. Left out are the topics that the topology names, and the application's own. A
  // topic that matches several patterns goes to the first. A processor with a store needs
  // Repartition before it.
  template <typename K, typename V, typename F = std::nullptr_t>
  Stream<K, V> ReadMatching(const TypedTopic<K, V>& pattern, F timestamp = nullptr) {
    internal::Source source = SourceOf(pattern, Extracting<V>(std::move(timestamp)));
    source.pattern = true;
    return Stream<K, V>(internal::AddSources(graph_, {std::move(source)}));
  }

  // Like ReadTable, but every instance reads all partitions, so that a stream can look up any key
  // without repartitioning. The topic should be compacted: each instance reads all of it again at
  // its start, before it processes any record. A lookup finds at least what was in the topic when
  // the stream's record was read. It takes no account of event time.
  template <typename K, typename V>
  GlobalTable<Bare<K>, Bare<V>> ReadGlobalTable(const TypedTopic<K, V>& topic,
                                                std::string store = {},
                                                Storage storage = Storage::kRocksDb) {
    if (store.empty()) store = topic.name() + "-table";
    return {graph_, internal::AddGlobalTable(*graph_, SourceOf(topic, nullptr),
                                             {std::move(store), storage})};
  }

  // The latest value of each key, in a store that is named "<topic>-table" by default. A null value
  // deletes its key and a null key is dropped, whatever the serdes. `timestamp` gets the value as a
  // std::optional.
  template <typename K, typename V, typename F = std::nullptr_t>
  Table<Bare<K>, Bare<V>> ReadTable(const TypedTopic<K, V>& topic, StoreOptions<Bare<V>> store = {},
                                    F timestamp = nullptr) {
    if (store.name.empty()) store.name = topic.name() + "-table";
    internal::Source source =
        SourceOf(topic, Extracting<std::optional<Bare<V>>>(std::move(timestamp)));
    source.table = true;
    const internal::Flow flow = internal::AddSource(graph_, std::move(source));
    return Table<Bare<K>, Bare<V>>(internal::AddTable(flow, internal::Choose(store, flow.values)));
  }

  // Adds a store for processors. All processors that name the store run in the same task for each
  // partition, and share the store.
  template <typename K, typename V>
  void AddStore(const StoreOptions<V>& store, const std::optional<Serde<K>>& keys = {}) {
    static_assert(!internal::kNullable<K> && !internal::kNullable<V>, "a store holds no nulls");
    internal::AddStore(*graph_, keys ? internal::MakeCodec(*keys) : internal::DefaultCodec<K>(),
                       internal::Choose(store, nullptr));
  }

  // Describe the sub-topologies and their operators, topics and stores, as text or as a Mermaid
  // chart.
  std::string Describe() const;
  std::string ToMermaid() const;

  const internal::Graph& graph() const { return *graph_; }

 private:
  template <typename V, typename F>
  static internal::Extractor Extracting([[maybe_unused]] F timestamp) {
    if constexpr (std::is_null_pointer_v<F>) {
      return nullptr;
    } else {
      return [timestamp = std::move(timestamp)]([[maybe_unused]] const RecordView& record,
                                                [[maybe_unused]] const void* value) mutable {
        if constexpr (std::is_invocable_v<F&, const V&>) {
          return int64_t{internal::Call(timestamp, internal::As<V>(value))};
        } else {
          return int64_t{internal::Call(timestamp, record)};
        }
      };
    }
  }

  template <typename K, typename V>
  static internal::Source SourceOf(const TypedTopic<K, V>& topic, internal::Extractor timestamp) {
    return {topic.name(), internal::MakeCodec(topic.keys()), internal::MakeCodec(topic.values()),
            std::move(timestamp)};
  }

  std::shared_ptr<internal::Graph> graph_ = internal::NewGraph();
};

}  // namespace inlog::streams
