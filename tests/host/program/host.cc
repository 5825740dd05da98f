#include "host/program/host.h"

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "bench/holder_process.h"

namespace inlog::test {
namespace {

absl::Status WriteWith(Producer& producer) {
  static constinit std::atomic<int> written{0};
  for (const char* topic : {kDurableTopic, kProcessCrashTopic}) {
    const std::string value = absl::StrFormat("%d-%d", getpid(), ++written);
    INLOG_ASSIGN_OR_RETURN(const Receipt receipt,
                           producer.Append({.topic = topic, .value = value}));
    TellAcknowledged(topic, receipt, value);
    INLOG_RETURN_IF_ERROR(
        producer.Send({.topic = topic, .value = value}, [topic, value](const auto& sent) {
          if (sent.ok()) TellAcknowledged(topic, *sent, value);
        }));
  }
  return absl::OkStatus();
}

std::unique_ptr<Engine> WithTopics(std::unique_ptr<Engine> engine) {
  Must(engine->admin().CreateTopicIfAbsent({.name = kDurableTopic}));
  Must(engine->admin().CreateTopicIfAbsent(
      {.name = kProcessCrashTopic, .durability = Durability::kProcessCrash}));
  return engine;
}

}  // namespace

std::string Word(size_t index) {
  std::ifstream line("/proc/self/cmdline");
  std::string word;
  for (size_t read = 0; read <= index; ++read) {
    if (!std::getline(line, word, '\0')) return "";
  }
  return word;
}

std::unique_ptr<Engine> OpenWithTopics(EngineOptions options) {
  return WithTopics(Must(Engine::Open(std::move(options))));
}

void StartHolder() {
  // Never destroyed, so that neither exit() nor a child ends the holder early.
  [[maybe_unused]] static const auto* const holder =
      Must(load::HolderProcess::Start({.directory = Directory()})).release();
}

std::unique_ptr<Engine> AttachWithTopics() {
  return WithTopics(Must(Engine::OpenOrAttach({.directory = Directory()}, {.may_hold = false})));
}

absl::Status Writer::Write() { return WriteWith(*producer_); }

void Writer::KeepWriting(int threads) {
  for (int started = 0; started < threads; ++started) {
    std::thread([producer = producer_] {
      while (WriteWith(*producer).ok()) std::this_thread::yield();
    }).detach();
  }
}

Service::Service(std::unique_ptr<Engine> opened) : engine(std::move(opened)) {
  listener = Must(Listener::Start(*engine, {.group = "listener",
                                            .topics = {kDurableTopic},
                                            .on_record = [](auto&) { return absl::OkStatus(); }}));
  Must(writer.Write());
  Must(consumer->Subscribe({kDurableTopic}));
  Require(!Must(consumer->Poll(absl::Minutes(1))).empty(), "the consumer got no record");
  Must(consumer->Commit());
  Must(store->Write({{{.key = "key", .value = "value"}}}));
}

void WaitForExit() {
  while (true) pause();
}

}  // namespace inlog::test

int main() {  // NOLINT(bugprone-exception-escape): an exception is how a scenario fails.
  using namespace inlog::test;  // NOLINT(google-build-using-namespace)
  Scenarios scenarios;
  for (const auto list : {ExitScenarios, ForkScenarios, ShortageScenarios, SignalScenarios})
    scenarios.merge(list());
  scenarios.at(Word(2))();
  return kMeantExitCode;
}
