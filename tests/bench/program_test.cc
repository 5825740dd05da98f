#include "bench/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST_F(BenchProgram, RunsAStandardSetAndLeavesTheDirectoryAsItWas) {
  Shell("mkdir inlog-bench-theirs; touch inlog-bench-theirs/file");
  const Outcome outcome = Bench("--records 50");
  EXPECT_EQ(outcome.code, 0);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("SUSTAINED"), HasSubstr("P99.99"), HasSubstr("END TO END"),
                    ContainsRegex("durable-append [^\n]* 50 +50\n"),
                    HasSubstr("fast-append: --durability process-crash --append 1\n")));
  EXPECT_EQ(Shell("find . -mindepth 1").out, "./inlog-bench-theirs\n./inlog-bench-theirs/file\n");
}

TEST_F(BenchProgram, EveryGroupConsumesEveryShape) {
  for (const char* shape : {
           "--record-size 0",
           "--record-size 10 --headers 50",
           "--keys 100 --skew 1.2 --partitions 5 --consumers 3",
           "--producers 8 --append 1",
           "--producers 3 --share-producer --linger-ms 1 --batch-bytes 500",
           "--append 7 --keys 5 --partitions 3 --codec zstd",
           "--replicas 3 --config segment.bytes=4096",
           "--transaction 30 --producers 2 --max-lag 0",
           "--transaction 10 --append 7 --rate 100000",
           "--commit record --durability process-crash",
           "--commit poll --poll-records 9 --spin",
           "--replay --partitions 2 --consumers 2 --warmup-records 9",
           "--topics 3 --partitions 2 --consumers 4 --record-sizes 0,10:5,2k",
           "--acks 1 --replicas 3 --buffer-bytes 1k --warmup 10ms --rate 100000",
           "--transaction-duration-ms 1 --topics 2",
           "--share-groups --consumers 3 --topics 2 --transaction 20",
           "--share-groups --order-by-key --keys 7 --consumers 2 --commit record",
           "--share-groups --replay --commit poll --poll-records 9",
           "--key-index --conditional --keys 7 --producers 3 --append 2 --warmup-records 9",
       }) {
    const nlohmann::json figures = Figures(std::string(shape) + " --groups 2 --records 101");
    EXPECT_EQ(figures.at("produced_records"), 101) << shape;
    EXPECT_EQ(figures.at("consumed_records"), 202) << shape;
    EXPECT_GT(figures.at("ack_samples"), 0) << shape;
  }
}

TEST_F(BenchProgram, RunsAttached) {
  for (const char* shape : {"--append 1 --replicas 3", "--partitions 2 --consumers 2",
                            "--transaction 30 --producers 2", "--share-groups --consumers 2"}) {
    const nlohmann::json figures = Figures(std::string(shape) + " --attached --records 101");
    EXPECT_EQ(figures.at("produced_records"), 101) << shape;
    EXPECT_EQ(figures.at("consumed_records"), 101) << shape;
  }
  EXPECT_THAT(Bench("--attached --append 1 --records 1").out, HasSubstr(", attached, in "));
  EXPECT_EQ(Shell("find . -mindepth 1").out, "");
  ExpectRefusal("--attached --bootstrap-server localhost:1", 2, "--attached does not go with");
}

TEST_F(BenchProgram, AttachedRunHasAHolderThatEndsWithIt) {
  const Outcome outcome = Shell(
      "{ inlog-bench --attached --rate 100 --duration 1m >/dev/null 2>&1 & "
      "until [ -S inlog-bench-*/inlog.sock ] || ! kill -0 $!; do sleep 0.01; done; "
      "grep -ls \"^PPid:.$!\\$\" /proc/*/status | wc -l; kill $!; wait $!; echo $?; }");
  EXPECT_THAT(outcome.out, AllOf(::testing::StartsWith("1\n"), ::testing::EndsWith("143\n")));
  EXPECT_EQ(Shell("find . -mindepth 1").out, "");
}

