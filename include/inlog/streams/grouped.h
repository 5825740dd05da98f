// Aggregating a stream by key, over all time or in windows, and aggregating a table.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "inlog/streams/internal/flow.h"
#include "inlog/streams/table.h"
#include "inlog/streams/windows.h"

namespace inlog::streams {
namespace internal {

// These three are for Aggregation::add and Aggregation::subtract.
inline Function Counting(int64_t step) {
  return Keeping([step](const void* /*key*/, const void* /*value*/, const void* count) {
    return (count != nullptr ? As<int64_t>(count) : 0) + step;
  });
}

template <typename V, typename F>
Function Reducing(F combine) {
  return Keeping([combine = std::move(combine)](const void* /*key*/, const void* value,
                                                const void* so_far) mutable -> V {
    if (so_far == nullptr) return As<V>(value);
    return Call(combine, As<V>(so_far), As<V>(value));
  });
}

template <typename K, typename V, typename A, typename F>
Function Adding(A initial, F add) {
  return Keeping([initial = std::move(initial), add = std::move(add)](
                     const void* key, const void* value, const void* so_far) mutable -> A {
    return Call(add, As<K>(key), As<V>(value), As<A>(so_far != nullptr ? so_far : Erase(initial)));
  });
}

}  // namespace internal

// The base of Grouped, and the result of WindowedBy. `Windows` is empty, TimeWindows,
// SessionWindows or SlidingWindows. Without windows the result is a Table, and with them a
// WindowedTable. An aggregate has the greatest timestamp of its records. Stream's rules for
// functions apply.
template <typename K, typename V, typename... Windows>
class Aggregable {
  static constexpr bool kSessions = (std::is_same_v<Windows, SessionWindows> || ...);

 public:
  explicit Aggregable(internal::Flow flow, const Windows&... windows)
      : flow_(std::move(flow)),
        add_([windows...](const internal::Flow& from, internal::Aggregation aggregation,
                          internal::StoreChoice store) {
          return internal::AddAggregate(from, std::move(aggregation), std::move(store), windows...);
        }) {}

  auto Count(const StoreOptions<int64_t>& store = {}) const {
    using internal::As;
    const auto merge = [](const void* /*key*/, const void* a, const void* b) {
      return As<int64_t>(a) + As<int64_t>(b);
    };
    return Make<int64_t>({"count", internal::Counting(1), internal::Keeping(merge)},
                         internal::Choose(store, nullptr));
  }

  // Starts with a key's first value, and applies `combine(so_far, value)` for each later value.
  // `combine` also merges sessions.
  template <typename F>
  auto Reduce(F combine, const StoreOptions<V>& store = {}) const {
    using internal::As;
    const auto merge = [combine](const void* /*key*/, const void* a, const void* b) mutable -> V {
      return internal::Call(combine, As<V>(a), As<V>(b));
    };
    return Make<V>({"reduce", internal::Reducing<V>(combine), internal::Keeping(merge)},
                   internal::Choose(store, flow_.values));
  }

  // Starts with `initial`. For each record, `add(key, value, so_far)` gives the next aggregate.
  template <typename A, typename F>
    requires(!kSessions)
  auto Aggregate(A initial, F add, const StoreOptions<std::type_identity_t<A>>& store = {}) const {
    return Make<A>({"aggregate", internal::Adding<K, V>(std::move(initial), std::move(add))},
                   internal::Choose(store, flow_.values));
  }
  // Sessions also need `merge(key, earlier, later)`, for a record that bridges two of them.
  template <typename A, typename F, typename M>
    requires kSessions
  auto Aggregate(A initial, F add, M merge,
                 const StoreOptions<std::type_identity_t<A>>& store = {}) const {
    using internal::As;
    const auto merging = [merge](const void* key, const void* a, const void* b) mutable -> A {
      return internal::Call(merge, As<K>(key), As<A>(a), As<A>(b));
    };
    return Make<A>({"aggregate", internal::Adding<K, V>(std::move(initial), std::move(add)),
                    internal::Keeping(merging)},
                   internal::Choose(store, flow_.values));
  }

 protected:
  const internal::Flow& flow() const { return flow_; }

 private:
  template <typename A>
  auto Make(internal::Aggregation aggregation, internal::StoreChoice store) const {
    static_assert(!internal::kNullable<A>, "an aggregate cannot be null");
    if constexpr (sizeof...(Windows) == 0) {
      return Table<K, A>(add_(flow_, std::move(aggregation), std::move(store)));
    } else {
      aggregation.windowed_key =
          internal::Keeping([](const void* key, const void* window, const void* /*unused*/) {
            return Windowed<K>{internal::As<K>(key), internal::As<Window>(window)};
          });
      return WindowedTable<K, A>(internal::WithNewKeys<Windowed<K>>(
          add_(flow_, std::move(aggregation), std::move(store))));
    }
  }

  internal::Flow flow_;
  std::function<internal::Flow(const internal::Flow&, internal::Aggregation, internal::StoreChoice)>
      add_;
};

template <typename K, typename V>
class Grouped : public Aggregable<K, V> {
 public:
  using Aggregable<K, V>::Aggregable;

  Aggregable<K, V, TimeWindows> WindowedBy(const TimeWindows& windows) const {
    return Aggregable<K, V, TimeWindows>(this->flow(), windows);
  }
  Aggregable<K, V, SessionWindows> WindowedBy(const SessionWindows& windows) const {
    return Aggregable<K, V, SessionWindows>(this->flow(), windows);
  }
  Aggregable<K, V, SlidingWindows> WindowedBy(const SlidingWindows& windows) const {
    return Aggregable<K, V, SlidingWindows>(this->flow(), windows);
  }
};

// The result of Table::GroupBy. When a row changes, its old value is subtracted from its old group,
// and then its new value is added to its new group. A group that has become empty keeps its
// aggregate, such as a count of zero.
template <typename K, typename V>
class GroupedTable {
 public:
  explicit GroupedTable(internal::Flow flow) : flow_(std::move(flow)) {}

  Table<K, int64_t> Count(const StoreOptions<int64_t>& store = {}) const {
    return Make<int64_t>("count", internal::Counting(1), internal::Counting(-1),
                         internal::Choose(store, nullptr));
  }

  // Both functions take `(so_far, value)`. A group starts with its first value.
  template <typename F, typename G>
  Table<K, V> Reduce(F add, G subtract, const StoreOptions<V>& store = {}) const {
    return Make<V>("reduce", internal::Reducing<V>(std::move(add)),
                   internal::Reducing<V>(std::move(subtract)),
                   internal::Choose(store, flow_.values));
  }

  // Both functions take `(key, value, so_far)`. A group starts with `initial`.
  template <typename A, typename F, typename G>
  Table<K, A> Aggregate(const A& initial, F add, G subtract,
                        const StoreOptions<std::type_identity_t<A>>& store = {}) const {
    return Make<A>("aggregate", internal::Adding<K, V>(initial, std::move(add)),
                   internal::Adding<K, V>(initial, std::move(subtract)),
                   internal::Choose(store, flow_.values));
  }

 private:
  template <typename A>
  Table<K, A> Make(const char* kind, internal::Function add, internal::Function subtract,
                   internal::StoreChoice store) const {
    static_assert(!internal::kNullable<A>, "an aggregate cannot be null");
    return Table<K, A>(internal::AddTableAggregate(
        flow_, {.kind = kind, .add = std::move(add), .subtract = std::move(subtract)},
        std::move(store)));
  }

  internal::Flow flow_;
};

}  // namespace inlog::streams
