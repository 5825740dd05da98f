// The SQLite sink against a bare insert loop, and the file connectors' memory. cli.cc has their
// speed.
#include <sqlite3.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_format.h"
#include "fixtures.h"
#include "inlog/connect/file.h"
#include "inlog/connect/sqlite.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr size_t kRows = 1'000'000;

struct Order {
  explicit Order(size_t i)
      : id(static_cast<int64_t>(i)),
        customer(absl::StrFormat("c-%06d", i % 1000)),
        note(absl::StrFormat("%035d", i)) {}
  std::string Json() const {
    return absl::StrFormat(R"({"id":%d,"customer":"%s","state":"paid","note":"%s"})", id, customer,
                           note);
  }

  int64_t id;
  std::string customer;
  std::string note;
};

// A database with SQLite's default settings, and an empty table.
class OrderTable {
 public:
  OrderTable() {
    Require(sqlite3_open(path().c_str(), &connection_) == SQLITE_OK, "cannot open the database");
    Run("CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, state TEXT, note TEXT)");
    WarmMemory(kRows * 80);
  }
  OrderTable(const OrderTable&) = delete;
  OrderTable& operator=(const OrderTable&) = delete;
  ~OrderTable() { sqlite3_close(connection_); }

  std::string path() const { return scratch_.path() + "/orders.db"; }

  // One prepared statement, and one transaction.
  void Insert(const std::vector<Order>& orders) {
    Run("BEGIN");
    sqlite3_stmt* const insert = Prepare("INSERT INTO orders VALUES (?, ?, ?, ?)");
    for (const Order& order : orders) {
      sqlite3_bind_int64(insert, 1, order.id);
      sqlite3_bind_text(insert, 2, order.customer.data(), static_cast<int>(order.customer.size()),
                        nullptr);
      sqlite3_bind_text(insert, 3, "paid", 4, nullptr);
      sqlite3_bind_text(insert, 4, order.note.data(), static_cast<int>(order.note.size()), nullptr);
      Require(sqlite3_step(insert) == SQLITE_DONE, "an insert failed");
      sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    Run("COMMIT");
  }

  void RequireAllRows() {
    sqlite3_stmt* const count = Prepare("SELECT count(note) FROM orders");
    Require(sqlite3_step(count) == SQLITE_ROW && sqlite3_column_int64(count, 0) == kRows,
            "rows are missing");
    sqlite3_finalize(count);
  }

 private:
  void Run(const char* sql) {
    Require(sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr) == SQLITE_OK, sql);
  }
  sqlite3_stmt* Prepare(const char* sql) {
    sqlite3_stmt* statement = nullptr;
    Require(sqlite3_prepare_v2(connection_, sql, -1, &statement, nullptr) == SQLITE_OK, sql);
    return statement;
  }

  Scratch scratch_;
  sqlite3* connection_ = nullptr;
};

void BareLoop(benchmark::State& state) {
  std::vector<Order> orders;
  orders.reserve(kRows);
  for (size_t i = 0; i < kRows; ++i) orders.emplace_back(i);
  OrderTable table;
  for (auto _ : state) table.Insert(orders);
  table.RequireAllRows();
  SetRate(state, kRows);
}

void SqliteSink(benchmark::State& state) {
  Bed bed(Durability::kPowerLoss);
  for (size_t i = 0; i < kRows; ++i)
    Must(bed.producer().Send({.topic = kTopic, .value = Order(i).Json()}));
  Must(bed.producer().Flush());
  OrderTable table;
  for (auto _ : state) {
    const auto sink = Must(
        connect::StartSink(bed.engine(), Must(connect::NewSqliteSink({table.path(), "orders"})),
                           {.name = "bench", .topics = {kTopic}}));
    Must(sink->WaitUntilCaughtUp(absl::Minutes(5)));
    Must(sink->Stop(absl::Minutes(5)));
  }
  table.RequireAllRows();
  SetRate(state, kRows);
}

constexpr const char* kPeakHeap = "peak heap, MiB";

// From a file to a topic, and from there to another file.
void CopyFile(benchmark::State& state, size_t lines) {
  Bed bed(Durability::kPowerLoss);
  const Scratch files;
  const std::string input = files.path() + "/input";
  const std::string output = files.path() + "/output";
  {
    std::ofstream stream(input);
    for (size_t i = 0; i < lines; ++i) stream << Order(i).Json() << '\n';
  }
  const double before_kib = HeapKib();
  double peak_kib = 0;
  const auto finish = [&](const std::unique_ptr<connect::Connector>& connector) {
    absl::Status waited;
    do {
      waited = connector->WaitUntilCaughtUp(absl::Milliseconds(5));
      peak_kib = std::max(peak_kib, HeapKib() - before_kib);
    } while (ReasonOf(waited) == Reason::kTimedOut);
    Must(waited);
  };
  for (auto _ : state) {
    finish(Must(connect::StartSource(bed.engine(), Must(connect::NewFileSource({input, kTopic})),
                                     {.name = "in"})));
    finish(Must(connect::StartSink(bed.engine(), Must(connect::NewFileSink({output})),
                                   {.name = "out", .topics = {kTopic}})));
  }
  Require(std::filesystem::file_size(input) == std::filesystem::file_size(output),
          "the copy has another size");
  state.counters[kPeakHeap] = peak_kib / 1024;
}

const Registration sqlite({
    .name = "connect/sqlite-sink",
    .title = "The SQLite sink, a million JSON objects of four fields",
    .contenders = {{"inlog", 1, SqliteSink}, {"insert loop", 1, BareLoop}},
    .comparisons = {{.figure = kRate, .to = "insert loop", .must = AtLeast(0.8)}},
});

const Registration memory({
    .name = "connect/memory",
    .title = "The file connectors' heap while they copy a file",
    .contenders = {{"1 M lines", 1, [](benchmark::State& state) { CopyFile(state, kRows); }},
                   {"8 M lines", 1, [](benchmark::State& state) { CopyFile(state, 8 * kRows); }}},
    // The producer's buffer may fill up, and it holds 32 MiB.
    .comparisons = {{.figure = kPeakHeap, .of = "8 M lines", .must = AtMost(48)}},
});

}  // namespace
}  // namespace inlog::bench