TEST_F(BenchProgram, FlagsReachTheLog) {
  Save("lines", std::string(1000, 'x'));
  const auto stored = [&](const std::string& flags) -> int64_t {
    return Figures("--records 100 --append 100 --payload-file lines " + flags).at("disk_bytes");
  };
  const int64_t plain = stored("");
  EXPECT_NEAR(plain, 101'000, 1000);
  EXPECT_NEAR(stored("--replicas 3"), 3 * plain, 100);
  EXPECT_NEAR(stored("--headers 10"), plain + 100 * 10 * 20, 100);
  EXPECT_LT(stored("--codec lz4"), plain / 10);
}

TEST_F(BenchProgram, OnlyABurstIsFasterThanWhatTheDiskSustains) {
  const nlohmann::json synced = Figures("--records 100");
  EXPECT_EQ(synced.at("sustained_bytes_per_second"), synced.at("bytes_per_second"));
  const nlohmann::json burst = Figures("--duration 10ms --durability process-crash --groups 0");
  EXPECT_LE(burst.at("sustained_bytes_per_second"), burst.at("bytes_per_second"));
  EXPECT_FALSE(burst.contains("end_to_end_p50_ns"));
  const nlohmann::json large =
      Figures("--records 2 --record-size 4194304 --durability process-crash");
  EXPECT_LT(large.at("sustained_bytes_per_second"), large.at("bytes_per_second"));
}

TEST_F(BenchProgram, AShortPacedRunIsNoFasterThanItsSchedule) {
  const nlohmann::json figures = Figures("--rate 100 --records 3");
  EXPECT_LE(figures.at("records_per_second"), 100);
  EXPECT_LE(figures.at("consumed_records_per_second"), 100);
}

TEST_F(BenchProgram, APayloadFileMayBeSavedInAnyWay) {
  for (const char* text : {"a\nbcd\n", "a\r\nbcd\r\n", "\xEF\xBB\xBF\x61\n\nbcd"}) {
    Save("lines", text);
    EXPECT_EQ(Figures("--payload-file lines --records 5").at("produced_bytes"), 9);
  }
}

TEST_F(BenchProgram, SaysWhatIsWrong) {
  Save("empty", "\n");
  ExpectRefusal("--partitions 0", 2, "--partitions is from 1");
  ExpectRefusal("--consumers 2", 2, "at most --partitions");
  ExpectRefusal("--keys 5 --skew nan", 2, "--skew is a number");
  ExpectRefusal("--duration 5", 2, "not a duration");
  ExpectRefusal("--batch-bytes 2000000000", 2, "--batch-bytes is from 1");
  ExpectRefusal("--partitons 2", 2, "unknown argument '--partitons'\nSee 'inlog-bench run --help'");
  ExpectRefusal("--acks 0", 2, "inlog acknowledges every record");
  ExpectRefusal("--acks 1 --transaction 5", 2, "transactions need --acks all");
  ExpectRefusal("--throughput -2", 2, "or -1 for full speed");
  ExpectRefusal("--record-sizes 10:0", 2, "a weight is a whole number from 1");
  ExpectRefusal("--record-sizes 10,", 2, "--record-sizes: ");
  ExpectRefusal("--key-readers 1", 2, "need --key-index");
  ExpectRefusal("--backlog 10 --max-lag 5", 2, "--max-lag is at least --backlog");
  ExpectRefusal("--latency-bound 1ms --records 5", 2, "takes --duration");
  ExpectRefusal("--share-groups --bootstrap-server localhost:1", 2, "do not work on Kafka");
  ExpectRefusal("--payload-file empty", 1, "empty has no line");
  ExpectRefusal("--dir absent", 1, "cannot make a directory in absent");
  ExpectRefusal("--json absent/out.json", 1, "cannot write absent/out.json");
  ExpectRefusal("--config colour=red", 1, "colour");
  ExpectRefusal("--config max.message.bytes=50", 1, "max.message.bytes");
  EXPECT_EQ(Shell("ls").out, "empty\n");
}

TEST_F(BenchProgram, RemovesItsDirectoryWhenItIsTerminated) {
  EXPECT_THAT(Shell("{ inlog-bench --rate 1 --duration 1m >/dev/null 2>&1 & } && "
                    "until ls -d inlog-bench-*/broker-1/inlog-* >/dev/null 2>&1; do kill -0 $! || "
                    "exit; done; "
                    "kill $!; wait $! 2>/dev/null; echo $?; ls"),
              Prints("143\n"));
}

TEST_F(BenchProgram, ControlCGivesTheResultSoFar) {
  // A shell starts a background command with SIGINT ignored.
  EXPECT_THAT(Shell("{ env --default-signal=INT inlog-bench --rate 100 --duration 1h --repeat 2 "
                    "--reporting-interval 10 --json saved >tables 2>lines & } && "
                    "until grep -qs 'end to end' lines; do kill -0 $! || exit; sleep 0.01; done; "
                    "kill -INT $!; wait $!; echo $?; ls"),
              Prints("130\nlines\nsaved\ntables\n"));
  EXPECT_THAT(Shell("cat lines").out,
              ContainsRegex("custom 1/2, [0-9.]+ s: [^\n]* records/s, [^\n]*, lag [0-9]+; ack "));
  EXPECT_THAT(Shell("cat tables").out, AllOf(HasSubstr("THROUGHPUT"), HasSubstr("Interrupted")));
  const nlohmann::json result = nlohmann::json::parse(Shell("cat saved").out).at("results").at(0);
  EXPECT_EQ(result.at("interrupted"), true);
  EXPECT_GT(result.at("figures").at("produced_records"), 0);
}

TEST_F(BenchProgram, AnInterruptedWarmUpLeavesTheSavedResultAlone) {
  Save("saved", "earlier\n");
  EXPECT_THAT(
      Shell("{ inlog-bench --rate 100 --warmup 1h --reporting-interval 10 --json saved "
            "2>lines & } && until grep -qs warm-up lines; do kill -0 $! || exit; sleep 0.01; done; "
            "kill $!; wait $! 2>/dev/null; tail -n 1 lines; cat saved"),
      Prints("interrupted before anything was measured\nearlier\n"));
}

TEST_F(BenchProgram, PrintsOnlyThePercentilesThatTheSamplesSupport) {
  // With a rate, every call is timed.
  const std::string flags = "--durability process-crash --rate 1000000 --records ";
  const nlohmann::json few = Results(flags + "499").at(0);
  EXPECT_TRUE(few.at("figures").contains("end_to_end_p90_ns"));
  EXPECT_FALSE(few.at("figures").contains("end_to_end_p99_ns"));
  EXPECT_EQ(few.at("ack_curve_ns").size(), 16);  // The next point would be p99.
  const nlohmann::json more = Figures(flags + "2000");
  EXPECT_TRUE(more.contains("ack_p99_ns"));
  EXPECT_FALSE(more.contains("ack_p99_9_ns"));
  EXPECT_FALSE(more.contains("ack_p99_99_ns"));
  EXPECT_THAT(Bench(flags + "2").out, ContainsRegex("custom( +-){5} +[0-9.]+ [^ ]*s +2\n"));
}

TEST_F(BenchProgram, RepeatsGiveEachRunsFigures) {
  const nlohmann::json results = Results("--repeat 3 --records 20 --warmup-records 5 --append 1");
  ASSERT_EQ(results.size(), 1);
  std::vector<int64_t> rates;
  for (const nlohmann::json& run : results[0].at("runs")) {
    EXPECT_EQ(run.at("consumed_records"), 20);
    rates.push_back(run.at("records_per_second"));
  }
  ASSERT_EQ(rates.size(), 3);
  std::ranges::sort(rates);
  EXPECT_EQ(results[0].at("figures").at("records_per_second"), rates[1]);
}

TEST_F(BenchProgram, TakesTheFlagsOfKafkasTools) {
  const nlohmann::json result =
      Results(
          "--topic perf --num-records 30 --record-size 8 --throughput -1 --producer-props acks=1 "
          "linger.ms=1 batch.size=16384 --command-property compression.type=lz4 --fetch-size 1M")
          .at(0);
  EXPECT_EQ(result.at("flags"),
            "--record-size 8 --rate -1 --acks 1 --batch-bytes 16384 --linger-ms 1 --codec lz4 "
            "--fetch-size 1048576");
  EXPECT_EQ(result.at("figures").at("produced_bytes"), 240);
  Save("values", "a,bcd\r\n");
  EXPECT_EQ(
      Figures("--payload-file values --payload-delimiter , --messages 5").at("produced_bytes"), 9);
  ExpectRefusal("--producer-props retries=3", 2, "unknown property 'retries'; there are acks");
  ExpectRefusal("--acks 1 --producer-props acks=all", 2, "acks takes the place of --acks");
  ExpectRefusal("--producer-props compression.type=brotli", 2, "not 'brotli'");
  ExpectRefusal("--dir . --producer-props bootstrap.servers=localhost:1", 2,
                "--bootstrap-server takes the place of --dir");
}

TEST_F(BenchProgram, KeyReadersFindTheKeysThatAreWritten) {
  for (const std::string where : {"", " --attached"}) {
    const nlohmann::json figures = Figures(
        "--keys 6 --topics 2 --partitions 2 --key-index --key-readers 2 --lookup-records 3 "
        "--warmup-records 300 --records 10" +
        where);
    EXPECT_EQ(figures.at("lookups_found_percent"), 100);
    EXPECT_GE(figures.at("lookup_samples"), 2);
  }
  EXPECT_EQ(Figures("--keys 1000000000 --key-index --key-readers 1 --records 1")
                .at("lookups_found_percent"),
            0);
}

TEST_F(BenchProgram, EveryKindOfGroupDrainsABacklog) {
  for (const std::string shape : {"", "--share-groups --consumers 2", "--commit poll --attached"}) {
    const nlohmann::json figures =
        Figures(shape + " --backlog 300 --warmup-records 7 --records 20 --rate 100000 --groups 2");
    EXPECT_EQ(figures.at("backlog_records"), 300) << shape;
    EXPECT_EQ(figures.at("produced_records"), 20) << shape;
    EXPECT_EQ(figures.at("consumed_records"), 640) << shape;
    EXPECT_EQ(figures.at("end_to_end_samples"), 40) << shape;
    EXPECT_GT(figures.at("drain_ns"), 0) << shape;
  }
}

TEST_F(BenchProgram, NoRateMeetsABoundOfOneNanosecond) {
  const nlohmann::json result =
      Results("--latency-bound 1ns --percentile 50 --rate 4 --duration 10ms").at(0);
  EXPECT_EQ(result.at("figures").at("highest_records_per_second"), 0);
  EXPECT_EQ(result.at("search").at(0).at("records_per_second"), 4);
  EXPECT_EQ(result.at("search").at(0).at("passed"), false);
}

}  // namespace
}  // namespace inlog::test
