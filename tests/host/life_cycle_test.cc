// Runs host programs. Each must exit as it meant to, and leave a sound directory with every record
// that it saw acknowledged.
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/process.h"
#include "host/protocol.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

#ifdef __SANITIZE_ADDRESS__
constexpr bool kHostIsSanitized = true;
#else
constexpr bool kHostIsSanitized = false;
#endif

// The rest of each line that starts with `word` and a space.
Strings LinesAfter(const std::string& word, const std::string& output) {
  Strings rests;
  for (const std::string& line : Strings(absl::StrSplit(output, '\n'))) {
    if (line.starts_with(word + " ")) rests.push_back(line.substr(word.size() + 1));
  }
  return rests;
}

void ExpectAcknowledgedRecords(const std::string& directory, const std::string& output) {
  const std::unique_ptr<Engine> engine = Must(Engine::Open({.directory = directory}));
  EXPECT_EQ(Must(engine->Verify()).findings.size(), 0U);
  const std::unique_ptr<Consumer> reader = Must(engine->NewConsumer({}));
  for (const std::string& line : LinesAfter("acknowledged", output)) {
    std::string topic;
    Offset offset = 0;
    std::string value;
    std::istringstream(line) >> topic >> offset >> value;
    ASSERT_EQ(Values(Must(reader->Read({topic, 0}, {offset, offset + 1}))), Strings{value}) << line;
  }
}

// Runs the program on a new directory. A host that hangs is killed.
Outcome RunHostAnyway(const std::string& arguments, const std::string& program = HOST_PROGRAM) {
  SCOPED_TRACE(arguments);
  const TempDirectory temp;
  std::filesystem::permissions(temp.path(), std::filesystem::perms::all);
  const std::string directory = temp / "data";
  Outcome outcome = RunIn(
      temp.path(), absl::StrFormat("timeout -s KILL 50 %s %s %s", program, directory, arguments));
  ExpectAcknowledgedRecords(directory, outcome.out);
  return outcome;
}

// Returns what the host printed.
std::string RunHost(const std::string& arguments, const std::string& program = HOST_PROGRAM) {
  const Outcome outcome = RunHostAnyway(arguments, program);
  const std::string_view out = outcome.out;
  EXPECT_EQ(outcome.code, kMeantExitCode)
      << arguments << " ended with:\n"
      << out.substr(out.size() - std::min<size_t>(out.size(), 8000));
  return outcome.out;
}

using LifeCycle = ::testing::TestWithParam<std::string>;

TEST_P(LifeCycle, TheHostExitsAsItMeantTo) {
  if (kHostIsSanitized && (GetParam().starts_with("fork") || GetParam() == "daemonize"))
    GTEST_SKIP() << "A child can inherit a lock of AddressSanitizer's allocator";
  const std::string output = RunHost(GetParam());
  EXPECT_THAT(output, HasSubstr("acknowledged"));
  if (GetParam() == "daemonize") EXPECT_THAT(output, HasSubstr("the daemon is done"));
}

INSTANTIATE_TEST_SUITE_P(
    , LifeCycle,
    ::testing::Values("global", "global-before-main", "function-static", "clients-outlive-engine",
                      "never-destroyed", "exit-on-another-thread", "exit-in-send-callback",
                      "exit-in-event-callback", "exit-in-handler", "exit-in-partitioner",
                      "exit-in-rebalance-callback", "fork-while-writing", "fork-holds-no-lock",
                      "fork-after-closing", "fork-in-callback", "fork-with-exec", "daemonize",
                      "sigwait", "interrupted", "six-engines", "attached-global", "fork-attached"),
    [](const auto& row) { return absl::StrReplaceAll(row.param, {{"-", "_"}}); });

class Host : public ::testing::Test {
 protected:
  void SetUp() override {
    if (kHostIsSanitized) GTEST_SKIP() << "AddressSanitizer manages memory and threads itself";
  }

  static int64_t RequestsOfAWholeRun(const std::string& plan) {
    const std::string output = RunHost(plan + " 1000000000");
    EXPECT_THAT(output, Not(HasSubstr("error")));
    return std::stoll(LinesAfter("requests", output).at(0));
  }
};

