// An engine with one of each kind of object, and a way to run code in each place where inlog calls
// the application. Such code finds, in the scene, the very object that is calling it.
#pragma once

#include "client/latch.h"
#include "inlog/mirror.h"
#include "inlog/streams.h"
#include "support/engine_fixture.h"

namespace inlog::test {

// One bit for each place, so that a set of places is a number.
enum Place : uint32_t {
  kSendCallback = 1 << 0,
  kFlushCallback = 1 << 1,
  kCommitCallback = 1 << 2,
  kOnEvent = 1 << 3,
  kOnReady = 1 << 4,
  kPartitioner = 1 << 5,
  // An assignor runs inside a member's call, inside a change to a topic, or on the engine's thread.
  kAssignorOnSubscribe = 1 << 6,
  kAssignorOnGrowth = 1 << 7,
  kAssignorOnEviction = 1 << 8,
  kOnAssigned = 1 << 9,
  kOnRevoked = 1 << 10,
  kOnLost = 1 << 11,
  kHandler = 1 << 12,
  kOnListenerFailure = 1 << 13,
  kStreamFunction = 1 << 14,
  kOnProgress = 1 << 15,
  kOnMirrorProblem = 1 << 16,
};

inline constexpr uint32_t kNoPlace = 0;
inline constexpr uint32_t kCallbacks =
    kSendCallback | kFlushCallback | kCommitCallback | kOnEvent | kOnReady;
inline constexpr uint32_t kAssignors =
    kAssignorOnSubscribe | kAssignorOnGrowth | kAssignorOnEviction;
inline constexpr uint32_t kRebalances = kOnAssigned | kOnRevoked | kOnLost;
inline constexpr uint32_t kListenerThreads = kHandler | kOnListenerFailure;
// The places whose threads an engine waits for when it closes.
inline constexpr uint32_t kEngineThreads =
    kCallbacks | kAssignors | kListenerThreads | kStreamFunction;

std::vector<Place> AllPlaces();
std::string NameOf(Place place);

// What a scene has in addition to what its place needs.
enum class Extra : uint8_t {
  kNothing,
  kSecondBroker,  // Also an open transaction with the id "open", and the empty group "idle".
  kTransaction,   // `producer` is transactional, and its transaction is open.
  kListener,      // It is stuck at a record in partition 1 of "heard".
  kApplication,   // Its store "counts" has the key "k".
};

class Scene {
  // These come first, because every object below can call Reach until it is destroyed.
  const Place place_;
  std::atomic<bool> armed_{false};
  std::function<void()> body_;
  Latch triggered_;
  Latch finished_;
  TempDirectory directory_;
  std::unique_ptr<testing::Simulation> sim_;

 public:
  static constexpr absl::Duration kPatience = absl::Seconds(30);

  Scene(World world, Place place, Extra extra);

  // Runs `body` in the scene's place, and waits for it. Call it only once.
  void Visit(std::function<void()> body);

  Engine& engine() const { return sim_ != nullptr ? sim_->engine() : *real_engine; }
  Admin& admin() const { return engine().admin(); }
  // A path outside the engine's directory.
  std::string Path(const std::string& name) const { return directory_ / name; }
  static streams::Topology Counting(const std::function<void()>& on_record);

  // Null in the simulator.
  std::unique_ptr<Engine> real_engine;
  std::shared_ptr<Runtime> runtime;
  // A member of the group "g" that holds kT0.
  std::unique_ptr<Consumer> consumer;
  std::unique_ptr<Producer> producer;
  std::unique_ptr<Listener> listener;
  std::unique_ptr<streams::Application> application;
  // Copies "t" once.
  std::unique_ptr<Mirror> mirror;

 private:
  void StartConsumer();
  void StartListener();
  void Append(const TopicPartition& partition, std::string_view value) const;
  Assignor ReachingAssignor();
  // Makes inlog call the application in the scene's place.
  void Trigger();
  // Runs the body, if it is due and the scene's place is one of `places`.
  void Reach(uint32_t places);

  // A client that a place or an Extra needs to keep.
  std::unique_ptr<Consumer> idle_member_;
  std::unique_ptr<Producer> open_producer_;
};

}  // namespace inlog::test
