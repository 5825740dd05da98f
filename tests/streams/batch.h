// What the operators give if all their input is there at once. It knows nothing of partitions,
// stream time or stores.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "inlog/streams/windows.h"

namespace inlog::test::batch {

struct Event {
  int64_t time_ms = 0;
  std::string key{};
  int64_t value = 0;

  friend auto operator<=>(const Event&, const Event&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Event& event) {
    return out << event.key << "=" << event.value << "@" << event.time_ms;
  }
};
using Events = std::vector<Event>;
using Rows = std::map<std::string, int64_t>;
using Number = std::optional<int64_t>;

// All events are before this time.
inline constexpr int64_t kEndMs = 300;
// A table's rows at each time, after the events of that time.
using History = std::array<Rows, kEndMs>;

// Functions for both kinds of evaluation. Mix depends on the order of its arguments; Sum does not.
int64_t Mix(Number a, Number b);
inline int64_t Sum(int64_t a, int64_t b) { return a + b; }
std::string KeyFor(int64_t value);
inline int64_t WindowValue(streams::Window window, int64_t sum) {
  return Mix(Mix(window.start_ms, window.end_ms), sum);
}

// `next` gives a key's row after an event. Events of the same time come in any order.
History Fold(Events events, const std::function<Number(Number so_far, int64_t value)>& next);
// `change` gives the rows at one time.
History EachTime(const std::function<Rows(size_t time)>& change);

struct JoinKind {
  bool keeps_left = false;
  bool keeps_right = false;
};
Events LookUp(const Events& events, const History& table, bool keeps_unmatched);
Events Join(const Events& left, const Events& right, JoinKind kind, int64_t before_ms,
            int64_t after_ms);
Rows Join(const Rows& left, const Rows& right, JoinKind kind);
// The foreign key is KeyFor(value).
Rows JoinByForeignKey(const Rows& left, const Rows& right, bool keeps_unmatched);

// One event for each key and window, with the WindowValue of the sum.
Events SumInTimeWindows(const Events& events, int64_t size_ms, int64_t advance_ms);
Events SumInSessions(const Events& events, int64_t gap_ms);
Events SumInSlidingWindows(const Events& events, int64_t size_ms);

}  // namespace inlog::test::batch
