#include "absl/strings/str_replace.h"
#include "cli/fixture.h"

namespace inlog::test {
namespace {

class CliCsv : public CliTest {
 protected:
  void SetUp() override { CreateTopic(); }
  Outcome Last(int count) const {
    return Inlog(absl::StrFormat("consume --topic t --last %d --property print.key=true", count));
  }
};

TEST_F(CliCsv, ReadsBackWhatItWritesAndFormulasStayText) {
  const std::string records =
      R"({"timestamp":1700000000001,"key":"=1+1","value":" a,\"b\"\r\n\nc\r","headers":[{"key":"h","value":null}]}
{"timestamp":-1,"key":"","value":null}
{"timestamp":5,"key":"'@x","value":"-1.5"})";
  ASSERT_THAT(Produce(records, "--format jsonl"), Succeeds());
  const std::string csv = ConsumeAll("--format csv").out;
  EXPECT_EQ(csv,
            "topic,partition,offset,timestamp,key,value,headers\n"
            "t,0,0,2023-11-14T22:13:20.001Z,\"'=1+1\",\" a,\"\"b\"\"\r\n\nc\r\","
            R"("[{""key"":""h"",""value"":null}]"
t,0,1,-1,"",,
t,0,2,1970-01-01T00:00:00.005Z,"''@x","-1.5",
)");
  const std::string original = ConsumeAll("--format jsonl").out;
  const std::string tabs = ConsumeAll("--format csv --separator tab --encoding base64").out;
  for (const auto& [text, encoding] : {std::pair(csv, "utf8"), std::pair(tabs, "base64")}) {
    ASSERT_THAT(Inlog("topics --delete --topic t"), Succeeds());
    CreateTopic();
    EXPECT_THAT(Inlog(std::string("produce --format csv --encoding ") + encoding, text),
                Succeeds());
    EXPECT_THAT(ConsumeAll("--format jsonl"), Prints(original));
  }
  EXPECT_THAT(Produce(csv + csv, "--format csv"), Succeeds());
  EXPECT_THAT(Inlog("offsets"), Prints("t:0:9\n"));
}

TEST_F(CliCsv, ATableGivesTheSameRecordsHoweverItIsSaved) {
  const std::string clean = "id,name,note\n1,Zoë,\"x \"\"y\"\"\"\n2,=Bo,\n";
  const auto with = [&](const char* old, const char* replacement) {
    return absl::StrReplaceAll(clean, {{old, replacement}});
  };
  for (const std::string& text :
       {clean, "\xEF\xBB\xBF" + with("\n", "\r\n"), with("\n", "\r"), "\n" + with("\n", "\n,,\n\n"),
        clean.substr(0, clean.size() - 1), with(",", ";"), "sep=;\n" + with(",", ";"),
        with(",", "\t"), with(",", " , "), with("\n", ",,\n")}) {
    EXPECT_THAT(Produce(text, "--format csv --key-column ID"), Succeeds()) << text;
    EXPECT_THAT(Last(2), Prints("1\t"
                                R"({"id":"1","name":"Zoë","note":"x \"y\""})"
                                "\n2\t"
                                R"({"id":"2","name":"=Bo","note":""})"
                                "\n"))
        << text;
  }
  EXPECT_THAT(Inlog("offsets"), Prints("t:0:20\n"));
}

TEST_F(CliCsv, ColumnsCanBeChosenBothWays) {
  ASSERT_THAT(Produce("at,id,json\n2025/01/31 "
                      "09:30,a,\"{\"\"n\"\":1.10,\"\"s\"\":\"\"@x\"\"}\"\n1738315800000.0,,\n",
                      "--format csv --key-column id --value-column json --timestamp-column at"),
              Succeeds());
  EXPECT_THAT(Last(1), Prints("null\t\n"));
  const Outcome table = ConsumeAll("--format csv --columns timestamp,key,value.s,value.n,value.x");
  EXPECT_EQ(table.out,
            "timestamp,key,\"s\",\"n\",\"x\"\n2025-01-31T09:30:00.000Z,\"a\",\"'@x\",\"1.10\",\n");
  EXPECT_THAT(table, Exits(1, "offset 1 is not a JSON object"));
  EXPECT_THAT(ConsumeAll("--format csv --columns keys"), Exits(2, "unknown column"));
}

TEST_F(CliCsv, NamesABadRowByItsFirstLine) {
  const std::map<std::string, std::string> causes = {
      {"1", "it has 1 cells, but the header names 2"},
      {"\"1\n\",2,3", "the header has no name for cell 3"},
      {"1,5\" nail", "cell 2 has a stray quote"},
      {"1,\"open", "a quote is never closed"},
      {"1,caf\xe9", "it is not UTF-8"},
  };
  for (const auto& [row, cause] : causes) {
    EXPECT_THAT(Produce("a,b\n\"x\ny\",z\n" + row + "\n3,4\n", "--format csv"),
                ::testing::AllOf(Exits(1, "line 4: " + cause), Exits(1, "Records written: 1.\n")));
  }
}

TEST_F(CliCsv, DoesNotGuess) {
  const std::map<std::string, std::string> causes = {
      {"a;b,c\n1;2,3\n", "give --separator"},
      {"Orders\na;b\n1;2\n", "The first row must name the columns"},
      {"Orders,\na,b\n1,2\n", "The first row must name every column"},
      {"key,value,remarks\nk,v,r\n", "looks like a file of records"},
      {"timestamp,value\n1.73832E+12,v\n", "may be rounded"},
      {"a,a\n1,2\n", "'a' twice"},
      {"timestamp,value\n45688.4,v\n", "count of days"},
      {"timestamp,value\n1738315800,v\n", "--timestamp-unit s"},
  };
  for (const auto& [text, cause] : causes)
    EXPECT_THAT(Produce(text, "--format csv"), Exits(1, cause));
  EXPECT_THAT(Produce("a,b\n", "--format csv --key-column id"), Exits(1, "no column 'id'"));
  EXPECT_THAT(Produce("id,at\nTotal,\n", "--format csv --timestamp-column at"),
              Exits(1, "has no time"));
  EXPECT_THAT(Produce("", "--key-column id"), Exits(2, "need --format csv"));
  EXPECT_THAT(Produce("a;b,c\n1;2,3\n", "--format csv --separator ;"), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints(R"({"a":"1","b,c":"2,3"})"
                                   "\n"));
}

TEST_F(CliCsv, AnOpenQuoteDoesNotTakeAllMemory) {
  ASSERT_THAT(Inlog("topics --alter --topic t --config max.message.bytes=1k"), Succeeds());
  EXPECT_THAT(Produce("a\n\"" + NumberedLines(5000), "--format csv"),
              Exits(1, "line 2: a quote is still open after 8192 bytes"));
}

}  // namespace
}  // namespace inlog::test
