// A stream: a sequence of independent records.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "inlog/streams/internal/flow.h"
#include "inlog/streams/processor.h"
#include "inlog/typed_topic.h"

namespace inlog::streams {

template <typename K, typename V>
class Table;
template <typename K, typename V>
class Grouped;

// Where a join of two streams, or one by foreign key, keeps its own state. See StoreOptions.
struct JoinStore {
  std::string name{};
  Storage storage = Storage::kRocksDb;
};

// A table of which every instance has all rows. See Topology::ReadGlobalTable.
template <typename K, typename V>
struct GlobalTable {
  std::shared_ptr<internal::Graph> graph;
  std::string store;
};

// A handle on a point in a Topology. Each call adds an operator at that point, so use a handle
// several times to fan out. A key or value that may be null has a std::optional type.
//
// The functions given to operators must be copyable. Each task calls its own copy, and tasks may
// run at the same time. A function fails its record by throwing, or by returning an error in an
// absl::Status or StatusOr. After a failure, a function may run again for the same record.
template <typename K, typename V>
class Stream {
  using Message = internal::Message;
  using Outlet = internal::Outlet;

 public:
  explicit Stream(internal::Flow flow) : flow_(std::move(flow)) {}

  // Keeps the records for which `keep(key, value)` is true.
  template <typename F>
  Stream Filter(F keep) const {
    return Stream(
        Add("filter", [keep = std::move(keep)](const Message& in, const Outlet* out) mutable {
          if (Apply(keep, in)) out->Forward(in);
        }));
  }

  // Calls `look(key, value)`, and passes the record on.
  template <typename F>
  Stream Peek(F look) const {
    return Stream(
        Add("peek", [look = std::move(look)](const Message& in, const Outlet* out) mutable {
          Apply(look, in);
          out->Forward(in);
        }));
  }

  // `map(value)` or `map(key, value)` gives the new value.
  template <typename F, typename W = internal::ValueResult<K, V, F>>
  Stream<K, W> MapValues(F map) const {
    return Stream<K, W>(internal::WithNewValues<W>(
        Add("map-values", [map = std::move(map)](const Message& in, const Outlet* out) mutable {
          const W value = internal::CallOnValue<K, V>(map, in.key, in.value);
          out->Forward(in.With(in.key, internal::Erase(value)));
        })));
  }

  // Like MapValues, but `map` returns a container. Each of its values becomes a record.
  template <typename F, typename W = typename internal::ValueResult<K, V, F>::value_type>
  Stream<K, W> FlatMapValues(F map) const {
    return Stream<K, W>(internal::WithNewValues<W>(Add(
        "flat-map-values", [map = std::move(map)](const Message& in, const Outlet* out) mutable {
          for (const W& value : internal::CallOnValue<K, V>(map, in.key, in.value))
            out->Forward(in.With(in.key, internal::Erase(value)));
        })));
  }

  // `select(key, value)` gives the new key. After SelectKey, Map, FlatMap or Process, records go
  // through a repartition topic before they are grouped, joined or turned into a table.
  template <typename F, typename J = internal::Result<F, K, V>>
  Stream<J, V> SelectKey(F select) const {
    return Stream<J, V>(internal::WithNewKeys<J>(Add(
        "select-key", [select = std::move(select)](const Message& in, const Outlet* out) mutable {
          const J key = Apply(select, in);
          out->Forward(in.With(internal::Erase(key), in.value));
        })));
  }

  // `map(key, value)` gives a std::pair of the new key and value.
  template <typename F, typename Pair = internal::Result<F, K, V>>
  auto Map(F map) const {
    return OfPairs<Pair>(
        Add("map", [map = std::move(map)](const Message& in, const Outlet* out) mutable {
          ForwardPair(Apply(map, in), in, *out);
        }));
  }

  // Like Map, but `map` returns a container. Each of its pairs becomes a record.
  template <typename F, typename Pair = typename internal::Result<F, K, V>::value_type>
  auto FlatMap(F map) const {
    return OfPairs<Pair>(
        Add("flat-map", [map = std::move(map)](const Message& in, const Outlet* out) mutable {
          for (const Pair& pair : Apply(map, in)) ForwardPair(pair, in, *out);
        }));
  }

  // A stream for each test, and a last one for the records that pass none. Each record goes to the
  // first that fits:
  //   auto [large, small] = orders.Branch(is_large);
  template <typename... Fs>
  std::array<Stream, sizeof...(Fs) + 1> Branch(Fs... tests) const {
    const auto route = [... tests = std::move(tests)](const Message& in,
                                                      const Outlet* out) mutable {
      size_t failed = 0;
      static_cast<void>(((Apply(tests, in) || (++failed, false)) || ...));
      out[failed].Forward(in);
    };
    internal::Flow flow = internal::AddStep(flow_, "branch", route, sizeof...(Fs) + 1);
    const auto next = [&](size_t /*one_per_test*/ = 0) {
      const Stream branch(flow);
      ++flow.outlet;
      return branch;
    };
    return {next(sizeof(Fs))..., next()};
  }

