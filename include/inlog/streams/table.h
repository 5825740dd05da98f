// Tables: the latest value of each key, and the stream of its changes.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "inlog/streams/internal/flow.h"
#include "inlog/streams/stream.h"

namespace inlog::streams {

template <typename K, typename V>
class GroupedTable;

// The base of Table and WindowedTable. Every change goes downstream, even if the value stays the
// same. Stream's rules for handles and functions apply. Neither K nor V is a std::optional.
template <typename K, typename V>
class Changes {
 public:
  explicit Changes(internal::Flow flow) : flow_(std::move(flow)) {}

  // A record for each change, whose value is null if the key was deleted.
  Stream<K, std::optional<V>> ToStream() const { return Stream<K, std::optional<V>>(flow_); }
  // Like ToStream, without the deletions.
  Stream<K, V> Updates() const {
    return Stream<K, V>(internal::AddStep(
        flow_, "updates", [](const internal::Message& in, const internal::Outlet* out) {
          if (in.value != nullptr) out->Forward(in);
        }));
  }
  // ToStream().To(topic): a deletion is written as null.
  template <typename J, typename W>
  void To(const TypedTopic<J, W>& topic) const {
    ToStream().To(topic);
  }

  const internal::Flow& flow() const { return flow_; }

 private:
  internal::Flow flow_;
};

template <typename K, typename V>
class Table : public Changes<K, V> {
  using Message = internal::Message;
  using Outlet = internal::Outlet;

 public:
  using Changes<K, V>::Changes;

  // A value for which `keep(key, value)` is false becomes a deletion. The deletion is not emitted
  // if the key's previous value did not pass the filter either. To find that out, `keep` and the
  // functions of earlier operators may also be called with previous values.
  template <typename F>
  Table Filter(F keep) const {
    internal::WantValuesBefore(this->flow());
    return Table(internal::AddTableStep(
        this->flow(), "filter",
        [keep = std::move(keep)](const Message& in, const Outlet* out) mutable {
          const auto kept = [&](const void* value) {
            return value != nullptr &&
                           internal::Call(keep, internal::As<K>(in.key), internal::As<V>(value))
                       ? value
                       : nullptr;
          };
          Message change = in.With(in.key, kept(in.value));
          if (in.before && (change.value == nullptr || out->wants_before))
            change.before = kept(*in.before);
          if (change.value != nullptr || change.before != nullptr) out->Forward(change);
        }));
  }

  // `map(value)` or `map(key, value)` gives the new value. A null result is a deletion.
  template <typename F, typename W = internal::ValueResult<K, V, F>>
  Table<K, Bare<W>> MapValues(F map) const {
    return Table<K, Bare<W>>(internal::WithNewValues<W>(internal::AddTableStep(
        this->flow(), "map-values",
        [map = std::move(map)](const Message& in, const Outlet* out) mutable {
          const auto mapped = [&](const void* value, std::optional<W>& result) -> const void* {
            if (value == nullptr) return nullptr;
            return internal::Erase(result.emplace(internal::CallOnValue<K, V>(map, in.key, value)));
          };
          std::optional<W> after;
          std::optional<W> before;
          Message change = in.With(in.key, mapped(in.value, after));
          if (in.before && out->wants_before) change.before = mapped(*in.before, before);
          out->Forward(change);
        })));
  }

  // Emits each key's latest change once stream time is `limit` past the first change that has not
  // been emitted. The changes in between are left out. They wait in a store, without their headers.
  Table Suppress(absl::Duration limit, const StoreOptions<V>& store = {}) const {
    return Table(
        internal::AddSuppress(this->flow(), limit, internal::Choose(store, this->flow().values)));
  }

  // `select(key, value)` gives a std::pair of the row's group and the value to aggregate. If either
  // is an empty std::optional, the row is in no group. `select` is also called with a row's
  // previous value, and must then give what it gave before. The changes go through a repartition
  // topic.
  template <typename F, typename Pair = internal::Result<F, K, V>,
            typename J = Bare<std::remove_const_t<typename Pair::first_type>>,
            typename W = Bare<typename Pair::second_type>>
  GroupedTable<J, W> GroupBy(
      F select, const std::optional<Serde<std::type_identity_t<J>>>& keys = {},
      const std::optional<Serde<std::type_identity_t<W>>>& values = {}) const {
    using internal::As;
    return GroupedTable<J, W>(internal::AddRegrouping(
        this->flow(),
        {internal::Giving<Pair, K, V>(std::move(select)),
         [](const void* pair) { return internal::Erase(As<Pair>(pair).first); },
         [](const void* pair) { return internal::Erase(As<Pair>(pair).second); },
         keys ? internal::MakeCodec(*keys) : internal::CodecAfter<J>(this->flow().keys),
         values ? internal::MakeCodec(*values) : internal::CodecAfter<W>(this->flow().values)}));
  }

