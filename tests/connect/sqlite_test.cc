#include "inlog/connect/sqlite.h"

#include "connect/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class ConnectSqlite : public ConnectTest {
 protected:
  Strings Sql(const std::string& sql) { return RunSql(database_, sql); }
  absl::Status RestartSource() { return Start(Must(connect::NewSqliteSource(source_))); }
  absl::Status RestartSink() { return Start(Must(connect::NewSqliteSink(sink_))); }

  const std::string database_ = temp_ / "shop?mode=memory";
  connect::SqliteSourceOptions source_{
      .database = database_, .table = "x", .rising_column = "id", .topic = "t"};
  connect::SqliteSinkOptions sink_{.database = database_, .table = "x"};
};

TEST_F(ConnectSqlite, TheSourceSpellsEachTypeAndFollowsTheSchema) {
  Sql(R"(CREATE TABLE x (id INTEGER PRIMARY KEY AUTOINCREMENT, a); INSERT INTO x (a) VALUES (NULL), (9007199254740993), (2.0), ('"é'), (x'00ff'))");
  ASSERT_OK(RestartSource());
  Sql("ALTER TABLE x ADD b; INSERT INTO x (b) VALUES (0.1)");
  ASSERT_OK(CatchUp());
  ASSERT_OK(RestartSource());
  EXPECT_THAT(Read(), ElementsAre(R"({"id":1,"a":null})", R"({"id":2,"a":9007199254740993})",
                                  R"({"id":3,"a":2.0})", R"({"id":4,"a":"\"é"})",
                                  R"({"id":5,"a":"AP8="})", R"({"id":6,"a":null,"b":0.1})"));
}

TEST_F(ConnectSqlite, TheSourceFollowsAnOutboxThatIsEmptied) {
  source_.key_column = "k";
  source_.value_column = "v";
  Sql("CREATE TABLE x (id INTEGER PRIMARY KEY AUTOINCREMENT, k, v); INSERT INTO x (k, v) VALUES "
      "(7, 'paid')");
  ASSERT_OK(RestartSource());
  Sql("DELETE FROM x");
  ASSERT_OK(CatchUp());
  Sql("INSERT INTO x (k, v) VALUES ('7', NULL)");
  ASSERT_OK(CatchUp());
  const Records records = Must(testing::ReadTopic(engine(), "t"));
  ASSERT_EQ(records.size(), 2U);
  EXPECT_EQ(records[0].key, "7");
  EXPECT_EQ(records[0].value, "paid");
  EXPECT_EQ(records[1].value, std::nullopt);
}

TEST_F(ConnectSqlite, TheSourceMissesNoRowAmongEqualValues) {
  source_.value_column = "n";
  source_.append_only = true;
  Sql("CREATE TABLE x (id TEXT, n); CREATE VIEW v AS SELECT * FROM x;"
      "WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c LIMIT 2100) INSERT INTO x "
      "SELECT '2025-01-31', n FROM c");
  ASSERT_OK(RestartSource());
  Sql("INSERT INTO x VALUES ('2025-01-31', 2100), ('2025-02-01', 2101)");
  ASSERT_OK(RestartSource());
  EXPECT_TRUE(Read() == Numbers(0, 2102));
  source_.table = "v";
  source_.topic = "dead";
  ASSERT_OK(RestartSource());
  EXPECT_TRUE(Read("dead") == Numbers(0, 2102));
}

