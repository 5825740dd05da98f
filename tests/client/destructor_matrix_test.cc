// Destroys each kind of object from every place that runs the application's code. That works,
// except in the places that the object's row lists. There it stops the process with a message.
#include <sys/prctl.h>

#include <csignal>

#include "client/scene.h"
#include "crash/child.h"

namespace inlog::test {
namespace {

using ::testing::HasSubstr;

struct Destruction {
  const char* name;
  // How the message names the object.
  const char* words;
  Extra extra;
  uint32_t stops_in;
  void (*destroy)(Scene& s);
};

void DestroyBusyProducer(Scene& s) {
  s.producer->Send({.topic = "t"}, [](const auto&) {}).IgnoreError();
  s.producer->CommitTransactionAsync([](const auto&) {}).IgnoreError();
  s.producer.reset();
}

const Destruction kDestructions[] = {
    {"Engine", "an engine", Extra::kNothing, kEngineThreads | kOnProgress | kOnMirrorProblem,
     [](Scene& s) { s.real_engine.reset(); }},
    {"Producer", "a producer", Extra::kNothing, kAssignors | kPartitioner, DestroyBusyProducer},
    {"CommittingProducer", "a producer", Extra::kTransaction, kAssignors | kPartitioner,
     DestroyBusyProducer},
    {"Consumer", "a consumer", Extra::kNothing, kAssignorOnSubscribe | kRebalances,
     [](Scene& s) { s.consumer.reset(); }},
    {"Listener", "a listener", Extra::kListener, kAssignors | kListenerThreads,
     [](Scene& s) { s.listener.reset(); }},
    {"Application", "a streams application", Extra::kApplication, kAssignors | kStreamFunction,
     [](Scene& s) { s.application.reset(); }},
    {"Mirror", "a mirror", Extra::kNothing, kOnMirrorProblem, [](Scene& s) { s.mirror.reset(); }},
};

class DestructorMatrix : public ::testing::TestWithParam<Destruction> {
 protected:
  static void Destroy(World world, Place place) {
    Scene scene(world, place, GetParam().extra);
    bool returned = false;
    scene.Visit([&] {
      GetParam().destroy(scene);
      returned = true;
    });
    EXPECT_TRUE(returned);
    if (world == World::kSimulated || scene.real_engine != nullptr)
      EXPECT_OK(scene.engine().Close());
  }
};

INSTANTIATE_TEST_SUITE_P(, DestructorMatrix, ::testing::ValuesIn(kDestructions),
                         [](const auto& row) { return row.param.name; });

TEST_P(DestructorMatrix, WorksInThePlacesThatAreNotListed) {
  for (const Place place : AllPlaces()) {
    if ((GetParam().stops_in & place) != 0) continue;
    SCOPED_TRACE(NameOf(place));
    Destroy(World::kReal, place);
    // A simulation owns its engine.
    if (GetParam().name != std::string_view("Engine")) Destroy(World::kSimulated, place);
  }
}

TEST_P(DestructorMatrix, StopsTheProcessInThePlacesThatAreListed) {
  if (const std::optional<std::string> argument = ChildArgument()) {
    prctl(PR_SET_DUMPABLE, 0);
    // The child cannot remove its files, so they go where the parent removes them.
    const size_t space = argument->find(' ');
    setenv("TMPDIR", argument->substr(space + 1).c_str(), 1);
    return Destroy(World::kReal, static_cast<Place>(std::stoul(*argument)));
  }
  for (const Place place : AllPlaces()) {
    if ((GetParam().stops_in & place) == 0) continue;
    const TempDirectory directory;
    const ChildOutcome outcome = RunChild(absl::StrFormat("%d %s", place, directory.path()));
    EXPECT_EQ(outcome.code, 128 + SIGABRT) << NameOf(place);
    EXPECT_THAT(outcome.output, HasSubstr(absl::StrFormat(
                                    "inlog stops the process: %s was destroyed", GetParam().words)))
        << NameOf(place);
  }
}

}  // namespace
}  // namespace inlog::test
