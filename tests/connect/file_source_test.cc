#include "absl/strings/str_join.h"
#include "connect/fixture.h"
#include "inlog/connect/file.h"
#include "testing/rng.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The parameter says whether the source is stopped while its files change.
class ConnectFileSource : public ConnectTest, public ::testing::WithParamInterface<bool> {
 protected:
  // The filesystem's clock is too coarse to order a test's writes.
  void Touch(const std::string& name) {
    clock_ += std::chrono::milliseconds(1);
    fs::last_write_time(temp_ / name, clock_);
  }
  void Append(const std::string& name, const std::string& text) {
    std::ofstream(temp_ / name, std::ios::app) << text;
    Touch(name);
  }
  void Rename(const std::string& from, const std::string& to) {
    fs::rename(temp_ / from, temp_ / to);
  }
  void Copy(const std::string& from, const std::string& to) {
    fs::copy_file(temp_ / from, temp_ / to);
    Touch(to);
  }
  void Truncate(const std::string& name) {
    fs::resize_file(temp_ / name, 0);
    Touch(name);
  }

  absl::Status Follow() {
    if (connector_ == nullptr) {
      const absl::Status started = Start(Must(connect::NewFileSource(options_)));
      if (connector_ == nullptr) return started;
    }
    connector_->Resume();
    const absl::Status caught_up = CatchUp();
    waiting_for_ = connector_->waiting_for();
    if (GetParam()) connector_ = nullptr;
    return caught_up;
  }
  // The values that are new since the last call.
  Strings News() {
    EXPECT_OK(Follow());
    const Strings all = Read();
    return {all.begin() + std::exchange(seen_, std::ssize(all)), all.end()};
  }

  connect::FileSourceOptions options_{.file = temp_ / "app.log", .topic = "t"};
  // In the future, so that no file is ever idle.
  fs::file_time_type clock_ = fs::file_time_type::clock::now() + std::chrono::hours(1);
  Strings waiting_for_;
  std::ptrdiff_t seen_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, ConnectFileSource, ::testing::Bool(),
                         [](const auto& row) { return row.param ? "Restarted" : "Running"; });

TEST_P(ConnectFileSource, WaitsForTheEndOfALine) {
  Append("app.log", "\xEF\xBB\xBFone\r\n\ntw");
  EXPECT_THAT(News(), ElementsAre("one", ""));
  EXPECT_THAT(waiting_for_, ElementsAre(HasSubstr("app.log, line 3 is not read yet")));
  Append("app.log", "o\r");
  EXPECT_THAT(News(), IsEmpty());
  Append("app.log", "\n");
  EXPECT_THAT(News(), ElementsAre("two"));
  EXPECT_THAT(waiting_for_, IsEmpty());
}

TEST_P(ConnectFileSource, TakesALastLineWithoutANewlineIfToldTo) {
  options_.last_line_wait = absl::ZeroDuration();
  Append("app.log", "one\ntwo");
  EXPECT_THAT(News(), ElementsAre("one", "two"));
  Append("app.log", "\nthree");
  EXPECT_THAT(News(), ElementsAre("three"));
}

TEST_P(ConnectFileSource, StopsAtALineThatGrowsAfterItWasTaken) {
  options_.last_line_wait = absl::ZeroDuration();
  Append("app.log", "\xEF\xBB\xBF");
  EXPECT_THAT(News(), IsEmpty());
  Append("app.log", "one\ntw");
  EXPECT_THAT(News(), ElementsAre("one", "tw"));
  Append("app.log", "o\nthree\n");
  EXPECT_THAT(Follow(), FailsSaying("app.log, line 2: it had no newline"));
  EXPECT_THAT(Read(), ElementsAre("one", "tw"));

  connector_ = nullptr;
  source_options_.dead_letter_topic = "dead";
  EXPECT_THAT(News(), ElementsAre("three"));
  EXPECT_THAT(Read("dead"), ElementsAre("o"));
}

TEST_P(ConnectFileSource, TakesACrForTheEndOfARowOfCsv) {
  options_.lines.format = "csv";
  options_.value_column = "n";
  Append("app.log", "n\r1\r");
  EXPECT_THAT(News(), ElementsAre("1"));
  Append("app.log", "2\r");
  EXPECT_THAT(News(), ElementsAre("2"));
}

