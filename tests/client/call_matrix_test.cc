// Makes every public call from every place that runs the application's code. Each call works,
// except in the places that its row lists. There it fails with kMisuse.
#include "client/scene.h"

namespace inlog::test {
namespace {

struct Call {
  const char* text;
  uint32_t refused_in;
  absl::Status (*make)(Scene& s);
};

// A row of a table. The expression uses the scene `s`, and gives a Status or a StatusOr.
#define CALL(refused_in, ...)                                                                \
  Call {                                                                                     \
    #__VA_ARGS__, refused_in, [](Scene& s) -> absl::Status { return StatusOf(__VA_ARGS__); } \
  }

absl::Status Holds(bool condition) {
  return condition ? absl::OkStatus() : absl::InternalError("the answer is wrong");
}

// A Stop with a timeout of zero does not wait, so it may find that the threads still run.
absl::Status UnlessTimedOut(const absl::Status& status) {
  return ReasonOf(status) == Reason::kTimedOut ? absl::OkStatus() : status;
}

constexpr absl::Duration kZero = absl::ZeroDuration();
constexpr absl::Duration kPatience = Scene::kPatience;
const TopicPartition kSpare{"spare", 0};
const TopicPartition kStuck{"heard", 1};

class CallMatrix : public ::testing::TestWithParam<std::tuple<World, Place>> {
 protected:
  // Makes the calls in order, in one visit to the place.
  static void Check(Extra extra, const std::vector<Call>& calls) {
    const auto [world, place] = GetParam();
    Scene scene(world, place, extra);
    std::vector<absl::Status> results;
    scene.Visit([&] {
      for (const Call& call : calls) results.push_back(call.make(scene));
    });
    ASSERT_EQ(results.size(), calls.size());
    for (size_t i = 0; i < calls.size(); ++i) {
      const Reason expected = (calls[i].refused_in & place) != 0 ? Reason::kMisuse : Reason::kNone;
      EXPECT_EQ(ReasonName(ReasonOf(results[i])), ReasonName(expected))
          << calls[i].text << ": " << results[i];
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, CallMatrix,
                         ::testing::Combine(::testing::Values(World::kReal, World::kSimulated),
                                            ::testing::ValuesIn(AllPlaces())),
                         [](const auto& row) {
                           return NameOf(std::get<Place>(row.param)) +
                                  (std::get<World>(row.param) == World::kReal ? "Real"
                                                                              : "Simulated");
                         });

TEST_P(CallMatrix, AdminAndEngine) {
  Check(Extra::kSecondBroker,
        {
            CALL(kNoPlace, s.admin().ListTopics()),
            CALL(kNoPlace, s.admin().DescribeTopic("t")),
            CALL(kNoPlace, s.admin().ListGroups()),
            CALL(kNoPlace, s.admin().DescribeGroup("g")),
            CALL(kNoPlace, s.admin().ListTransactions()),
            CALL(kAssignors, s.admin().CreateTopic({.name = "new"})),
            CALL(kAssignors, s.admin().CreateTopicIfAbsent({.name = "new"})),
            CALL(kAssignors, s.admin().CreateTopicIfAbsent({.name = "new"}, IfDifferent::kFail)),
            CALL(kAssignors, s.admin().AlterTopic("new", {{"retention.ms", "1000"}})),
            CALL(kAssignors, s.admin().AddPartitions("new", 2)),
            CALL(kAssignors, s.admin().DeleteRecords({"new", 0}, 0)),
            CALL(kAssignors, s.admin().SetReplicationFactor("new", 2)),
            CALL(kAssignors, s.admin().DeleteTopic("new")),
            CALL(kAssignors, s.admin().ElectLeader(kSpare, 2)),
            CALL(kAssignors, s.admin().ElectPreferredLeaders("spare")),
            CALL(kAssignors, s.admin().ElectUncleanLeader(kSpare)),
            CALL(kAssignors, s.admin().MoveReplicas(kSpare, {2, 1})),
            CALL(kAssignors, s.admin().CancelMove(kSpare)),
            CALL(kAssignors, s.admin().ResetOffsets("idle", {.topic = "spare"})),
            CALL(kAssignors, s.admin().DeleteOffsets("idle", {kSpare})),
            CALL(kAssignors, s.admin().DeleteGroup("idle")),
            CALL(kAssignors, s.admin().AbortTransaction("open")),

            CALL(kNoPlace, s.engine().NewConsumer()),
            CALL(kNoPlace, s.engine().Health()),
            CALL(kNoPlace, Holds(s.engine().Metrics().healthy)),
            CALL(kNoPlace, Holds(s.engine().DescribeBrokers().size() == 2)),
            CALL(kNoPlace, Holds(!s.engine().RecentEvents(absl::LogSeverity::kInfo).empty())),
            CALL(kAssignors, s.engine().NewProducer()),
            CALL(kAssignors, s.engine().NewProducer({.transactional_id = "open"})),
            CALL(kAssignors, s.engine().AwaitInSync(kPatience)),
            CALL(kAssignors, s.engine().Scrub()),
            CALL(kAssignors, s.engine().Clean("")),
            CALL(kAssignors, s.engine().Verify()),
            CALL(kAssignors, s.engine().Backup(s.Path("backup"))),
            CALL(kAssignors, s.engine().Export(kT0, s.Path("export"))),
            CALL(kAssignors, s.engine().AddBroker()),
            CALL(kAssignors, s.engine().StopBroker(3)),
            CALL(kAssignors, s.engine().StartBroker(3)),
            CALL(kAssignors, s.engine().StopBroker(3)),
            CALL(kAssignors, s.engine().RebuildBroker(3, s.Path("rebuilt"))),
            CALL(kEngineThreads, s.engine().Close()),
        });
}

TEST_P(CallMatrix, ProducerAndConsumer) {
  Check(Extra::kNothing,
        {
            CALL(kAssignors, s.producer->Append({.topic = "t"})),
            CALL(kAssignors, s.producer->Send({.topic = "t"}, [](const auto&) {})),
            CALL(kAssignors, s.producer->AppendBatch(std::vector<Record>(2, {.topic = "t"}))),
            CALL(kAssignors, s.producer->FlushAsync([](const auto&) {})),
            CALL(kAssignors | kCallbacks, s.producer->Flush()),
            CALL(kAssignors | kCallbacks, s.producer->Close()),

            CALL(kNoPlace, Holds(std::ranges::count(s.consumer->assignment(), kT0) == 1)),
            CALL(kNoPlace, s.consumer->Offsets(kT0)),
            CALL(kNoPlace, s.consumer->OffsetForTime(kT0, absl::UnixEpoch())),
            CALL(kNoPlace, s.consumer->Read(kT0, {2, 3})),
            CALL(kNoPlace, s.consumer->Committed(kT0)),
            CALL(kNoPlace, (s.consumer->Wake(), absl::OkStatus())),
            CALL(kAssignors, s.consumer->GetPosition(kT0)),
            CALL(kAssignors, s.consumer->Lag(kT0)),
            CALL(kAssignors, s.consumer->Seek(kT0, 2)),
            CALL(kAssignors,
                 s.consumer->Seek(kT0, s.consumer->GetPosition(kT0).value_or(Position()))),
            CALL(kAssignors, s.consumer->SeekToTime(kT0, absl::UnixEpoch())),
            CALL(kAssignors, s.consumer->SeekToEnd(kT0)),
            CALL(kAssignors, s.consumer->SeekToBeginning(kT0)),
            CALL(kAssignors, s.consumer->Pause(kT0)),
            CALL(kAssignors, s.consumer->Resume(kT0)),
            CALL(kAssignors, s.consumer->CommitAsync([](const auto&) {})),
            CALL(kAssignors, s.consumer->CommitAsync({{kT0, 3}}, [](const auto&) {})),
            CALL(kAssignors, s.consumer->Commit()),
            CALL(kAssignors, s.consumer->Commit({{kT0, 2}})),
            CALL(kAssignors | kRebalances, s.consumer->Poll(kZero)),
            CALL(kAssignors | kRebalances, s.consumer->PollEach(kZero, [](const RecordView&) {})),
            CALL(kAssignors | kRebalances, s.consumer->Subscribe({"t"})),
            CALL(kAssignors | kRebalances, s.consumer->SubscribePattern("t|grown")),
            CALL(kAssignors | kRebalances, s.consumer->Unsubscribe()),
            CALL(kAssignors | kRebalances, s.consumer->Assign({kT0})),
            CALL(kAssignors | kRebalances, s.consumer->Close()),
        });
}

absl::Status BeginAndEnd(Scene& s, absl::Status (Transaction::*end)()) {
  Result<Transaction> transaction = Transaction::Begin(*s.producer, *s.consumer);
  return transaction.ok() ? (*transaction.*end)() : transaction.status();
}

absl::Status CopyExactlyOnce(Scene& s) {
  s.consumer->SeekToBeginning(kT0).IgnoreError();
  const auto drop = [](const RecordView&, Producer&) { return absl::OkStatus(); };
  return ConsumeTransformProduce(*s.consumer, *s.producer, drop, kZero).status();
}

TEST_P(CallMatrix, Transactions) {
  Check(Extra::kTransaction,
        {
            CALL(kAssignors, s.producer->AbortTransaction()),
            CALL(kAssignors, s.producer->BeginTransaction()),
            CALL(kAssignors, s.producer->Send({.topic = "t"}, [](const auto&) {})),
            CALL(kAssignors, s.producer->Append({.topic = "t"})),
            CALL(kAssignors, s.producer->AddOffsets(*s.consumer)),
            CALL(kAssignors | kCallbacks, s.producer->CommitTransaction()),
            CALL(kAssignors, s.producer->AbortTransaction()),
            CALL(kAssignors, BeginAndEnd(s, &Transaction::Abort)),
            CALL(kAssignors | kCallbacks, BeginAndEnd(s, &Transaction::Commit)),
            CALL(kAssignors, Transaction::Begin(*s.producer)),
            CALL(kAssignors | kCallbacks | kRebalances, CopyExactlyOnce(s)),
            CALL(kAssignors, s.producer->BeginTransaction(*s.consumer)),
            CALL(kAssignors, s.producer->Send({.topic = "t"}, [](const auto&) {})),
            CALL(kAssignors, s.producer->CommitTransactionAsync([](const auto&) {})),
            CALL(kAssignors | kCallbacks, s.producer->Close()),
        });
}

absl::Status StartAnotherListener(Scene& s) {
  const auto on_record = [](const RecordView&) { return absl::OkStatus(); };
  return Listener::Start(s.engine(), {.group = "other", .topics = {"t"}, .on_record = on_record})
      .status();
}

TEST_P(CallMatrix, Listener) {
  Check(
      Extra::kListener,
      {
          CALL(kAssignors, StartAnotherListener(s)),
          CALL(kNoPlace, Holds(s.listener->assignment().size() == 2)),
          CALL(kNoPlace,
               Holds(s.listener->Health().ToString().find("a bad record") != std::string::npos)),
          CALL(kNoPlace, s.listener->Skip(kStuck)),
          CALL(kNoPlace, (s.listener->Pause(), s.listener->Resume(), absl::OkStatus())),
          CALL(kNoPlace, (s.listener->Pause(kStuck), s.listener->Resume(kStuck), absl::OkStatus())),
          CALL(kNoPlace, UnlessTimedOut(s.listener->Stop(kZero))),
          CALL(kAssignors | kListenerThreads, s.listener->Stop(kPatience)),
      });
}

absl::Status QueryCounts(Scene& s) {
  const auto counts = Must(s.application->QueryStore<std::string, int64_t>("counts"));
  return Holds(Must(counts.Get("k")) == 1 && Must(counts.Range({}, {})).size() == 1);
}

TEST_P(CallMatrix, Application) {
  Check(Extra::kApplication,
        {
            CALL(kAssignors,
                 streams::Application::Start(s.engine(), Scene::Counting([] {}), {.id = "other"})),
            CALL(kNoPlace, s.application->Health()),
            CALL(kNoPlace, Holds(s.application->LateRecords() == 0)),
            CALL(kNoPlace, Holds(s.application->Metrics().id == "app")),
            CALL(kNoPlace, QueryCounts(s)),
            CALL(kAssignors | kStreamFunction, s.application->WaitUntilRestored(kPatience)),
            CALL(kAssignors | kStreamFunction, s.application->WaitUntilCaughtUp(kPatience)),
            CALL(kNoPlace, UnlessTimedOut(s.application->Stop(kZero))),
            CALL(kAssignors | kStreamFunction, s.application->Stop(kPatience)),
        });
}

absl::Status SpawnAndJoin(Scene& s) {
  bool ran = false;
  Must(s.runtime->Spawn("task", [&] { ran = true; }))->Join();
  return Holds(ran);
}

absl::Status UseStore(const std::unique_ptr<Store>& store) {
  Must(store->Write(std::vector<StoreWrite>{{"k", "v"}}));
  Must(store->Scan("", [](std::string_view, std::string_view) { return true; }));
  return Holds(Must(store->Get("k")) == "v");
}

TEST_P(CallMatrix, MirrorAndRuntime) {
  Check(
      Extra::kNothing,
      {
          CALL(kAssignors | kOnMirrorProblem, s.mirror->Run()),
          CALL(kAssignors | kCallbacks, Mirror(s.engine(), s.engine(),
                                               {.topic = "t",
                                                .target_topic = "exact",
                                                .name = "exact",
                                                .once = true,
                                                .exactly_once = true})
                                            .Run()),
          CALL(kNoPlace, Holds(s.mirror->records_copied() <= 2)),
          CALL(kNoPlace, (s.mirror->Stop(), absl::OkStatus())),

          CALL(kNoPlace, s.runtime->status()),
          CALL(kNoPlace, Holds(s.runtime->WallTimeMs() > 0 && s.runtime->Now() < Instant::Never())),
          CALL(kNoPlace, Holds(s.runtime->Random() != s.runtime->Random())),
          CALL(kNoPlace, s.runtime->Yield("step")),
          CALL(kNoPlace, s.runtime->Sleep(absl::Microseconds(1))),
          CALL(kNoPlace, SpawnAndJoin(s)),
          CALL(kNoPlace, UseStore(Must(s.runtime->OpenStore("store")))),
          CALL(kNoPlace, s.runtime->OpenEmptyStore("store")),
      });
}

TEST(OpeningAnotherEngine, WorksEverywhereExceptInAnAssignor) {
  for (const Place place : AllPlaces()) {
    Scene scene(World::kReal, place, Extra::kNothing);
    absl::Status opened = absl::UnknownError("not called");
    scene.Visit([&] { opened = Engine::Open({.directory = scene.Path("other")}).status(); });
    EXPECT_EQ(ReasonOf(opened), (place & kAssignors) != 0 ? Reason::kMisuse : Reason::kNone)
        << NameOf(place) << ": " << opened;
  }
}

}  // namespace
}  // namespace inlog::test
