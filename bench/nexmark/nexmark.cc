#include "nexmark.h"

#include <endian.h>
#include <sqlite3.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>

#include "inlog/testing/read_topic.h"

template <>
struct inlog::DefaultSerde<inlog::nexmark::Event> {
  static Serde<nexmark::Event> Get() {
    return MakeSerde<nexmark::Event>(nexmark::Encode, nexmark::Decode);
  }
};

namespace inlog::nexmark {
namespace {

using Topic = TypedTopic<int64_t, Event>;
using Stream = streams::Stream<int64_t, Event>;
using Windowed = streams::Windowed<int64_t>;
using Numbers = std::array<uint64_t, 4>;

constexpr int64_t kHourMs = 3'600'000;
constexpr int64_t kStartMs = 1'000'000'000'000;
constexpr int64_t kEndMs = kStartMs + (24 * kHourMs);
constexpr int64_t kWindowMs = 10'000;
constexpr absl::Duration kWindow = absl::Milliseconds(kWindowMs);
constexpr absl::Duration kHop = absl::Seconds(2);

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <typename T>
T Checked(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// The shares of hot keys and the sizes follow the generator of Apache Beam.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {
    for (char& letter : letters_) letter = static_cast<char>('a' + Below(26));
  }

  // An event refers only to persons of an earlier millisecond, so no result depends on a tie.
  void SetTime(int64_t time_ms) {
    if (std::exchange(time_ms_, time_ms) < time_ms) known_persons_ = persons_;
  }
  Event Person() {
    ++persons_;
    return {persons_, persons_, Below(6), time_ms_, Text(200)};
  }
  Event Auction() { return {++auctions_, AnyPerson(), 10 + Below(5), time_ms_, Text(500)}; }
  Event Bid() {
    const int64_t auction = Below(2) == 0 ? Hot(auctions_) : Recent(auctions_, 100);
    return {auction, AnyPerson(), 100 + Below(int64_t{100} << Below(20)), time_ms_, Text(100)};
  }

