// The pages about the programs inlog and inlog-bench.
#include "absl/strings/match.h"
#include "manual/fixture.h"
#include "re2/re2.h"

namespace manual {
namespace {

TEST_F(Manual, Cli) {
  EXPECT_THAT(RunBlock("cli/the-command-line.sh"), AllOf(HasSubstr("paid\n"), HasSubstr("sent\n")));
  RunBlock("cli/groups.sh");
  EXPECT_THAT(Bash("inlog consume --dir data --topic orders --group billing --timeout-ms 0"),
              HasSubstr("total of 2 messages"));
  RunBlock("cli/report.sh");
  EXPECT_THAT(ReadFile("page.html"), HasSubstr("billing"));
  EXPECT_THAT(RunBlock("cli/configs.sh"),
              AllOf(HasSubstr("cleanup.policy=compact,delete"), HasSubstr(" retention.ms=-1")));
}

TEST_F(Manual, CliInit) {
  Commands commands("cli/init.sh");
  EXPECT_THAT(commands.Next(), HasSubstr("cluster/broker-3"));
  EXPECT_THAT(commands.Next(), HasSubstr("mnt/c/log"));
}

TEST_F(Manual, CliFindingRecords) {
  Open({"orders"});
  Put("orders", "o-17", "early", 1'738'310'400'000);   // 2025-01-31T08:00
  Put("orders", "o-18", "within", 1'738'315'800'000);  // 09:30
  Put("orders", "o-19", "recent");
  Commands commands("cli/finding-records.sh");
  EXPECT_EQ(commands.Next(), "early\nProcessed a total of 1 messages\n");
  EXPECT_THAT(commands.Next(), HasSubstr("early\nwithin\nrecent\n"));
  EXPECT_EQ(commands.Next(), "within\nProcessed a total of 1 messages\n");
  InterruptAfter(commands.Start(), "recent");

  RunBlock("cli/delete-records.sh");
  EXPECT_THAT(Read("orders"), IsEmpty());
}

TEST_F(Manual, CliFormats) {
  Open({"orders"});
  Append("orders", Strings(7, "{}"));
  WriteFile("record.jsonl", Block("cli/json-lines.json"));
  Bash("inlog produce --dir data --format jsonl < record.jsonl");
  const std::string last =
      "inlog consume --dir data --topic orders --offset 7 --partition 0 "
      "--max-messages 1 2>/dev/null --format ";
  EXPECT_EQ(Bash(last + "jsonl"), Block("cli/json-lines.json"));
  EXPECT_EQ(Bash(last + "csv"), Block("cli/csv.text"));

  EXPECT_EQ(Bash(R"(printf 'h1:v1,h2:v2\tkey\tvalue\nx:y\tk\tv\nx:y\tno key\n' | )"
                 "inlog produce --dir data --topic orders "
                 "--property parse.key=true --property parse.headers=true",
                 1),
            Block("cli/produce.text"));
  EXPECT_EQ(Bash(R"(printf '{"value":%s}\n' null null 3 | )"
                 "inlog produce --dir data --topic orders --format jsonl",
                 1),
            Block("cli/json-lines.text"));
}

TEST_F(Manual, CliCsv) {
  Open({"orders"});
  WriteFile("orders.csv", "id,amount\no-1,9.50\n");
  RunBlock("cli/csv.sh");
  EXPECT_THAT(ReadFile("latest.csv"), ContainsRegex("o-1\"?,\"?9.50"));
}

TEST_F(Manual, CliStatus) {
  Open({"refunds"});
  Must(engine->admin().CreateTopic({.name = "orders", .partitions = 3}));
  Append("orders", Strings(17, "good"), 2);
  Append("orders", {"poison"}, 2);
  const auto billing = StartBilling();
  AwaitPause(*billing, 1);
  ExpectSession("cli/status.console", 3);
}

TEST_F(Manual, CliShareGroups) {
  Open({"jobs"});
  Append("jobs", Strings(17, "done"));
  Commands consume("cli/share-consume.sh");
  EXPECT_THAT(consume.Next(), HasSubstr("total of 17 messages"));
  Append("jobs", {"hard"});
  EXPECT_THAT(consume.Next(), HasSubstr("hard\n"));
  Bash("inlog share-consume --dir data --topic jobs --group workers --max-messages 1 --reject");

  Commands groups("cli/share-groups.sh");
  EXPECT_THAT(groups.Next(), HasSubstr("PARKED"));
  EXPECT_THAT(groups.Next(), ContainsRegex("17 +parked"));
  groups.Next();
  EXPECT_EQ(Must(engine->admin().DescribeShareGroup("workers")).partitions.at(0).start_offset, 18);
}

TEST_F(Manual, CliRedrive) {
  Open({"orders"});
  MakeDeadLetter("timeout");
  MakeDeadLetter("refused");
  RunBlock("cli/redrive.sh");
  EXPECT_THAT(Read("orders"), ElementsAre("timeout", "refused", "timeout"));
}

TEST_F(Manual, CliRun) {
  WriteFile("orders.txt", "paid\n");
  RunBlock("cli/run.sh");
  Open();
  EXPECT_THAT(Read("orders"), ElementsAre("paid"));
  EXPECT_EQ(Must(engine->admin().DescribeTopic("orders")).partitions.size(), 4);
}

TEST_F(Manual, CliShell) {
  WriteFile("script.txt", "brokers --list\n");
  EXPECT_THAT(RunBlock("cli/shell.sh"), AllOf(HasSubstr("brokers --list"), HasSubstr("broker-3")));
}

// Keeps a run's other flags, but gives it a moment and few records.
std::string Shortened(std::string command) {
  command = command.substr(0, command.find(" #"));
  if (absl::StrContains(command, " compare ")) return command;
  RE2::GlobalReplace(&command, "(--backlog|--num-records) \\d+", "\\1 1000");
  RE2::GlobalReplace(&command, "--(duration|warmup) \\d+m?s", "");
  return command + " --duration 20ms --warmup 10ms";
}

std::string RunBenchmarks(const std::string& block) {
  std::string printed;
  for (Commands commands(block); !commands.done();) {
    const std::string command = Shortened(commands.Take());
    // Either verdict is right, because the rates of such short runs are chance.
    const bool judges = absl::StrContains(command, "--threshold");
    printed += Bash(judges ? command + " || (($? == 3))" : command);
  }
  return printed;
}

TEST_F(Manual, Benchmarking) {
  EXPECT_THAT(RunBenchmarks("benchmarking/benchmarking.sh"), HasSubstr("HIGHEST RECORDS/S"));
  EXPECT_THAT(ReadFile("page.html"), HasSubstr("durable-by-key"));
  WriteFile("workloads.txt", Block("benchmarking/named-workloads.text"));
  EXPECT_THAT(RunBenchmarks("benchmarking/named-workloads.sh"),
              AllOf(HasSubstr("jobs"), HasSubstr("logs"), HasSubstr("fast-paced")));
  EXPECT_THAT(RunBenchmarks("benchmarking/draining-a-backlog.sh"), HasSubstr("DRAINED IN"));
  EXPECT_THAT(RunBenchmarks("benchmarking/the-highest-rate-within-a-latency-bound.sh"),
              HasSubstr("HIGHEST RECORDS/S"));
  EXPECT_THAT(RunBenchmarks("benchmarking/coming-from-kafka-s-perf-tools.sh"), HasSubstr("custom"));
}

TEST_F(Manual, BenchmarkingComparisons) {
  RunBenchmarks("benchmarking/comparing-and-a-threshold-for-ci.sh");
  EXPECT_THAT(ReadFile("comparison.html"), HasSubstr("durable-paced"));
  RunBenchmarks("benchmarking/attached.sh");
  EXPECT_THAT(ReadFile("attached.json"), HasSubstr("durable-queue"));
  RunBenchmarks("benchmarking/on-kafka.sh");
  EXPECT_THAT(ReadFile("kafka.json"), HasSubstr("durable-append"));
}

}  // namespace
}  // namespace manual