TEST_F(ConnectSqlite, TheSourceRefusesRowidsThatCanBeUsedAgain) {
  Sql("CREATE TABLE plain (id INTEGER PRIMARY KEY /* no AUTOINCREMENT */);"
      "CREATE TABLE ties (id TEXT);"
      "CREATE TABLE pair (id, n, UNIQUE (id, n));"
      "CREATE VIEW of_plain AS SELECT * FROM plain;"
      "CREATE VIEW of_rowid AS SELECT rowid AS id FROM ties;"
      "CREATE TABLE counted (n INTEGER PRIMARY KEY AUTOINCREMENT, id);"
      "CREATE TABLE own (id UNIQUE);"
      "CREATE TABLE keyed (id INTEGER PRIMARY KEY) WITHOUT ROWID;"
      "CREATE VIEW of_counted AS SELECT n AS id FROM counted");
  for (const char* table : {"plain", "ties", "pair", "of_plain", "of_rowid"}) {
    source_.table = table;
    EXPECT_THAT(RestartSource(), FailsSaying("set append.only=true")) << table;
  }
  for (const char* table : {"counted", "own", "keyed", "of_counted"}) {
    source_.table = table;
    EXPECT_OK(RestartSource()) << table;
  }
}

TEST_F(ConnectSqlite, TheSourceStopsAtATableThatWasCreatedAgain) {
  const std::string create =
      "CREATE TABLE x (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO x VALUES (NULL);";
  Sql(create + "INSERT INTO x VALUES (NULL)");
  ASSERT_OK(RestartSource());
  Sql("DROP TABLE x;" + create);
  EXPECT_THAT(CatchUp(), FailsSaying("has never had the last row that was read (id = 2)"));
}

TEST_F(ConnectSqlite, TheSourceNamesWhatItWouldMiss) {
  source_.append_only = true;
  EXPECT_THAT(RestartSource(), FailsWith(Reason::kNotFound, "shop?mode=memory: No such file"));
  Sql("CREATE TABLE y (n)");
  EXPECT_THAT(RestartSource(), FailsSaying("has no table 'x'"));
  Sql("CREATE TABLE x (id INTEGER PRIMARY KEY, a); INSERT INTO x (a) VALUES (1), (CAST(x'ff' AS "
      "TEXT))");
  EXPECT_THAT(RestartSource(),
              FailsSaying("the row of 'x' with id = 2: in the column 'a', its text is not UTF-8"));
  EXPECT_THAT(Read(), ElementsAre(R"({"id":1,"a":1})"));
  Sql("DELETE FROM x");
  EXPECT_THAT(RestartSource(), FailsSaying("AUTOINCREMENT"));
  source_.table = "y";
  EXPECT_THAT(RestartSource(), FailsSaying("has no column 'id'; it has n"));
  source_.rising_column = "n";
  Sql("INSERT INTO y VALUES (1), (NULL)");
  EXPECT_THAT(RestartSource(), FailsSaying("NULL in the rising column"));
}

