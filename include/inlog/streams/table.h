// Tables: the latest value of each key, and the stream of its changes.
#pragma once

#include <optional>
#include <utility>

#include "inlog/streams/internal/flow.h"
#include "inlog/streams/stream.h"

namespace inlog::streams {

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
  // if this table has a store and the key's previous value did not pass the filter either.
  template <typename F>
  Table Filter(F keep) const {
    internal::WantValuesBefore(this->flow());
    return Table(internal::AddStep(
        this->flow(), "filter",
        [keep = std::move(keep)](const Message& in, const Outlet* out) mutable {
          const auto kept = [&](const void* value) {
            return value != nullptr &&
                           internal::Call(keep, internal::As<K>(in.key), internal::As<V>(value))
                       ? value
                       : nullptr;
          };
          const Message change = in.With(in.key, kept(in.value));
          if (change.value == nullptr && in.before && kept(*in.before) == nullptr) return;
          out->Forward(change);
        }));
  }

  // `map(value)` or `map(key, value)` gives the new value. A null result is a deletion.
  template <typename F, typename W = internal::ValueResult<K, V, F>>
  Table<K, Bare<W>> MapValues(F map) const {
    return Table<K, Bare<W>>(internal::WithNewValues<W>(
        internal::AddStep(this->flow(), "map-values",
                          [map = std::move(map)](const Message& in, const Outlet* out) mutable {
                            if (in.value == nullptr) return out->Forward(in.With(in.key, nullptr));
                            const W value = internal::CallOnValue<K, V>(map, in.key, in.value);
                            out->Forward(in.With(in.key, internal::Erase(value)));
                          })));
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

 private:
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

  // Emits one record for each window when the window closes, in the order of the windows' ends.
  Stream<Windowed<K>, V> FinalResults() const {
    internal::Flow finals = this->flow();
    finals.outlet = 1;
    return Stream<Windowed<K>, V>(std::move(finals));
  }
};

}  // namespace inlog::streams
