// A guest sends a simulated holder arbitrary and damaged hellos, notices and calls. The holder must
// refuse what is malformed, serve an honest guest afterwards, and close. A call may wait for ever,
// because the guest soon gives up, and the simulation reports a holder that then hangs.
#include <gtest/gtest.h>

#include <set>

#include "attach/reach_directory.h"
#include "fuzz/attach_messages.h"
#include "inlog/testing/gtest.h"
#include "inlog/testing/simulation.h"
#include "support/must.h"
#include "testing/world.h"

namespace inlog::test {
namespace {

using internal::Encode;
using internal::Frame;
using internal::Hello;
using internal::Methods;

class HolderSimulation : public testing::Simulation {
 public:
  explicit HolderSimulation(uint64_t seed)
      : Simulation({.seed = seed, .engine = {.allow_attaching = true}}) {}

  std::shared_ptr<internal::Channel> Connect() {
    return Must(world().process().sockets->Connect(engine_options().directory));
  }
};

// Such a call is valid, but would take minutes.
bool MakesAHugeTopic(size_t method, internal::WireReader arguments) {
  TopicSpec spec;
  if (method == Methods::NumberOf<&Admin::AddPartitions>())
    internal::Decode(arguments, spec.name, spec.partitions);
  if (method == Methods::NumberOf<&Admin::CreateTopic>() ||
      method == Methods::NumberOf<internal::kCreateTopicIfAbsent>()) {
    internal::Decode(arguments, spec);
  }
  return spec.partitions > 16 && spec.partitions <= 100'000;
}

struct CallTally {
  std::set<size_t> methods_answered;
  std::set<size_t> methods_that_worked;
  int malformed_calls = 0;
  int callbacks = 0;
};

class WildGuest {
 public:
  WildGuest(HolderSimulation& sim, Choices& choices, CallTally& tally)
      : sim_(sim), choices_(choices), tally_(tally) {}

  void Step() {
    if (choices_.OneIn(16)) return SayWildHello();
    if (calls_ == nullptr) OpenCalls();
    if (choices_.OneIn(16)) {
      notices_->Send(PerhapsMutated(MakeGuestNotice(choices_)), Soon()).IgnoreError();
      return;
    }
    const size_t method = choices_.Below(Methods::kCount);
    const MethodShape& shape = MethodShapes()[method];
    const size_t first = shape.target == MethodShape::Target::kProducer ? kProducer : kMember;
    size_t handle = choices_.OneIn(16) ? choices_.Below(8) : first + choices_.Below(2);
    if (shape.target == MethodShape::Target::kShareConsumer) handle = kShareMember;
    Call(PerhapsMutated(Encode(Frame::kCall, method, handle) + shape.arguments.make(choices_)));
  }

 private:
  static constexpr int64_t kProducer = 1;
  static constexpr int64_t kTransactionalProducer = 2;
  static constexpr int64_t kMember = 3;
  static constexpr int64_t kReader = 4;
  static constexpr int64_t kShareMember = 5;

  Instant Soon() { return sim_.Now() + absl::Seconds(3); }
  std::string PerhapsMutated(const std::string& message) {
    return choices_.OneIn(3) ? Mutated(message, choices_) : message;
  }

  void SayWildHello() {
    const std::shared_ptr<internal::Channel> channel = sim_.Connect();
    const std::string start = Encode(internal::kProtocolName, internal::kProtocolVersion);
    const std::string hello = PerhapsMutated(start + HelloShape().make(choices_));
    Must(channel->Send(hello, Soon()));
    const std::string answer = Must(channel->Receive(internal::kHelloBytesMax, Soon()));
    Require(answer.starts_with(start), "a greeting does not name the protocol");
    internal::WireReader in(std::string_view(answer).substr(start.size()));
    internal::Greeting greeting;
    Require(internal::Decode(in, greeting), "a greeting is malformed");
    if (hello.starts_with(start) && !HelloShape().recode(hello.substr(start.size())))
      Require(!greeting.refusal.ok(), "a malformed hello was accepted");
  }

  absl::StatusOr<int64_t> Greet(internal::Channel& channel, const Hello& hello) {
    return SayHello(channel, hello, sim_.engine().runtime(), Soon());
  }

  // Keeps the session if the holder still has it, and mostly starts another one otherwise.
  void OpenCalls() {
    calls_ = sim_.Connect();
    if (!choices_.OneIn(4) && Greet(*calls_, {Hello::Purpose::kCalls, session_}).ok()) return;
    notices_ = sim_.Connect();
    session_ = Must(Greet(*notices_, {}));
    calls_ = sim_.Connect();
    Must(Greet(*calls_, {Hello::Purpose::kCalls, session_}));
    MakeHandles();
  }

  // Earlier calls may have deleted the topic or stopped its broker, so any of these can fail.
  void MakeHandles() {
    using internal::EncodeCall;
    using internal::SessionCalls;
    const std::string topic(kFuzzedTopic);
    const ConsumerOptions member{
        .group = std::string(kFuzzedGroup),
        .assignor = {.name = choices_.OneIn(4) ? "the guest's own" : StickyAssignor().name}};
    const internal::ConsumerState fresh;
    const internal::IdClaim claim;
    for (const std::string& call : {
             EncodeCall<&SessionCalls::NewProducer>(0, kProducer, ProducerOptions(), claim),
             EncodeCall<&SessionCalls::NewProducer>(
                 0, kTransactionalProducer, ProducerOptions{.transactional_id = topic}, claim),
             EncodeCall<&internal::ProducerCalls::Begin>(kTransactionalProducer, 0),
             EncodeCall<&SessionCalls::NewConsumer>(0, kMember, member, true, fresh),
             EncodeCall<&SessionCalls::NewConsumer>(0, kReader, ConsumerOptions(), true, fresh),
             EncodeCall<&Consumer::Assign>(kReader, std::vector<TopicPartition>{{topic, 0}}),
             EncodeCall<&internal::ConsumerCalls::Subscribe>(
                 kMember, internal::SubscriptionRequest{.topics = {topic}}),
             EncodeCall<&internal::ConsumerCalls::Poll>(kMember, absl::ZeroDuration()),
             EncodeCall<&SessionCalls::NewShareConsumer>(0, kShareMember,
                                                         ShareConsumerOptions{topic}, 1),
             EncodeCall<&internal::ShareCalls::Subscribe>(kShareMember,
                                                          std::vector<std::string>{topic}),
         }) {
      if (calls_ != nullptr) Call(call);
    }
  }