  // Keeps the result of Filter, MapValues or a join in a store, which can then be queried. Such a
  // table gets a store automatically when it is joined.
  Table Materialize(const StoreOptions<V>& store) const {
    return Table(internal::AddTable(this->flow(), internal::Choose(store, this->flow().values)));
  }

  // `joiner(value, other_value)` gives the value of each key that is in both tables. A change in
  // either table emits a new result or a deletion, with the later of the two timestamps.
  template <typename W, typename F>
  auto Join(const Table<K, W>& other, F joiner) const {
    return JoinAs<V, W>(other.flow(), {}, std::move(joiner));
  }
  // Like Join, for every key of this table. The other value is a std::optional.
  template <typename W, typename F>
  auto LeftJoin(const Table<K, W>& other, F joiner) const {
    return JoinAs<V, std::optional<W>>(other.flow(), {.keeps_left = true}, std::move(joiner));
  }
  // Like Join, for every key of either table. Both values are std::optional.
  template <typename W, typename F>
  auto OuterJoin(const Table<K, W>& other, F joiner) const {
    return JoinAs<std::optional<V>, std::optional<W>>(other.flow(), {true, true},
                                                      std::move(joiner));
  }

  // A join by foreign key. `key_of(value)` or `key_of(key, value)` gives the key of each row's
  // match in `other`, or an empty std::optional if it has none. It is called again for the same
  // value, and must then give the same key. The result has this table's keys. A change in either
  // table emits the results that it changes, or deletions of them. The tables may have different
  // numbers of partitions. `store.name` is the start of the names of two stores and two repartition
  // topics.
  template <typename J, typename W, typename G, typename F>
  auto Join(const Table<J, W>& other, G key_of, F joiner, const JoinStore& store = {}) const {
    return JoinByKeyAs<J, W>(other.flow(), std::move(key_of), {}, std::move(joiner), store);
  }
  // Like that Join, for every key of this table. The other value is a std::optional.
  template <typename J, typename W, typename G, typename F>
  auto LeftJoin(const Table<J, W>& other, G key_of, F joiner, const JoinStore& store = {}) const {
    return JoinByKeyAs<J, std::optional<W>>(other.flow(), std::move(key_of), {.keeps_left = true},
                                            std::move(joiner), store);
  }

 private:
  template <typename J, typename Right, typename G, typename F,
            typename R = internal::Result<F, V, Right>>
  Table<K, Bare<R>> JoinByKeyAs(const internal::Flow& other, G key_of, internal::JoinKind kind,
                                F joiner, const JoinStore& store) const {
    return Table<K, Bare<R>>(internal::WithNewValues<R>(internal::AddForeignKeyJoin(
        this->flow(), other, internal::Giving<std::optional<J>, K, V>(std::move(key_of)), kind,
        internal::Joining<V, Right>(std::move(joiner)), store.name, store.storage)));
  }

  template <typename Left, typename Right, typename F,
            typename R = internal::Result<F, Left, Right>>
  Table<K, Bare<R>> JoinAs(const internal::Flow& other, internal::JoinKind kind, F joiner) const {
    return Table<K, Bare<R>>(internal::WithNewValues<R>(internal::AddTableJoin(
        this->flow(), other, kind, internal::Joining<Left, Right>(std::move(joiner)))));
  }
};

// An aggregate for each key and window. When sessions grow or merge, the old ones are deleted.
template <typename K, typename V>
class WindowedTable : public Changes<Windowed<K>, V> {
 public:
  using Changes<Windowed<K>, V>::Changes;

  // As Table::Suppress, for each key and window.
  Changes<Windowed<K>, V> Suppress(absl::Duration limit, const StoreOptions<V>& store = {}) const {
    return Changes<Windowed<K>, V>(
        internal::AddSuppress(this->flow(), limit, internal::Choose(store, this->flow().values)));
  }

  // Emits one record for each window when the window closes, in the order of the windows' ends.
  Stream<Windowed<K>, V> FinalResults() const {
    internal::Flow finals = this->flow();
    finals.outlet = 1;
    return Stream<Windowed<K>, V>(std::move(finals));
  }
};

}  // namespace inlog::streams