TEST_P(ConnectFileSource, FinishesARenamedFile) {
  Append("app.log.2", "from before the first start\n");
  Append("app.log", "a\n");
  EXPECT_THAT(News(), ElementsAre("a"));
  Append("app.log", "b\n");
  Rename("app.log", "old");
  Append("app.log", "a\nc\n");
  EXPECT_THAT(News(), ElementsAre("b", "a", "c"));
  Append("old", "late\nlast");
  EXPECT_THAT(News(), ElementsAre("late"));
  fs::last_write_time(temp_ / "old", clock_ - std::chrono::hours(2));
  EXPECT_THAT(News(), ElementsAre("last"));
  EXPECT_THAT(failures_, IsEmpty());
}

TEST_P(ConnectFileSource, ReadsATruncatedFileAnewEvenIfItHasGrownAgain) {
  const std::string start(2000, 's');
  Append("app.log", start + "\na\n");
  EXPECT_THAT(News(), ElementsAre(start, "a"));
  Truncate("app.log");
  Append("app.log", start + "\nb\nc\n");
  EXPECT_THAT(News(), ElementsAre(start, "b", "c"));
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("app.log was truncated or replaced")));
}

TEST_P(ConnectFileSource, DoesNotReadACopyThatLacksTheLastLines) {
  options_.file += "*";
  const std::string start(2000, 's');
  Append("app.log", start + "\n");
  Copy("app.log", "app.log.1");
  Append("app.log", "a\n");
  EXPECT_THAT(News(), ElementsAre(start, "a"));
  Truncate("app.log");
  Append("app.log", "b\n");
  EXPECT_THAT(News(), ElementsAre("b"));
}

TEST_P(ConnectFileSource, ReadsEachLineOnceThroughAnyRotations) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    internal::Rng rng(seed);
    const std::string log = absl::StrFormat("%d.log", seed);
    connector_ = nullptr;
    source_options_.name = log;
    options_.file = temp_ / (log + (seed % 2 == 0 ? "" : "*"));
    Append(log, "");
    Strings got = News();
    const auto look = [&] {
      if (rng.OneIn(3)) std::ranges::copy(News(), std::back_inserter(got));
    };
    int lines = 0;
    for (int rotations = 0; rotations < 8; ++rotations) {
      for (int64_t left = rng.Between(0, 2); left > 0; --left, look())
        Append(log, std::to_string(lines++) + "\n");
      for (int n = rotations; n > 0; --n, look())
        Rename(absl::StrCat(log, ".", n), absl::StrCat(log, ".", n + 1));
      if (rng.OneIn(2)) {
        Rename(log, log + ".1");
        Append(log, "");
      } else {
        Copy(log, log + ".1");
        look();
        Truncate(log);
      }
      look();
    }
    std::ranges::copy(News(), std::back_inserter(got));
    EXPECT_EQ(got, Numbers(0, lines));
  }
}

TEST_P(ConnectFileSource, APatternTakesEveryFileOnceOldestFirst) {
  options_.file = temp_ / "*.txt";
  EXPECT_THAT(News(), IsEmpty());
  for (int i = 100; i > 0; --i)
    Append(absl::StrCat(i, ".txt"), absl::StrCat("same\n", 100 - i, "\n"));
  Append("other.log", "no\n");
  Strings got = News();
  EXPECT_EQ(std::erase(got, "same"), 100U);
  EXPECT_EQ(got, Numbers(0, 100));
  Rename("100.txt", "renamed.txt");
  Append("renamed.txt", "more\n");
  EXPECT_THAT(News(), ElementsAre("more"));
}

TEST_P(ConnectFileSource, RepeatsNothingAfterARunWithAnotherPattern) {
  Append("app.log", "a\n");
  Append("b.txt", "b\n");
  Strings got;
  for (const char* pattern : {"*.log", "*.txt", "*.log", "*.txt"}) {
    connector_ = nullptr;
    options_.file = temp_ / pattern;
    std::ranges::copy(News(), std::back_inserter(got));
  }
  EXPECT_THAT(got, ElementsAre("a", "b"));
}

