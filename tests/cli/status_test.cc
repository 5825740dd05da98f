// Seeing that something is stuck, in `status`, `groups`, the metrics and the page; and acting on
// it.
#include "support/status.h"

#include <atomic>
#include <csignal>

#include "cli/browser.h"
#include "cli/fixture.h"
#include "cli/running.h"
#include "crash/child.h"
#include "crash/small_disk.h"
#include "inlog/engine.h"
#include "inlog/listener.h"
#include "support/must.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

MATCHER_P2(Reports, code, text, "") {
  *result_listener << arg.out;
  return arg.code == code && arg.out.find(text) != std::string::npos;
}

class CliStatus : public CliTest {
 protected:
  void SetUp() override { CreateTopic(); }

  std::unique_ptr<Engine> OpenService() const {
    return Must(Engine::Open({.directory = directory_, .allow_attaching = true}));
  }
  // The group "g", which pauses at values that start with "bad" until `mended_` is set.
  std::unique_ptr<Listener> Listen(Engine& service) {
    const auto handle = [this](const RecordView& record) {
      if (mended_ || !record.value->starts_with("bad")) return absl::OkStatus();
      return Permanent(absl::UnknownError("<u>\x1b\n" + std::string(*record.value)));
    };
    return Listener::Start(service, {.group = "g", .topics = {"t"}, .on_record = handle}).value();
  }
  // A busy machine must not make the holder look frozen.
  Outcome Status(const std::string& flags = "") const {
    return Inlog("status --timeout 1min " + flags);
  }
  std::string Page(const std::string& flags = "") const {
    return Inlog("report --output - " + flags).out;
  }

  std::atomic<bool> mended_ = false;
};

TEST_F(CliStatus, NamesTheHolderAndGivesItsOwnMetrics) {
  EXPECT_THAT(Status(), Reports(5, "Holder: none\n"));
  EXPECT_THAT(Inlog("metrics").out,
              AllOf(HasSubstr("\ninlog_healthy 1\n"), HasSubstr("\ninlog_holder_up 0\n")));
  const auto service = OpenService();
  ASSERT_THAT(Produce("a\nb\n"), Succeeds());
  EXPECT_THAT(
      Status("--format json"),
      Prints(absl::StrFormat(
          R"j({"holder":"process %d (inlog_tests)","holder_state":"answering","brokers":1,)j"
          R"("topics":1,"groups":0,"open_transactions":0,"problems":[]})"
          "\n",
          getpid())));
  ExpectSoon("metrics",
             AllOf(HasSubstr(R"(inlog_records_in_total{topic="t",partition="0"} 2)"),
                   HasSubstr("\ninlog_holder_up 1\n"), HasSubstr("\ninlog_holder_attached 1\n")));
  directory_ = temp_ / "absent";
  EXPECT_THAT(Status(), Exits(1, "absent"));
}

TEST_F(CliStatus, AFrozenOrDeadHolderShowsEverywhere) {
  Running holder(Command("shell"));
  holder.Write("topics --list\n");
  holder.Expect("t\n");
  EXPECT_THAT(Status(), Reports(5, "the holder is a command"));
  EXPECT_THAT(Inlog("metrics").out, HasSubstr("\ninlog_holder_up 0\n"));
  const auto expect_down = [&](const std::string& state, const std::string& cause) {
    EXPECT_THAT(Status(), AllOf(Reports(4, state), Reports(4, cause)));
    EXPECT_THAT(Inlog("groups --describe --all-groups"), Exits(0, cause));
    EXPECT_THAT(Inlog("metrics").out,
                AllOf(HasSubstr("\ninlog_healthy 0\n"), HasSubstr("\ninlog_holder_up 0\n")));
    EXPECT_THAT(Page(), HasSubstr(cause));
  };
  holder.process().Freeze();
  expect_down("not-answering", "does not answer");
  holder.Stop(SIGKILL);
  expect_down("died", "ended without closing");
  // Any later holder clears the state, even one that opens no socket.
  ASSERT_OK(Must(Engine::Open({.directory = directory_}))->Close());
  EXPECT_THAT(Status(), Reports(5, "No problems."));
}

TEST_F(CliStatus, AFullDiskIsAProblem) {
  if (RanInOwnProcess()) return;
  const absl::StatusOr<std::unique_ptr<SmallDisk>> disk = SmallDisk::Mount(Filesystem::kTmpfs);
  if (!disk.ok()) GTEST_SKIP() << disk.status();
  directory_ = **disk / "data";
  const auto service = OpenService();
  EXPECT_THAT(Status(), Reports(0, "No problems."));
  (*disk)->Fill();
  EXPECT_THAT(Status(), Reports(3, "the disk of " + directory_));
}

