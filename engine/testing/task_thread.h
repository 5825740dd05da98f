// The thread of a simulated task. A short simulation spends much of its time starting threads, and
// most of that goes into mapping their stacks and touching them for the first time. The C library
// keeps only about four stacks for reuse, so these threads keep their own.
#pragma once

#include <pthread.h>

#include <functional>

namespace inlog::internal {

// Like std::thread. A thread that was started must be joined before this object is destroyed.
class TaskThread {
 public:
  TaskThread() = default;
  TaskThread(const TaskThread&) = delete;
  TaskThread& operator=(const TaskThread&) = delete;

  // Returns 0, or the errno that says why the thread did not start.
  int Start(std::function<void()> body);
  void Join();
  pthread_t id() const { return id_; }

 private:
  std::function<void()> body_;
  void* stack_ = nullptr;
  pthread_t id_{};
};

}  // namespace inlog::internal
