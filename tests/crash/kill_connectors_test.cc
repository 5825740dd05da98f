// The four built-in connectors are killed again and again, while their input grows and is rotated.
#include <gmock/gmock.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "connect/files.h"
#include "crash/child.h"
#include "crash/kill_point.h"
#include "crash/workload.h"
#include "inlog/connect/file.h"
#include "inlog/connect/sqlite.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

// A file goes to a table through the topic "lines", and a table to files through the topic "rows".
void RunConnectors(const std::string& root, bool from_file, int64_t steps) {
  const auto engine = Must(Engine::Open({.directory = root + "/data"}));
  const std::string topic = from_file ? "lines" : "rows";
  Must(engine->admin().CreateTopicIfAbsent({.name = topic}));
  KillAfterSteps(steps);
  const auto source = Must(connect::StartSource(
      *engine,
      Must(from_file ? connect::NewFileSource(
                           {.file = root + "/in.csv", .topic = topic, .lines = {.format = "csv"}})
                     : connect::NewSqliteSource({root + "/in.db", "outbox", "id", topic, "", "n"})),
      {.name = topic + "-in", .commit_interval = absl::ZeroDuration()}));
  Must(source->WaitUntilCaughtUp(absl::Minutes(1)));
  const auto sink = Must(connect::StartSink(
      *engine,
      Must(from_file ? connect::NewSqliteSink({root + "/out.db", "numbers"})
                     : connect::NewFileSink({.file = root + "/out/n.txt", .roll_bytes = 40})),
      {.name = topic + "-out", .topics = {topic}, .max_batch_records = 4}));
  Must(sink->WaitUntilCaughtUp(absl::Minutes(1)));
  Must(sink->Stop(absl::Minutes(1)));
}

void KillConnectors(bool from_file) {
  if (const std::optional<std::string> argument = ChildArgument()) {
    const std::pair<std::string, std::string> words =
        absl::StrSplit(*argument, absl::MaxSplits(' ', 1));
    return RunConnectors(words.second, from_file, std::stoll(words.first));
  }
  for (uint64_t seed = 0; seed < CrashSeeds(1); ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const TempDirectory root;
    std::filesystem::create_directory(root / "out");
    RunSql(root / "in.db", "CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, n)");
    RunSql(root / "out.db", "CREATE TABLE numbers (n)");
    std::ofstream(root / "in.csv") << "n\n";
    RunConnectors(root.path(), from_file, INT64_MAX);
    int numbers = 0;
    int kills = 0;
    for (int life = 0; life < 20; ++life) {
      if (rng.OneIn(3)) {
        std::filesystem::rename(root / "in.csv", root / absl::StrFormat("in.csv.%02d", life));
        std::ofstream(root / "in.csv") << "n\n";
      }
      for (int64_t left = rng.Between(3, 9); left > 0; --left, ++numbers) {
        std::ofstream(root / "in.csv", std::ios::app) << numbers << "\n";
        if (!from_file)
          RunSql(root / "in.db", absl::StrFormat("INSERT INTO outbox (n) VALUES (%d)", numbers));
      }
      const ChildOutcome outcome =
          RunChild(absl::StrFormat("%d %s", rng.Between(0, 35), root.path()));
      ASSERT_THAT(outcome.code, ::testing::AnyOf(0, 128 + SIGKILL)) << outcome.output;
      kills += outcome.code != 0 ? 1 : 0;
    }
    EXPECT_GE(kills, 10);
    RunConnectors(root.path(), from_file, INT64_MAX);
    const Strings written = from_file
                                ? RunSql(root / "out.db", "SELECT n FROM numbers ORDER BY rowid")
                                : Strings(absl::StrSplit(absl::StrJoin(TextsIn(root / "out"), ""),
                                                         '\n', absl::SkipEmpty()));
    EXPECT_EQ(written, Numbers(0, numbers));
  }
}

TEST(Kill, EachLineOfAFileReachesATableOnce) { KillConnectors(/*from_file=*/true); }
TEST(Kill, EachRowOfATableReachesAFileOnce) { KillConnectors(/*from_file=*/false); }

}  // namespace
}  // namespace inlog::test