  // The records of both streams. They come in the order of their event times.
  Stream Merge(const Stream& other) const { return Stream(internal::AddMerge(flow_, other.flow_)); }

  // Writes to an existing topic. The key's bytes choose the partition. Each record keeps the
  // timestamp and the headers of the input record.
  template <internal::SameBare<K> J, internal::SameBare<V> W>
  void To(const TypedTopic<J, W>& topic) const {
    internal::AddSink(flow_, topic.name(), internal::MakeCodec(topic.keys()),
                      internal::MakeCodec(topic.values()));
  }

  // Like To, but `choose(value)` or `choose(key, value)` gives each record's topic. The record
  // fails if that topic does not exist, or if the application reads it or owns it.
  template <typename F>
  void ToChosen(F choose, const Serde<K>& keys = DefaultSerde<K>::Get(),
                const Serde<V>& values = DefaultSerde<V>::Get()) const {
    internal::AddSink(flow_, internal::Giving<std::string, K, V>(std::move(choose)),
                      internal::MakeCodec(keys), internal::MakeCodec(values));
  }

  // Replaces each record's headers of this key with one, whose value is the std::string from
  // `value_of(value)` or `value_of(key, value)`. If that gives an empty std::optional, the headers
  // are only removed.
  template <typename F>
  Stream SetHeader(std::string key, F value_of) const {
    return Stream(internal::AddHeader(
        flow_, std::move(key),
        internal::Giving<std::optional<std::string>, K, V>(std::move(value_of))));
  }

  // Sends the records through the topic "<application>-<name>-repartition" at this point. If
  // `partitions` is unset, that topic has as many partitions as the topics that the stream is
  // joined with, or else as the topics that the stream comes from.
  Stream Repartition(std::string name = {}, std::optional<int32_t> partitions = {}) const {
    return Stream(internal::AddRepartition(flow_, std::move(name), partitions));
  }

  // For aggregating. These drop the records whose key or value is null.
  Grouped<Bare<K>, Bare<V>> GroupByKey() const {
    return Grouped<Bare<K>, Bare<V>>(internal::AddGrouping(flow_));
  }
  template <typename F>
  auto GroupBy(F select) const {
    return SelectKey(std::move(select)).GroupByKey();
  }

  // The latest value of each key. A null value deletes its key, and a null key is dropped.
  Table<Bare<K>, Bare<V>> ToTable(const StoreOptions<Bare<V>>& store = {}) const {
    return Table<Bare<K>, Bare<V>>(
        internal::AddTable(flow_, internal::Choose(store, flow_.values)));
  }

  // Emits `joiner(value, table_value)` for each record whose key is in the table at the record's
  // event time. Records with a null key or value are dropped.
  template <typename W, typename F>
  auto Join(const Table<Bare<K>, W>& table, F joiner, const TableLookup& lookup = {}) const {
    return Lookup<Bare<K>, W>(table.flow(), {}, std::move(joiner), lookup);
  }
  // Like Join, but also emits records whose key is null or not in the table. The table's value is a
  // std::optional, which is empty for those records.
  template <typename W, typename F>
  auto LeftJoin(const Table<Bare<K>, W>& table, F joiner, const TableLookup& lookup = {}) const {
    return Lookup<K, std::optional<W>>(table.flow(), {.keeps_left = true}, std::move(joiner),
                                       lookup);
  }

  // Emits `joiner(value, table_value)` for each record for which `key_of(value)` or
  // `key_of(key, value)` is in the table now. That function may give an empty std::optional, which
  // matches nothing. The records keep their keys, and are not repartitioned. Records with a null
  // value are dropped.
  template <typename J, typename W, typename G, typename F>
  auto Join(const GlobalTable<J, W>& table, G key_of, F joiner) const {
    return LookUpAnywhere<W>(table, std::move(key_of), {}, std::move(joiner));
  }
  // Like Join, but also emits the records without a match. The table's value is a std::optional.
  template <typename J, typename W, typename G, typename F>
  auto LeftJoin(const GlobalTable<J, W>& table, G key_of, F joiner) const {
    return LookUpAnywhere<std::optional<W>>(table, std::move(key_of), {.keeps_left = true},
                                            std::move(joiner));
  }