  void Call(const std::string& call) {
    internal::WireReader in(call);
    const int64_t frame = in.Varint();
    const auto method = static_cast<size_t>(in.Varint());
    in.Varint();  // The handle.
    const bool well_formed = in.ok() && frame == static_cast<int64_t>(Frame::kCall) &&
                             method < Methods::kCount &&
                             MethodShapes()[method].arguments.recode(in.rest());
    if (well_formed && MakesAHugeTopic(method, in)) return;
    const std::optional<std::string> result = Exchange(call);
    if (!result || !well_formed) calls_ = nullptr;
    if (!result) return;

    internal::WireReader fields(*result);
    absl::Status status;
    ReadField(fields, status);
    if (well_formed) {
      Require(MethodShapes()[method].result.recode(*result).has_value(),
              "the result of method %d is malformed", method);
      tally_.methods_answered.insert(method);
      if (status.ok()) tally_.methods_that_worked.insert(method);
    } else if (frame != static_cast<int64_t>(Frame::kCallbackEnded)) {
      Require(ReasonOf(status) == Reason::kInvalidArgument, "a malformed call got: %s",
              status.ToString());
      ++tally_.malformed_calls;
    }
  }

  // Returns the fields of the result. Nothing if the call waits, or if the session has ended.
  std::optional<std::string> Exchange(const std::string& call) {
    for (std::string message = call; calls_ != nullptr && calls_->Send(message, Soon()).ok();) {
      const absl::StatusOr<std::string> answer = calls_->Receive(UINT32_MAX, Soon());
      if (!answer.ok()) break;
      internal::WireReader in(*answer);
      Frame frame{};
      ReadField(in, frame);
      if (frame == Frame::kReply) {
        std::optional<internal::ConsumerProgress> progress;
        ReadField(in, progress);
        return std::string(in.rest());
      }
      Require(frame == Frame::kCallback, "a call got neither a reply nor a callback");
      ++tally_.callbacks;
      // The callback makes calls of its own, which may use or destroy its consumer.
      const std::shared_ptr<internal::Channel> channel = calls_;
      while (calls_ == channel && choices_.OneIn(2)) Step();
      if (calls_ != channel) break;
      message = Encode(Frame::kCallbackEnded, !choices_.OneIn(8));
    }
    return std::nullopt;
  }

  HolderSimulation& sim_;
  Choices& choices_;
  CallTally& tally_;
  int64_t session_ = 0;
  std::shared_ptr<internal::Channel> notices_;
  std::shared_ptr<internal::Channel> calls_;
};

void RequireHonestWork(Engine& engine) {
  // Any guest may stop a broker.
  Must(engine.StartBroker(1));
  Must(engine.admin().CreateTopic({.name = "honest", .replica_assignment = {{1}}}));
  const auto producer = Must(engine.NewProducer({.transactional_id = "honest"}));
  Must(producer->BeginTransaction());
  Must(producer->Send({.topic = "honest", .value = "value"}));
  Must(producer->CommitTransaction());
  const auto consumer = Must(engine.NewConsumer({.group = "honest"}));
  Must(consumer->Subscribe({"honest"}));
  const Records records = Must(consumer->Poll(absl::Minutes(1)));
  Require(records.size() == 1 && records.front().value == "value", "the honest record is missing");
  Must(consumer->Commit());
}

void RunWildGuest(uint64_t seed, CallTally& tally) {
  internal::Rng rng(seed);
  std::string input(1500, '\0');
  for (char& byte : input) byte = static_cast<char>(rng.Next());
  Choices choices(input);

  HolderSimulation sim(seed);
  Must(sim.engine().admin().CreateTopic({.name = std::string(kFuzzedTopic), .partitions = 2}));
  Must(Must(sim.engine().NewProducer())->Append({.topic = kFuzzedTopic, .partition = 0}));
  Engine& honest = Must(sim.OpenOrAttach({.may_hold = false}))->engine();
  WildGuest guest(sim, choices, tally);
  while (!choices.empty()) guest.Step();
  // The wild guest is still connected during all of this.
  RequireHonestWork(honest);
  Must(honest.Close());
  Must(sim.engine().Close());
}

TEST(Fuzz, HolderOutlivesAWildGuest) {
  const char* const wanted = std::getenv("INLOG_HOLDER_SEEDS");
  const uint64_t seeds = wanted != nullptr ? std::stoull(wanted) : 100;
  CallTally tally;
  for (uint64_t seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    EXPECT_NO_THROW(RunWildGuest(seed, tally));
  }
  // Calls that the decoder refused would test nothing behind it.
  EXPECT_EQ(tally.methods_answered.size(), Methods::kCount);
  EXPECT_GT(tally.methods_that_worked.size(), Methods::kCount * 3 / 4);
  EXPECT_GT(tally.malformed_calls, 100);
  EXPECT_GT(tally.callbacks, 100);
}

}  // namespace
}  // namespace inlog::test