TEST_P(ConnectFileSource, FinishesADeletedFileOnlyIfItWasOpen) {
  Append("app.log", "a\n");
  EXPECT_THAT(News(), ElementsAre("a"));
  Append("app.log", "b\n");
  fs::remove(temp_ / "app.log");
  Append("app.log", "c\n");
  EXPECT_EQ(News(), GetParam() ? Strings({"c"}) : Strings({"b", "c"}));
  EXPECT_EQ(failures_.size(), GetParam() ? 1U : 0U);
}

TEST_P(ConnectFileSource, KeepsADeletedFileUntilItsLinesAreCommitted) {
  Append("app.log", "a\n");
  ASSERT_OK(Start(Must(connect::NewFileSource(options_))));
  Append("app.log", "b\n");
  fs::last_write_time(temp_ / "app.log", clock_ - std::chrono::hours(2));
  fs::remove(temp_ / "app.log");
  sim_.LoseAcknowledgement();
  EXPECT_THAT(News(), ElementsAre("a", "b"));
  EXPECT_EQ(failures_.size(), 1U);
}

TEST_P(ConnectFileSource, StopsAtABadRowAndGoesOnOnceAnEditorHasMendedIt) {
  options_.lines.format = "csv";
  options_.value_column = "note";
  const std::string start = "id;note\r\n1;\"two\r\nlines\"\r\n";
  Append("app.log", start.substr(0, 17));
  EXPECT_THAT(News(), IsEmpty());
  Append("app.log", start.substr(17) + "2\r\n3;c\r\n");
  EXPECT_THAT(Follow(), FailsSaying("app.log, line 4: it has 1 cells"));
  EXPECT_THAT(Read(), ElementsAre("two\r\nlines"));
  Append("saved", start + "2;b\r\n3;c\r\n");
  Rename("saved", "app.log");
  EXPECT_THAT(News(), ElementsAre("two\r\nlines", "b", "c"));
}

TEST_P(ConnectFileSource, SetsAsideWhatDoesNotFit) {
  Must(engine().admin().AlterTopic("t", {{"max.message.bytes", "20"}}));
  options_.lines.format = "jsonl";
  source_options_.dead_letter_topic = "dead";
  const Strings bad = {"{oops", R"({"value":"123456789012345678901"})",
                       R"({"partition":1,"value":"x"})",
                       R"({"timestamp":"2099-01-01","value":"x"})"};
  Append("app.log",
         "{\"value\":\"a\"}\n\n" + absl::StrJoin(bad, "\n") + "\n{\"value\":{\"b\": 1}}\n");
  EXPECT_THAT(News(), ElementsAre("a", R"({"b":1})"));
  EXPECT_THAT(News(), IsEmpty());
  EXPECT_EQ(Read("dead"), bad);
  EXPECT_THAT(
      Must(testing::ReadTopic(engine(), "dead"))[1].headers.Find(kDeadLetterError)->value.value(),
      HasSubstr("app.log, line 4: the record has 21 bytes"));
}

TEST_P(ConnectFileSource, ReadsRecordsThatSpanItsBuffers) {
  const Strings lines = {std::string(700'000, 'a'), "b", std::string(300'000, 'c')};
  Append("app.log", absl::StrJoin(lines, "\n") + "\n");
  EXPECT_TRUE(News() == lines);
  Append("app.log", "d\n");
  EXPECT_THAT(News(), ElementsAre("d"));
}

TEST_P(ConnectFileSource, NamesAFileThatItCannotRead) {
  EXPECT_THAT(Follow(), FailsWith(Reason::kNotFound, "app.log: No such file"));
  Append("app.log", "\x1F\x8B\x08\n");
  EXPECT_THAT(Follow(), FailsSaying("app.log, line 1: the file is compressed"));
  Truncate("app.log");
  Append("app.log", "\xFF\xFE\n");
  EXPECT_THAT(Follow(), FailsSaying("UTF-16"));
  EXPECT_THAT(Read(), IsEmpty());
}

}  // namespace
}  // namespace inlog::test
