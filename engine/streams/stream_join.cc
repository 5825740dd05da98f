// The join of two streams within a window.
#include <algorithm>

#include "streams/operator_time.h"

namespace inlog::streams::internal {
namespace {

struct StreamJoinSpec {
  std::string store;
  // How far past its own timestamp a record of each side reaches.
  std::array<int64_t, 2> reach_ms;
  int64_t grace_ms;
  std::array<SharedCodec, 2> values;
};

// Stores the records of both sides, and joins each new record with the other side's stored ones.
class StreamJoinNode final : public JoinNode {
 public:
  StreamJoinNode(TaskContext& task, const StreamJoinSpec& spec, JoinKind kind, Function joiner)
      : JoinNode(kind, std::move(joiner)),
        task_(task),
        store_(task.stores.at(spec.store)),
        keys_(*task.graph.stores.at(spec.store).keys),
        grace_ms_(spec.grace_ms),
        sides_{Side(store_, spec, 0), Side(store_, spec, 1)},
        time_(task, *this, spec.store) {}

  void Reload() override {
    time_.Reload();
    boundary_.Reload();
    count_.Reload();
    unmatched_.Reload();
    for (Side& side : sides_) {
      side.time.Reload();
      side.by_age.Reload();
    }
  }

  int64_t NextTimer() const override {
    int64_t due_ms = time_.WhenDue(unmatched_, grace_ms_);
    // No match is looked for among expired rows, so they can wait, and be deleted many at a time.
    const int64_t lag_ms = kept_ms() + (kept_ms() / 64);
    for (const Side& side : sides_) {
      if (side.by_age.HasBefore(side.time.value() - lag_ms))
        due_ms = std::min(due_ms, time_.WhenDue(side.by_age, lag_ms));
    }
    return due_ms;
  }

  void OnTimer() override {
    time_.OnTimer();
    boundary_.Record();
    EmitUnmatched();
    for (Side& side : sides_) {
      for (const Row& row : side.by_age.TakeBefore(Oldest(side))) {
        RowReader age(row.key);
        const std::string_view time_and_number = age.Skip(1).Bytes(2 * kNumberBytes);
        store_.Delete(RowsOf(side, age.Sized()).Bytes(time_and_number).str());
      }
    }
  }

 private:
  struct Side {
    Side(StateStore& store, const StreamJoinSpec& spec, size_t number)
        : tag(kSideTags.at(number)),
          reach_ms(spec.reach_ms.at(number)),
          values(*spec.values.at(number)),
          time(store, {kTimeTag, tag}),
          by_age(store, tag) {}

    const char tag;
    const int64_t reach_ms;
    const Codec values;
    // The side's greatest timestamp. Its records expire only once this has passed them too, so a
    // late record of the other side may still find them.
    MonotonicValue time;
    DueRows by_age;
  };

  int64_t first_open_end() const { return boundary_.first_open_end(); }
  int64_t kept_ms() const { return sides_[0].reach_ms + sides_[1].reach_ms + grace_ms_; }
  int64_t Oldest(const Side& side) const {
    const int64_t latest_ms = side.time.value();
    // A shorter grace of an earlier topology has deleted more.
    const int64_t deleted_ms = std::min(latest_ms, boundary_.floor_ms()) + grace_ms_;
    return std::max<int64_t>(0, std::max(std::min(latest_ms, time_.now()), deleted_ms) - kept_ms());
  }

  // Whether the record's own window has closed, or a match may have been deleted or emitted alone.
  bool IsLate(size_t side, int64_t time) const {
    const Side& other = sides_.at(1 - side);
    return time + (KeepsUnmatched(1 - side) ? 0 : sides_.at(side).reach_ms) < first_open_end() ||
           std::max<int64_t>(0, time - other.reach_ms) < Oldest(other);
  }

  RowWriter& RowsOf(const Side& side, std::string_view key) {
    return row_key_.Start(kKeyTag).Byte(side.tag).Sized(key);
  }
  const std::string& UnmatchedRow(const Side& side, std::string_view key, int64_t time,
                                  int64_t number) {
    row_key_.Start(kUnmatchedTag).Number(time + side.reach_ms).Number(number);
    return row_key_.Byte(side.tag).Sized(key).str();
  }

