#include <csignal>

#include "cli/fixture.h"
#include "cli/running.h"
#include "connect/files.h"

namespace inlog::test {
namespace {

using ::testing::HasSubstr;

class CliConnect : public CliTest {
 protected:
  // The settings of the two files in Kafka's quick start.
  void SetUp() override {
    Save("source",
         "# A "
         "comment\nname=local-file-source\nconnector.class=FileStreamSource\ntasks.max=1\nfile="
         "test.txt\ntopic=connect-test");
    Save("sink",
         "name=local-file-sink\nconnector.class=FileStreamSink\ntasks.max=1\nfile=test.sink."
         "txt\ntopics=connect-test");
  }

  void Save(const std::string& name, const std::string& text) const {
    std::ofstream(temp_ / name) << text;
  }
  Outcome Connect(const std::string& words) const {
    return RunIn(temp_.path(), "inlog connect --dir data " + words);
  }
};

TEST_F(CliConnect, RunsKafkasQuickStartAndShowsAndResetsPositions) {
  Save("test.txt", "foo\nbar\n");
  EXPECT_THAT(Connect("--once sink source"),
              Prints("local-file-source: 2 records.\nlocal-file-sink: 2 records.\n"));
  Save("test.txt", "foo\nbar\nAnother line");
  EXPECT_THAT(Connect("--once source sink"),
              Prints("local-file-source: 1 records.\nlocal-file-sink: 1 records.\n"));
  EXPECT_EQ(TextOfFile(temp_ / "test.sink.txt"), "foo\nbar\nAnother line\n");

  const std::string described = Connect("--describe source sink").out;
  EXPECT_THAT(described, HasSubstr(R"({"file":"test.txt","lines":3,"byte":20,)"));
  EXPECT_THAT(described, ::testing::ContainsRegex("local-file-sink +connect-test-0 +4"));
  EXPECT_THAT(Connect("--reset source sink"), Succeeds());
  EXPECT_THAT(Connect("--once source sink").out,
              ::testing::AllOf(HasSubstr("source: 3 records"), HasSubstr("sink: 6 records")));
}

TEST_F(CliConnect, OnceNeitherSplitsNorRepeatsALastLineThatGrows) {
  Save("test.txt", "foo");
  EXPECT_THAT(Connect("--once source"), Succeeds());
  Save("test.txt", "foo\r\nba");
  EXPECT_THAT(Connect("--once source"), Succeeds());
  Save("test.txt", "foo\r\nbar\n");
  const Outcome grown = Connect("--once source sink");
  EXPECT_EQ(grown.code, 1);
  EXPECT_THAT(grown.out, HasSubstr("insert a newline after byte 7"));

  Save("test.txt", "foo\r\nba\nr\nhalf");
  Save("patient", TextOfFile(temp_ / "source") + "\nlast.line.wait.ms=1h");
  EXPECT_THAT(Connect("--once patient sink").out, HasSubstr("test.txt, line 4 is not read yet"));
  EXPECT_EQ(TextOfFile(temp_ / "test.sink.txt"), "foo\nba\nr\n");
}

TEST_F(CliConnect, FollowsAFileUntilASignal) {
  Save("a.tsv", "k\tv\n");
  const std::string settings =
      "name=n\nconnector.class=FileStreamSource\ntopic=t\nparse.key=true\nkey.separator="
      "\\t\nfile=" +
      temp_ / "*.tsv";
  CreateTopic();
  Running worker(Command("connect " + File(settings)));
  const std::string consume = "consume --topic t --from-beginning --timeout-ms 0";
  ExpectSoon(consume, "v\n");
  Save("b.tsv", "k\tw\n");
  ExpectSoon(consume, "v\nw\n");
  const Outcome stopped = worker.Stop(SIGTERM);
  EXPECT_EQ(stopped.code, 128 + SIGTERM) << stopped;
  EXPECT_EQ(stopped.out, "n: 2 records.\n");
}

TEST_F(CliConnect, LoadsCsvIntoSqliteAndOutAgain) {
  Save("a.csv", "\xEF\xBB\xBFid,name\r\n1,Ann\r\n\r\n2,Bo\r\n1,Ada\r\n");
  RunSql(temp_ / "a.db", "CREATE TABLE people (id INTEGER PRIMARY KEY, name)");
  Save("1", "name=a\nconnector.class=FileStreamSource\nfile=a.csv\nformat=csv\ntopic=in");
  Save("2",
       "name=b\nconnector.class=SqliteSink\ndatabase=a.db\ntable=people\ninsert.mode="
       "upsert\ntopics=in");
  Save("3",
       "name=c\nconnector.class=SqliteSource\ndatabase=a.db\ntable=people\nrising.column="
       "id\nappend.only=true\ntopic="
       "out");
  Save("4",
       "name=d\nconnector.class=FileStreamSink\nfile=b.csv\nformat=csv\ncolumns=value.name\ntopics."
       "regex=ou.");
  EXPECT_THAT(Connect("--once 1 2"), Succeeds());
  EXPECT_THAT(Connect("--once 3 4"), Succeeds());
  EXPECT_EQ(TextOfFile(temp_ / "b.csv"), "\"name\"\n\"Ada\"\n\"Bo\"\n");
}

TEST_F(CliConnect, NamesWhatIsWrong) {
  const auto expect = [&](const std::string& words, const std::string& error) {
    const Outcome outcome = Connect(words);
    EXPECT_EQ(outcome.code, 1) << error;
    EXPECT_THAT(outcome.out, HasSubstr(error));
  };
  const std::string source = TextOfFile(temp_ / "source") + "\n";
  for (const auto& [setting, error] : std::map<std::string, std::string>{
           {"topics=a", "bad: unknown property 'topics'"},
           {"connector.class=Jdbc", "unknown connector.class 'Jdbc'"},
           {"poll.interval.ms=0", "poll.interval.ms must be"},
           {"errors.deadletterqueue.topic.name=connect-test", "must be another topic"},
           {"format=xml", "not 'xml'"},
           {"key.column=id", "need format=csv"},
           {"errors.tolerance=all", "errors.deadletterqueue.topic.name"},
           {"value.converter=org.apache.kafka.connect.json.JsonConverter", "value.converter"}}) {
    Save("bad", source + setting);
    expect("bad", error);
  }
  expect("source source", "has the name 'local-file-source' too");
  expect("source", "cannot open test.txt: No such file");
  Save("test.txt", "k\tv\nno key\n");
  Save("bad", source + "parse.key=true");
  expect("bad", "test.txt, line 2: no key.separator");
  expect("--once bad sink", "test.txt, line 2: no key.separator");
  EXPECT_EQ(TextOfFile(temp_ / "test.sink.txt"), "v\n");
}

}  // namespace
}  // namespace inlog::test