  // Emits `joiner(value, other_value)` for each pair of records with the same key within `window`.
  // The result has the later of their timestamps. Records with a null key or value are dropped.
  template <internal::SameBare<K> J, typename W, typename F>
  auto Join(const Stream<J, W>& other, F joiner, const JoinWindow& window,
            const JoinStore& store = {}) const {
    return Match<Bare<K>, Bare<V>, Bare<W>>(other.flow(), {}, std::move(joiner), window, store);
  }
  // Like Join, but also emits this stream's unmatched records, with an empty std::optional as the
  // other value. Such a record is emitted when its window closes, or at once if its key is null.
  template <internal::SameBare<K> J, typename W, typename F>
  auto LeftJoin(const Stream<J, W>& other, F joiner, const JoinWindow& window,
                const JoinStore& store = {}) const {
    return Match<K, Bare<V>, std::optional<Bare<W>>>(other.flow(), {.keeps_left = true},
                                                     std::move(joiner), window, store);
  }
  // Like LeftJoin, but emits the unmatched records of both streams. Both values are std::optional.
  template <internal::SameBare<K> J, typename W, typename F>
  auto OuterJoin(const Stream<J, W>& other, F joiner, const JoinWindow& window,
                 const JoinStore& store = {}) const {
    return Match<std::conditional_t<internal::kNullable<K>, K, J>, std::optional<Bare<V>>,
                 std::optional<Bare<W>>>(other.flow(), {true, true}, std::move(joiner), window,
                                         store);
  }

  // Runs `processor(key, value, Context<J, W>&)` for each record. `stores` names the stores that
  // the processor may use; they must not be windowed. See inlog/streams/processor.h.
  template <typename J, typename W, typename P>
  Stream<J, W> Process(P processor, std::vector<std::string> stores = {}) const {
    return OfPairs<std::pair<J, W>>(internal::AddProcessor(
        flow_, internal::EraseProcessor<K, V, Context<J, W>>(std::move(processor)),
        std::move(stores)));
  }
  // Like Process, with a ValueContext<W>. The key cannot change, so no repartitioning is needed.
  template <typename W, typename P>
  Stream<K, W> ProcessValues(P processor, std::vector<std::string> stores = {}) const {
    return Stream<K, W>(internal::WithNewValues<W>(internal::AddProcessor(
        flow_, internal::EraseProcessor<K, V, ValueContext<W>>(std::move(processor)),
        std::move(stores))));
  }

  // These two set the serdes for the repartition topics and stores that follow. An operator that
  // keeps a type keeps its serde, and a new type gets its DefaultSerde. Application::Start fails if
  // a serde is needed and there is none.
  Stream WithKeySerde(const Serde<Bare<K>>& keys) const {
    Stream stream = *this;
    stream.flow_.keys = internal::MakeCodec(keys);
    stream.flow_.rekeyed = true;
    return stream;
  }
  Stream WithValueSerde(const Serde<Bare<V>>& values) const {
    Stream stream = *this;
    stream.flow_.values = internal::MakeCodec(values);
    return stream;
  }

  // Names the last operator, for the topology's description.
  Stream Named(std::string name) const {
    internal::Rename(flow_, std::move(name));
    return *this;
  }

  const internal::Flow& flow() const { return flow_; }

 private:
  template <typename F>
  static auto Apply(F& function, const Message& in) {
    return internal::Call(function, internal::As<K>(in.key), internal::As<V>(in.value));
  }

  template <typename J, typename W>
  static void ForwardPair(const std::pair<J, W>& pair, const Message& in, const Outlet& out) {
    out.Forward(in.With(internal::Erase(pair.first), internal::Erase(pair.second)));
  }

  template <typename P, typename J = std::remove_const_t<typename P::first_type>,
            typename W = typename P::second_type>
  static Stream<J, W> OfPairs(internal::Flow flow) {
    return Stream<J, W>(internal::WithNewKeys<J>(internal::WithNewValues<W>(std::move(flow))));
  }

  internal::Flow Add(const char* kind, internal::Step step) const {
    return internal::AddStep(flow_, kind, std::move(step));
  }

  template <typename J, typename Right, typename F,
            typename R = internal::Result<F, Bare<V>, Right>>
  Stream<J, R> Lookup(const internal::Flow& table, internal::JoinKind kind, F joiner,
                      const TableLookup& lookup) const {
    return Stream<J, R>(internal::WithNewValues<R>(internal::AddLookup(
        flow_, table, kind, internal::Joining<Bare<V>, Right>(std::move(joiner)), lookup)));
  }

  template <typename Right, typename J, typename W, typename G, typename F,
            typename R = internal::Result<F, Bare<V>, Right>>
  Stream<K, R> LookUpAnywhere(const GlobalTable<J, W>& table, G key_of, internal::JoinKind kind,
                              F joiner) const {
    return Stream<K, R>(internal::WithNewValues<R>(
        internal::AddGlobalLookup(flow_, table.graph, table.store,
                                  internal::Giving<std::optional<J>, K, Bare<V>>(std::move(key_of)),
                                  kind, internal::Joining<Bare<V>, Right>(std::move(joiner)))));
  }

  template <typename J, typename Left, typename Right, typename F,
            typename R = internal::Result<F, Left, Right>>
  Stream<J, R> Match(const internal::Flow& other, internal::JoinKind kind, F joiner,
                     const JoinWindow& window, const JoinStore& store) const {
    return Stream<J, R>(internal::WithNewValues<R>(internal::AddStreamJoin(
        flow_, other, kind, internal::Joining<Left, Right>(std::move(joiner)), window, store.name,
        store.storage)));
  }

  internal::Flow flow_;
};

}  // namespace inlog::streams