  void Join(size_t side, const Message& message) override {
    time_.OnRecord(message.timestamp_ms);
    boundary_.Record();
    if (message.value == nullptr) return;
    if (message.key == nullptr) {
      if (KeepsUnmatched(side)) EmitAlone(side, message);
      return;
    }
    // After a processor, the record itself can make unmatched rows due. They are emitted first,
    // because they are older than its results. The record is not to blame if one of them fails.
    const RecordView* const record = std::exchange(task_.record, nullptr);
    EmitUnmatched();
    task_.record = record;

    Side& own = sides_.at(side);
    const int64_t time = message.timestamp_ms;
    if (IsLate(side, time)) time_.NoteLate(time);
    const std::string_view key = BytesOf(keys_, message.key, key_buffer_);
    const std::string_view value = BytesOf(own.values, message.value, value_buffer_);
    count_.Raise(count_.value() + 1);
    const int64_t number = count_.value();
    if (!EmitMatches(side, key, message) && KeepsUnmatched(side)) {
      time + own.reach_ms < first_open_end()
          ? EmitAlone(side, message)
          : unmatched_.Put(UnmatchedRow(own, key, time, number), {value, time});
    }
    own.time.Raise(time);
    if (time < Oldest(own)) return;
    store_.Put(RowsOf(own, key).Number(time).Number(number).str(), {value, time});
    own.by_age.Put(row_key_.Start(own.tag).Number(time).Number(number).Sized(key).str(), {});
  }

  // Returns whether there were any matches.
  bool EmitMatches(size_t side, std::string_view key, const Message& message) {
    const Side& other = sides_.at(1 - side);
    const int64_t first = std::max(message.timestamp_ms - other.reach_ms, Oldest(other));
    const int64_t last = message.timestamp_ms + sides_.at(side).reach_ms;
    if (first > last) return false;
    const std::vector<Row> matches = store_.Read(
        {RowsOf(other, key).Number(first).str(), RowsOf(other, key).Number(last + 1).str()});
    for (const Row& row : matches) {
      if (KeepsUnmatched(1 - side)) {
        const int64_t number = RowReader(row.key).Skip(row.key.size() - kNumberBytes).Number();
        const std::string& unmatched = UnmatchedRow(other, key, row.timestamp_ms, number);
        if (store_.Get(unmatched)) store_.Delete(unmatched);
      }
      outlets[0].Forward({message.key, Combine(side, message.value, other.values.decode(row.value)),
                          std::max(message.timestamp_ms, row.timestamp_ms), message.headers});
    }
    return !matches.empty();
  }

  void EmitAlone(size_t side, const Message& message) {
    outlets[0].Forward(message.With(message.key, Combine(side, message.value, nullptr)));
  }

  void EmitUnmatched() {
    for (const Row& row : unmatched_.TakeBefore(first_open_end())) {
      RowReader key(row.key);
      const size_t side = key.Skip(1 + 2 * kNumberBytes).Bytes(1).front() == kSideTags[0] ? 0 : 1;
      EmitAlone(side, {keys_.decode(key.Sized()), sides_.at(side).values.decode(row.value),
                       row.timestamp_ms});
    }
  }

  TaskContext& task_;
  StateStore& store_;
  const Codec keys_;
  const int64_t grace_ms_;
  std::array<Side, 2> sides_;
  OperatorTime time_;
  ClosingBoundary boundary_{store_, time_, grace_ms_};
  // Distinguishes records that have the same key and timestamp.
  MonotonicValue count_{store_, {kTimeTag, 'n'}};
  DueRows unmatched_{store_, kUnmatchedTag};
  RowWriter row_key_;
  std::string key_buffer_;
  std::string value_buffer_;
};

}  // namespace

Flow AddStreamJoin(const Flow& left, const Flow& right, JoinKind kind, Function joiner,
                   const JoinWindow& window, std::string store, Storage storage) {
  if (!CheckSameGraph(left, right)) return left;
  Graph& graph = *left.graph;
  // A side that is repartitioned must hash its keys as the other does.
  Flow first = Partitioned(left, right.rekeyed ? nullptr : right.keys);
  Flow second = Partitioned(right, first.keys);
  first = ReadyToMeet(first, second);
  second = ReadyToMeet(second, first);
  const StreamJoinSpec spec{
      graph.AddStore(
          {std::move(store), storage, Layout::kPrivate, first.keys,
           right.values != nullptr ? left.values : nullptr,
           Formatted("before %d ms, after %d ms", absl::ToInt64Milliseconds(window.before),
                     absl::ToInt64Milliseconds(window.after))},
          "stream-join"),
      {Millis(graph, "after", window.after, 0), Millis(graph, "before", window.before, 0)},
      Millis(graph, "grace", window.grace, 0),
      {left.values, right.values}};
  const int64_t waits_ms = std::max(kind.keeps_left ? spec.reach_ms[0] + 1 : 0,
                                    kind.keeps_right ? spec.reach_ms[1] + 1 : 0);
  Flow flow = Attach(first, {.name = graph.NextName("stream-join"),
                             .stores = {spec.store},
                             .make = FactoryOf<StreamJoinNode>(spec, kind, std::move(joiner)),
                             .has_timers = true,
                             .holds_ms = {waits_ms + spec.grace_ms}});
  Connect(second, flow, 1);
  return flow;
}

}  // namespace inlog::streams::internal