TEST_F(ConnectSqlite, TheSinkStoresFieldsAsColumns) {
  Sql("CREATE TABLE x (id INTEGER PRIMARY KEY, a, b DEFAULT 'none')");
  WriteValues({R"({"a":true,"B":null})", R"({"b":1.5,"a":{"n": [1.10]}})", R"({"a":"it's"})"});
  ASSERT_OK(RestartSink());
  ASSERT_OK(RestartSink());
  EXPECT_THAT(Sql("SELECT * FROM x"),
              ElementsAre("1|1|NULL", R"(2|{"n":[1.10]}|1.5)", "3|it's|none"));
}

TEST_F(ConnectSqlite, TheSinkUpsertsAndDeletesInOrder) {
  sink_.upsert = true;
  Sql("CREATE TABLE x (id INTEGER PRIMARY KEY, n)");
  RecordBatch batch;
  for (int n = 0; n < 500; ++n)
    batch.Add(
        {.topic = "t", .key = std::to_string(n % 4), .value = absl::StrFormat(R"({"n":%d})", n)});
  batch.Add({.topic = "t", .key = "1"});
  batch.Add({.topic = "t", .key = R"({"id":2})"});
  batch.Add({.topic = "t", .value = R"({"id":2,"n":-1})"});
  Write({batch.records().begin(), batch.records().end()});
  ASSERT_OK(RestartSink());
  EXPECT_THAT(Sql("SELECT * FROM x"), ElementsAre("0|496", "2|-1", "3|499"));
  WriteValues({R"({"n":1})"});
  EXPECT_THAT(CatchUp(), FailsSaying("gives the key column 'id'"));
}

TEST_F(ConnectSqlite, TheSinkStopsAtTheRecordThatDoesNotFit) {
  Sql("CREATE TABLE x (n INTEGER UNIQUE ON CONFLICT ROLLBACK) STRICT");
  Strings values;
  for (int n = 0; n < 300; ++n) values.push_back(absl::StrFormat(R"({"n":%d})", n));
  const Strings bad = {R"({"n":5})",
                       R"({"n":"five"})",
                       R"({"m":1})",
                       "[1]",
                       "text",
                       R"({"n":-1,"N":-2})",
                       R"({"n":18446744073709551615})"};
  values.insert(values.begin() + 100, bad.begin(), bad.end());
  WriteValues(values);
  EXPECT_THAT(RestartSink(), FailsSaying("offset 100 of t-0"));
  EXPECT_THAT(Sql("SELECT count(*) FROM x"), ElementsAre("100"));
  sink_options_.dead_letter_topic = "dead";
  ASSERT_OK(RestartSink());
  EXPECT_EQ(Sql("SELECT n FROM x ORDER BY rowid"), Numbers(0, 300));
  EXPECT_EQ(Read("dead"), bad);
}

TEST_F(ConnectSqlite, TheSinkTellsABadRecordFromAMissingTable) {
  const std::string create = "CREATE TABLE x (a CHECK (json(a) IS NOT NULL), b AS (a + 1))";
  Sql(create);
  sink_options_.dead_letter_topic = "dead";
  ASSERT_OK(RestartSink());
  Sql("DROP TABLE x");
  const Strings bad = {R"({"a":1,"b":2})", R"({"a":"no JSON"})"};
  WriteValues({R"({"a":1})", bad[0], bad[1], R"({"a":2})"});
  EXPECT_THAT(CatchUp(), FailsSaying("has no table 'x'"));
  Sql(create);
  sim_.RunFor(absl::Minutes(1));
  EXPECT_THAT(Sql("SELECT a FROM x"), ElementsAre("1", "2"));
  EXPECT_EQ(Read("dead"), bad);
}

TEST_F(ConnectSqlite, TheSinkGoesOnOnceTheColumnIsAdded) {
  Sql("CREATE TABLE x (a)");
  WriteValues({R"({"a":1,"b":2})"});
  EXPECT_THAT(RestartSink(), FailsSaying("has no column 'b'"));
  EXPECT_THAT(Sql("SELECT * FROM x"), IsEmpty());
  Sql("ALTER TABLE x ADD b");
  connector_->Resume();
  ASSERT_OK(CatchUp());
  sink_.fields = {"b"};
  connector_ = nullptr;
  WriteValues({R"({"a":3,"b":4,"c":5})"});
  ASSERT_OK(RestartSink());
  EXPECT_THAT(Sql("SELECT * FROM x"), ElementsAre("1|2", "NULL|4"));
}

TEST_F(ConnectSqlite, NamesAndValuesAreNeverSql) {
  source_.table = sink_.table = R"(x"; DROP TABLE y; --)";
  source_.rising_column = R"(a"$?)";
  const std::string table = R"("x""; DROP TABLE y; --")";
  Sql("CREATE TABLE y (n); CREATE TABLE " + table + R"sql( ("a""$?" PRIMARY KEY, "b)"))sql");
  const std::string value = R"json({"a\"$?":"'); DROP TABLE y; --","b)":"\u0000"})json";
  sink_.upsert = true;
  WriteValues({value});
  ASSERT_OK(RestartSink());
  ASSERT_OK(RestartSource());
  EXPECT_THAT(Read(), ElementsAre(value, value));
  EXPECT_THAT(Sql("SELECT * FROM y"), IsEmpty());
}

}  // namespace
}  // namespace inlog::test
