#include "connect/fixture.h"
#include "inlog/connect/file.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

class ConnectFileSink : public ConnectTest {
 protected:
  absl::Status Restart() { return Start(Must(connect::NewFileSink(options_))); }
  void AppendByHand(const std::string& path, const std::string& text) {
    std::ofstream(path, std::ios::app) << text;
  }
  void Crash() {
    sim_.KillProcess();
    connector_ = nullptr;
    sim_.Reopen();
  }

  connect::FileSinkOptions options_{.file = temp_ / "out.csv"};
};

TEST_F(ConnectFileSink, CutsAnUnfinishedBatchButNeverWhatOthersWrote) {
  AppendByHand(options_.file, "theirs");
  WriteValues({"a"});
  ASSERT_OK(Restart());
  connector_ = nullptr;
  AppendByHand(options_.file, "theirs too\n");
  WriteValues({"b"});
  ASSERT_OK(Restart());
  Crash();
  AppendByHand(options_.file, "half of c");
  AppendByHand(temp_ / ".out.csv.positions", R"({"head_crc":12)");
  WriteValues({"c"});
  ASSERT_OK(Restart());
  EXPECT_EQ(TextOfFile(options_.file), "theirs\na\ntheirs too\nb\nc\n");
}

TEST_F(ConnectFileSink, RollsBySizeWithAHeaderInEachFile) {
  options_.lines.format = "csv";
  options_.columns = "value";
  options_.roll_bytes = 14;
  WriteValues({"a", "b", "c", "longer than a file may be", "d"});
  ASSERT_OK(Restart());
  EXPECT_THAT(TextsIn(temp_.path()),
              ElementsAre("value\n\"a\"\n\"b\"\n", "value\n\"c\"\n",
                          "value\n\"longer than a file may be\"\n", "value\n\"d\"\n"));
  // A reader takes the rolled files away.
  for (const char* name : {"out.000001.csv", "out.000002.csv", "out.000003.csv"})
    ASSERT_TRUE(std::filesystem::remove(temp_ / name));
  WriteValues({"e", "f"});
  ASSERT_OK(Restart());
  EXPECT_EQ(TextOfFile(temp_ / "out.000004.csv"), "value\n\"d\"\n\"e\"\n");

  options_.columns = "key,value";
  EXPECT_THAT(Restart(), FailsSaying("out.csv has other columns than key,value"));
}

TEST_F(ConnectFileSink, RollsByTimeWithoutAnotherRecord) {
  options_.roll_interval = absl::Hours(1);
  WriteValues({"a", "b"});
  ASSERT_OK(Restart());
  sim_.RunFor(absl::Minutes(59));
  EXPECT_THAT(TextsIn(temp_.path()), ElementsAre("a\nb\n"));
  sim_.RunFor(absl::Minutes(2));
  EXPECT_THAT(TextsIn(temp_.path()), ElementsAre("a\nb\n", ""));
}

TEST_F(ConnectFileSink, FollowsRotationByAnotherProgram) {
  WriteValues({"a"});
  ASSERT_OK(Restart());
  std::filesystem::rename(options_.file, temp_ / "moved");
  WriteValues({"b"});
  ASSERT_OK(CatchUp());
  EXPECT_THAT(TextsIn(temp_.path()), ElementsAre("a\n", "b\n"));
  std::filesystem::resize_file(options_.file, 0);
  WriteValues({"c"});
  ASSERT_OK(CatchUp());
  Crash();
  ASSERT_OK(Restart());
  EXPECT_THAT(TextsIn(temp_.path()), ElementsAre("a\n", "c\n"));
}

TEST_F(ConnectFileSink, StopsAtARecordThatDoesNotFitItsFormat) {
  options_.lines.format = "csv";
  options_.columns = "offset,value";
  WriteValues({"a", "\xFF", "c"});
  EXPECT_THAT(Restart(), FailsSaying("offset 1 is not UTF-8; use encoding=base64"));
  EXPECT_EQ(TextOfFile(options_.file), "offset,value\n0,\"a\"\n");
  sink_options_.dead_letter_topic = "dead";
  ASSERT_OK(Restart());
  EXPECT_EQ(TextOfFile(options_.file), "offset,value\n0,\"a\"\n2,\"c\"\n");
  EXPECT_THAT(Read("dead"), ElementsAre("\xFF"));
}

TEST_F(ConnectFileSink, BlamesNoRecordForAFileThatItCannotWrite) {
  options_.lines.format = "csv";
  options_.columns = "value";
  sink_options_.dead_letter_topic = "dead";
  ASSERT_OK(Restart());
  AppendByHand(options_.file, "other,columns\n");
  WriteValues({"a", "b"});
  EXPECT_THAT(CatchUp(), FailsSaying("has other columns"));
  EXPECT_THAT(Restart(), FailsSaying("has other columns"));
  EXPECT_EQ(TextOfFile(options_.file), "other,columns\n");
  std::filesystem::remove(options_.file);
  ASSERT_OK(Restart());
  EXPECT_EQ(TextOfFile(options_.file), "value\n\"a\"\n\"b\"\n");
  EXPECT_THAT(Read("dead"), ElementsAre());
}

TEST_F(ConnectFileSink, RefusesASecondWriterAndAMissingDirectory) {
  ASSERT_OK(Restart());
  const auto first = std::move(connector_);
  sink_options_.name = "other";
  EXPECT_THAT(Restart(), FailsSaying("another sink is writing"));
  options_.file = temp_ / "missing/out";
  EXPECT_THAT(Restart(), FailsWith(Reason::kNotFound, "missing/out"));
}

}  // namespace
}  // namespace inlog::test
