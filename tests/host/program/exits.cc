// Hosts that end while an engine is open.
#include <cstdlib>
#include <latch>
#include <optional>
#include <thread>

#include "host/program/host.h"

namespace inlog::test {
namespace {

// Writes once more as it is destroyed, as a service does that logs its own shutdown.
struct LastWriter : Service {
  using Service::Service;
  ~LastWriter() { Require(writer.Write().ok(), "cannot write during exit()"); }
};

// NOLINTBEGIN(*-avoid-non-const-global-variables,*-throwing-static-initialization,cert-err58-cpp)
std::optional<LastWriter> global;
const std::unique_ptr<LastWriter> opened_before_main =
    Word(2) == "global-before-main" ? std::make_unique<LastWriter>() : nullptr;
// These are destroyed in the wrong order: the engine first, and then its clients.
std::unique_ptr<Consumer> consumer_that_outlives;
std::optional<Writer> writer_that_outlives;
std::unique_ptr<Engine> engine_that_goes_first;
// NOLINTEND(*-avoid-non-const-global-variables,*-throwing-static-initialization,cert-err58-cpp)

[[noreturn]] void Exit() { std::exit(kMeantExitCode); }

void InAFunctionStatic() {
  static LastWriter singleton;
  Must(singleton.writer.Write());
}

void AttachedInAGlobal() {
  StartHolder();
  global.emplace(AttachWithTopics()).writer.KeepWriting(2);
}

void ClientsOutliveTheEngine() {
  engine_that_goes_first = OpenWithTopics();
  consumer_that_outlives = Must(engine_that_goes_first->NewConsumer({.group = "g"}));
  Must(consumer_that_outlives->Subscribe({kDurableTopic}));
  Must(writer_that_outlives.emplace(*engine_that_goes_first).Write());
}

// Nothing closes this engine, and RocksDB is flushing when exit() destroys its globals.
void NeverDestroyed() {
  static auto* const service = new Service;
  static std::latch busy(1);
  service->writer.KeepWriting(2);
  std::thread([] {
    const std::string value(1 << 20, 'v');
    for (int key = 0;; ++key) {
      Must(service->store->Write({{{.key = std::to_string(key), .value = value}}}));
      if (key == 40) busy.count_down();
    }
  }).detach();
  busy.wait();
}

void FromAnotherThread() {
  global.emplace().writer.KeepWriting(2);
  std::thread(Exit).detach();
  WaitForExit();
}

Service& GlobalService(EngineOptions options = {.directory = Directory()}) {
  static Service service(std::move(options));
  return service;
}

void FromASendCallback() {
  Must(GlobalService().writer.producer().Send({.topic = kDurableTopic}, [](auto&) { Exit(); }));
  WaitForExit();
}

void FromAnEventCallback() {
  static std::atomic<bool> started{false};
  Service& service = GlobalService({.directory = Directory(), .on_event = [](auto&) {
                                      if (started) Exit();
                                    }});
  started = true;
  const std::unique_ptr<Consumer> joins = Must(service.engine->NewConsumer({.group = "new"}));
  Must(joins->Subscribe({kDurableTopic}));
  Must(joins->Poll(absl::ZeroDuration()));
  WaitForExit();
}

void FromAHandler() {
  static const std::unique_ptr<Listener> listener = Must(Listener::Start(
      *GlobalService().engine, {.group = "exits",
                                .topics = {kDurableTopic},
                                .on_record = [](auto&) -> absl::Status { Exit(); }}));
  WaitForExit();
}

void FromAPartitioner() {
  static Writer writer(*GlobalService().engine,
                       {.partitioner = [](auto&, int32_t) -> int32_t { Exit(); }});
  Must(writer.Write());
  WaitForExit();
}

void FromARebalanceCallback() {
  static const std::unique_ptr<Consumer> consumer =
      Must(GlobalService().engine->NewConsumer({.group = "exits"}));
  Must(consumer->Subscribe({kDurableTopic}, {.on_assigned = [](auto&) { Exit(); }}));
  Must(consumer->Poll(absl::Minutes(1)));
  WaitForExit();
}

}  // namespace

Scenarios ExitScenarios() {
  return {
      {"global", [] { Must(global.emplace().writer.Write()); }},
      {"global-before-main", [] { Must(opened_before_main->writer.Write()); }},
      {"attached-global", AttachedInAGlobal},
      {"function-static", InAFunctionStatic},
      {"clients-outlive-engine", ClientsOutliveTheEngine},
      {"never-destroyed", NeverDestroyed},
      {"exit-on-another-thread", FromAnotherThread},
      {"exit-in-send-callback", FromASendCallback},
      {"exit-in-event-callback", FromAnEventCallback},
      {"exit-in-handler", FromAHandler},
      {"exit-in-partitioner", FromAPartitioner},
      {"exit-in-rebalance-callback", FromARebalanceCallback},
  };
}

}  // namespace inlog::test
