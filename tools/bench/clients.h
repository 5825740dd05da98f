#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "bench/key_reader.h"
#include "bench/reader.h"
#include "bench/thread_group.h"
#include "bench/watcher.h"
#include "bench/writer.h"

namespace inlog::load {

// The writers and readers of one run, each with its own thread.
class Clients {
 public:
  Clients(Cluster& cluster, const Workload& workload, RunState& run_state);

  // Makes the clients, and returns once a record has gone through every partition to every group.
  // The readers are then running. Fails with Cancelled if the watcher interrupts it.
  absl::Status SetUp(Watcher& watcher);

  void StartReaders();
  absl::Status StopReaders();
  void StartKeyReaders();
  absl::Status StopKeyReaders() { return looking_up_.Join(); }
  // The failure of a reader of any kind, if one has failed.
  absl::Status CheckReaders();

  // Starts the writers' threads. The owner of the clients waits for them, through writing().
  void StartWriters(const Schedule& schedule);
  ThreadGroup& writing() { return writing_; }

  // Use these only while their threads are stopped.
  const std::deque<Writer>& writers() const { return writers_; }
  const std::vector<std::unique_ptr<Reader>>& readers() const { return readers_; }
  const std::deque<KeyReader>& key_readers() const { return key_readers_; }

 private:
  absl::Status FormGroups(Watcher& watcher);
  bool GroupsHaveSettled() const;
  absl::Status PrimeWriters(Watcher& watcher);
  absl::Status Await(Watcher& watcher, const char* failure, const std::function<bool()>& ready);

  Cluster& cluster_;
  const Workload& workload_;
  RunState& run_state_;
  const std::string noise_;
  std::deque<Writer> writers_;
  std::vector<std::unique_ptr<Reader>> readers_;
  std::deque<KeyReader> key_readers_;
  // Declared last, so that their threads end before the members that they use are destroyed.
  ThreadGroup reading_;
  ThreadGroup looking_up_;
  ThreadGroup writing_;
};

}  // namespace inlog::load
