// A file goes to a table through the topic "lines", and a table to files through the topic "rows".
#include "absl/strings/str_split.h"
#include "connect/files.h"
#include "inlog/connect/file.h"
#include "inlog/connect/sqlite.h"
#include "soak/actor.h"

namespace inlog::soak {
namespace {

constexpr int64_t kFedPerRound = 10;
constexpr int64_t kRoundsPerFile = 50;

}  // namespace

absl::Status Connect(Actor& actor) {
  const std::string& root = actor.root;
  const auto on_failure = [](const ListenerFailure& failure) { Ok(failure.error, "a connector"); };
  // The sources come first, so that the last process can wait for each connector in turn.
  std::vector<std::unique_ptr<connect::Connector>> connectors;
  for (const std::string topic : {"lines", "rows"}) {
    auto source = topic == "lines"
                      ? connect::NewFileSource(
                            {.file = root + "/in.csv*", .topic = topic, .lines = {.format = "csv"}})
                      : connect::NewSqliteSource({root + "/in.db", "outbox", "id", topic, "", "n"});
    INLOG_ASSIGN_OR_RETURN(connectors.emplace_back(),
                           connect::StartSource(actor.engine, Must(std::move(source)),
                                                {.name = topic + "-in", .on_failure = on_failure}));
  }
  for (const std::string topic : {"lines", "rows"}) {
    auto sink = topic == "lines"
                    ? connect::NewSqliteSink({root + "/out.db", "numbers"})
                    : connect::NewFileSink({.file = root + "/out/n.txt", .roll_bytes = 4096});
    INLOG_ASSIGN_OR_RETURN(
        connectors.emplace_back(),
        connect::StartSink(actor.engine, Must(std::move(sink)),
                           {.name = topic + "-out", .topics = {topic}, .on_failure = on_failure}));
  }
  while (!actor.stopping && !actor.last) actor.Rest(100);
  for (const auto& connector : connectors) {
    if (actor.last) INLOG_RETURN_IF_ERROR(connector->WaitUntilCaughtUp(absl::InfiniteDuration()));
    INLOG_RETURN_IF_ERROR(connector->Stop(absl::InfiniteDuration()));
  }
  return absl::OkStatus();
}

void CreateConnectorFiles(const std::string& root) {
  std::filesystem::create_directory(root + "/out");
  test::RunSql(root + "/in.db", "CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, n)");
  test::RunSql(root + "/out.db", "CREATE TABLE numbers (n)");
  std::ofstream(root + "/in.csv") << "n\n";
}

void FeedConnectors(const std::string& root, int64_t round) {
  if (round % kRoundsPerFile == 3) {
    std::filesystem::rename(root + "/in.csv", absl::StrFormat("%s/in.csv.%06d", root, round));
    std::ofstream(root + "/in.csv") << "n\n";
  }
  std::string sql = "PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE;";
  const int64_t first = kSeries + (round * kFedPerRound);
  for (const char* topic : {"lines", "rows"}) Tell("write", topic, first, kFedPerRound);
  for (int64_t id = first; id < first + kFedPerRound; ++id) {
    std::ofstream(root + "/in.csv", std::ios::app) << id << "\n";
    absl::StrAppend(&sql, "INSERT INTO outbox (n) VALUES (", id, ");");
  }
  test::RunSql(root + "/in.db", sql + "COMMIT");
  for (const char* topic : {"lines", "rows"}) Tell("acknowledged", topic, first);
}

void TellWhatSinksWrote(const std::string& root) {
  for (const std::string& row :
       test::RunSql(root + "/out.db", "SELECT n FROM numbers ORDER BY rowid"))
    Tell("sunk", "lines", row);
  for (const std::string& text : test::TextsIn(root + "/out")) {
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty()))
      Tell("sunk", "rows", line);
  }
}

}  // namespace inlog::soak
