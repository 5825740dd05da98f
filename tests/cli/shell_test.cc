#include <csignal>

#include "absl/strings/str_replace.h"
#include "cli/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class CliShell : public CliTest {
 protected:
  Outcome Script(const std::string& lines) const { return Inlog("shell", lines); }
};

TEST_F(CliShell, AScriptMayEndItsLinesWithCarriageReturns) {
  EXPECT_THAT(
      Script("# A comment\rtopics --create --topic t\rproduce --topic t <<END\ra\r\rb\rEND\r"),
      Succeeds());
  EXPECT_THAT(Script("produce --topic t <<END\r\nc\rd\nEND\n"), Succeeds());
  EXPECT_THAT(ConsumeAll(), Prints("a\n\nb\nc\rd\n"));
}

TEST_F(CliShell, EchoesAScriptAndSaysWhereThePartitionsGo) {
  const std::string script = File(R"(topics --create --topic t --partitions 2
consumer --start a --group g --topic t
consumer --start b --group g --topic t
produce --topic t <<END
tea
END
consumer --stop b
consumer --poll a
)");
  EXPECT_THAT(RunIn(temp_ / "", "inlog shell --dir data --echo < " + script),
              Prints(R"(inlog> topics --create --topic t --partitions 2
Created topic t.
inlog> consumer --start a --group g --topic t
a holds t-0, t-1
inlog> consumer --start b --group g --topic t
a holds t-0
b holds t-1
inlog> produce --topic t <<END
> tea
> END
inlog> consumer --stop b
a holds t-0, t-1
inlog> consumer --poll a
tea
)"));
}

TEST_F(CliShell, QuotesAndRedirects) {
  EXPECT_THAT(Script(absl::StrReplaceAll(R"(# A comment, and a blank line.

inlog topics --create --topic t >/dev/null  # Another.
produce --topic t --property 'key.separator= # ' --property "parse.key=true" <<'THE END'
it's # "here" < there
THE END
consume --topic t --from-beginning --property print.key=true --property key.separator=\>"\"" > 'DIR a'
produce --topic t < DIR\ a
consume --topic t --from-beginning)",
                                         {{"DIR", temp_ / "file"}, {"\n", "\r\n"}})),
              Prints("\"here\" < there\nit's>\"\"here\" < there\n"));
}

TEST_F(CliShell, AScriptStopsAtItsFirstMistake) {
  const std::map<std::string, std::string> causes = {
      {"topics --delete --topic absent", "topics failed"},
      {"! topics --list", "topics was to fail"},
      {"tropics", "tropics failed"},
      {"topics --topic 'a", "a ' is not closed"},
      {"topics --list >", "> needs a word"},
      {"produce --topic t", "in a script, produce needs < FILE or <<END"},
      {"produce --topic t < /absent/file", "cannot read /absent/file"},
      {"produce --topic t <<END", "the input lacks its last line, END"},
      {"consumer --poll nobody", "consumer failed"},
      {"init", "init failed"},
  };
  CreateTopic();
  for (const auto& [line, cause] : causes) {
    EXPECT_THAT(Script("! offsets --topic absent\n" + line + "\ntopics --delete --topic t\n"),
                Exits(1, "line 2 of the script: " + cause));
  }
  EXPECT_THAT(Script("topics --list\nexit\ntropics\n"), Prints("t\n"));
  EXPECT_THAT(ConsumeAll(), Prints(""));
}

TEST_F(CliShell, WhatAMemberDidNotCommitGoesToTheNext) {
  CreateTopic();
  ASSERT_THAT(Produce(NumberedLines(3)), Succeeds());
  EXPECT_THAT(Script(R"(consumer --start a --group g --topic t
                        ! consumer --start a --group g --topic t
                        consumer --start b --group g --topic t
                        consumer --poll b
                        consumer --poll a --max-messages 1
                        consumer --poll a --max-messages 1 --no-commit
                        groups --describe --group g --members --verbose
                        ! groups --delete --group g
                        ! groups --reset-offsets --group g --topic t --to-latest --execute
                        consumer --stop a
                        consumer --list
                        consumer --poll b)"),
              AllOf(Exits(0, "b holds t-0"),
                    Prints("line 0\nline 1\n"
                           "GROUP  CONSUMER-ID      HOST  CLIENT-ID  #PARTITIONS  ASSIGNMENT\n"
                           "g      member-00000001  -     a          1            t-0\n"
                           "g      member-00000002  -     b          0            -\n"
                           "CONSUMER  GROUP  TOPICS  ASSIGNMENT\n"
                           "b         g      t       t-0\n"
                           "line 1\nline 2\n")));
}

TEST_F(CliShell, ThePromptOutlastsMistakesAndControlC) {
  CreateTopic();
  ASSERT_THAT(Produce("stored\n"), Succeeds());
  const Terminal terminal;
  const int device = terminal.device.number();
  Process shell(Command("shell"), device, device, device);
  const auto type = [&terminal](const std::string& line, const std::string& answer) {
    terminal.ReadThrough("inlog> ");
    terminal.screen.Write(line + "\n");
    terminal.ReadThrough(answer);
  };
  type("tropics", "unknown argument");
  type("consume --topic t --from-beginning --timeout-ms 9999999", "stored");
  shell.Signal(SIGINT);
  type("help consumer", "--no-commit");
  type("topics --create --topic u", "Created");
  type("exit", "exit");
  EXPECT_THAT(shell.Wait(), Succeeds());
  EXPECT_THAT(Inlog("topics --list"), Prints("t\nu\n"));
}

}  // namespace
}  // namespace inlog::test
