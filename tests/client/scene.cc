#include "client/scene.h"

#include <bit>

namespace inlog::test {
namespace {

constexpr auto kPlaceNames = std::to_array<const char*>(
    {"SendCallback", "FlushCallback", "CommitCallback", "OnEvent", "OnReady", "Partitioner",
     "AssignorOnSubscribe", "AssignorOnGrowth", "AssignorOnEviction", "OnAssigned", "OnRevoked",
     "OnLost", "Handler", "OnListenerFailure", "StreamFunction", "OnProgress", "OnMirrorProblem"});

}  // namespace

std::vector<Place> AllPlaces() {
  std::vector<Place> places;
  for (size_t bit = 0; bit < kPlaceNames.size(); ++bit)
    places.push_back(static_cast<Place>(1U << bit));
  return places;
}

std::string NameOf(Place place) { return kPlaceNames.at(std::countr_zero(uint32_t{place})); }

Scene::Scene(World world, Place place, Extra extra) : place_(place) {
  const int32_t brokers = extra == Extra::kSecondBroker ? 2 : 1;
  EngineOptions options{.on_event = [this](const Event&) { Reach(kOnEvent); }, .brokers = brokers};
  if (world == World::kSimulated) {
    sim_ = std::make_unique<testing::Simulation>(
        testing::SimulationOptions{.seed = place, .brokers = brokers, .engine = options});
  } else {
    options.directory = Path("data");
    real_engine = Must(Engine::Open(options));
  }
  runtime = engine().runtime().shared_from_this();
  for (const char* topic : {"t", "grown"}) Must(admin().CreateTopic({.name = topic}));
  Append(kT0, "first");
  StartConsumer();

  const auto partitioner = [this](const Record&, int32_t) {
    Reach(kPartitioner);
    return 0;
  };
  producer = Must(engine().NewProducer(
      {.partitioner = partitioner, .transactional_id = extra == Extra::kTransaction ? "id" : ""}));
  if (extra == Extra::kTransaction) Must(producer->BeginTransaction());

  const auto on_problem = [this](const absl::Status&) { Reach(kOnMirrorProblem); };
  mirror = std::make_unique<Mirror>(
      engine(), engine(),
      MirrorOptions{.topic = "t", .target_topic = "copy", .once = true, .on_problem = on_problem});

  if (extra == Extra::kListener || (place & kListenerThreads) != 0) StartListener();
  if (extra == Extra::kApplication || place == kStreamFunction) {
    Must(admin().CreateTopic({.name = "counted"}));
    Append({"counted", 0}, "first");
    application =
        Must(streams::Application::Start(engine(), Counting([this] { Reach(kStreamFunction); }),
                                         {.id = "app", .commit_interval = absl::Milliseconds(1)}));
    Must(application->WaitUntilCaughtUp(kPatience));
  }
  if (extra == Extra::kSecondBroker) {
    Must(admin().CreateTopic({.name = "spare", .replica_assignment = {{1, 2}}}));
    Must(admin().ResetOffsets("idle", {.topic = "t"}));
    open_producer_ = Must(engine().NewProducer({.transactional_id = "open"}));
    Must(open_producer_->BeginTransaction());
  }
}

streams::Topology Scene::Counting(const std::function<void()>& on_record) {
  streams::Topology topology;
  topology.ReadStream(TypedTopic<std::string, std::string>("counted"))
      .Peek([on_record](const std::string&, const std::string&) { on_record(); })
      .GroupByKey()
      .Count({"counts"});
  return topology;
}

void Scene::StartConsumer() {
  consumer = Must(engine().NewConsumer(
      {.group = "g", .assignor = ReachingAssignor(), .on_ready = [this] { Reach(kOnReady); }}));
  Must(consumer->Subscribe({"t", "grown"},
                           {.on_assigned = [this](const auto&) { Reach(kOnAssigned); },
                            .on_revoked = [this](const auto&) { Reach(kOnRevoked); },
                            .on_lost = [this](const auto&) { Reach(kOnLost); }}));
  Require(Must(consumer->Poll(kPatience)).size() == 1, "the consumer got no record");
}

void Scene::StartListener() {
  Must(admin().CreateTopic({.name = "heard", .partitions = 2}));
  Append({"heard", 1}, "bad");
  const auto on_record = [this](const RecordView& record) {
    Reach(kHandler);
    return record.value == "bad" ? absl::InternalError("a bad record") : absl::OkStatus();
  };
  const Latch stuck;
  const auto on_failure = [this, stuck](const ListenerFailure& failure) {
    failure.partition == TopicPartition{"heard", 1} ? stuck.Open() : Reach(kOnListenerFailure);
  };
  listener = Must(Listener::Start(engine(), {.group = "listener",
                                             .topics = {"heard"},
                                             .on_record = on_record,
                                             .retry = {.max_attempts = 1},
                                             .on_failure = on_failure}));
  stuck.Await(*runtime);
}

void Scene::Append(const TopicPartition& partition, std::string_view value) const {
  Must(Must(engine().NewProducer())
           ->Append({.topic = partition.topic,
                     .partition = partition.partition,
                     .key = "k",
                     .value = value}));
}

Assignor Scene::ReachingAssignor() {
  return {"reaching", [this](const AssignorInput& input) {
            if (input.members.size() == 1) Reach(kAssignors);
            return StickyAssignor().assign(input);
          }};
}

void Scene::Visit(std::function<void()> body) {
  body_ = std::move(body);
  armed_ = true;
  Trigger();
  triggered_.Open();
  finished_.Await(*runtime);
}

void Scene::Reach(uint32_t places) {
  if ((places & place_) == 0 || !armed_.exchange(false)) return;
  // The body may use or destroy an object only after the triggering call has left that object.
  if ((place_ & kCallbacks) != 0) triggered_.Await(*runtime);
  EXPECT_NO_THROW(body_());
  finished_.Open();
}

// The body may close what the triggering call uses, so some of these calls may fail.
void Scene::Trigger() {
  switch (place_) {
    case kSendCallback:
      return Must(producer->Send({.topic = "t"}, [this](const auto&) { Reach(kSendCallback); }));
    case kFlushCallback:
      return Must(producer->FlushAsync([this](const auto&) { Reach(kFlushCallback); }));
    case kCommitCallback:
      return Must(consumer->CommitAsync([this](const auto&) { Reach(kCommitCallback); }));
    case kOnEvent:
      return Must(admin().AddPartitions("grown", 2));
    case kOnReady:
      Drain(*consumer);
      return Append(kT0, "wakes");
    case kPartitioner:
      return producer->Append({.topic = "t"}).IgnoreError();
    case kAssignorOnSubscribe:
      return Must(consumer->Subscribe({"t"}));
    case kAssignorOnGrowth:
      return Must(admin().AddPartitions("grown", 2));
    case kAssignorOnEviction:
      idle_member_ = Must(engine().NewConsumer({.group = "g",
                                                .max_poll_interval = absl::Milliseconds(5),
                                                .assignor = ReachingAssignor()}));
      return Must(idle_member_->Subscribe({"grown"}));
    case kOnAssigned:
    case kOnLost:
      Must(place_ == kOnLost ? admin().DeleteTopic("grown") : admin().AddPartitions("grown", 2));
      return consumer->Poll(absl::ZeroDuration()).IgnoreError();
    case kOnRevoked:
      return consumer->Unsubscribe().IgnoreError();
    case kHandler:
      return Append({"heard", 0}, "good");
    case kOnListenerFailure:
      return Append({"heard", 0}, "bad");
    case kStreamFunction:
      return Append({"counted", 0}, "second");
    case kOnProgress:
      return engine()
          .Backup(Path("progress"),
                  [this](uint64_t, uint64_t) {
                    Reach(kOnProgress);
                    return true;
                  })
          .IgnoreError();
    case kOnMirrorProblem:
      // The mirror reports that records were deleted before it had copied them.
      Must(mirror->Run());
      for (const char* value : {"deleted", "kept"}) Append(kT0, value);
      Must(admin().DeleteRecords(kT0, 2));
      Must(consumer->SeekToBeginning(kT0));
      return mirror->Run().IgnoreError();
  }
}

}  // namespace inlog::test
