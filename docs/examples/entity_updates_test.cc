// Events update entities, and each update is announced by a further event. The topology writes both
// of the topics that it reads.
#include <inlog/inlog.h>
#include <inlog/json.h>
#include <inlog/streams.h>
#include <inlog/testing/gtest.h>
#include <inlog/testing/read_topic.h>
#include <inlog/testing/simulation.h>

#include <optional>
#include <string>
#include <vector>

namespace entity_updates {
namespace {

namespace streams = inlog::streams;
using inlog::testing::IsOk;

struct Event {
  std::string type;
  int64_t inc = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Event, type, inc)

struct Entity {
  int64_t count = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Entity, count)

struct Update {
  Event event;
  Entity entity;
};

const inlog::TypedTopic<std::string, Event> kEvents("event", inlog::StringSerde(),
                                                    inlog::JsonSerde<Event>());
const inlog::TypedTopic<std::string, Entity> kEntities("entity", inlog::StringSerde(),
                                                       inlog::JsonSerde<Entity>());
constexpr const char* kLatest = "latest";

// The table has only what was committed to its topic and read back. The store has every update.
void PreferLatest(const std::string& id, Update update, streams::ValueContext<Update>& context) {
  update.entity = context.Store<std::string, Entity>(kLatest).Get(id).value_or(update.entity);
  context.Forward(update);
}

void Save(const std::string& id, const Update& update, streams::ValueContext<Update>& context) {
  context.Store<std::string, Entity>(kLatest).Put(id, update.entity);
  context.Forward(update);
}

streams::Topology MakeTopology(inlog::Runtime& runtime, bool prefer_latest) {
  streams::Topology topology;
  topology.AddStore<std::string, Entity>({.name = kLatest, .values = kEntities.values()});
  const auto entities = topology.ReadTable(kEntities);
  auto updates =
      topology.ReadStream(kEvents)
          .Filter([](const std::string& /*id*/, const Event& event) {
            return event.type == "update-entity";
          })
          .LeftJoin(entities, [](const Event& event, const std::optional<Entity>& entity) {
            return Update{event, entity.value_or(Entity())};
          });
  if (prefer_latest) updates = updates.ProcessValues<Update>(PreferLatest, {kLatest});

  const auto add_slowly = [&runtime](Update update) -> absl::StatusOr<Update> {
    if (absl::Status slept = runtime.Sleep(absl::Seconds(3)); !slept.ok()) return slept;
    update.entity.count += update.event.inc;
    return update;
  };
  const auto updated = updates.MapValues(add_slowly).ProcessValues<Update>(Save, {kLatest});
  updated.MapValues([](const Update& update) { return update.entity; }).To(kEntities);
  updated.MapValues([](const Update& /*update*/) { return Event{"entity-updated"}; }).To(kEvents);
  return topology;
}

class EntityUpdatesExample : public testing::Test {
 protected:
  // Sends increments of 1 and 10 back to back, and returns the counts that the entity had.
  std::vector<int64_t> Run(bool prefer_latest, absl::Duration commit_interval) {
    inlog::Engine& engine = sim_.engine();
    for (const char* topic : {"event", "entity"})
      EXPECT_THAT(engine.admin().CreateTopic({.name = topic, .partitions = 2}), IsOk());
    const auto producer = engine.NewProducer().value();
    for (const int64_t inc : {1, 10})
      EXPECT_THAT(kEvents.Append(*producer, "e-1", {"update-entity", inc}), IsOk());

    const auto application =
        streams::Application::Start(engine, MakeTopology(engine.runtime(), prefer_latest),
                                    {.id = "entities", .commit_interval = commit_interval})
            .value();
    sim_.RunFor(absl::Seconds(10));
    EXPECT_THAT(application->WaitUntilCaughtUp(absl::Minutes(1)), IsOk());
    EXPECT_THAT(sim_.RunUntilIdle(), IsOk()) << "the loop does not end";

    std::vector<int64_t> counts;
    const inlog::Records entities = inlog::testing::ReadTopic(engine, "entity").value();
    for (const inlog::RecordView& record : entities)
      counts.push_back(kEntities.Decode(record).value().value.count);
    return counts;
  }

  inlog::testing::Simulation sim_;
};

TEST_F(EntityUpdatesExample, IncrementsAddUpAndTheLoopEnds) {
  EXPECT_THAT(Run(/*prefer_latest=*/true, absl::Milliseconds(100)), testing::ElementsAre(1, 11));

  std::vector<std::string> types;
  const inlog::Records events = inlog::testing::ReadTopic(sim_.engine(), "event").value();
  for (const inlog::RecordView& record : events)
    types.push_back(kEvents.Decode(record).value().value.type);
  EXPECT_THAT(types, testing::ElementsAre("update-entity", "update-entity", "entity-updated",
                                          "entity-updated"));
}

// With this interval, the two updates fall into one transaction.
TEST_F(EntityUpdatesExample, TheTableAloneLagsItsTopicAndLosesAnUpdate) {
  EXPECT_THAT(Run(/*prefer_latest=*/false, absl::Seconds(30)), testing::ElementsAre(1, 10));
}

TEST_F(EntityUpdatesExample, TheStoreMakesUpForTheLag) {
  EXPECT_THAT(Run(/*prefer_latest=*/true, absl::Seconds(30)), testing::ElementsAre(1, 11));
}

}  // namespace
}  // namespace entity_updates