TEST_F(CliStatus, APausedListenerShowsEverywhere) {
  ASSERT_THAT(Produce("bad secret\n" + NumberedLines(30)), Succeeds());
  const auto service = OpenService();
  const auto listener = Listen(*service);
  const std::string error = R"(<u>\x1b\x0abad secret)";
  ExpectSoon("groups --describe --group g --verbose", HasSubstr("paused at offset 0: " + error));
  EXPECT_THAT(Inlog("groups --describe --group g"), Exits(0, "paused at offset 0: " + error));
  EXPECT_THAT(Status(), Reports(3, "group 'g' is paused at offset 0 of t-0: " + error));
  EXPECT_THAT(Inlog("metrics").out,
              AllOf(HasSubstr(R"(inlog_group_stuck{group="g",topic="t",partition="0"} 1)"),
                    HasSubstr(R"(inlog_group_lag{group="g",topic="t",partition="0"} 31)")));
  EXPECT_THAT(Page("--records 0"),
              AllOf(HasSubstr("paused at offset 0"), Not(HasSubstr("secret"))));
  ASSERT_THAT(Inlog("report --records 1 --output " + temp_ / "page.html"), Succeeds());
  EXPECT_THAT(Page("--records 1"), HasSubstr(R"("value":"bad secret")"));
  if (!HasChromium()) return;
  EXPECT_THAT(DrawnView(temp_ / "", temp_ / "page.html#group=g"),
              AllOf(HasSubstr(">Stuck<"), HasSubstr("&lt;u&gt;"), Not(HasSubstr("<u>")),
                    ContainsRegex("Next records.*<code>bad secret<")));
}

TEST_F(CliStatus, ARunningListenerSkipsOrRetriesItsRecord) {
  ASSERT_THAT(Produce("good\nbad 1\nbad 2\n"), Succeeds());
  const auto service = OpenService();
  const auto listener = Listen(*service);
  const std::string describe = "groups --describe --group g --verbose";
  ExpectSoon(describe, HasSubstr("paused at offset 1"));
  EXPECT_THAT(Inlog("groups --skip --group g"), Exits(2, "--skip needs --topic"));
  EXPECT_THAT(Inlog("groups --skip --group g --topic t:1"), Exits(1, "no paused partition"));
  const std::string skip = "groups --skip --group g --topic t:0 --offset 1";
  EXPECT_THAT(Inlog(skip).out, ContainsRegex("g +t +0 +1 +skip"));
  ExpectSoon(describe, HasSubstr("paused at offset 2"));
  EXPECT_THAT(Inlog(skip),
              Exits(1, "paused at offset 2 of t-0, and not at 1, so nothing was skipped"));
  mended_ = true;
  EXPECT_THAT(Inlog("groups --resume --group g").out, ContainsRegex("g +t +0 +2 +retry"));
  ExpectSoon(describe, ContainsRegex("g +t +0 +3 +3 +0 .* 0 +20[-0-9T:]+Z +-\n"));
  EXPECT_THAT(Status(), Reports(0, "No problems."));
}

TEST_F(CliStatus, AGroupWithoutACommitAndAnOpenTransactionShowEverywhere) {
  ASSERT_THAT(Produce(R"({"timestamp":"2020-01-01","value":"old"})", "--format jsonl"), Succeeds());
  const auto service = OpenService();
  const auto member = Must(service->NewConsumer({.group = "g"}));
  ASSERT_OK(member->Subscribe({"t"}));
  while (member->assignment().empty()) ASSERT_OK(member->Poll(absl::Milliseconds(10)).status());
  EXPECT_THAT(Inlog("groups --describe --group g --verbose").out,
              ContainsRegex(" [0-9]{9} +- +has records, but no commit yet"));
  EXPECT_THAT(Status("--format json"),
              Reports(3, R"({"kind":"group-stalled","group":"g","topic":"t","partition":0,)"));
  EXPECT_THAT(Page(), HasSubstr("group 'g' does not commit in t-0"));

  ASSERT_OK(member->Commit({{{"t", 0}, 1}}));
  const auto producer = Must(service->NewProducer({.transactional_id = "load"}));
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Append({.topic = "t", .value = "open"}).status());
  const std::string open = "transaction 'load' has been open for";
  EXPECT_THAT(Inlog("groups --describe --group g"), Exits(0, open));
  EXPECT_THAT(Inlog("metrics").out, HasSubstr("\ninlog_open_transactions 1\n"));
  EXPECT_THAT(Page(), HasSubstr(R"("transactions":[{"id":"load")"));
  EXPECT_THAT(Status(), Reports(0, "Open transactions: 1"));
  EXPECT_THAT(Status("--stuck-after 0"), Reports(3, open));
}

TEST_F(CliStatus, WatchFollowsAGroupFromOneHolderToTheNext) {
  ASSERT_THAT(ConsumeAll("--group g"), Succeeds());
  const auto service = OpenService();
  Running watch(Command("groups --describe --group g --watch --interval 10ms --format json"));
  const auto await_lag = [&](int lag) {
    const std::string wanted = absl::StrFormat(R"("lag":%d,)", lag);
    for (std::string line; line.find(wanted) == std::string::npos;) {
      line = watch.ReadLine();
      ASSERT_NE(line, "");
    }
  };
  await_lag(0);
  ASSERT_OK(service->Close());
  ASSERT_THAT(Produce("a\n"), Succeeds());
  await_lag(1);
  EXPECT_EQ(watch.Stop(SIGINT).code, 128 + SIGINT);
}

}  // namespace
}  // namespace inlog::test