 private:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() >> 1) % limit; }
  static int64_t Hot(int64_t last) { return last / 100 * 100; }
  int64_t Recent(int64_t last, int64_t count) { return last - Below(std::min(last + 1, count)); }
  int64_t AnyPerson() { return Below(4) > 0 ? Hot(known_persons_) : Recent(known_persons_, 1000); }
  std::string Text(size_t event_bytes) {
    return letters_.substr(static_cast<size_t>(Below(60'000)), event_bytes - sizeof(Numbers));
  }

  std::mt19937_64 random_;
  std::string letters_ = std::string(61'000, ' ');
  int64_t time_ms_ = 0;
  int64_t persons_ = 0;
  int64_t known_persons_ = 0;
  int64_t auctions_ = 0;
};

int64_t PersonOf(int64_t /*key*/, const Event& event) { return event.person; }

// Of equal ones, the first of the lowest id.
Event Greater(const Event& a, const Event& b) {
  return std::pair(b.number, -b.id) > std::pair(a.number, -a.id) ? b : a;
}

// The greatest of all keys' results in each tumbling window.
Stream GreatestOf(const streams::Stream<Windowed, Event>& results, absl::Duration size) {
  return results.GroupBy([](const Windowed& /*at*/, const Event& /*result*/) { return int64_t{0}; })
      .WindowedBy(streams::TimeWindows{size})
      .Reduce(Greater)
      .FinalResults()
      .SelectKey([](const Windowed& /*at*/, const Event& result) { return result.id; });
}

Stream LocalItems(const Stream& persons, const Stream& auctions) {
  const auto locals =
      persons.Filter([](int64_t /*id*/, const Event& person) { return person.number < 3; });
  return auctions.Filter([](int64_t /*id*/, const Event& auction) { return auction.number == 10; })
      .SelectKey(PersonOf)
      .Join(locals.ToTable(), [](const Event& auction, const Event& seller) {
        return Event{auction.id, seller.id, seller.number, auction.time_ms, seller.text};
      });
}

Stream HotItems(const Stream& bids) {
  // With the last time of its window, a count meets only the counts of the same window.
  const auto stamp = [](const Windowed& at, int64_t count, streams::ValueContext<Event>& context) {
    context.Forward({at.key, 0, count, at.window.end_ms}, at.window.end_ms - 1);
  };
  return GreatestOf(bids.GroupByKey()
                        .WindowedBy(streams::TimeWindows{kWindow, kHop})
                        .Count()
                        .FinalResults()
                        .ProcessValues<Event>(stamp),
                    kHop);
}

Stream HighestBids(const Stream& bids) {
  return GreatestOf(
      bids.GroupByKey().WindowedBy(streams::TimeWindows{kWindow}).Reduce(Greater).FinalResults(),
      kWindow);
}

Stream NewSellers(const Stream& persons, const Stream& auctions) {
  const auto pair = [](const Event& person, const Event& auction) {
    return Event{auction.id, person.id, person.time_ms, auction.time_ms, person.text};
  };
  return persons.Join(auctions.SelectKey(PersonOf), pair, {.before = kWindow, .after = kWindow})
      .Filter([](int64_t /*seller*/, const Event& both) {
        return both.number / kWindowMs == both.time_ms / kWindowMs;
      });
}

Stream Sessions(const Stream& bids) {
  return bids.GroupBy(PersonOf)
      .WindowedBy(streams::SessionWindows{kWindow})
      .Count()
      .FinalResults()
      .Map([](const Windowed& at, int64_t count) {
        return std::pair(at.key, Event{at.window.start_ms, at.key, count, at.window.end_ms});
      });
}

Stream ResultsOf(int query, streams::Topology& topology) {
  const auto read = [&](const char* topic) { return topology.ReadStream(Topic(topic)); };
  if (query == 3 || query == 8) {
    const Stream persons = read("persons");
    return (query == 3 ? LocalItems : NewSellers)(persons, read("auctions"));
  }
  const Stream bids = read("bids");
  switch (query) {
    case 1:
      return bids.MapValues([](Event bid) {
        bid.number = bid.number * 908 / 1000;
        return bid;
      });
    case 2:
      return bids.Filter([](int64_t auction, const Event& /*bid*/) { return auction % 123 == 0; });
    case 5:
      return HotItems(bids);
    case 7:
      return HighestBids(bids);
    default:
      return Sessions(bids);
  }
}

const char* SqlOf(int query) {
  static const std::map<int, const char*> sql = {
      {1, "SELECT id, person, number * 908 / 1000, time, text FROM bids"},
      {2, "SELECT * FROM bids WHERE id % 123 = 0"},
      {3, R"(SELECT a.id, p.id, p.number, a.time, p.text
             FROM auctions a JOIN persons p ON a.person = p.id
             WHERE a.number = 10 AND p.number IN (0, 1, 2))"},
      {5, R"(WITH hops(n) AS (VALUES (1), (2), (3), (4), (5)),
               counts AS (SELECT id, (time / 2000 + n) * 2000 AS until, count(*) AS total
                          FROM bids, hops GROUP BY 1, 2)
             SELECT id, 0, total, until, '' FROM (
               SELECT *, row_number() OVER (PARTITION BY until ORDER BY total DESC, id) AS place
               FROM counts)
             WHERE place = 1)"},
      {7, R"(SELECT * FROM bids WHERE rowid IN (
               SELECT first_value(rowid) OVER (
                 PARTITION BY time / 10000 ORDER BY number DESC, id, rowid)
               FROM bids))"},
      {8, R"(SELECT a.id, p.id, p.time, a.time, p.text
             FROM auctions a JOIN persons p
             ON a.person = p.id AND a.time / 10000 = p.time / 10000)"},
      {11, R"(WITH starts AS (
                SELECT person, time,
                  coalesce(time - lag(time) OVER (PARTITION BY person ORDER BY time) > 10000, 1)
                    AS is_start
                FROM bids),
              numbered AS (
                SELECT *, sum(is_start) OVER (PARTITION BY person ORDER BY time) AS session
                FROM starts)
              SELECT min(time), person, count(*), max(time), '' FROM numbered
              GROUP BY person, session)"}};
  return sql.at(query);
}

// An SQLite database in memory, whose tables and results have the columns of an Event.
class Database {
 public:
  Database() {
    sqlite3* opened = nullptr;
    const int code = sqlite3_open(":memory:", &opened);
    db_.reset(opened);
    Expect(code, SQLITE_OK);
    Select("BEGIN");
  }

  void AddTable(const std::string& name, const Events& events) {
    Select("CREATE TABLE " + name + " (id INT, person INT, number INT, time INT, text TEXT)");
    const Statement insert = Prepare("INSERT INTO " + name + " VALUES (?, ?, ?, ?, ?)");
    for (const Event& event : events) {
      int column = 0;
      for (const int64_t number : {event.id, event.person, event.number, event.time_ms})
        sqlite3_bind_int64(insert.get(), ++column, number);
      sqlite3_bind_text(insert.get(), ++column, event.text.c_str(), -1, nullptr);
      Expect(sqlite3_step(insert.get()), SQLITE_DONE);
      sqlite3_reset(insert.get());
    }
  }

  Events Select(const std::string& sql) {
    const Statement select = Prepare(sql);
    const auto number = [&](int column) { return sqlite3_column_int64(select.get(), column); };
    Events rows;
    int code = 0;
    while ((code = sqlite3_step(select.get())) == SQLITE_ROW) {
      rows.push_back({number(0), number(1), number(2), number(3),
                      reinterpret_cast<const char*>(sqlite3_column_text(select.get(), 4))});
    }
    Expect(code, SQLITE_DONE);
    return rows;
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  void Expect(int code, int wanted) {
    if (code != wanted) throw std::runtime_error(sqlite3_errmsg(db_.get()));
  }
  Statement Prepare(const std::string& sql) {
    sqlite3_stmt* prepared = nullptr;
    Expect(sqlite3_prepare_v2(db_.get(), sql.c_str(), -1, &prepared, nullptr), SQLITE_OK);
    return {prepared, sqlite3_finalize};
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> db_{nullptr, sqlite3_close};
};

}  // namespace

std::string Encode(const Event& event) {
  const auto big = [](int64_t number) { return htobe64(static_cast<uint64_t>(number)); };
  const Numbers numbers = {big(event.id), big(event.person), big(event.number), big(event.time_ms)};
  std::string bytes;
  bytes.reserve(sizeof(numbers) + event.text.size());
  bytes.append(reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)).append(event.text);
  return bytes;
}

Event Decode(std::string_view bytes) {
  Numbers numbers{};
  // This throws if the bytes are too few.
  const std::string_view text = bytes.substr(sizeof(numbers));
  std::memcpy(numbers.data(), bytes.data(), sizeof(numbers));
  const auto at = [&](size_t index) { return static_cast<int64_t>(be64toh(numbers.at(index))); };
  return {at(0), at(1), at(2), at(3), std::string(text)};
}

Input Generate(int query, const Shape& shape) {
  Input input;
  auto& [persons, auctions, bids] = input;
  const bool reads_bids = query != 3 && query != 8;
  Generator generator(shape.seed);
  for (int64_t i = 0; i < shape.events; ++i) {
    generator.SetTime(kStartMs + (i * 1000 / shape.events_per_second));
    if (i % 50 == 0) {
      persons.push_back(generator.Person());
    } else if (i % 50 < 4) {
      auctions.push_back(generator.Auction());
    } else if (reads_bids) {
      bids.push_back(generator.Bid());
    }
  }
  if (!reads_bids) return input;
  // Enough keys to reach every partition, and enough hours to reach the last of several windows.
  for (int64_t hour = 1; hour <= 4; ++hour) {
    for (int64_t id = 0; id < 16; ++id) bids.push_back({id, id, 0, kEndMs + (hour * kHourMs)});
  }
  return {Events(), Events(), std::move(bids)};
}

void Load(Cluster& cluster, const Input& input, int32_t partitions) {
  const std::unique_ptr<Producer> producer = Checked(cluster.NewProducer());
  const Serde<int64_t> keys = IntegerSerde<int64_t>();
  Check(cluster.admin().CreateTopic({.name = kResults}));
  for (size_t i = 0; i < kTopics.size(); ++i) {
    Check(cluster.admin().CreateTopic({.name = kTopics.at(i), .partitions = partitions}));
    for (const Event& event : input.at(i)) {
      Check(producer->Send(
          {kTopics.at(i), {}, Checked(keys.encode(event.id)), Encode(event), {}, event.time_ms}));
    }
  }
  Check(producer->Flush());
}

streams::Topology TopologyOf(int query) {
  streams::Topology topology;
  ResultsOf(query, topology).To(Topic(kResults));
  return topology;
}

Events Expected(int query, const Input& input) {
  Database database;
  for (size_t i = 0; i < kTopics.size(); ++i) database.AddTable(kTopics.at(i), input.at(i));
  return Comparable(database.Select(SqlOf(query)));
}

Events Written(Cluster& cluster) {
  Events results;
  for (const RecordView& record : Checked(testing::ReadTopic(cluster, kResults)))
    results.push_back(Decode(record.value.value_or("")));
  return Comparable(std::move(results));
}

Events Comparable(Events results) {
  std::erase_if(results, [](const Event& result) { return result.time_ms > kEndMs; });
  std::sort(results.begin(), results.end());
  return results;
}

}  // namespace inlog::nexmark