TEST_F(Host, UnloadsALibraryThatHasInlogInside) {
  for (const std::string ending : {"close", "keep-open"}) {
    EXPECT_EQ(LinesAfter("acknowledged", RunHost(PLUGIN " " + ending, PLUGIN_LOADER)).size(), 3U);
  }
}

TEST_F(Host, GetsAnErrorThatNamesTheLimit) {
  struct Limit {
    const char* name;
    // The first is too small for an engine, and the last is enough.
    std::vector<int> values;
    const char* words;
  };
  for (const Limit& limit : std::vector<Limit>{
           {"descriptors", {5, 8, 12, 16, 24, 32, 48, 256}, "open files"},
           {"file-bytes", {1, 100, 5000, 20000, 40000, 1 << 20, 1 << 30}, "large"},
           {"threads", {1, 3, 6, 9, 12, 15, 20, 30, 10000}, "thread"},
           {"address-mib", {1, 20, 50, 100, 150, 200, 300, 400, 600, 8000}, "thread|memory"},
           {"data-mib", {10, 30, 60, 90, 120, 150, 250, 4000}, "thread|memory"},
       }) {
    for (const int brokers : {1, 3}) {
      for (const int value : limit.values) {
        const std::string arguments = absl::StrFormat("limit %d %s %d", brokers, limit.name, value);
        const Strings errors = LinesAfter("error", RunHost(arguments));
        if (value == limit.values.front()) EXPECT_FALSE(errors.empty()) << arguments;
        if (value == limit.values.back()) EXPECT_EQ(errors, Strings()) << arguments;
        if (!errors.empty())
          EXPECT_THAT(errors[0], ::testing::ContainsRegex(limit.words)) << arguments;
      }
    }
  }
}

TEST_F(Host, LivesWhicheverThreadFailsToStart) {
  for (const char* plan : {"fail 1 thread once", "fail 1 thread lasting", "fail 3 thread once",
                           "fail 3 thread lasting"}) {
    const int64_t starts = RequestsOfAWholeRun(plan);
    EXPECT_GT(starts, 10);
    for (int64_t start = 1; start <= starts; ++start) {
      const Strings errors = LinesAfter("error", RunHost(absl::StrFormat("%s %d", plan, start)));
      if (!errors.empty()) EXPECT_THAT(errors[0], HasSubstr("thread")) << plan << " " << start;
    }
  }
}

// RocksDB allocates in destructors, where a failure ends any program. The records must be safe
// even then. INLOG_EVERY_ALLOCATION=1 tries each allocation in turn, which takes about an hour.
TEST_F(Host, LivesWhicheverAllocationFailsOutsideRocksDb) {
  const bool every = std::getenv("INLOG_EVERY_ALLOCATION") != nullptr;
  for (const char* plan : {"fail 1 memory once", "fail 1 memory lasting", "fail 3 memory once",
                           "fail 3 memory lasting"}) {
    const int64_t allocations = RequestsOfAWholeRun(plan);
    int reported = 0;
    for (int64_t number = 1; number <= allocations; number += every ? 1 : allocations / 60) {
      const Outcome outcome = RunHostAnyway(absl::StrFormat("%s %d", plan, number));
      reported += outcome.out.find("memory") != std::string::npos ? 1 : 0;
      // A host prints a stack only as it dies.
      if (outcome.out.find("librocksdb") != std::string::npos) continue;
      EXPECT_EQ(outcome.code, kMeantExitCode) << plan << " " << number << "\n" << outcome.out;
    }
    // With several brokers, the others often make up for the one that ran short.
    EXPECT_GT(reported, 15) << plan;
  }
}

TEST_F(Host, LivesWhicheverRequestFailsInAGuest) {
  const bool every = std::getenv("INLOG_EVERY_ALLOCATION") != nullptr;
  for (const char* plan : {"fail attached memory once", "fail attached memory lasting",
                           "fail attached thread lasting"}) {
    const int64_t requests = RequestsOfAWholeRun(plan);
    size_t errors = 0;
    for (int64_t number = 1; number <= requests; number += every ? 1 : 1 + (requests / 12))
      errors += LinesAfter("error", RunHost(absl::StrFormat("%s %d", plan, number))).size();
    EXPECT_GT(errors, 3U) << plan;
  }
}

}  // namespace
}  // namespace inlog::test
