// A program that runs one scenario: `inlog_host DIRECTORY SCENARIO [ARGUMENT...]`. A scenario that
// finds a fault throws, which aborts the program.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/protocol.h"
#include "inlog/inlog.h"
#include "inlog/status_macros.h"
#include "support/must.h"

namespace inlog::test {

// When a scenario returns, main returns kMeantExitCode.
using Scenario = void (*)();
using Scenarios = std::map<std::string, Scenario>;
Scenarios ExitScenarios();
Scenarios ForkScenarios();
Scenarios ShortageScenarios();
Scenarios SignalScenarios();

// The command line, from 0. These work before main too.
std::string Word(size_t index);
inline std::string Directory() { return Word(1); }

// Has both topics.
std::unique_ptr<Engine> OpenWithTopics(EngineOptions options = {.directory = Directory()});

// Starts another process that holds the directory. It ends after this process and its children.
void StartHolder();
// Attaches to that process, and has both topics.
std::unique_ptr<Engine> AttachWithTopics();

// Writes records with unique values, and tells the test of each acknowledgement.
class Writer {
 public:
  explicit Writer(Cluster& cluster, ProducerOptions options = {})
      : producer_(Must(cluster.NewProducer(std::move(options)))) {}

  // One Append and one Send for each topic.
  absl::Status Write();
  // Starts threads that write until a write fails. They share the producer.
  void KeepWriting(int threads);
  Producer& producer() { return *producer_; }

 private:
  std::shared_ptr<Producer> producer_;
};

// An engine with every kind of client, each of which has had work.
struct Service {
  explicit Service(EngineOptions options = {.directory = Directory()})
      : Service(OpenWithTopics(std::move(options))) {}
  explicit Service(std::unique_ptr<Engine> opened);

  std::unique_ptr<Engine> engine;
  Writer writer{*engine};
  std::unique_ptr<Consumer> consumer = Must(engine->NewConsumer({.group = "consumer"}));
  std::unique_ptr<Store> store = Must(engine->runtime().OpenStore("store"));
  std::unique_ptr<Listener> listener;
};

// Waits until another thread ends the process.
[[noreturn]] void WaitForExit();

}  // namespace inlog::test
