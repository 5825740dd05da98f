// The thread that writes to one of several brokers' disks for threads that serve all brokers. Those
// wait only briefly, so a disk that hangs holds up only this thread.
#pragma once

#include <atomic>
#include <memory>

#include "common/worker.h"
#include "env/disk_watch.h"

namespace inlog::internal {

// Safe to call from any thread. Post and NoteLate may be called under a partition's lock.
class BrokerWriter {
 public:
  BrokerWriter(std::shared_ptr<Scheduler> scheduler, const DiskWatch& watch);

  // Jobs run in order, and call the disk directly. False once it has stopped.
  bool Post(Worker::Job job);
  // A caller has stopped waiting for its job. Until that job has run, nobody should start to wait.
  void NoteLate();
  bool is_late() const { return late_jobs_ > 0; }
  // Posts `job`, and waits for it for up to kBriefDiskWait.
  void RunBriefly(Worker::Job job);
  // Runs the jobs that remain.
  void Stop() { worker_.Stop(); }

 private:
  const std::shared_ptr<Scheduler> scheduler_;
  const DiskWatch& watch_;
  std::atomic<int> late_jobs_{0};
  Worker worker_;
};

}  // namespace inlog::internal
