// Windows of event time. All durations count in whole milliseconds.
//
// An operator's stream time is the event time that its input topics have reached, less the time for
// which earlier operators can hold a record back. docs/event-time.md has the details. Only records
// advance stream time, so no window closes while the topics get no records.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/time/time.h"
#include "inlog/serde.h"

namespace inlog::streams {

// Windows from `start` up to, but not including, `start + size`, whose starts are the multiples of
// `advance`. A window closes once its end plus `grace` is at or before stream time, and then drops
// the records that come for it.
struct TimeWindows {
  absl::Duration size{};
  // Zero means `size`, which gives tumbling windows. Less than `size` gives hopping windows.
  absl::Duration advance{};
  absl::Duration grace{};
  // How much longer a closed window is kept, for queries.
  absl::Duration retention{};
};

// Records of a key that are at most `gap` apart are in one session, which runs from their first
// timestamp to their last. A session closes once its end plus `gap` and `grace` is before stream
// time. A record is dropped if the session that it would belong to is already closed.
struct SessionWindows {
  absl::Duration gap{};
  absl::Duration grace{};
  absl::Duration retention{};
};

// Windows from `start` to `start + size`, both included. A key has one that ends at each of its
// records, and one that starts just after each record unless it would be empty. No window starts
// before zero. A window closes once its end plus `grace` is before stream time. The work for a
// record grows with the number of its key's records within `size`.
struct SlidingWindows {
  absl::Duration size{};
  absl::Duration grace{};
  absl::Duration retention{};
};

// A left record at time t matches right records from t - `before` to t + `after`, inclusive. A
// record waits for matches until stream time passes the end of its window plus `grace`. A left
// or outer join then emits the record if it has found no match.
struct JoinWindow {
  absl::Duration before{};
  absl::Duration after{};
  absl::Duration grace{};
};

// For a join of a stream and a table.
struct TableLookup {
  // How far a record of the stream may be out of order, and still find the table as it was at its
  // event time. The table's store keeps earlier values for this long. Results are not delayed.
  absl::Duration grace{};
};

struct Window {
  int64_t start_ms = 0;
  int64_t end_ms = 0;

  friend auto operator<=>(const Window&, const Window&) = default;
};

template <typename K>
struct Windowed {
  K key{};
  Window window{};

  friend bool operator==(const Windowed&, const Windowed&) = default;
};

// The key's bytes, then the start and the end as 8 big-endian bytes each.
template <typename K>
Serde<Windowed<K>> WindowedSerde(Serde<K> keys) {
  return MakeSerde<Windowed<K>>(
      [encode = std::move(keys.encode)](const Windowed<K>& key) -> absl::StatusOr<std::string> {
        const absl::StatusOr<Encoded> bytes = encode(key.key);
        if (!bytes.ok()) return bytes.status();
        std::string all = bytes->value_or("");
        for (const int64_t time : {key.window.start_ms, key.window.end_ms})
          all += inlog::internal::EncodeBigEndian(static_cast<uint64_t>(time), 8);
        return all;
      },
      [decode = std::move(keys.decode)](std::string_view bytes) -> absl::StatusOr<Windowed<K>> {
        if (bytes.size() < 16) return MakeError(Reason::kUndecodable, "it has no window");
        const auto time = [&](size_t from_end) {
          return static_cast<int64_t>(
              *inlog::internal::DecodeBigEndian(bytes.substr(bytes.size() - from_end, 8), 8));
        };
        absl::StatusOr<K> key = decode(bytes.substr(0, bytes.size() - 16));
        if (!key.ok()) return key.status();
        return Windowed<K>{*std::move(key), {time(16), time(8)}};
      });
}

}  // namespace inlog::streams

template <typename K>
  requires requires { inlog::DefaultSerde<K>::Get(); }
struct inlog::DefaultSerde<inlog::streams::Windowed<K>> {
  static Serde<streams::Windowed<K>> Get() {
    return streams::WindowedSerde(DefaultSerde<K>::Get());
  }
};
