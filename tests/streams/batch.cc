#include "streams/batch.h"

#include <algorithm>
#include <set>

namespace inlog::test::batch {
namespace {

Number Find(const Rows& rows, const std::string& key) {
  const auto found = rows.find(key);
  return found != rows.end() ? Number(found->second) : std::nullopt;
}

using KeyedWindows = std::set<std::pair<std::string, streams::Window>>;

// Leaves out the windows that are empty.
Events SumIn(const KeyedWindows& windows, const Events& events, bool includes_end) {
  Events results;
  for (const auto& [key, window] : windows) {
    Event result{-1, key};
    for (const Event& event : events) {
      if (event.key != key || event.time_ms < window.start_ms ||
          event.time_ms >= window.end_ms + (includes_end ? 1 : 0))
        continue;
      result.time_ms = std::max(result.time_ms, event.time_ms);
      result.value += event.value;
    }
    result.value = WindowValue(window, result.value);
    if (result.time_ms >= 0) results.push_back(result);
  }
  return results;
}

}  // namespace

int64_t Mix(Number a, Number b) {
  return (31 * a.value_or(7) + 17 * b.value_or(11) + 5) % 1'000'003;
}

std::string KeyFor(int64_t value) { return {static_cast<char>('a' + value % 5)}; }

History Fold(Events events, const std::function<Number(Number, int64_t)>& next) {
  std::ranges::sort(events);
  Rows rows;
  auto event = events.begin();
  return EachTime([&](size_t time) {
    for (; event != events.end() && event->time_ms == static_cast<int64_t>(time); ++event) {
      const Number value = next(Find(rows, event->key), event->value);
      value ? void(rows[event->key] = *value) : void(rows.erase(event->key));
    }
    return rows;
  });
}

History EachTime(const std::function<Rows(size_t)>& change) {
  History history;
  for (size_t time = 0; time < history.size(); ++time) history.at(time) = change(time);
  return history;
}

Events LookUp(const Events& events, const History& table, bool keeps_unmatched) {
  Events results;
  for (const Event& event : events) {
    const Number found = Find(table.at(static_cast<size_t>(event.time_ms)), event.key);
    if (found || keeps_unmatched)
      results.push_back({event.time_ms, event.key, Mix(event.value, found)});
  }
  return results;
}

Events Join(const Events& left, const Events& right, JoinKind kind, int64_t before_ms,
            int64_t after_ms) {
  Events results;
  std::set<const Event*> matched_right;
  for (const Event& a : left) {
    const size_t earlier = results.size();
    for (const Event& b : right) {
      if (a.key != b.key || b.time_ms < a.time_ms - before_ms || b.time_ms > a.time_ms + after_ms)
        continue;
      results.push_back({std::max(a.time_ms, b.time_ms), a.key, Mix(a.value, b.value)});
      matched_right.insert(&b);
    }
    if (kind.keeps_left && results.size() == earlier)
      results.push_back({a.time_ms, a.key, Mix(a.value, {})});
  }
  for (const Event& b : right) {
    if (kind.keeps_right && !matched_right.contains(&b))
      results.push_back({b.time_ms, b.key, Mix({}, b.value)});
  }
  return results;
}

Rows Join(const Rows& left, const Rows& right, JoinKind kind) {
  Rows results;
  for (const auto& [key, value] : left) {
    if (kind.keeps_left || right.contains(key)) results[key] = Mix(value, Find(right, key));
  }
  for (const auto& [key, value] : right) {
    if (kind.keeps_right && !left.contains(key)) results[key] = Mix({}, value);
  }
  return results;
}

Rows JoinByForeignKey(const Rows& left, const Rows& right, bool keeps_unmatched) {
  Rows results;
  for (const auto& [key, value] : left) {
    const Number found = Find(right, KeyFor(value));
    if (found || keeps_unmatched) results[key] = Mix(value, found);
  }
  return results;
}

Events SumInTimeWindows(const Events& events, int64_t size_ms, int64_t advance_ms) {
  KeyedWindows windows;
  for (const Event& event : events) {
    for (int64_t start = 0; start <= event.time_ms; start += advance_ms) {
      if (event.time_ms < start + size_ms) windows.insert({event.key, {start, start + size_ms}});
    }
  }
  return SumIn(windows, events, /*includes_end=*/false);
}

Events SumInSessions(const Events& events, int64_t gap_ms) {
  std::map<std::string, std::set<int64_t>> times;
  for (const Event& event : events) times[event.key].insert(event.time_ms);
  KeyedWindows windows;
  for (const auto& [key, sorted] : times) {
    streams::Window session{*sorted.begin(), *sorted.begin()};
    for (const int64_t time : sorted) {
      if (time - session.end_ms > gap_ms)
        windows.insert({key, std::exchange(session, {time, time})});
      session.end_ms = time;
    }
    windows.insert({key, session});
  }
  return SumIn(windows, events, /*includes_end=*/true);
}

Events SumInSlidingWindows(const Events& events, int64_t size_ms) {
  KeyedWindows windows;
  for (const Event& event : events) {
    for (const int64_t start : {std::max<int64_t>(0, event.time_ms - size_ms), event.time_ms + 1})
      windows.insert({event.key, {start, start + size_ms}});
  }
  return SumIn(windows, events, /*includes_end=*/true);
}

}  // namespace inlog::test::batch
