// The graph of operators that an Application runs.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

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
  // timestamp. A negative event time fails the record.
  template <typename K, typename V, typename F = std::nullptr_t>
  Stream<K, V> ReadStream(const TypedTopic<K, V>& topic, F timestamp = nullptr) {
    return Stream<K, V>(Read(topic, Extracting<V>(std::move(timestamp)), /*table=*/false));
  }

  // The latest value of each key, in a store that is named "<topic>-table" by default. A null value
  // deletes its key and a null key is dropped, whatever the serdes. `timestamp` gets the value as a
  // std::optional.
  template <typename K, typename V, typename F = std::nullptr_t>
  Table<Bare<K>, Bare<V>> ReadTable(const TypedTopic<K, V>& topic, StoreOptions<Bare<V>> store = {},
                                    F timestamp = nullptr) {
    if (store.name.empty()) store.name = topic.name() + "-table";
    const internal::Flow flow =
        Read(topic, Extracting<std::optional<Bare<V>>>(std::move(timestamp)), /*table=*/true);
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
  internal::Flow Read(const TypedTopic<K, V>& topic, internal::Extractor timestamp, bool table) {
    return internal::AddSource(graph_,
                               {topic.name(), internal::MakeCodec(topic.keys()),
                                internal::MakeCodec(topic.values()), std::move(timestamp), table});
  }

  std::shared_ptr<internal::Graph> graph_ = internal::NewGraph();
};

}  // namespace inlog::streams
