// A library with inlog inside, as an extension of a database or of a language would have it.
#include "host/protocol.h"
#include "inlog/inlog.h"
#include "support/must.h"

// Unless `close` is set, the engine stays open in one of the library's globals.
extern "C" void WriteOneRecord(const char* directory, bool close) {
  using inlog::test::kDurableTopic;
  using inlog::test::Must;
  static std::unique_ptr<inlog::Engine> engine;
  if (engine == nullptr) engine = Must(inlog::Engine::Open({.directory = directory}));
  Must(engine->admin().CreateTopicIfAbsent({.name = kDurableTopic}));
  Must(Must(engine->NewProducer())->Send({.topic = kDurableTopic, .value = "v"}, [](auto& sent) {
    inlog::test::TellAcknowledged(kDurableTopic, Must(sent), "v");
  }));
  if (close) engine.reset();
}
