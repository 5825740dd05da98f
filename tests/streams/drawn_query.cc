#include "streams/drawn_query.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "inlog/testing/read_topic.h"
#include "support/must.h"

namespace inlog::test {
namespace {

using batch::Event;
using batch::Events;
using batch::KeyFor;
using batch::Mix;
using batch::Number;
using batch::Rows;
using std::string;

constexpr const char* kLastKey = "end";
// An operator that would give more is left out.
constexpr size_t kEventsMax = 500;

string StreamTopic(size_t number) { return absl::StrCat("stream-", number); }
string TableTopic(size_t number) { return absl::StrCat("table-", number); }
bool IsKept(const string& /*key*/, int64_t value) { return value % 4 != 0; }
int64_t Changed(int64_t value) { return Mix(value, {}); }

template <typename Windows>
auto FinalSums(const streams::Stream<string, int64_t>& in, const Windows& windows) {
  return in.GroupByKey()
      .WindowedBy(windows)
      .Reduce(batch::Sum)
      .FinalResults()
      .Map([](const streams::Windowed<string>& at, int64_t sum) {
        return std::pair(at.key, batch::WindowValue(at.window, sum));
      });
}

}  // namespace

DrawnQuery::DrawnQuery(uint64_t seed) : rng_(seed) {
  DrawInputs();
  constexpr std::array kOperators = {&DrawnQuery::AddStateless,    &DrawnQuery::AddStateless,
                                     &DrawnQuery::AddWindows,      &DrawnQuery::AddWindows,
                                     &DrawnQuery::AddStreamJoin,   &DrawnQuery::AddLookup,
                                     &DrawnQuery::AddLookup,       &DrawnQuery::AddAggregate,
                                     &DrawnQuery::AddDerivedTable, &DrawnQuery::AddTableJoin};
  for (int64_t left = rng_.Between(2, 8); left > 0; --left)
    (this->*kOperators.at(rng_.Below(kOperators.size())))();
  for (size_t i = 0; i < streams_.size(); ++i) streams_[i].handle.To(Topic(StreamTopic(i)));
  for (size_t i = 0; i < tables_.size(); ++i) tables_[i].handle.To(Topic(TableTopic(i)));
}

// The last topic is a table. No two records have the same place in the order of writing.
void DrawnQuery::DrawInputs() {
  const size_t count = 2 + rng_.Below(2);
  std::vector<Events> events(count);
  // Some topics end early, and some partitions get nothing.
  const int64_t keys = rng_.Between(1, 5);
  const int64_t first_ends_ms = rng_.OneIn(3) ? batch::kEndMs / 2 : batch::kEndMs;
  for (int64_t now_ms = 1; now_ms < batch::kEndMs;
       now_ms += rng_.Between(1, rng_.OneIn(15) ? 40 : 4)) {
    const size_t topic = now_ms < first_ends_ms ? rng_.Below(count) : 1 + rng_.Below(count - 1);
    const bool is_table = topic == count - 1;
    const int64_t late_ms = is_table || rng_.OneIn(2) ? 0 : rng_.Between(0, disorder_ms_);
    const Event event{std::max<int64_t>(1, now_ms - late_ms), KeyFor(rng_.Between(1, keys)),
                      is_table && rng_.OneIn(5) ? -1 : rng_.Between(0, 99)};
    events[topic].push_back(event);
    inputs_.push_back({absl::StrCat("in-", topic), PartitionForKey(event.key, partitions_),
                       event.key, event.value >= 0 ? Number(event.value) : std::nullopt,
                       event.time_ms});
  }
  for (size_t topic = 0; topic < count; ++topic) {
    const Topic in(*input_topics_.insert(absl::StrCat("in-", topic)).first);
    const bool is_table = topic == count - 1;
    inputs_.push_back({in.name(), static_cast<int32_t>(rng_.Between(0, partitions_ - 1)), kLastKey,
                       is_table ? Number() : 0, 100'000});
    if (is_table) {
      const auto latest = [](Number /*so_far*/, int64_t value) {
        return value >= 0 ? Number(value) : std::nullopt;
      };
      tables_.push_back(
          {topology_.ReadTable(in), batch::Fold(events[topic], latest), true, 1U << topic});
    } else {
      streams_.push_back({topology_.ReadStream(in).Filter(
                              [](const string& key, int64_t /*value*/) { return key != kLastKey; }),
                          events[topic],
                          disorder_ms_ > 0 ? Order::kWithinGrace : Order::kByDistinctTimes,
                          1U << topic});
    }
  }
}

DrawnQuery::Stream DrawnQuery::Rekeyed(const Stream& in) {
  Stream out = in;
  out.handle =
      in.handle.SelectKey([](const string& /*key*/, int64_t value) { return KeyFor(value); });
  for (Event& event : out.events) event.key = KeyFor(event.value);
  return out;
}

void DrawnQuery::AddStateless() {
  Stream out = Pick(streams_);
  const uint64_t choice = rng_.Below(5);
  if (choice == 0) {
    out.handle = out.handle.Filter(IsKept);
    std::erase_if(out.events, [](const Event& event) { return !IsKept(event.key, event.value); });
  } else if (choice == 1) {
    out.handle = out.handle.Repartition();
  } else if (choice == 2) {
    out = Rekeyed(out);
  } else {
    const Stream other = Pick(streams_);
    out.handle = out.handle.Merge(other.handle);
    out.events.insert(out.events.end(), other.events.begin(), other.events.end());
    out.order = std::min(
        {out.order, other.order, (out.topics & other.topics) != 0 ? Order::kByTime : out.order});
    out.topics |= other.topics;
  }
  if (out.events.size() <= kEventsMax) streams_.push_back(out);
}

void DrawnQuery::AddWindows() {
  Stream in = Pick(streams_);
  if (rng_.OneIn(2)) in = Rekeyed(in);
  const int64_t size_ms = rng_.Between(2, 30);
  const absl::Duration size = absl::Milliseconds(size_ms);
  const absl::Duration grace = DrawGrace();
  const absl::Duration retention = absl::Milliseconds(rng_.OneIn(3) ? rng_.Between(1, 80) : 0);
  const auto add = [&](const auto& windows, Events results) {
    if (results.size() <= kEventsMax)
      streams_.push_back(
          {FinalSums(in.handle, windows), std::move(results), Order::kDelayed, in.topics});
  };
  const uint64_t choice = rng_.Below(4);
  if (choice == 0)
    return add(streams::SessionWindows{size, grace, retention},
               batch::SumInSessions(in.events, size_ms));
  if (choice == 1)
    return add(streams::SlidingWindows{size, grace, retention},
               batch::SumInSlidingWindows(in.events, size_ms));
  const int64_t advance_ms = choice == 2 ? size_ms : rng_.Between((size_ms + 2) / 3, size_ms);
  add(streams::TimeWindows{size, absl::Milliseconds(advance_ms), grace, retention},
      batch::SumInTimeWindows(in.events, size_ms, advance_ms));
}

void DrawnQuery::AddStreamJoin() {
  const Stream left = Pick(streams_);
  Stream right = Pick(streams_);
  if (rng_.OneIn(2)) right = Rekeyed(right);
  const batch::JoinKind kind =
      std::array<batch::JoinKind, 3>{{{}, {true, false}, {true, true}}}.at(rng_.Below(3));
  const int64_t before_ms = rng_.Between(0, 12);
  const int64_t after_ms = rng_.Between(0, 12);
  const Events results = batch::Join(left.events, right.events, kind, before_ms, after_ms);
  if (results.size() > kEventsMax) return;
  const streams::JoinWindow window{absl::Milliseconds(before_ms), absl::Milliseconds(after_ms),
                                   DrawGrace()};
  const auto handle = kind.keeps_right  ? left.handle.OuterJoin(right.handle, Mix, window)
                      : kind.keeps_left ? left.handle.LeftJoin(right.handle, Mix, window)
                                        : left.handle.Join(right.handle, Mix, window);
  streams_.push_back(
      {handle, results,
       std::min({left.order, right.order, kind.keeps_left ? Order::kDelayed : Order::kByTime}),
       left.topics | right.topics});
}

void DrawnQuery::AddLookup() {
  Stream in = Pick(streams_);
  const Table table = Pick(tables_);
  if (!table.changes_on_time) return;
  const streams::TableLookup lookup{in.order == Order::kWithinGrace ? DrawGrace()
                                                                    : absl::ZeroDuration()};
  // If one record reaches both sides without a topic between, the order of the calls decides.
  if ((in.topics & table.topics) != 0 || rng_.OneIn(2)) in = Rekeyed(in);
  const bool keeps_unmatched = rng_.OneIn(2);
  streams_.push_back({keeps_unmatched ? in.handle.LeftJoin(table.handle, Mix, lookup)
                                      : in.handle.Join(table.handle, Mix, lookup),
                      batch::LookUp(in.events, table.history, keeps_unmatched), in.order,
                      in.topics | table.topics});
}

void DrawnQuery::AddAggregate() {
  Stream in = Pick(streams_);
  if (rng_.OneIn(2)) in = Rekeyed(in);
  // Mix shows any change in the order of the records.
  const bool mixes = in.order == Order::kByDistinctTimes;
  const auto combine = [mixes](int64_t a, int64_t b) {
    return mixes ? Mix(a, b) : batch::Sum(a, b);
  };
  const auto next = [&](Number so_far, int64_t value) {
    return so_far ? combine(*so_far, value) : value;
  };
  const streams::StoreOptions<int64_t> store{.storage = rng_.OneIn(4) ? streams::Storage::kMemory
                                                                      : streams::Storage::kRocksDb};
  tables_.push_back({in.handle.GroupByKey().Reduce(combine, store), batch::Fold(in.events, next),
                     in.order >= Order::kByTime, in.topics});
}

void DrawnQuery::AddDerivedTable() {
  const Table in = Pick(tables_);
  Table out = in;
  const uint64_t choice = rng_.Below(3);
  if (choice == 0) {
    out.handle = in.handle.MapValues(Changed).Filter(IsKept);
    for (Rows& rows : out.history) {
      for (auto& [key, value] : rows) value = Changed(value);
      std::erase_if(rows, [](const auto& row) { return !IsKept(row.first, row.second); });
    }
  } else if (choice == 1) {
    out.handle = in.handle.Suppress(absl::Milliseconds(rng_.Between(0, 30)));
    out.changes_on_time = false;
  } else {
    // A group that has become empty stays, so leave out the sums of zero.
    out.handle = in.handle
                     .GroupBy([](const string& /*key*/, int64_t value) {
                       return std::pair(KeyFor(value), value);
                     })
                     .Reduce(batch::Sum, std::minus())
                     .Filter([](const string& /*key*/, int64_t sum) { return sum != 0; });
    out.history = batch::EachTime([&](size_t time) {
      Rows sums;
      for (const auto& [key, value] : in.history.at(time)) {
        if (value != 0) sums[KeyFor(value)] += value;
      }
      return sums;
    });
  }
  tables_.push_back(out);
}

void DrawnQuery::AddTableJoin() {
  const Table left = Pick(tables_);
  const Table right = Pick(tables_);
  const bool by_foreign_key = rng_.OneIn(2);
  const batch::JoinKind kind = std::array<batch::JoinKind, 3>{{{}, {true, false}, {true, true}}}.at(
      rng_.Below(by_foreign_key ? 2 : 3));
  const auto join = [&] {
    if (by_foreign_key)
      return kind.keeps_left ? left.handle.LeftJoin(right.handle, KeyFor, Mix)
                             : left.handle.Join(right.handle, KeyFor, Mix);
    if (kind.keeps_right) return left.handle.OuterJoin(right.handle, Mix);
    return kind.keeps_left ? left.handle.LeftJoin(right.handle, Mix)
                           : left.handle.Join(right.handle, Mix);
  };
  const auto rows = [&](size_t time) {
    return by_foreign_key ? batch::JoinByForeignKey(left.history.at(time), right.history.at(time),
                                                    kind.keeps_left)
                          : batch::Join(left.history.at(time), right.history.at(time), kind);
  };
  tables_.push_back({join(), batch::EachTime(rows), left.changes_on_time && right.changes_on_time,
                     left.topics | right.topics});
}

void DrawnQuery::CreateTopics(Admin& admin, int32_t replication_factor) const {
  for (const string& topic : input_topics_)
    Must(admin.CreateTopic({topic, partitions_, replication_factor}));
  for (size_t i = 0; i < streams_.size(); ++i)
    Must(admin.CreateTopic({StreamTopic(i), 1, replication_factor}));
  for (size_t i = 0; i < tables_.size(); ++i)
    Must(admin.CreateTopic({TableTopic(i), 1, replication_factor}));
}

absl::Status DrawnQuery::Write(Producer& producer, const Input& input) {
  const Encoded value =
      input.value ? Must(IntegerSerde<int64_t>().encode(*input.value)) : Encoded();
  return producer.Append({input.topic, input.partition, input.key, value, {}, input.time_ms})
      .status();
}

void DrawnQuery::ExpectResults(Cluster& cluster) const {
  const auto value_of = [](const RecordView& record) {
    return Must(IntegerSerde<int64_t>().decode(record.value));
  };
  for (size_t i = 0; i < streams_.size(); ++i) {
    Events found;
    for (const RecordView& record : Must(testing::ReadTopic(cluster, StreamTopic(i))))
      found.push_back({record.timestamp_ms, string(*record.key), value_of(record)});
    Events expected = streams_[i].events;
    std::ranges::sort(found);
    std::ranges::sort(expected);
    Events differing;
    std::ranges::set_symmetric_difference(found, expected, std::back_inserter(differing));
    ASSERT_THAT(differing, ::testing::IsEmpty())
        << StreamTopic(i) << " has " << found.size() << " of " << expected.size();
  }
  for (size_t i = 0; i < tables_.size(); ++i) {
    Rows found;
    for (const RecordView& record : Must(testing::ReadTopic(cluster, TableTopic(i))))
      record.value ? void(found[string(*record.key)] = value_of(record))
                   : void(found.erase(string(*record.key)));
    ASSERT_EQ(found, tables_[i].history.back()) << TableTopic(i);
  }
}

}  // namespace inlog::test
