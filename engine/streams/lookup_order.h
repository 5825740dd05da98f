#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace inlog::streams::internal {

// Finds the lookups in one table, and the changes of that table, that came in the wrong order.
//
// It remembers times by a hash of the key, so its memory and its cost are fixed. It can therefore
// blame a record that was out of order but did no harm. It never blames one that was in order.
class LookupOrder {
 public:
  // The greatest times in all tables of a task. They stand in for each key's own after a restart.
  struct Marks {
    int64_t looked_up_ms = -1;
    int64_t deleted_ms = -1;
  };
  struct Reader {
    int64_t stream_time_ms = 0;
    bool reads_history = false;
    // A lookup can itself cause a change that has the same time.
    bool may_cause_changes = false;
  };

  // Earlier operators hold the table's changes back for up to `delay_ms`. The marks and the table's
  // stream time must outlive this object.
  LookupOrder(Marks& marks, const int64_t& table_time_ms, int64_t delay_ms)
      : marks_(marks),
        table_time_ms_(table_time_ms),
        delay_ms_(delay_ms),
        ties_are_late_(delay_ms == 0),
        slots_(kSlots, {.deleted_ms = std::min(marks.deleted_ms, table_time_ms)}) {}

  // Call this before any lookup or change.
  void AddReader(const Reader& reader) {
    const int64_t earlier_ms = std::min(marks_.looked_up_ms, reader.stream_time_ms - 1);
    for (Marks& slot : slots_) slot.looked_up_ms = std::max(slot.looked_up_ms, earlier_ms);
    has_history_ |= reader.reads_history;
    ties_are_late_ &= !reader.may_cause_changes;
  }

  // Returns the time of the key's last deletion, or a later time.
  int64_t NoteLookup(std::string_view key, int64_t time_ms) {
    Marks& slot = SlotOf(key);
    slot.looked_up_ms = std::max(slot.looked_up_ms, time_ms);
    marks_.looked_up_ms = std::max(marks_.looked_up_ms, time_ms);
    return slot.deleted_ms;
  }

  // If a lookup may miss the change although it should see it, returns the time that has passed.
  std::optional<int64_t> NoteChange(std::string_view key, int64_t timestamp_ms, bool deletes) {
    // That timestamp is how a table says that its rows have no event time.
    if (timestamp_ms == 0) return std::nullopt;
    Marks& slot = SlotOf(key);
    if (deletes) {
      slot.deleted_ms = std::max(slot.deleted_ms, timestamp_ms);
      marks_.deleted_ms = std::max(marks_.deleted_ms, timestamp_ms);
    }
    const int64_t due_ms = timestamp_ms + delay_ms_;
    if (due_ms < slot.looked_up_ms + (ties_are_late_ ? 1 : 0)) return slot.looked_up_ms;
    // The history files a change under the stream time, so a later lookup can miss it too.
    if (has_history_ && due_ms < table_time_ms_) return table_time_ms_;
    return std::nullopt;
  }

 private:
  static constexpr size_t kSlots = 1024;

  Marks& SlotOf(std::string_view key) {
    return slots_[std::hash<std::string_view>()(key) % kSlots];
  }

  Marks& marks_;
  const int64_t& table_time_ms_;
  const int64_t delay_ms_;
  bool ties_are_late_;
  bool has_history_ = false;
  std::vector<Marks> slots_;
};

}  // namespace inlog::streams::internal
