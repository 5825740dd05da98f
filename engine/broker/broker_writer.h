// With several brokers, a thread that serves all of them must not block on one broker's disk. It
// hands the write to that broker's BrokerWriter and waits only briefly, so a hung disk blocks only
// the BrokerWriter's thread.
#pragma once

#include <atomic>
#include <memory>

#include "common/worker.h"
#include "env/disk_watch.h"

namespace inlog::internal {

// One thread that writes to one broker's disk. Safe to call from any thread. Post and NoteLate may
// be called under a partition's lock.
class BrokerWriter {
 public:
  BrokerWriter(std::shared_ptr<Scheduler> scheduler, const DiskWatch& watch);

  // Jobs run in order, and call the disk directly. Returns false after Stop.
  bool Post(Worker::Job job);
  // Records that a caller has stopped waiting for its job. is_late() is then true until that job
  // has run, and other callers should not start to wait.
  void NoteLate();
  bool is_late() const { return late_jobs_ > 0; }
  // Posts `job`, and waits for it for up to kBriefDiskWait.
  void RunBriefly(Worker::Job job);
  // Runs the remaining jobs, and stops the thread.
  void Stop() { worker_.Stop(); }

  Worker& worker() { return worker_; }

 private:
  const std::shared_ptr<Scheduler> scheduler_;
  const DiskWatch& watch_;
  std::atomic<int> late_jobs_{0};
  Worker worker_;
};

}  // namespace inlog::internal
